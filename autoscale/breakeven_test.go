package autoscale_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows/bellows/autoscale"
)

func TestDefaultLaunchesOnTheReportAndReturnsToRest(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	for range 5 {
		r.queued(8)
		r.expectOwed(8)
		r.expect("reason", r.Reason().String(), "wants 8 workers: 8 items queued and 0 running")
		r.fill(200 * time.Millisecond)
		r.wait(3 * time.Second)
		r.expectLive(8)
		r.queued(0)
		r.wait(7 * time.Second)
		r.expectLive(0)
		r.expect("timer", r.Next(), time.Time{})
		r.expect("reason", r.Reason().String(), "wants 0 workers: there is no work")
	}
}

func TestDefaultCancelsStartsNewestFirst(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8})
	r.report(4, 0)
	r.launch(4)
	r.report(1, 0)
	r.expectLive(4)
	r.wait(5 * time.Second)
	r.expectIDs("victims", r.victims, "e4", "e3", "e2")
}

// work runs a batch of items on the executors that there are, launching what is owed first.
func (r *rig) work(items int, startup, length time.Duration) {
	r.t.Helper()
	r.report(items, 0)
	if r.Owed() > 0 {
		r.fill(startup)
	}
	var ids []string
	for n := r.launches; n > 0 && len(ids) < items; n-- {
		if id := fmt.Sprint("e", n); r.state(id) == autoscale.Idle {
			ids = append(ids, id)
			r.setBusy(id, true)
		}
	}
	r.report(items-len(ids), len(ids))
	r.wait(length)
	for _, id := range ids {
		r.setBusy(id, false)
	}
	r.report(0, 0)
}

func TestDefaultLearnsToKeepWhatIsSoonNeededAgain(t *testing.T) {
	const startup = 30 * time.Second
	r := newRig(t, autoscale.Settings{Min: 1, Max: 8, Pushed: true, Policy: &autoscale.BreakEven{WaitCost: 4}})
	batches := func(n int) {
		for range n {
			r.work(8, startup, 20*time.Second)
			r.wait(30 * time.Second)
		}
	}
	batches(5)
	learned := r.launches
	batches(50)
	r.expect("launches", r.launches, learned)
	r.expect("reason names the start-up", strings.Contains(r.Reason().String(), "a start takes 30s"), true)

	// Twice the break-even time of 153 s, less the 30 s that have passed.
	r.wait(276 * time.Second)
	r.expectLive(1)
	r.expect("timer", r.Next(), time.Time{})
}

func TestDefaultKeepsItsTimeoutsAcrossAReloadUnlessTheWaitCostChanges(t *testing.T) {
	for waitCost, live := range map[float64]int{100: 8, 1: 0} {
		r := newRig(t, autoscale.Settings{Max: 8, Pushed: true, Policy: &autoscale.BreakEven{WaitCost: 100}})
		for range 20 {
			r.wait(10 * time.Minute)
			r.work(8, 30*time.Second, 20*time.Second)
		}
		r.Configure(r.now, autoscale.Settings{Max: 9, Pushed: true, Policy: &autoscale.BreakEven{WaitCost: waitCost}})
		r.wait(158 * time.Second) // the longest timeout at a wait cost of 1
		r.expectLive(live)
	}
}

func TestDefaultRidesOutShortGapsHoweverFastTheStart(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	for range 50 {
		r.work(8, 50*time.Millisecond, time.Second)
		r.wait(4 * time.Second)
	}
	r.expect("launches", r.launches, 8)
}

func TestDefaultReleasesQuickStartersAtOnceUntilThatFlaps(t *testing.T) {
	const startup = 50 * time.Millisecond
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	r.work(8, startup, 3*time.Second)
	r.wait(time.Minute)
	r.work(8, startup, 3*time.Second)
	r.expect("few stay after a long gap", r.Counts().Live <= 2, true)

	for range 20 {
		r.wait(4 * time.Second)
		r.work(8, startup, 3*time.Second)
	}
	r.expect("launches", r.launches, 3*8)
}

func TestDefaultRidesOutAFlickeringQueue(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	for range 50 {
		r.queued(8)
		r.fill(50 * time.Millisecond)
		r.wait(time.Second)
		r.queued(0)
		r.wait(4 * time.Second)
	}
	r.expect("launches", r.launches, 8)
}

