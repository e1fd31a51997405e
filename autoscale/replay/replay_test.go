package replay

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bellows/bellows/autoscale"
)

const s = time.Second

var spark = &autoscale.Spark{}

func mustRun(t *testing.T, trace Trace, o Options) Result {
	t.Helper()
	r, err := Run(trace, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRunMatchesWorkedCases(t *testing.T) {
	three := Trace{{0, 100 * s}, {0, 100 * s}, {0, 100 * s}}
	shortAndLong := Trace{{0, 20 * s}, {0, 200 * s}}
	keda := &autoscale.KEDA{PollingInterval: s, StabilizationWindow: new(time.Duration)}
	for _, tc := range []struct {
		name    string
		trace   Trace
		options Options
		want    Result
	}{
		{"default launches all at once", three, Options{Startup: 10 * s},
			Result{WaitTotal: 30, WaitMean: 10, WaitP99: 10, Held: 330, Waste: 30, Launches: 3, Peak: 3}},
		{"spark launches one after 1 s and two after 2 s", three, Options{Startup: 10 * s, Policy: spark},
			Result{WaitTotal: 35, WaitMean: 35.0 / 3, WaitP99: 12, Held: 331, Waste: 31, Launches: 3, Peak: 3}},
		{"max makes items take turns", three, Options{Startup: 10 * s, Max: 1},
			Result{WaitTotal: 330, WaitMean: 110, WaitP99: 210, Held: 310, Waste: 10, Launches: 1, Peak: 1}},
		{"an empty slot is waste", three, Options{Startup: 10 * s, Slots: 2},
			Result{WaitTotal: 30, WaitMean: 10, WaitP99: 10, Held: 220, Waste: 70, Launches: 2, Peak: 2}},
		{"spark idles for a minute", Trace{{0, 5 * s}, {1000 * s, 5 * s}}, Options{Startup: 10 * s, Policy: spark},
			Result{WaitTotal: 22, WaitMean: 11, WaitP99: 11, Held: 90, Waste: 80, Launches: 2, Peak: 1}},
		{"min stays", Trace{{0, 5 * s}, {1000 * s, 5 * s}}, Options{Startup: 10 * s, Min: 1},
			Result{WaitTotal: 10, WaitMean: 5, WaitP99: 10, Held: 1005, Waste: 995, Launches: 1, Peak: 1}},
		{"a poll comes late", Trace{{0, 5 * s}, {1001 * s, 5 * s}}, Options{Startup: 10 * s, Interval: 5 * s, Policy: spark},
			Result{WaitTotal: 26, WaitMean: 13, WaitP99: 13.5, Held: 90, Waste: 80, Launches: 2, Peak: 1}},
		{"a shutdown is waste, and holds a place under max", Trace{{0, 5 * s}, {80 * s, 5 * s}}, Options{Startup: 10 * s, Shutdown: 20 * s, Max: 1, Policy: spark},
			Result{WaitTotal: 37, WaitMean: 18.5, WaitP99: 26, Held: 110, Waste: 100, Launches: 2, Peak: 1}},
		{"a pool stops the idle executor", shortAndLong, Options{Startup: s, Policy: keda},
			Result{WaitTotal: 10, WaitMean: 5, WaitP99: 8.5, Held: 223, Waste: 3, Launches: 2, Peak: 2}},
		{"a deployment stops the newest, and keeps the idle one", shortAndLong, Options{Startup: s, Policy: keda, Deployment: true},
			Result{WaitTotal: 10, WaitMean: 5, WaitP99: 8.5, Held: 409, Waste: 189, Launches: 2, Peak: 2}},
		{"what a deployment stops takes no more items, and is outside max", append(shortAndLong, Item{100 * s, 200 * s}, Item{210 * s, 10 * s}, Item{215 * s, s}),
			Options{Startup: s, Shutdown: 30 * s, Max: 2, Policy: keda, Deployment: true},
			Result{WaitTotal: 15, WaitMean: 3, WaitP99: 8.5, Held: 680.5, Waste: 249.5, Launches: 3, Peak: 3}},
		{"nothing takes time", Trace{{0, 0}}, Options{}, Result{Launches: 1, Peak: 1}},
	} {
		got := mustRun(t, tc.trace, tc.options)
		if diff := cmp.Diff(tc.want, got, cmpopts.IgnoreFields(Result{}, "Timeline"), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestStartupsCoverTheirSpreadEvenly(t *testing.T) {
	r := mustRun(t, slices.Repeat(Trace{{0, time.Hour}}, 100), Options{Startup: 10 * s, StartupSpread: 5 * s})
	if math.Abs(r.WaitMean-10) > 0.1 || r.WaitP99 < 14.7 || r.WaitP99 > 15 {
		t.Errorf("the mean wait is %.2f s and the 99th percentile %.2f s, want 10 and just under 15", r.WaitMean, r.WaitP99)
	}
}

// steadyTrace has five items a second, of ten seconds on average.
func steadyTrace(n int) Trace {
	random := rand.New(rand.NewPCG(1, 2))
	items := make([]Item, n)
	for i := range items {
		items[i] = Item{time.Duration(random.Float64() * float64(n) / 5 * 1e9), time.Duration(random.ExpFloat64() * 10e9)}
	}
	return NewTrace(items)
}

func TestDefaultBeatsSparkHoweverDemandArrives(t *testing.T) {
	trace := steadyTrace(15_000)
	baseline := mustRun(t, trace, Options{Startup: 5 * s, Slots: 2, Policy: spark})
	for name, tc := range map[string]struct {
		Options
		launches int
	}{
		"on change":           {Options{}, 5},
		"each second":         {Options{Interval: s}, 5},
		"queued only":         {Options{QueuedOnly: true}, 6},
		"queued only, seldom": {Options{QueuedOnly: true, Interval: 5 * s}, 6},
	} {
		tc.Startup, tc.Slots = 5*s, 2
		r := mustRun(t, trace, tc.Options)
		if r.Cost(1) >= baseline.Cost(1) || r.Launches > tc.launches*baseline.Launches {
			t.Errorf("%s: cost %.0f with %d launches; Spark has %.0f with %d", name, r.Cost(1), r.Launches, baseline.Cost(1), baseline.Launches)
		}
	}
}

// A lone item's wait is not worth that of a full executor's.
func TestDefaultPricesAWideExecutorByTheItemsItGets(t *testing.T) {
	var trace Trace
	for n := range time.Duration(100) {
		trace = append(trace, Item{n * 4 * time.Minute, time.Minute})
	}
	if r := mustRun(t, trace, Options{Startup: 30 * s, Slots: 8}); r.Launches != len(trace) {
		t.Errorf("%d launches for %d items: it idled for minutes to spare one item 30 s", r.Launches, len(trace))
	}
}

func TestDefaultCoversGapsALittleLongerThanThoseItHasSeen(t *testing.T) {
	var trace Trace
	for at, gap := time.Duration(0), 10*s; gap < 50*s; at, gap = at+40*s+gap, gap*21/20 {
		trace = append(trace, Item{at, 40 * s})
	}
	trace[0].Duration = 10 * s // as it waits for the start
	if r := mustRun(t, trace, Options{Startup: 30 * s}); r.Launches > 2 {
		t.Errorf("%d launches for %d items, want at most 2", r.Launches, len(trace))
	}
}

// If the policy heard of a removal only at the next arrival, it would take that for a flap.
func TestThePolicyHearsOfRemovalsAtOnce(t *testing.T) {
	var trace Trace
	for n := range time.Duration(20) {
		trace = append(trace, Item{n * 10 * time.Minute, 10 * s})
	}
	if r := mustRun(t, trace, Options{Startup: s, Interval: s}); r.Waste > 20*2 {
		t.Errorf("waste is %.0f s, want a start-up and less than a poll for each of 20 items", r.Waste)
	}
}

func TestEvenLoadSettles(t *testing.T) {
	launches := func(span, gap, length time.Duration, o Options) int {
		var trace Trace
		for at := time.Duration(0); at < span; at += gap {
			trace = append(trace, Item{at, length})
		}
		return mustRun(t, trace, o).Launches
	}
	for _, startup := range []time.Duration{s / 10, 5 * s, 30 * s, 120 * s} {
		for _, length := range []time.Duration{s / 2, 7300 * time.Millisecond, 45500 * time.Millisecond} {
			for _, o := range []Options{{Startup: startup}, {Startup: startup, Slots: 4}, {Startup: startup, Interval: s, QueuedOnly: true}} {
				if early, late := launches(30*time.Minute, s, length, o), launches(2*time.Hour, s, length, o); late != early {
					t.Errorf("items of %v, %+v: %d launches in half an hour, and %d more later", length, o, early, late-early)
				}
			}
		}
	}
}

// Each finish leaves the load at a level where it has not been before.
func BenchmarkHugeBatch(b *testing.B) {
	trace := make(Trace, 200_000)
	for i := range trace {
		trace[i].Duration = time.Hour + time.Duration(i)*time.Millisecond
	}
	for b.Loop() {
		if _, err := Run(trace, Options{Startup: time.Minute}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestEndlessWorkIsRefused(t *testing.T) {
	_, err := Run(slices.Repeat(Trace{{0, 20 * year}}, 20), Options{Max: 1})
	if err == nil || !strings.Contains(err.Error(), "100 years") {
		t.Errorf("error %v", err)
	}
}

func TestTimelineIsBoundedAndShowsThePeak(t *testing.T) {
	spike := slices.Repeat(Trace{{1000 * time.Hour, s}}, 40)
	r := mustRun(t, slices.Concat(Trace{{0, s}}, spike, Trace{{2000 * time.Hour, s}}), Options{})
	var demand, executors float64
	for _, step := range r.Timeline {
		demand, executors = max(demand, step.Demand), max(executors, step.Executors)
	}
	if len(r.Timeline) > timelinePoints || demand != 40 || executors != float64(r.Peak) {
		t.Errorf("%d points peak at a demand of %v and %v executors, want 40 and %d", len(r.Timeline), demand, executors, r.Peak)
	}
}

func TestRecordedAssumesTheSmallestFixedPool(t *testing.T) {
	got := Recorded([]Record{{Item{1000 * s, 60 * s}, 0}, {Item{1000 * s, 30 * s}, 60 * s}, {Item{1010 * s, 10 * s}, 30 * s}}, 1)
	want := Result{WaitTotal: 90, WaitMean: 30, WaitP99: 60, Held: 180, Waste: 80, Launches: 2, Peak: 2}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Result{}, "Timeline")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func BenchmarkRun(b *testing.B) {
	trace := steadyTrace(100_000)
	for b.Loop() {
		if _, err := Run(trace, Options{Startup: 30 * s, Slots: 2}); err != nil {
			b.Fatal(err)
		}
	}
}
