package core

import (
	"cmp"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/wire"
	"github.com/bellows/bellows/reason"
)

const whyUnasked = "it is stopping, though not at our request"

// faults translates the manager's blame, for an executor that did not say.
var faults = map[cluster.Fault]wire.Cause{cluster.CommandFault: wire.CauseCommand, cluster.HostFault: wire.CauseHost}

// decodeReport returns nil for anything that is not a report.
func decodeReport(data []byte) *wire.Report {
	if len(data) == 0 {
		return nil
	}
	report, err := wire.DecodeReport(data)
	if err != nil {
		return nil
	}
	return &report
}

func (c *Core) update(u *cluster.Update) {
	e := c.executors[u.ID]
	if e != nil {
		c.notePlacement(e, u)
	}
	switch {
	case u.State < cluster.Unreachable:
		c.sawRunning(e, u)
	case e == nil:
		// A repeat, or the answer about a task that we have already forgotten.
	case u.State == cluster.Refused:
		c.sawRefusal(e, u)
	case e.contact.refusal != nil:
		c.end(e, e.contact.refusal)
	case u.State == cluster.Unreachable:
		if e.live() {
			c.confirm(e)
			c.markUnreachable(e, u.Message)
			e.sync(c)
		}
	default:
		c.end(e, u)
	}
}

// sawRefusal asks about e before giving its place away. A launch that reaches
// the manager twice is refused under the id of the first, which runs on.
func (c *Core) sawRefusal(e *executor, u *cluster.Update) {
	if !e.live() {
		c.query(e)
		return
	}
	if !e.Ready {
		e.contact.refusal = u
	}
	c.unconfirm(e)
}

// sawRunning handles a status that says a task exists. e is nil if we do not know it.
func (c *Core) sawRunning(e *executor, u *cluster.Update) {
	returned := e == nil || !e.live()
	if returned {
		e = c.takeBack(e, u)
	}
	c.confirm(e)
	c.markReachable(e)
	c.noteLink(e, u.LinkDown != "")
	e.setObstacle(obstacleIn(u))
	report := decodeReport(u.Report)
	if u.State == cluster.Running {
		c.markReady(e, report)
	}
	if report != nil {
		c.applyReport(e, report)
	}
	if u.State == cluster.Stopping && e.Removal == nil {
		c.replace(e, Removal{Code: reason.Cluster, Why: cmp.Or(u.Message, whyUnasked), Unasked: true})
	}
	if returned {
		c.drainIfSurplus(e)
		// An update can be late enough to describe a task that has since ended.
		c.unconfirm(e)
		return
	}
	e.sync(c)
}

// takeBack counts as live a task that was lost, or never known.
func (c *Core) takeBack(e *executor, u *cluster.Update) *executor {
	why := "it has returned"
	if e == nil {
		why = "it is running, though the scheduler had no record of it"
		p := c.poolOrRemoved(poolOf(u.ID))
		e = &executor{Record: Record{ID: u.ID, Pool: p.spec.Name, Agent: u.Agent, Host: u.Host.Name, AgentURL: u.Host.URL, Size: p.size, Launched: c.now}}
		e.Lifetime = p.template.Lifetime
		if a := c.agents[u.Agent]; e.Host == "" && a != nil && len(a.executors) > 0 {
			e.Host, e.AgentURL = a.executors[0].Host, a.executors[0].AgentURL
		}
		c.remember(e, p)
	} else {
		e.pool.lost.Remove(e.lostPlace)
		c.chargeAbsence(e)
		e.Lost, e.contact = time.Time{}, contact{}
	}
	e.Ready = e.Ready || u.State == cluster.Running
	e.proven, e.readyAt = e.Ready && !e.pool.onTrial(), c.now
	c.join(e, false)
	c.saveExecutor(e)
	c.announceExecutor(e, status.ExecutorAdopted, reason.Reason{Code: reason.Cluster, Message: why})
	return e
}

// drainIfSurplus drains an executor that came back to find its place taken.
func (c *Core) drainIfSurplus(e *executor) {
	p := e.pool
	switch {
	case e.Removal != nil && !c.shutdown.force:
	case c.shutdown.begun:
		c.removeForShutdown(e)
	case p.removed:
		c.replace(e, Removal{Code: reason.PoolRemoved, Why: whyPoolRemoved})
	case p.staying.Executors > p.scale.Target().Size() || c.overCap(e):
		c.replace(e, Removal{Code: reason.Surplus, Why: "its place has been taken"})
	}
}

