package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/framework/internal/history"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/reason"
)

// State is all that outlives a scheduler.
type State struct {
	FrameworkID string
	Key         string                      // the driver's secret, if it has one
	User        string                      // the framework's first, if known
	Targets     map[string]autoscale.Target // by pool
	Freed       map[string]Freed            // by pool
	Executors   []Record
	Sources     []Source
	Applied     *Applied
	History     history.Records

	// Shared says that other schedulers may lead in turn, and StoodBy that this one has waited for another.
	Shared, StoodBy bool
	// Public says that anyone can read the state.
	Public bool
}

// HasPool reports whether a pool is in the configuration that was last applied, or has a target.
func (s State) HasPool(name string) bool {
	_, ok := s.Targets[name]
	return ok || s.Applied != nil && s.Applied.Pools[name] != ""
}

// A Record is what outlives a scheduler of one executor.
type Record struct {
	ID, Pool              string
	Agent, Host, AgentURL string
	// Revision is that of the Template it was launched from, if known.
	Revision string
	// Evidence is what shows that it may be stopped, and Source the id of the
	// demand source that it was launched for. Either is empty if it is not known.
	Evidence spec.Busy
	Source   string
	Size     offers.Vector
	// Assigned are the addresses taken from an offer, and Found those that the
	// executor chose for itself, which mean nothing to the agent.
	Assigned []offers.Assignment
	Found    map[string][]string
	// Placed is when it got its host, if that was after it was launched.
	Launched, Placed time.Time
	// Lifetime is its pool's when it was launched, or zero for none.
	Lifetime time.Duration
	Ready    bool
	// PartialSize says that Size has only CPUs, memory and GPUs, as in format 1.
	PartialSize bool
	// Listed says that the demand source has named it as busy at some time.
	Listed bool
	// Restart says that its pool was restarted after it was launched.
	Restart bool
	Removal *Removal
	// Lost is when it stopped counting as live, if it has.
	Lost time.Time
}

// A Removal is a pending kill.
type Removal struct {
	Since time.Time
	// Code and Why are its reason, which quotes nothing.
	Code  reason.Code
	Why   string
	Force bool
	// Handover delays it until the pool's replacements have started well.
	Handover bool
	// Requested says that a caller asked for it, with a kill or a scale.
	Requested bool
	// Retired says that its engine has let go of it.
	Retired bool
	// Unasked says that the executor, or the manager, began it: there is no stop to
	// send, and the end may yet be a failure.
	Unasked bool
	// Stalled says that the executor never became ready, and may be forced if it hangs on.
	Stalled bool
}

func (r *Removal) reason() reason.Reason {
	if r.Code == "" { // stored by an earlier release, whose sentences could quote a demand source
		return reason.Reason{Code: reason.Unknown, Quote: r.Why}
	}
	return reason.Reason{Code: r.Code, Message: r.Why}
}

// Changes bring a stored State up to date.
type Changes struct {
	// FrameworkID, Key and User are set with each connection, and Applied when it is new.
	FrameworkID string
	Key         string
	User        string
	Applied     *Applied
	Sources     []Source
	Targets     []PoolTarget
	Executors   []*Record
	History     history.Changes

	ForgetTargets, ForgetExecutors []string
	ForgetSources                  []SourceKey
}

// A PoolTarget is one pool's entries in State.Targets and State.Freed.
type PoolTarget struct {
	Pool string
	autoscale.Target
	Freed Freed
}

// unsaved lists what has changed since it was last handed out to be saved.
type unsaved struct {
	executors []*executor
	pools     []*pool
	sources   []*source
	applied   bool
	// history says that it must be saved now. Otherwise it waits, and stays out of the write before a launch.
	history bool
	// urgent says that a request changed a target. A policy's changes wait for
	// the next launch or kill, which keeps a write off the path from demand to offer.
	urgent bool
}

func (c *Core) saveExecutor(e *executor) {
	if !e.unsaved {
		e.unsaved = true
		c.unsaved.executors = append(c.unsaved.executors, e)
	}
}

func (c *Core) saveTarget(p *pool) {
	if !p.unsaved {
		p.unsaved = true
		c.unsaved.pools = append(c.unsaved.pools, p)
	}
}

