package replay

import (
	"container/heap"
	"math"
	"time"

	"github.com/bellows/bellows/autoscale"
)

// resize obeys the pool.
func (c *cluster) resize(now time.Time) {
	victims := c.pool.Decide(now)
	if c.Deployment {
		victims = c.newestReplicas()
	}
	for _, victim := range victims {
		c.remove(now, victim.Owner.(*executor))
	}
	c.endExecutors(now)
	owed := c.pool.Owed()
	for range owed {
		c.launch(now)
	}
	if owed+len(victims) > 0 {
		c.result.Peak = max(c.result.Peak, c.live)
		c.advance(c.now) // the timeline shows even a peak that does not last
		c.resize(now)    // as in production, a change is followed by a decision
	}
}

func (c *cluster) launch(now time.Time) {
	e := new(executor)
	e.Owner = e
	c.starting.add(c.now+c.startupOf(c.result.Launches), e)
	c.result.Launches++
	c.live++
	if c.Deployment {
		c.replicas = append(c.replicas, e)
	}
	c.pool.Launched(now, &e.Executor)
}

// startupOf steps through the range by the golden ratio, so that even a few launches cover it evenly.
func (c *cluster) startupOf(launch int) time.Duration {
	_, place := math.Modf(0.5 + float64(launch)*math.Phi)
	return max(0, c.Startup+time.Duration((2*place-1)*float64(c.StartupSpread)))
}

// newestReplicas takes out those that exceed the pool's total.
func (c *cluster) newestReplicas() (victims []*autoscale.Executor) {
	keep := min(len(c.replicas), c.pool.Target().Size())
	for _, e := range c.replicas[keep:] {
		victims = append(victims, &e.Executor)
	}
	c.replicas = c.replicas[:keep]
	return victims
}

// remove gives an executor no more items.
func (c *cluster) remove(now time.Time, e *executor) {
	if e.State() == autoscale.Starting {
		c.result.Cancelled++
		e.free = c.Slots
	} else if e.free > 0 {
		heap.Remove(&c.open, e.index)
	}
	if c.Deployment {
		c.pool.Ended(now, &e.Executor) // it may be replaced at once
	} else {
		c.pool.Remove(now, &e.Executor, autoscale.Surplus)
	}
	c.stopIfEmpty(e)
}

func (c *cluster) stopIfEmpty(e *executor) {
	if e.free == c.Slots {
		c.stopping.add(c.now+c.Shutdown, e)
	}
}

func (c *cluster) endExecutors(now time.Time) {
	for c.stopping.next() <= c.now {
		c.pool.Ended(now, &c.stopping.take().Executor)
		c.live--
	}
}