// overCap reports whether the executors that are staying pass a cap that e counts against.
func (c *Core) overCap(e *executor) bool {
	room, _ := c.spec.Limits.Room(c.staying().Sub(e.Size), e.Size)
	return room == 0
}

func (c *Core) markReady(e *executor, report *wire.Report) {
	if e.Ready {
		return
	}
	e.Ready, e.readyAt = true, c.now
	if r := &e.pool.rollout; r.batch > 0 && r.trialEnds.IsZero() && !e.outdated() {
		r.trialEnds = c.now.Add(e.pool.trialTime())
	}
	if report == nil {
		// It may have been running, and working, for some time.
		e.working, e.contact.reported = true, false
	} else {
		c.learnAddresses(e, report)
	}
	e.pool.meter.ready(c.now, e.wantedAt)
	c.refresh(e)
	c.saveExecutor(e)
	c.announceExecutor(e, status.ExecutorReady, reason.Reason{})
}

func (c *Core) receive(message cluster.Report) {
	if e, report := c.executors[message.ID], decodeReport(message.Data); e != nil && e.live() && report != nil {
		c.applyReport(e, report)
		e.sync(c)
	}
}

func (c *Core) applyReport(e *executor, report *wire.Report) {
	// Messages overtake updates, so the latest to arrive may not be the latest.
	if report.Seq < e.seq {
		return
	}
	if report.Ready {
		c.markReady(e, report)
	}
	c.learnAddresses(e, report)
	if e.Revision == "" && report.Revision != "" {
		c.alter(e, func() { e.Revision = report.Revision })
		c.saveExecutor(e)
	}
	if report.Busy != e.busy && e.Ready {
		kind := status.ExecutorIdle
		if report.Busy {
			kind = status.ExecutorBusy
		}
		c.announceExecutor(e, kind, reason.Reason{})
	}
	if e.clockZero == nil && report.Asking > 0 && e.killing != nil {
		e.killing.retry = retry{at: c.now}
	}
	e.seq, e.busy, e.waiting = report.Seq, report.Busy, report.WhyWaiting()
	e.wasBusy, e.unnamed = e.wasBusy || e.busy, len(report.Unnamed) > 0
	if e.clockZero = nil; report.Asking > 0 {
		e.clockZero = new(c.now.Add(-report.Asking))
	}
	e.ports, e.contact.reported = report.Ports, true
	c.hear(e)
	c.inferEvidence(e, spec.Busy(report.Evidence))
	c.noteEndpoint(e, report.Endpoint)
	c.noteBusy(e, &wakeup{now: c.now})
	if why := report.Leaving; !why.IsZero() { // it no longer waits for a replacement, either
		c.replace(e, Removal{Code: why.Code, Why: why.Message, Unasked: true})
	}
	if e.clockZero != nil && e.Removal == nil {
		c.replace(e, Removal{Code: reason.Cluster, Why: whyUnasked, Unasked: true})
	}
}

// end handles a terminal status.
func (c *Core) end(e *executor, u *cluster.Update) {
	failure := wire.Failure{Cause: faults[u.Fault], Reason: c.explainEnd(e, u)}
	report := cmp.Or(decodeReport(u.Report), &wire.Report{})
	if report.Failure != nil {
		failure = *report.Failure
	}
	if failure.Clean && c.didWork(e) {
		if failure.Cause = ""; e.pool.failures.clean {
			e.pool.failures = failures{}
		}
	}
	// An open offer would launch another at once, and for ever, if the manager keeps refusing.
	// One from before this connection may never have been made, as when it waited for a quota.
	if c.conn.openOffer && !e.Ready && e.Removal == nil && !e.contact.awaited && failure.Cause == "" {
		failure.Cause = wire.CauseCommand
	}
	kind := status.ExecutorEnded
	switch {
	case failure.Reason.Code == reason.Cordoned: // Mesos offers a cordoned device like any other
		c.excludeHeld(e, failure.Held, failure.Why())
	case failure.Cause != "" && (e.Removal == nil || e.Removal.Unasked) && e.live():
		kind = status.ExecutorFailed
		c.blame(e, failure)
	default:
		c.deviceFreed(e)
		c.clearDevices(e)
	}
	c.announceExecutor(e, kind, failure.Why())
	c.recordEnd(e, failure, report.Lasted, kind == status.ExecutorFailed)
	e.agent.free = e.agent.free.Add(e.Size)
	c.interest.freed = true
	if p := e.pool; e.outdated() && e.Removal != nil && p.rollout.leaving == 1 && p.rollout.stuck(p.size) {
		p.pending.since = c.now // the manager needs time to use the room
	}
	c.forget(e)
}