func (c *Core) saveSource(s *source) {
	if !s.unsaved {
		s.unsaved = true
		c.unsaved.sources = append(c.unsaved.sources, s)
	}
}

// collectUnsaved hands out nothing before the first connection, since the Core may not be leading yet.
func (c *Core) collectUnsaved() {
	if c.counters.Subscriptions == 0 {
		return
	}
	save := &c.out.Save
	if c.unsaved.history {
		save.History, c.unsaved.history = c.history.Unsaved(), false
	}
	if len(c.unsaved.executors) == 0 && !c.unsaved.urgent {
		return
	}
	if c.unsaved.applied {
		save.Applied = c.applied
	}
	for _, s := range c.unsaved.sources {
		if s.unsaved, s.newlyHeard = false, false; s.forgotten {
			save.ForgetSources = append(save.ForgetSources, s.SourceKey)
		} else {
			save.Sources = append(save.Sources, s.Source)
		}
	}
	save.Executors = slices.Grow(save.Executors, len(c.unsaved.executors))
	for _, e := range c.unsaved.executors {
		e.unsaved = false
		if e.forgotten {
			save.ForgetExecutors = append(save.ForgetExecutors, e.ID)
		} else {
			save.Executors = append(save.Executors, &e.Record)
		}
	}
	for _, p := range c.unsaved.pools {
		p.unsaved = false
		if p.removed {
			save.ForgetTargets = append(save.ForgetTargets, p.spec.Name)
		} else {
			save.Targets = append(save.Targets, PoolTarget{p.spec.Name, p.scale.Target(), p.rollout.freed})
		}
	}
	c.unsaved = unsaved{executors: emptied(c.unsaved.executors), pools: emptied(c.unsaved.pools)}
}

// restoreSize completes a partial size: the devices are those that e has
// addresses of, and the disk and ports are taken to be its pool's.
func (c *Core) restoreSize(e *executor) {
	size := e.pool.size
	if e.PartialSize {
		rest := offers.Request{Disk: size.Disk, Ports: size.Ports, Devices: make(map[string]int)}
		if e.Revision == e.pool.template.Revision {
			maps.Copy(rest.Devices, size.Devices)
		}
		for device, addresses := range e.addressMap() {
			rest.Devices[device] = len(addresses)
		}
		e.Size, e.PartialSize = e.Size.Add(rest.Vector().Except(e.Size)), false
		c.saveExecutor(e)
	}
	if e.Size.Equal(size) {
		e.Size = size // so that they share one map of devices
	}
}

func (c *Core) restore(saved State) {
	for _, name := range slices.Sorted(maps.Keys(saved.Targets)) {
		p := c.poolOrRemoved(name)
		if !p.removed {
			p.scale.Restore(saved.Targets[name])
			p.target, p.rollout.freed = p.scale.Target(), saved.Freed[name]
		}
	}
	c.restoreSources(saved.Sources)
	records := make([]*Record, len(saved.Executors))
	for i := range records {
		records[i] = &saved.Executors[i]
	}
	slices.SortFunc(records, func(a, b *Record) int {
		if order := a.Launched.Compare(b.Launched); order != 0 {
			return order
		}
		return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
	})
	for _, record := range records {
		e := &executor{Record: *record, proven: record.Ready}
		c.remember(e, c.poolOrRemoved(e.Pool))
		c.restoreSize(e)
		if c.inferEvidence(e, ""); e.source != nil {
			e.source.listedBefore = e.source.listedBefore || e.Listed
			// Format 1 does not say, but its pools could stop no executor by demand without a report.
			e.source.Heard = e.source.Heard || record.Source == "" && !e.redefined()
		}
		if e.live() {
			c.join(e, false)
			if e.unheard = !e.pending(); e.unheard {
				c.accounts.unheard++
			}
		} else {
			e.lostPlace = e.pool.lost.PushBack(e)
		}
	}
	for _, p := range c.pools {
		c.beginTrial(p)
		p.pending.since = c.now // they may have been launched a moment ago
		for _, id := range slices.Sorted(maps.Keys(p.sources)) {
			c.dropSourceIfUnused(p, p.sources[id])
		}
	}
}
