package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

const (
	// queueWeight is how much of a backlog counts as load. The rest is a one-off.
	queueWeight = 0.5
	// recheck is how often a queue that has not been fully launched for is weighed again.
	recheck = time.Second
	// A launch within minCycle of a removal is a flap. After one, an executor's idle
	// time plus its start-up is at least as long.
	minCycle = 5 * time.Second
	// maxLinger bounds how long the last executor stays for work that polls miss.
	maxLinger = time.Minute
)

// The range of BreakEven.WaitCost.
const (
	MinWaitCost = 0.001
	MaxWaitCost = 1000
)

// BreakEven is the default policy. It launches for items that wait, and gives
// each idle executor the timeout that would lately have cost least. It never
// launches what it would merely keep, nor more than the items can fill.
type BreakEven struct {
	// WaitCost is how many idle executor-seconds cost as much as one second of
	// one item's waiting. Default: 1.
	WaitCost float64
}

func (*BreakEven) kind() string { return "default" }

func (p *BreakEven) settings() []setting {
	return []setting{number("wait_cost", &p.WaitCost, MinWaitCost, MaxWaitCost)}
}

func (p *BreakEven) withDefaults() namedPolicy { return &BreakEven{cmp.Or(p.WaitCost, 1)} }

// Validate implements [Policy].
func (p *BreakEven) Validate() error { return validate(p) }

// Sizer implements [Policy].
func (p *BreakEven) Sizer(s Settings, previous Sizer) Sizer {
	policy := p.withDefaults().(*BreakEven)
	b, ok := previous.(*breakEvenSizer)
	if !ok || *b.policy != *policy { // the timeouts were learned at another price
		b = &breakEvenSizer{policy: policy, shrunkAt: never, flaps: 1}
	}
	b.settings = s
	return b
}

type breakEvenSizer struct {
	policy   *BreakEven
	settings Settings
	load     Load
	turnover turnover
	levels   levels
	// usual is the slots that arrivals have lately kept busy.
	usual average

	// wanted is what the queue has lately called for.
	wanted peaks
	// lastWork is when work was last seen, and queuedAt when the queue was last empty.
	lastWork, queuedAt time.Duration
	// inherited executors were there before the policy, which keeps them until
	// it has seen a break-even time of the load.
	inherited          int
	inheritedAt, watch time.Duration
	// staying is the pool's size, and shrunkAt when it last shrank, or never if it has grown since.
	staying  int
	shrunkAt time.Duration
	// flaps counts those in a row. One is assumed until the pool has shown otherwise.
	flaps int

	last verdict
}

// A verdict is the figures behind a decision.
type verdict struct {
	want, total, inUse int
	// timeout is the longest that holds an executor.
	timeout time.Duration
}

func (b *breakEvenSizer) prices() prices {
	return prices{b.load.Startup, b.policy.WaitCost * float64(b.settings.Slots)}
}

func (b *breakEvenSizer) Observe(now time.Duration, l Load) {
	if b.load.Items()+l.Items() > 0 || l.Finished != b.load.Finished {
		b.lastWork = now
	}
	if b.load.Queued == 0 {
		b.queuedAt = now
	}
	b.load = l
	p := b.prices()
	b.turnover.observe(now, l, memory*p.breakEven())
	b.usual.observe(now, float64(l.Served), p.breakEven())
	rate := b.turnover.rate()
	slots := float64(l.Served+l.Unseen) + queueWeight*p.share(rate)*float64(l.Items()-l.Served)
	b.levels.move(now, min(b.executorsFor(slots), b.settings.Max), p, rate)
	b.levels.fill(float64(l.Items()+l.Unseen) / float64(b.settings.Slots))
}

func (b *breakEvenSizer) executorsFor(slots float64) int {
	return int(math.Ceil(slots / float64(b.settings.Slots)))
}

// need is the executors that would run every item at once.
func (b *breakEvenSizer) need() int { return ceilDiv(b.load.Items(), b.settings.Slots) }

// want is the executors that the queue calls for, or 0 if it calls for no launch.
func (b *breakEvenSizer) want(now time.Duration) int {
	l, p := b.load, b.prices()
	now = now.Truncate(recheck)
	rate, running := b.turnover.rateAt(now), float64(l.Running)
	// A new queue is left to the running slots until its waiting costs as much as a
	// launch. Only those that arrivals will not take over count.
	patience := max(0, p.patience()-max(0, now-b.queuedAt).Seconds())
	excess := float64(l.Queued) - patience*rate*max(0, running-b.usual.at(now))
	if excess <= 0 {
		return 0
	}
	return b.executorsFor(running+p.share(rate)*excess) + l.Unseen/b.settings.Slots
}

