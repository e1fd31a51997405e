package records

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/framework/internal/core"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/store"
	"github.com/bellows/bellows/offers"
)

// AppendChanges appends the records that save a step's changes. Public state
// gets no demand source's settings, since they may hold a password.
func AppendChanges(records []store.Change, changes *core.Changes, sharing store.Sharing) []store.Change {
	records = slices.Grow(records, len(changes.Executors)+len(changes.ForgetExecutors))
	put := func(key string, value any) { records = append(records, set(key, value)) }
	for _, name := range changes.ForgetTargets {
		records = append(records, store.Change{Key: poolPrefix + name})
	}
	for _, id := range changes.ForgetExecutors {
		records = append(records, store.Change{Key: executorPrefix + id})
	}
	for _, s := range changes.ForgetSources {
		records = append(records, store.Change{Key: sourcePrefix + s.Pool + "/" + s.ID})
	}
	if changes.FrameworkID != "" {
		put(frameworkKey, storedFramework{format, changes.FrameworkID, changes.User, changes.Key})
	}
	if a := changes.Applied; a != nil {
		s := a.Settings
		put(configKey, storedConfig{
			Edited: a.Edited.UTC(), Pools: a.Pools, Replaced: a.Replaced,
			Limits: storeSize(offers.Vector(s.Limits)), MostExecutors: s.Limits.Executors,
			UnreachableGrace: s.UnreachableGrace, DrainAhead: s.DrainAhead,
			ExcludeAfter: s.Exclusion.After, ExcludeFor: s.Exclusion.For, OfferFilters: s.OfferFilters,
		})
	}
	for _, s := range changes.Sources {
		stored := storedSource{Interval: s.Demand.Interval, Timeout: s.Demand.Timeout, TTL: s.Demand.TTL, Heard: s.Heard}
		if !sharing.Public {
			stored.Source = demand.Encode(s.Demand.Source)
		}
		put(sourcePrefix+s.Pool+"/"+s.ID, stored)
	}
	for _, t := range changes.Targets {
		stored := storedTarget{Mode: t.Mode, Requested: t.Requested, Limit: t.Limit}
		if f := t.Freed; f.Executors > 0 {
			stored.Freed = &storedFreed{f.Executors, storeSize(f.Vector), f.Site}
		}
		put(poolPrefix+t.Pool, stored)
	}
	for _, r := range changes.Executors {
		stored := storedExecutor{
			Pool: r.Pool, Agent: r.Agent, Host: r.Host, AgentURL: r.AgentURL, Revision: r.Revision,
			Evidence: r.Evidence, Source: r.Source, storedSize: storeSize(r.Size),
			Found: r.Found, Launched: r.Launched.UTC(), Placed: r.Placed.UTC(), Lifetime: r.Lifetime, Ready: r.Ready, Listed: r.Listed,
			Restart: r.Restart, Removal: (*storedRemoval)(r.Removal), Lost: r.Lost.UTC(),
		}
		for _, assignment := range r.Assigned {
			stored.Assigned = append(stored.Assigned, storedAssignment(assignment))
		}
		put(executorPrefix+r.ID, &stored)
	}
	return appendHistory(records, &changes.History, sharing)
}

func set(key string, value any) store.Change {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the stored types hold nothing that JSON lacks
	}
	return store.Change{Key: key, Value: data}
}

// State reads stored records. Its error wraps store.ErrNewer or store.ErrDamaged.
func State(records map[string][]byte, sharing store.Sharing) (core.State, error) {
	state := core.State{
		Targets: make(map[string]autoscale.Target), Freed: make(map[string]core.Freed), Executors: make([]core.Record, 0, len(records)),
		Shared: sharing.Shared, StoodBy: sharing.StoodBy, Public: sharing.Public,
	}
	// The format comes first, since a newer one may look damaged.
	if data, ok := records[frameworkKey]; ok {
		var framework storedFramework
		err := json.Unmarshal(data, &framework)
		switch {
		case framework.Format > format:
			return core.State{}, fmt.Errorf("%w: its records have format %d, and this version reads %d", store.ErrNewer, framework.Format, format)
		case err != nil || framework.Format < 1:
			return core.State{}, fmt.Errorf("%w: record %q is unreadable", store.ErrDamaged, frameworkKey)
		}
		state.FrameworkID, state.User, state.Key = framework.ID, framework.User, framework.Key
	} else if len(records) > 0 {
		return core.State{}, fmt.Errorf("%w: record %q is missing", store.ErrDamaged, frameworkKey)
	}
	for key, data := range records {
		if err := readRecord(&state, key, data, sharing); err != nil {
			return core.State{}, fmt.Errorf("%w: record %q: %w", store.ErrDamaged, key, err)
		}
	}
	slices.SortFunc(state.Sources, func(a, b core.Source) int { return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID)) })
	return state, nil
}

