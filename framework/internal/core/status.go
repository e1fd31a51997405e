package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/clock"
	"github.com/bellows/bellows/reason"
)

// Summary returns a snapshot without the lists of executors. It takes time in
// proportion to the number of pools.
func (c *Core) Summary(now time.Time) status.Framework {
	now = clock.Later(now, c.now)
	s := status.Framework{
		Name:       c.spec.Name,
		ID:         c.id,
		Time:       now,
		Connected:  c.conn.up,
		Problem:    c.conn.problem,
		Master:     c.conn.manager,
		Warning:    c.conn.warning,
		Suppressed: !c.interest.requested,
		Counters:   c.counters,
		Pools:      make([]status.Pool, len(c.pools)),
	}
	excluded := c.exclusions()
	for i, p := range c.pools {
		target, counts := p.scale.Target(), p.scale.Counts()
		demand, causes, avoided := p.scale.Demand(now), c.explain(now, p), slices.Concat(excluded[p], excluded[nil])
		reasons := mostPressing(causes, demand.Why, avoided)
		s.Pools[i] = status.Pool{
			Name:           p.spec.Name,
			Mode:           target.Mode,
			Min:            p.scale.Min(),
			Max:            p.spec.Max,
			Slots:          p.spec.Slots,
			Priority:       p.spec.Priority,
			GPUsEach:       p.size.GPUs,
			GPUs:           p.placedGPUs,
			Requested:      target.Requested,
			Limit:          target.Limit,
			Live:           counts.Live,
			PendingRemoved: counts.PendingRemoved,
			Starting:       counts.Starting,
			Idle:           counts.Idle,
			Busy:           counts.Busy,
			Unreachable:    counts.Unreachable,
			Outdated:       p.rollout.remaining + p.rollout.leaving,
			Removed:        p.removed,
			Held:           p.held,
			Evidence:       string(p.evidence),
			Demand:         describeDemand(demand, p.source.report.Note),
			Reason:         reason.Join(reasons),
			Reasons:        reasons,
			Explanation:    causes.Explain(describeExclusions(avoided)),
			LastFailure:    c.lastFailure(p),
			Totals:         p.meter.at(now),
			Executors:      []status.Executor{},
		}
		if p.search.asking && !p.probing() {
			s.Pools[i].Seeking = c.owed(p)
		}
		if causes.Decision.Code == reason.FixedSize && demand.Why.Code == reason.NoReport {
			s.Pools[i].Demand = status.Demand{Running: demand.Running, Note: reason.New(reason.FixedSize, "none is reported, and this pool needs none")}
		}
		if p.rollout.trialEnds.After(now) {
			s.Pools[i].TrialEnds = p.rollout.trialEnds
		}
		if p.held {
			s.Pools[i].Max = 0 // it is not known
		}
	}
	return s
}

func describeDemand(d autoscale.DemandStatus, note string) status.Demand {
	shown := status.Demand{Queued: d.Queued, Running: d.Running, Stale: d.Stale, Since: d.Since, Why: d.Why.String(), Cause: d.Why}
	if note != "" && !d.Stale {
		shown.Note = reason.Reason{Code: reason.SourceNote, Quote: note}
	}
	return shown
}

// Status returns a whole snapshot, which shares nothing that a Step changes.
func (c *Core) Status(now time.Time) status.Framework {
	s := c.Summary(now)
	for i := range s.Pools {
		c.ListExecutors(s.Time, &s.Pools[i])
	}
	return s
}

// ListExecutors completes one pool of a Summary that was taken since the last Step.
func (c *Core) ListExecutors(now time.Time, shown *status.Pool) {
	p := c.poolByName[shown.Name]
	shown.Executors = c.describeAll(now, p.executors())
	if p.lost.Len() > 0 {
		shown.Lost = c.describeAll(now, p.lostExecutors())
	}
	shown.Ended = c.lastEnded(p)
}

func (c *Core) describeAll(now time.Time, executors []*executor) []status.Executor {
	all := make([]status.Executor, 0, len(executors))
	for _, e := range executors {
		shown := e.describe(e.state())
		if e.Removal != nil {
			shown.KillRequested, shown.KillAge = e.Removal.Since, now.Sub(e.Removal.Since).Seconds()
		}
		all = append(all, shown)
	}
	return all
}

func (e *executor) state() autoscale.State {
	if !e.live() {
		return status.Lost
	}
	return e.State()
}

func (e *executor) describe(state autoscale.State) status.Executor {
	shown := status.Executor{ID: e.ID, State: state, Host: e.Host, Addresses: e.addressMap(), Ports: e.ports, Launched: e.Launched, Evidence: string(e.Evidence)}
	if e.onCallersWord() {
		shown.Evidence = status.CallersWord
	}
	if state == autoscale.Idle && !e.pool.scale.IdleIsKnown() {
		shown.Cause = reason.Reason{Code: reason.NoEvidence, Message: "no job shows, but it may have one"}
	}
	if s := e.serving; s != nil {
		shown.Endpoint, shown.Cause = s.endpoint.Address, s.endpoint.Unhealthy
	}
	if e.unnamed && shown.Cause.IsZero() {
		shown.Cause = reason.New(reason.DevicesUnnamed, "the cluster only counts its devices, and has not said which they are")
	}
	if shown.Cause = cmp.Or(e.waiting, shown.Cause); e.obstacle != nil {
		shown.Cause = e.obstacle.Value.(obstacle).why
	}
	if e.killing != nil {
		shown.Cause = cmp.Or(e.killing.waiting, shown.Cause, e.Removal.reason())
	}
	shown.Detail = shown.Cause.String()
	return shown
}
