package replay

import (
	"container/heap"
	"time"

	"github.com/bellows/bellows/autoscale"
)

// progressEvery is the number of finished items between calls of Progress.
const progressEvery = 1 << 14

// A cluster is the world around a pool: the queue and the executors.
type cluster struct {
	Options
	pool *autoscale.Pool
	now  time.Duration

	// trace[:arrived] have arrived, and of those trace[:len(waits)] have started.
	trace             Trace
	arrived, finished int
	waits             []time.Duration

	// Cancelled executors stay in starting.
	starting, running, stopping events
	open                        openExecutors
	uses                        int
	// replicas are the executors of a Deployment, oldest first.
	replicas []*executor
	// live counts the executors that exist, even if the pool has forgotten them.
	live int

	// reportAt is when the pool next hears of a change, or never.
	reportAt time.Duration
	result   Result
	timeline timeline
}

type executor struct {
	autoscale.Executor
	free int
	// lastUse orders executors by when they last became ready, took an item or finished one.
	lastUse int
	// index is its place in openExecutors, while it is there.
	index int
}

func newCluster(trace Trace, o Options) *cluster {
	// An unchanged report is not repeated, so none may age.
	settings := autoscale.Settings{Min: o.Min, Max: o.Max, Slots: o.Slots, Policy: o.Policy, TTL: never, Pushed: o.Interval == 0}
	settings.MinSchedule, settings.KeepIdle = o.MinSchedule, o.KeepIdle
	settings.IdleIsProved = o.Deployment // the other running items are on deleted executors
	return &cluster{
		Options: o,
		pool:    autoscale.NewPool(o.Start, settings),
		trace:   trace,
		waits:   make([]time.Duration, 0, len(trace)),
	}
}

func (c *cluster) nextEvent() time.Duration {
	next := min(c.reportAt, c.starting.next(), c.running.next(), c.stopping.next())
	if c.arrived < len(c.trace) {
		next = min(next, c.trace[c.arrived].Arrival)
	}
	if t := c.pool.Next(); !t.IsZero() {
		next = min(next, t.Sub(c.Start))
	}
	return next
}

func (c *cluster) advance(to time.Duration) {
	live := float64(c.live)
	c.result.Held += live * (to - c.now).Seconds()
	c.timeline.add(to, float64(c.arrived-c.finished)/float64(c.Slots), live)
	c.now = to
}

// step does everything that is due now, and lets the policy have the last word.
func (c *cluster) step() {
	now := c.Start.Add(c.now)
	before := c.changes()
	c.finishItems(now)
	c.endExecutors(now)
	c.admitExecutors(now)
	for c.arrived < len(c.trace) && c.trace[c.arrived].Arrival <= c.now {
		c.arrived++
	}
	c.dispatch(now)
	if c.changes() != before {
		c.reportAt = c.nextReading()
	}
	if c.now >= c.reportAt {
		c.report(now)
	}
	c.resize(now)
}

// changes grows with each event that may change the demand.
func (c *cluster) changes() int { return c.uses + c.arrived + c.finished }

// nextReading is when the pool hears of a change made now. Polls come in the
// middle of each interval: in step with a log of whole seconds, they would see
// each arrival at once.
func (c *cluster) nextReading() time.Duration {
	if c.Interval == 0 {
		return c.now
	}
	return c.now + (c.Interval+c.Interval/2-c.now%c.Interval)%c.Interval
}

func (c *cluster) finishItems(now time.Time) {
	for c.running.next() <= c.now {
		if e := c.running.take(); e.State() == autoscale.Busy {
			c.setFree(e, e.free+1)
			if e.free == c.Slots {
				c.pool.Update(now, &e.Executor, autoscale.Facts{Ready: true})
			}
		} else {
			e.free++
			c.stopIfEmpty(e)
		}
		if c.finished++; c.Progress != nil && c.finished%progressEvery == 0 {
			c.Progress(c.finished)
		}
	}
}

func (c *cluster) admitExecutors(now time.Time) {
	for c.starting.next() <= c.now {
		if e := c.starting.take(); e.State() == autoscale.Starting {
			c.setFree(e, c.Slots)
			c.pool.Update(now, &e.Executor, autoscale.Facts{Ready: true})
		}
	}
}

func (c *cluster) dispatch(now time.Time) {
	for len(c.waits) < c.arrived && len(c.open) > 0 {
		e, n := c.open[0], len(c.waits)
		if e.free == c.Slots {
			c.pool.Update(now, &e.Executor, autoscale.Facts{Ready: true, Busy: true})
		}
		c.setFree(e, e.free-1)
		c.running.add(c.now+c.trace[n].Duration, e)
		c.waits = append(c.waits, c.now-c.trace[n].Arrival)
	}
}

func (c *cluster) setFree(e *executor, free int) {
	wasOpen := e.free > 0
	c.uses++
	e.free, e.lastUse = free, c.uses
	switch {
	case !wasOpen:
		heap.Push(&c.open, e)
	case free == 0:
		heap.Remove(&c.open, e.index)
	default:
		heap.Fix(&c.open, e.index)
	}
}

func (c *cluster) report(now time.Time) {
	d := autoscale.Demand{Queued: c.arrived - len(c.waits)}
	running := c.running.Len()
	if !c.QueuedOnly {
		d.Running = &running
	}
	_ = c.pool.Report(now, d) // lengths of slices are always valid counts
	c.reportAt = never
}