func readRecord(state *core.State, key string, data []byte, sharing store.Sharing) (err error) {
	if id, ok := strings.CutPrefix(key, executorPrefix); ok {
		record, err := readExecutor(id, data)
		state.Executors = append(state.Executors, record)
		return err
	}
	if name, ok := strings.CutPrefix(key, poolPrefix); ok {
		var target storedTarget
		if err := json.Unmarshal(data, &target); err != nil {
			return err
		}
		if target.Mode != autoscale.Auto && target.Mode != autoscale.Manual || min(target.Requested, target.Limit) < 0 {
			return errors.New("it is not a pool's target")
		}
		state.Targets[name] = autoscale.Target{Mode: target.Mode, Requested: target.Requested, Limit: target.Limit}
		if f := target.Freed; f != nil {
			state.Freed[name] = core.Freed{Vector: f.of(f.Executors), Site: f.Site}
		}
		return nil
	}
	if name, ok := strings.CutPrefix(key, sourcePrefix); ok {
		source, err := readSource(name, data, sharing)
		state.Sources = append(state.Sources, source)
		return err
	}
	if id, ok := strings.CutPrefix(key, endedPrefix); ok {
		entry, err := readEnded(id, data)
		state.History.Ended = append(state.History.Ended, entry)
		return err
	}
	if name, ok := strings.CutPrefix(key, dayPrefix); ok {
		day, err := readDay(name, data)
		state.History.Days = append(state.History.Days, day)
		return err
	}
	switch key {
	case frameworkKey:
	case configKey:
		state.Applied, err = readConfig(data)
	default:
		err = errors.New("there is no such kind of record")
	}
	return err
}

func readConfig(data []byte) (*core.Applied, error) {
	var s storedConfig
	err := json.Unmarshal(data, &s)
	return &core.Applied{Edited: s.Edited, Pools: s.Pools, Replaced: s.Replaced, Settings: core.Settings{
		Limits:           offers.Limits(s.Limits.of(s.MostExecutors)),
		UnreachableGrace: s.UnreachableGrace, DrainAhead: s.DrainAhead,
		Exclusion: spec.Exclusion{After: s.ExcludeAfter, For: s.ExcludeFor}, OfferFilters: s.OfferFilters,
	}}, err
}

func readSource(name string, data []byte, sharing store.Sharing) (core.Source, error) {
	var s storedSource
	if err := json.Unmarshal(data, &s); err != nil {
		return core.Source{}, err
	}
	pool, id, _ := strings.Cut(name, "/")
	if pool == "" || id == "" || min(s.Interval, s.Timeout, s.TTL) <= 0 {
		return core.Source{}, errors.New("it is not a demand source")
	}
	source := core.Source{
		SourceKey: core.SourceKey{Pool: pool, ID: id},
		Demand:    spec.Demand{Interval: s.Interval, Timeout: s.Timeout, TTL: s.TTL},
		Heard:     s.Heard,
	}
	// A command that anyone could have written is never run. A kind that this program lacks stays unknown too.
	if decoded, err := demand.Decode(s.Source); err == nil && !sharing.Public {
		source.Demand.Source = decoded
	}
	return source, nil
}

func readExecutor(id string, data []byte) (core.Record, error) {
	var s storedExecutor
	if err := json.Unmarshal(data, &s); err != nil {
		return core.Record{}, err
	}
	if id == "" || s.Pool == "" {
		return core.Record{}, errors.New("it names no executor or no pool")
	}
	record := core.Record{
		ID: id, Pool: s.Pool, Agent: s.Agent, Host: s.Host, AgentURL: s.AgentURL, Revision: s.Revision,
		Evidence: s.Evidence, Source: s.Source, Size: s.of(1), PartialSize: s.Ports == nil,
		Found: s.Found, Launched: s.Launched, Placed: s.Placed, Lifetime: s.Lifetime, Ready: s.Ready, Listed: s.Listed,
		Restart: s.Restart, Removal: (*core.Removal)(s.Removal), Lost: s.Lost,
	}
	for _, assignment := range s.Assigned {
		record.Assigned = append(record.Assigned, offers.Assignment(assignment))
	}
	return record, nil
}

// Reset returns the changes that forget a framework's id and executors,
// and keep its pools' targets and its history.
func Reset(now time.Time, state core.State) []store.Change {
	changes := AppendChanges(nil, core.Abandon(now, state), store.Sharing{})
	return append(changes, set(frameworkKey, storedFramework{Format: format}))
}
