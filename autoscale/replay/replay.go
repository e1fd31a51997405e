// Package replay runs a log of jobs through the [autoscale.Pool] that sizes
// pools in production, and reports the waiting and the waste that result.
//
// The cluster has room for every launch. Items are served in order of arrival,
// each by the fullest executor that has a free slot. A run starts at the first
// arrival, with no executors, and ends at the last finish. The same input gives
// the same result.
package replay

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/schedule"
)

const (
	never time.Duration = math.MaxInt64
	year                = 365 * 24 * time.Hour
	// maxRun bounds a replay, which a small maximum can make far longer than its trace.
	maxRun = 100 * year
)

// An Item is one unit of work, which takes one slot.
type Item struct{ Arrival, Duration time.Duration }

// A Trace is items in order of arrival, the first at time zero.
type Trace []Item

// NewTrace sorts and shifts items in place, and rounds them to milliseconds.
func NewTrace(items []Item) Trace {
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.Arrival, b.Arrival) })
	for i, item := range slices.Backward(items) {
		items[i] = Item{
			Arrival:  item.Arrival.Round(time.Millisecond) - items[0].Arrival.Round(time.Millisecond),
			Duration: item.Duration.Round(time.Millisecond),
		}
	}
	return items
}

// Options describe the pool that a trace is replayed through.
type Options struct {
	// Startup runs from an executor's launch until it can take an item, and
	// Shutdown from its removal, or its last item if that is later, until it is gone.
	Startup, Shutdown time.Duration
	// StartupSpread makes each start up to this much quicker or slower.
	StartupSpread time.Duration
	// Slots defaults to 1, and Max to no limit.
	Slots, Min, Max int
	// MinSchedule and KeepIdle are as in [autoscale.Settings]. Start is the date of the first arrival.
	MinSchedule schedule.Schedule
	KeepIdle    time.Duration
	Start       time.Time
	// Policy may be your own. Default: autoscale.BreakEven.
	Policy autoscale.Policy
	// Deployment shrinks the pool as Kubernetes does for KEDA: the newest executors
	// go, even busy ones. Those finish their items, and no longer count towards Max.
	Deployment bool

	// Interval is the time between readings of demand. At zero, the pool hears
	// of each change as it happens.
	Interval time.Duration
	// QueuedOnly leaves the running count out of the reports.
	QueuedOnly bool

	// Progress, if set, is told now and then how many items have finished.
	Progress func(finished int)
}

// A Result is the outcome of one replay. Its times are in seconds.
type Result struct {
	// Wait runs from an item's arrival to its start. The 99th percentile is by nearest rank.
	WaitTotal, WaitMean, WaitP99 float64
	// Held is executor-seconds from launch to end. Waste is what remains of
	// it after the work: the items' durations divided by the slots.
	Held, Waste float64
	// Launches includes the Cancelled ones, which never became ready.
	Launches, Cancelled int
	// Peak is the most executors live at once.
	Peak int
	// Timeline cuts the run into at most 1,024 steps.
	Timeline []Step
}

// Cost is the waste plus the waiting, at waitCost executor-seconds a second.
func (r Result) Cost(waitCost float64) float64 { return r.Waste + waitCost*r.WaitTotal }

// Run replays a trace.
func Run(trace Trace, o Options) (Result, error) {
	if len(trace) == 0 {
		return Result{}, errors.New("the trace has no items")
	}
	if o.Policy != nil {
		if err := o.Policy.Validate(); err != nil {
			return Result{}, err
		}
	}
	o.Slots, o.Max = cmp.Or(o.Slots, 1), cmp.Or(o.Max, autoscale.MaxExecutors)
	o.Start = cmp.Or(o.Start, time.Unix(0, 0))
	c := newCluster(trace, o)
	for c.step(); c.finished < len(trace); c.step() {
		next := c.nextEvent()
		if next > maxRun {
			return Result{}, errors.New("the work would take over 100 years; allow more workers")
		}
		c.advance(next)
	}
	return c.summary(), nil
}

func (c *cluster) summary() Result {
	r := c.result
	r.Timeline = c.timeline.steps()
	var work float64
	for _, item := range c.trace {
		work += item.Duration.Seconds()
	}
	r.complete(c.waits, work/float64(c.Slots))
	return r
}

// complete adds the figures of waiting and waste. The work is in executor-seconds.
func (r *Result) complete(waits []time.Duration, work float64) {
	for _, wait := range waits {
		r.WaitTotal += wait.Seconds()
	}
	slices.Sort(waits)
	n := len(waits)
	r.WaitMean = r.WaitTotal / float64(n)
	r.WaitP99 = waits[(99*n+99)/100-1].Seconds()
	r.Waste = max(0, r.Held-work)
}
