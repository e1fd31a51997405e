package autoscale

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// launchCost is what a launch costs beyond its start-up, as idle time: an offer,
	// a sandbox, saved state, and caches gone cold.
	launchCost = 3 * time.Second
	// An unneeded executor has this many timeouts to choose from: none, and a
	// series that doubles up to longestTimeout break-even times.
	timeouts, longestTimeout = 10, 2
	// margin stretches the cheapest timeout, which would only just cover the gaps so far.
	margin = 1.25
	// memory is the break-even times over which the past fades.
	memory = 100
	// usualGap is the gap to expect for lack of others, in lengths of the need before it.
	usualGap = 3
	// No timeout exceeds trust times the age of its level. The backlog of a cold
	// start needs many levels once, which is no reason to keep them.
	trust = 2
	// levelBits is the precision of a level's number, which bounds the work and memory of a huge pool.
	levelBits = 12
)

// prices are what the default policy weighs.
type prices struct {
	startup time.Duration
	// waiting is the cost of a second's wait by one executor's worth of items,
	// in idle executor-seconds.
	waiting float64
}

// breakEven is the idle time that costs as much as a relaunch and its waiting.
func (p prices) breakEven() time.Duration {
	seconds := p.startup.Seconds()*(1+p.waiting) + launchCost.Seconds()
	return time.Duration(min(seconds, (24*time.Hour).Seconds()) * float64(time.Second))
}

// patience is the waiting that costs as much as a launch.
func (p prices) patience() float64 { return (p.startup + launchCost).Seconds() / p.waiting }

func (p prices) timeout(choice int) time.Duration {
	if choice == 0 {
		return 0
	}
	return longestTimeout * p.breakEven() >> (timeouts - 1 - choice)
}

// share is the new slots that one queued item calls for. n new slots cost n
// start-ups and clear a backlog in a time that falls as 1/n, so the best n goes
// with the square root of an item's length.
func (p prices) share(turnover float64) float64 {
	return 1 / math.Sqrt(1+turnover*p.startup.Seconds()/p.waiting)
}

// lateness is the cost of needing an executor that is still starting. Its items
// wait, and so do those that it would have gone on to.
func (p prices) lateness(late time.Duration, turnover float64) float64 {
	s := late.Seconds()
	return s + p.waiting*s*(1+turnover*s/2)
}

// A level is a place in the pool: level n is needed while the load fills n
// executors. It adds up what each idle timeout would have cost it, and takes the
// cheapest. Neighbours that have had the same history share one value.
type level struct {
	// top is the highest of those neighbours.
	top int
	// It was first needed at born, and last from rose until fell.
	born, rose, fell time.Duration
	// vacant is the seconds, of one start-up from rose, for which it lacked items to fill its slots.
	vacant float64
	// With each timeout, what it would have cost and when its executor would have been launched.
	cost       [timeouts]float64
	launchedAt [timeouts]time.Duration
	// needs is how many the costs cover. Both fade.
	needs   float64
	timeout time.Duration
}

func newLevel(now time.Duration, top int) level {
	l := level{top: top, born: now, rose: now, needs: 1}
	for i := range l.launchedAt {
		l.launchedAt[i] = now
	}
	return l
}

// rise ends a gap, and charges each timeout for its idle time and for any launch.
func (l *level) rise(now time.Duration, p prices) {
	// One long gap must not wipe out what many short ones have shown.
	passed := min(float64(now-l.rose)/float64(p.breakEven()), longestTimeout)
	kept, gap := math.Exp(-passed/memory), now-l.fell
	for i := range l.cost {
		timeout := p.timeout(i)
		l.cost[i] = l.cost[i]*kept + min(gap, timeout).Seconds()
		if gap > timeout {
			l.cost[i] += launchCost.Seconds()
			l.launchedAt[i] = now
		}
	}
	l.rose, l.vacant, l.needs = now, 0, l.needs*kept+1
}

