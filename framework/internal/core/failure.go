package core

import (
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/wire"
	"github.com/bellows/bellows/reason"
)

const (
	// settled is how long an executor must run before its failure stops counting
	// as a sign that the next one will fail too.
	settled = time.Minute
	// minProofTime is how long an executor must be ready to count as a good start.
	minProofTime = 5 * time.Second
	// A command that exits within atOnce is taken to have run no job, unless one was seen.
	atOnce = 750 * time.Millisecond
)

var failurePace = backoff{time.Second, time.Minute}

// failures is a pool's back-off. It is about the pool's own definition;
// what is wrong with a host is an exclusion.
type failures struct {
	streak int       // rounds of launches that failed in a row
	last   time.Time // the latest of them
	until  time.Time // nothing is launched before
	// lifetime is how long the latest to fail had been ready.
	lifetime time.Duration
	// clean says that the latest was an exit with 0, which may yet turn out to have followed a job.
	clean bool
	// why is that of the latest failure of any kind, at noted.
	why   reason.Reason
	noted time.Time
}

// proofTime is how long an executor must be ready to end the streak: well past where the last one failed.
func (f failures) proofTime() time.Duration {
	return min(max(minProofTime, 2*f.lifetime), settled)
}

// blame decides what backs off after an executor's failure.
func (c *Core) blame(e *executor, failure wire.Failure) {
	why := failure.Why()
	if why.String() == "" {
		why = reason.New(reason.Cluster, "it failed without saying why")
	}
	switch {
	case failure.Cause == wire.CauseHeld:
		if c.conn.openOffer {
			c.failPool(e, why) // the manager may choose the same host again
		} else {
			c.noteFailure(e, why)
		}
		c.excludeHeld(e, failure.Held, why)
	case failure.Cause == wire.CauseHost && !e.Ready && !e.pending():
		// It may as well be the pool's executor path or image, so the pool slows down too.
		c.failPool(e, why)
		c.countFailure(e, why)
	case failure.Cause == wire.CauseCommand && !failure.Clean:
		c.failCommand(e, why)
	default:
		c.failPool(e, why)
		e.pool.failures.clean = failure.Clean
	}
}

// failCommand follows a command that crashed or hung, for which its devices may be to blame.
func (c *Core) failCommand(e *executor, why reason.Reason) {
	f, before := &e.pool.failures, e.pool.failures
	c.failPool(e, why)
	f.clean = false
	if c.suspectDevices(e, why) {
		f.streak, f.until = before.streak, before.until
	}
}

// didWork reports whether a command that exited with 0 did so after a job, as
// workers do to shed memory. Only the lock shows every job that is not very short.
func (c *Core) didWork(e *executor) bool {
	return e.Ready && (e.wasBusy || e.Listed || e.pool.progress || e.Evidence != spec.BusyLock && c.now.Sub(e.readyAt) >= atOnce)
}

// noteProgress takes a report from p's source, and the one before it.
func (c *Core) noteProgress(p *pool, last, next autoscale.Demand) {
	p.progress = next.Queued < last.Queued || next.Finished != nil && last.Finished != nil && *next.Finished > *last.Finished
	if p.progress && p.failures.clean {
		p.failures = failures{}
	}
}

// explainEnd describes an end that e's own report does not.
func (c *Core) explainEnd(e *executor, u *cluster.Update) reason.Reason {
	// If it failed before its first report, the cause is in its output, and little of it in the update.
	silent := u.Fault == cluster.HostFault && !e.Ready && e.seq == 0
	switch {
	case silent && u.Exited && !e.outdated():
		binary := "executor.path " + c.spec.Executor.Path
		if c.spec.Executor.URI != "" {
			binary = "executor.uri" // which may hold a secret
		}
		return reason.New(reason.ExecutorExited, "the executor exited before it reported: check that the agent can run %s (see: bellows logs %s)", binary, e.ID)
	case silent:
		return reason.New(reason.Cluster, "%s (see: bellows logs %s)", u.Message, e.ID)
	case faults[u.Fault] == wire.CauseCommand: // the manager may be passing on the worker's words
		return reason.Reason{Code: reason.Cluster, Quote: u.Message}
	}
	return reason.Reason{Code: reason.Cluster, Message: u.Message}
}

func (c *Core) noteFailure(e *executor, why reason.Reason) {
	e.pool.meter.totals.Failures++
	e.pool.failures.why, e.pool.failures.noted = why, c.now
}

func (c *Core) failPool(e *executor, why reason.Reason) {
	c.noteFailure(e, why)
	c.returnFreed(e)
	f := &e.pool.failures
	var lifetime time.Duration
	if e.Ready {
		lifetime = c.now.Sub(e.readyAt)
	}
	// Those launched before the last failure was known tell nothing new.
	if lifetime >= settled && e.proven || e.outdated() || !e.Launched.After(f.last) {
		return
	}
	f.last, f.lifetime = c.now, lifetime
	f.until = c.now.Add(failurePace.after(f.streak))
	f.streak++
	c.markDirty(e.pool)
}

// prove records a good start, which clears the pool and the agent of earlier failures.
func (c *Core) prove(e *executor) {
	c.alter(e, func() { e.proven = true })
	if r := &e.pool.rollout; !e.outdated() {
		r.proofs, r.trusted = r.proofs+1, true
	}
	if f := &e.pool.failures; e.Launched.After(f.last) && !e.outdated() {
		*f = failures{}
	}
	c.forgetFailures(e)
	c.reviewSuspects(e.pool)
}