func TestDefaultOrdersFewerForItemsShorterThanAStart(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 1000, Pushed: true})
	r.work(1, time.Minute, time.Second)
	r.wait(time.Hour)
	r.report(600, 0)
	if r.total() < 50 || r.total() > 150 {
		t.Errorf("600 items of 1 s with a start-up of 60 s: %s", r.Reason())
	}

	// The new items turn out to be long, so each gets its own executor after all.
	for range 20 {
		r.fill(time.Minute)
		live := r.Counts().Live
		for n := range r.launches {
			r.setBusy(fmt.Sprint("e", n+1), true)
		}
		r.report(600-live, live)
	}
	r.expectTotal(600)
}

func TestDefaultSparesAnExecutorBetweenTwoItems(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true, Policy: &autoscale.BreakEven{WaitCost: 0.01}})
	r.work(8, time.Minute, time.Second)
	r.report(20, 0)
	r.wait(time.Minute)
	r.expectLive(8)
}

func TestDefaultUnlearnsKeepingOnceTheGapsGrow(t *testing.T) {
	const startup = 30 * time.Second
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	keptAfter := func(gap time.Duration) (kept int) {
		for range 100 {
			r.work(4, startup, 10*time.Minute)
			r.wait(5 * time.Second)
			kept = r.Counts().Live
			r.wait(gap)
		}
		return kept
	}
	r.expect("kept for short gaps", keptAfter(10*time.Second), 4)
	r.expect("kept for long gaps", keptAfter(2*time.Hour), 0)
}

func TestDefaultLearnsATimeoutForEachLevel(t *testing.T) {
	const startup = 30 * time.Second
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	for range 10 {
		for range 20 {
			r.work(2, startup, 5*time.Minute)
			r.wait(20 * time.Second)
		}
		r.work(8, startup, 5*time.Minute)
		r.wait(20 * time.Second)
	}
	r.expectLive(2)
}

func TestDefaultLeavesANewQueueToSlotsThatArrivalsWillNotTake(t *testing.T) {
	for name, tc := range map[string]struct{ busyFor, owed int }{"in a burst": {2, 0}, "under steady load": {120, 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, autoscale.Settings{Max: 100, Pushed: true})
			r.report(20, 0)
			r.fill(5 * time.Second)
			for n := range r.launches {
				r.setBusy(fmt.Sprint("e", n+1), true)
			}
			var finished int64
			busyFor := func(seconds, queued int) {
				for range seconds {
					finished += 4
					r.push(autoscale.Demand{Queued: queued, Running: new(20), Finished: new(finished)})
					r.wait(time.Second)
				}
			}
			busyFor(tc.busyFor, 0)
			busyFor(1, 1)
			r.expectOwed(tc.owed)
			busyFor(8, 1) // by when the item's wait has cost as much as a launch
			r.expectOwed(1)
		})
	}
}

func TestStartupIgnoresOutliersAndCancelledStarts(t *testing.T) {
	r := manual(t, 8, 0, 8)
	for _, startup := range []time.Duration{20 * time.Second, 20 * time.Minute, 21 * time.Second} {
		r.launch(1)
		r.wait(startup)
		r.ready()
	}
	r.launch(4)
	r.kill(autoscale.Shrink, "e4", "e5", "e6", "e7")
	r.ready()
	r.Auto(r.now)
	r.queued(0)
	if !strings.Contains(r.Reason().String(), "a start takes 21s") {
		t.Error(r.Reason())
	}
}

func TestDefaultKeepsAWorkerThatTakesEachItemBetweenPolls(t *testing.T) {
	for name, tc := range map[string]struct {
		counts   bool
		launches int
	}{"by its rebounds": {false, 65}, "by the count of finished items": {true, 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, autoscale.Settings{Max: 1})
			for second := range int64(3600) {
				d := autoscale.Demand{Queued: 1 - r.Counts().Live}
				if tc.counts {
					d.Finished = &second
				}
				r.push(d)
				r.fill(100 * time.Millisecond)
				r.wait(900 * time.Millisecond)
			}
			if r.launches > tc.launches {
				t.Errorf("%d launches in an hour, want at most %d", r.launches, tc.launches)
			}
			r.wait(time.Minute)
			r.expectLive(0)
		})
	}
}

func TestDefaultWatchesInheritedExecutorsBeforeReleasingThem(t *testing.T) {
	r := newRig(t, autoscale.Settings{Max: 8, Pushed: true})
	r.adopt("a")
	r.adopt("b")
	r.busy(false, "a", "b")
	r.queued(0)
	r.wait(20 * time.Second)
	r.expectLive(2)
	r.wait(5 * time.Second)
	r.expectLive(0)
}