// fall ends a need, charges the timeouts that were late for it, and chooses the next.
// A late executor's items would have gone to others by now, if there are any.
func (l *level) fall(now time.Duration, p prices, turnover float64, others bool) {
	l.fell = now
	need, filled := now-l.rose, p
	// The start-up may have been longer when the vacancy was counted.
	filled.waiting *= max(0, 1-l.vacant/(min(need, p.startup)+1).Seconds())
	for i, launchedAt := range l.launchedAt {
		servedAt := launchedAt + p.startup
		if others {
			servedAt = min(servedAt, now)
		}
		l.cost[i] += filled.lateness(max(0, servedAt-l.rose), turnover)
	}
	// A long run of short items says that more are coming, not that the gap will be long.
	usual := usualGap * min((need+1).Seconds(), usualGap/turnover)
	least, miss := math.Inf(1), l.cost[0]/l.needs
	for i, cost := range l.cost {
		timeout := time.Duration(margin * float64(p.timeout(i)))
		if cost += guess(p.timeout(i).Seconds(), usual, miss); cost < least && timeout/trust <= now-l.born {
			least, l.timeout = cost, timeout
		}
	}
}

// guess is a timeout's expected cost over the coming gap, which outlasts t with a chance of
// usual/(usual+t) and then costs a miss. It counts as one gap, so it decides only until there have been a few.
func guess(timeout, usual, miss float64) float64 {
	return usual*math.Log1p(timeout/usual) + miss*usual/(usual+timeout)
}

// levels follows the load through all that have ever been needed.
type levels struct {
	prices
	// all is in order. Of those, all[:needed] are needed, and all[unexpired:] have timed out.
	all               []level
	needed, unexpired int
	counted           holdings
	// Since movedAt, the highest needed level has had this share of its slots vacant.
	vacancy float64
	movedAt time.Duration
}

// holdings are the executors whose levels are needed or within their timeouts.
type holdings struct {
	executors int
	// longest is the longest of those timeouts, and until is when the first ends.
	longest, until time.Duration
}

// below returns how many executors the first i levels stand for.
func (ls *levels) below(i int) int {
	if i == 0 {
		return 0
	}
	return ls.all[i-1].top
}

// fill says how many executors' worth of items there are from now on. It follows each move.
func (ls *levels) fill(items float64) {
	if ls.vacancy = 0; ls.needed > 0 {
		top := ls.below(ls.needed)
		ls.vacancy = min(1, max(0, float64(top)-items)/float64(top-ls.below(ls.needed-1)))
	}
}

// move says that the load calls for n executors from now on.
func (ls *levels) move(now time.Duration, n int, p prices, turnover float64) {
	if ls.vacancy > 0 {
		l := &ls.all[ls.needed-1]
		l.vacant += ls.vacancy * max(0, min(now, l.rose+ls.startup)-ls.movedAt).Seconds()
	}
	ls.movedAt = now
	step := 1 << max(0, bits.Len(uint(n))-levelBits)
	n = ceilDiv(n, step) * step
	if n == ls.below(ls.needed) && p == ls.prices {
		return
	}
	ls.prices, ls.counted = p, holdings{}
	for needed := ls.split(n); ls.needed != needed; {
		if ls.needed < needed {
			ls.all[ls.needed].rise(now, p)
			ls.needed++
		} else {
			ls.needed--
			ls.all[ls.needed].fall(now, p, turnover, n > 0)
		}
	}
	if n > ls.below(len(ls.all)) {
		ls.all = append(ls.all, newLevel(now, n))
		ls.needed++
	}
	ls.unexpired = max(ls.unexpired, ls.needed)
}

// split returns how many of the levels lie at or below n, after parting any neighbours that n divides.
func (ls *levels) split(n int) int {
	i, found := slices.BinarySearchFunc(ls.all, n, func(l level, n int) int { return cmp.Compare(l.top, n) })
	switch {
	case found:
		return i + 1
	case n == 0 || i == len(ls.all):
		return i
	}
	ls.all = slices.Insert(ls.all, i, ls.all[i])
	// Only the highest of the neighbours can have had vacant slots.
	lower, upper := &ls.all[i], &ls.all[i+1]
	lower.top, lower.vacant = n, 0
	upper.vacant *= float64(upper.top-ls.below(i)) / float64(upper.top-n)
	if i < ls.needed {
		ls.needed++
	}
	if i < ls.unexpired {
		ls.unexpired++
	}
	return i + 1
}

func (ls *levels) held(now time.Duration) holdings {
	if now < ls.counted.until {
		return ls.counted
	}
	h, unexpired := holdings{executors: ls.below(ls.needed), until: never}, ls.needed
	for i := ls.needed; i < ls.unexpired; i++ {
		l := &ls.all[i]
		if now < l.fell+l.timeout {
			h = holdings{h.executors + l.top - ls.below(i), max(h.longest, l.timeout), min(h.until, l.fell+l.timeout)}
			unexpired = i + 1
		}
	}
	ls.counted, ls.unexpired = h, unexpired
	return h
}
