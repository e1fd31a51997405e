package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/internal/english"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/reason"
)

const (
	// rolloutSteps is the number of batches in which a pool's executors are replaced.
	rolloutSteps = 4
	// usualTrial is how long, once loaded, the first batch must run.
	usualTrial = time.Minute
)

// rollout is the progress of replacing a pool's outdated executors.
//
// Each batch is marked for removal, which makes the pool owe its replacements.
// Where those have room the old ones work on until the new have proved
// themselves; where they have none the old ones drain first. The next batch
// waits for that proof either way, and the first proof is a long one, so a bad
// definition costs at most one batch, and the room for one new executor.
type rollout struct {
	// remaining and leaving count the outdated executors without and with a pending kill.
	remaining, leaving int
	freed              Freed
	// fitsNowhere says that no agent would hold a new one, even with all the outdated gone.
	fitsNowhere bool
	// batch is the size of the latest, and proofs how many new executors have started well since.
	batch, proofs int
	// owed counts the batch's replacements that have yet to be launched.
	owed int
	// trusted says that a new executor has outlasted the trial.
	trusted bool
	// trialEnds is when the first new one will have done so. A small pool has no outdated ones left by then.
	trialEnds time.Time
}

// Freed is the room that a pool has given up for a rollout since a new executor last got a host.
// It outlasts the scheduler and the definition, or each new try would cost another batch.
type Freed struct {
	offers.Vector
	// Site is, under an open offer, the one agent whose room counts.
	Site string
}

func (c *Core) setFreed(p *pool, freed Freed) {
	if freed.Executors+p.rollout.freed.Executors > 0 {
		c.saveTarget(p)
	}
	p.rollout.freed = freed
}

// startAfresh forgets an earlier rollout's progress, and the failures for which new code may well be the cure.
func (c *Core) startAfresh(p *pool) {
	p.failures = failures{}
	c.clearExclusions(p)
	c.forgetSuspects(p)
	p.rollout = rollout{remaining: p.rollout.remaining, leaving: p.rollout.leaving, freed: p.rollout.freed}
}

func (r RequestRestart) apply(c *Core) {
	c.resize(r.Pool, func(p *pool) error {
		c.startAfresh(p)
		c.recount(p, func() {
			for _, e := range slices.Concat(p.executors(), p.lostExecutors()) {
				e.Restart = true
				c.saveExecutor(e)
			}
		})
		return nil
	})
}

// whyOutdated is the reason for which a rollout replaces e.
func (e *executor) whyOutdated() string {
	if e.redefined() {
		return "it runs an earlier definition of the pool"
	}
	return "its pool was restarted"
}

// useFreed follows each new executor's getting a host.
func (c *Core) useFreed(p *pool) {
	c.setFreed(p, Freed{})
	p.rollout.fitsNowhere = false
}

// returnFreed follows a failure. The new executors that still wait can have e's room, and need no more.
func (c *Core) returnFreed(e *executor) {
	if c.conn.openOffer && e.pool.rollout.remaining > 0 && !e.outdated() && !e.pending() {
		c.setFreed(e.pool, Freed{e.Size, e.Agent})
	}
}

// onTrial reports whether the pool's definition has yet to earn the place of an earlier one.
func (p *pool) onTrial() bool { return p.rollout.remaining+p.rollout.leaving > 0 && !p.rollout.trusted }

// beginTrial has the executors of a definition that is on trial prove themselves anew,
// since neither a restart nor a reload knows how well they have done.
func (c *Core) beginTrial(p *pool) {
	if !p.onTrial() {
		return
	}
	for _, e := range p.executors() {
		if e.proven && !e.outdated() {
			c.alter(e, func() { e.proven, e.readyAt = false, cmp.Or(e.readyAt, c.now) })
			c.timers.set(&e.timer, c.now)
		}
	}
}

// proofTime is how long e must be ready to count as a good start.
func (p *pool) proofTime(e *executor) time.Duration {
	if p.onTrial() && !e.outdated() {
		return p.trialTime()
	}
	return p.failures.proofTime()
}

func (p *pool) trialTime() time.Duration {
	return cmp.Or(p.spec.RolloutTrial, usualTrial+p.scale.Loading())
}