// keep returns the executors not to shrink below.
func (b *breakEvenSizer) keep(now time.Duration, want int) holdings {
	h := b.levels.held(now)
	hold := func(executors int, from, timeout time.Duration) {
		if now < from+timeout && executors > 0 {
			h = holdings{max(h.executors, executors), max(h.longest, timeout), min(h.until, from+timeout)}
		}
	}
	// What was wanted stays a little: the queue may be back before a new launch
	// would pay, and a worker can empty it without ever looking busy.
	timeout := max(b.minIdle(), min(launchCost, b.load.Startup))
	if most := b.wanted.add(now, timeout, b.last.want); most > want {
		hold(most, b.wanted[0].at, timeout)
	}
	if b.load.Items() == 0 {
		hold(1, b.lastWork, b.linger())
	}
	hold(b.inherited, b.inheritedAt, b.watch)
	return h
}

// linger is how long the last executor stays after work was last seen. A worker
// that takes each item between two polls looks unused until it is gone and the
// items pile up, so each time that repeats the stay doubles.
func (b *breakEvenSizer) linger() time.Duration {
	if b.flaps <= 2 {
		return b.minIdle()
	}
	return min(minCycle<<min(b.flaps-2, 8), maxLinger)
}

func (b *breakEvenSizer) minIdle() time.Duration {
	if b.flaps == 0 {
		return 0
	}
	return max(0, minCycle-b.load.Startup)
}

func (b *breakEvenSizer) countFlaps(now time.Duration, staying, want int) {
	switch growing := min(want, b.settings.Max) > staying; {
	case !growing && staying < b.staying:
		b.shrunkAt = now
	case !growing || b.shrunkAt == never:
	case now-b.shrunkAt > max(minCycle, b.linger()):
		b.shrunkAt, b.flaps = never, 0
	case staying == 0 && b.load.Polled:
		b.shrunkAt, b.flaps = never, b.flaps+1
	default:
		b.shrunkAt, b.flaps = never, max(b.flaps, 1)
	}
	b.staying = staying
}

func (b *breakEvenSizer) Decide(now time.Duration, v View) Decision {
	if b.watch == 0 {
		b.inherited, b.inheritedAt, b.watch = v.Staying, now, b.prices().breakEven()
	}
	want := b.want(now)
	b.countFlaps(now, v.Staying, want)
	// An idle executor is in use if an item waits for it: it is only between two.
	ready := v.Staying - v.Starting
	inUse := max(ready-v.Idle, ceilDiv(b.load.Running, b.settings.Slots), min(ready, b.need()))
	keep := b.keep(now, want)
	b.last = verdict{want, max(want, inUse, min(keep.executors, v.Staying+v.Replacing)), inUse, keep.longest}

	d := Decision{Total: b.last.total, IdleFor: b.minIdle(), Next: never}
	if d.Total > max(want, inUse, b.settings.Min) {
		d.Next = keep.until
	}
	if b.load.Queued > 0 && want < min(b.need()+b.load.Unseen/b.settings.Slots, b.settings.Max) {
		d.Next = min(d.Next, now.Truncate(recheck)+recheck) // the items may turn out to be long
	}
	return d
}

func (b *breakEvenSizer) Reason(work string) string {
	v, startup, rate := b.last, roughly(b.load.Startup), b.turnover.rate()
	kept := v.total - max(v.want, v.inUse, b.settings.Min)
	switch {
	case kept > 0 && b.load.Items() == 0:
		return fmt.Sprintf("%s, but more may come and a start takes %v, so idle workers stay for up to %v", work, startup, roughly(v.timeout))
	case kept > 0:
		return fmt.Sprintf("%s, and keeping %d more costs less than starting them again, which takes %v", work, kept, startup)
	case v.total < min(b.need(), b.settings.Max) && rate > 0:
		item := time.Duration(min(1/rate, endOfTime.Seconds()) * float64(time.Second))
		return fmt.Sprintf("%s, and more would not pay, as an item takes about %v and a start %v", work, roughly(item), startup)
	case v.total > max(b.need(), b.settings.Min):
		return work + ", and no worker goes while it may have a job"
	}
	return work
}

// roughly rounds d to about two digits.
func roughly(d time.Duration) time.Duration {
	unit := time.Millisecond
	for unit < time.Second && d > 100*unit {
		unit *= 10
	}
	return d.Round(unit)
}