func (c *Core) roll(p *pool, next *wakeup) {
	r := &p.rollout
	if r.remaining+r.leaving == 0 {
		c.setFreed(p, Freed{}) // others may have the room by the next rollout
	}
	if r.remaining == 0 || c.recovering() {
		return
	}
	if c.cancelOutdated(p); r.remaining == 0 || r.leaving > 0 || p.awaitsProof() {
		return
	}
	waiting := c.owed(p)+p.pending.count > 0
	if waiting && (!c.lacksRoom(p, next) || r.stuck(p.size)) {
		return
	}
	batch := max(1, p.staying.Executors/rolloutSteps)
	if r.freed.Executors > 0 {
		batch = 1 // only what a larger executor still lacks
	}
	keepToSite := c.conn.openOffer && waiting && r.freed.Executors > 0
	room, _ := c.room(p)
	needsHost := c.owed(p) > 0 && room > 0 && !keepToSite
	freed := r.freed
	if site := c.agents[freed.Site]; keepToSite && (site == nil || !freed.Add(p.outdatedOn(site)).Covers(p.size)) {
		freed = Freed{offers.Vector{Executors: 1}, p.chooseSite(nil)} // the first is too small for this size
	}
	var idle, busy []*executor
	for _, e := range p.executors() {
		switch {
		case !e.outdated() || e.Removal != nil || needsHost && !p.couldUse(e.agent) || keepToSite && e.Agent != freed.Site:
		case e.State() == autoscale.Busy:
			busy = append(busy, e)
		default:
			idle = append(idle, e)
		}
		if len(idle) == batch {
			break
		}
	}
	victims := slices.Concat(idle, busy[:min(len(busy), batch-len(idle))])
	r.fitsNowhere = len(victims) == 0
	r.batch, r.owed, r.proofs = len(victims), len(victims), 0
	if r.fitsNowhere {
		return
	}
	if c.conn.openOffer && !keepToSite {
		freed = Freed{Site: cmp.Or(p.chooseSite(victims), victims[0].Agent)}
	}
	for _, e := range victims {
		freed.Vector = freed.Add(c.roomFrom(e, freed.Site))
		c.replace(e, Removal{Code: reason.RollingOut, Why: e.whyOutdated(), Handover: true})
	}
	c.setFreed(p, freed)
}

// chooseSite prefers a victim's host, and may find none. The manager does not say how
// large a host is, so only the outdated executors on it can show that a new one would fit.
func (p *pool) chooseSite(victims []*executor) string {
	for _, e := range slices.Concat(victims, p.executors()) {
		if p.outdatedOn(e.agent).Covers(p.size) {
			return e.Agent
		}
	}
	return ""
}

// roomFrom is what the end of e gives towards a new executor.
func (c *Core) roomFrom(e *executor, site string) offers.Vector {
	if c.conn.openOffer && e.Agent != site {
		return offers.Vector{Executors: 1}
	}
	// No outdated executor can free a kind of resource that only new ones use.
	if added := e.pool.size.Except(e.Size); e.agent.free.Covers(added) {
		return e.Size.Add(added)
	}
	return e.Size
}

// cancelOutdated replaces at once the outdated executors that have no host, since they would take the room that is freed.
func (c *Core) cancelOutdated(p *pool) {
	if p.pending.outdated == 0 {
		return
	}
	for _, e := range p.executors() {
		if e.pending() && e.outdated() && e.Removal == nil {
			c.replace(e, Removal{Code: reason.RollingOut, Why: e.whyOutdated()})
		}
	}
}

// lacksRoom reports whether new executors of p will find no place until others leave.
func (c *Core) lacksRoom(p *pool, next *wakeup) bool { return p.overdue(next) || c.starved(p, next) }

// awaitsProof reports whether the latest batch's replacements are still on
// trial. A large pool always has some executor that is, so not all need pass.
func (p *pool) awaitsProof() bool {
	return p.unproven > p.pending.count && p.rollout.proofs < max(1, p.rollout.batch)
}

// couldUse reports whether a new executor would fit on an agent, once the outdated ones had left it.
func (p *pool) couldUse(a *agent) bool { return a.free.Add(p.outdatedOn(a)).Covers(p.size) }

func (p *pool) outdatedOn(a *agent) (held offers.Vector) {
	for _, e := range a.executors {
		if e.pool == p && e.outdated() && e.live() {
			held = held.Add(e.Size)
		}
	}
	return held
}

// stuck reports whether freeing more is of no use: it cannot be enough, or
// enough has been freed for a new executor, and yet none has found a place.
func (r *rollout) stuck(size offers.Vector) bool {
	return r.fitsNowhere || r.freed.Executors > 0 && r.freed.Covers(size)
}

// handoverPending reports whether outdated executors should work on, since their replacements are on the way.
func (c *Core) handoverPending(p *pool, next *wakeup) bool {
	return p.awaitsProof() || c.owed(p)+p.pending.count > 0 && !c.lacksRoom(p, next)
}

func (c *Core) describeRollout(p *pool) reason.Reason {
	outdated := p.rollout.remaining + p.rollout.leaving
	switch {
	case outdated == 0:
		return reason.Reason{}
	case p.failures.streak > 0:
		return reason.New(reason.RolloutStopped, "stopped with %s left, because the new ones fail", english.Count(outdated, "outdated worker"))
	case p.rollout.leaving == 0 && p.rollout.stuck(p.size) && c.lacksRoom(p, &wakeup{now: c.now}):
		why := reason.New(reason.RolloutStopped, "stopped with %s left, because the new ones fit nowhere", english.Count(outdated, "outdated worker"))
		if c.conn.openOffer {
			why.Message += fmt.Sprintf(`, even in the room that old ones have left; the cluster does not say whether more would help, so add room, or free it with "bellows kill %s ID"`, p.spec.Name)
		}
		return why
	case p.onTrial() && p.awaitsProof():
		return reason.New(reason.RollingOut, "replacing %s, once the first new ones have passed their trial", english.Count(outdated, "outdated worker"))
	}
	return reason.New(reason.RollingOut, "replacing %s", english.Count(outdated, "outdated worker"))
}
