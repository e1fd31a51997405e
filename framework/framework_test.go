package framework_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows/bellows/autoscale"
	driver "github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/framework"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/framework/store"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/mesos"
	"github.com/bellows/bellows/mesos/model"
	"github.com/bellows/bellows/mesos/schedulerpb"
	"github.com/bellows/bellows/reason"
)

func TestBriefListsTheMostUrgent(t *testing.T) {
	config := workers(4)
	config.Pools = append(config.Pools, config.Pools[0])
	config.Pools[1].Name = "x"
	starts := 0
	s := start(t, newClusterWith(t, 2, fourGPUs, func(out model.Output) bool {
		if out.Kind == model.Start {
			starts++
		}
		return out.Kind != model.Start || starts <= 3 // the later ones stay starting
	}), config, nil)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 3))
	s.until("three executors", idle(3))
	testenv.Must(t, s.Pool("x").RequestTotalExecutors(t.Context(), 2))
	eventually(t, "two more", func() bool { return s.Summary().Pools[1].Live == 2 })

	for _, tc := range []struct {
		pool  string
		limit int
		// want is the listed and unlisted of each pool.
		want [4]int
	}{{"", 0, [4]int{0, 3, 0, 2}}, {"", 1, [4]int{0, 3, 1, 1}}, {"", 3, [4]int{1, 2, 2, 0}}, {"", 9, [4]int{3, 0, 2, 0}}, {"w", 2, [4]int{2, 1, 0, 2}}} {
		p := s.Brief(tc.pool, tc.limit).Pools
		if got := [4]int{len(p[0].Executors), p[0].Unlisted, len(p[1].Executors), p[1].Unlisted}; got != tc.want {
			t.Errorf("Brief(%q, %d) lists and leaves out %v, want %v", tc.pool, tc.limit, got, tc.want)
		}
	}
}

func TestHooks(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s := start(t, newCluster(t, 1, fourGPUs), workers(4), nil)
	pool := s.Pool("w")
	events := pool.Events(ctx)

	testenv.Must(t, pool.RequestTotalExecutors(ctx, 2))
	testenv.Must(t, pool.RequestExecutors(ctx, 1))
	victim := s.until("three executors", idle(3)).Executors[0].ID
	result, err := pool.KillExecutors(ctx, []string{victim, "stranger"}, framework.KillOptions{})
	testenv.Must(t, err)
	if diff := cmp.Diff(framework.KillResult{Killed: []string{victim}, Unknown: []string{"stranger"}}, result); diff != "" {
		t.Errorf("kill (-want +got):\n%s", diff)
	}
	if p := s.until("two executors", idle(2)); p.Requested != 3 || p.Limit != 2 {
		t.Errorf("requested %d and limit %d, want 3 and 2", p.Requested, p.Limit)
	}
	var life []status.Kind
	for event := range events {
		if event.Executor != victim {
			continue
		}
		if life = append(life, event.Kind); event.Kind == status.ExecutorEnded {
			// The model's agents keep no output, so the follower must give up.
			if _, err := s.Logs(ctx, victim, driver.LogOptions{Follow: true}); err == nil || errors.Is(err, framework.ErrUnknownExecutor) {
				t.Errorf("the victim's output: %v", err)
			}
			testenv.Must(t, s.stop())
		}
	}
	want := []status.Kind{status.ExecutorLaunched, status.ExecutorReady, status.ExecutorRemoving, status.ExecutorEnded}
	if !slices.Equal(life, want) {
		t.Errorf("the victim's events are %v, want %v", life, want)
	}
}

func TestErrorsSayWhatKindTheyAre(t *testing.T) {
	ctx := t.Context()
	c := newCluster(t, 1, fourGPUs)
	unstarted, err := framework.New(workers(4), framework.Options{Master: mesos.Options{Master: c.url}})
	testenv.Must(t, err)
	s := start(t, c, workers(4), nil)
	stopped := start(t, c, workers(4), nil)
	testenv.Must(t, stopped.stop())
	_, early := unstarted.Pool("w").KillExecutors(ctx, []string{"x"}, framework.KillOptions{})
	_, noOutput := s.Logs(ctx, "x", driver.LogOptions{})
	renamed := workers(4)
	renamed.Name = "other"
	for name, tc := range map[string]struct{ got, want error }{
		"before registration": {early, framework.ErrUnavailable},
		"after stopping":      {stopped.Pool("w").Scale(ctx, 1), framework.ErrUnavailable},
		"unknown pool":        {s.Pool("x").Scale(ctx, 1), framework.ErrUnknownPool},
		"unknown worker":      {noOutput, framework.ErrUnknownExecutor},
		"negative total":      {s.Pool("w").RequestTotalExecutors(ctx, -1), framework.ErrInvalid},
		"negative demand":     {s.Pool("w").ReportDemand(autoscale.Demand{Queued: -1}), framework.ErrInvalid},
		"invalid reload":      {s.Reload(ctx, workers(-1)), framework.ErrInvalid},
		"reload of the name":  {s.Reload(ctx, renamed), framework.ErrInvalid},
	} {
		if !errors.Is(tc.got, tc.want) {
			t.Errorf("%s: error %v, want %v", name, tc.got, tc.want)
		}
	}
}

func TestDemandReportedBeforeRunCounts(t *testing.T) {
	s := launch(t, newCluster(t, 1, fourGPUs), workers(4), nil)
	testenv.Must(t, s.Pool("w").ReportDemand(autoscale.Demand{Queued: 3}))
	s.until("three executors", idle(3))
}

func TestDemandThatAnotherLeaderMayHaveOutdatedIsForgotten(t *testing.T) {
	noWork := func(s *scheduler) { testenv.Must(t, s.Pool("w").ReportDemand(autoscale.Demand{})) }

	t.Run("after losing the lead", func(t *testing.T) {
		state := store.Memory()
		s := start(t, newCluster(t, 1, fourGPUs), workers(4), state)
		noWork(s)
		testenv.Must(t, state.Close())
		s.until("unknown demand", func(p status.Pool) bool { return p.Demand.Stale })
	})
	t.Run("after a long wait for it", func(t *testing.T) {
		config := workers(4)
		config.Pools[0].Demand.TTL = time.Nanosecond
		s := prepare(t, newCluster(t, 1, fourGPUs), config, nil)
		noWork(s)
		s.run()
		testenv.Must(t, s.WaitConnected(t.Context()))
		if !s.Summary().Pools[0].Demand.Stale {
			t.Error("the report still counts")
		}
	})
}

func TestARestartKeepsExecutorsAndTotals(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), store.Memory()
	first := start(t, c, workers(4), state)
	testenv.Must(t, first.Pool("w").RequestTotalExecutors(t.Context(), 3))
	before := first.until("three executors", idle(3))
	testenv.Must(t, first.stop())

	after := start(t, c, workers(4), state).until("three executors", idle(3))
	if diff := cmp.Diff(before.Executors, after.Executors); diff != "" || after.Mode != autoscale.Manual || after.Requested != 3 {
		t.Errorf("mode %s, requested %d, executors (-before +after):\n%s", after.Mode, after.Requested, diff)
	}
}

func TestNothingIsSentBeforeItIsSaved(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), &hookedStore{Store: store.Memory()}
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").Auto(t.Context())) // the framework id is saved by now
	writing, proceed := make(chan struct{}), make(chan struct{})
	state.hook.Store(new(sync.OnceValue(func() error {
		close(writing)
		<-proceed
		return nil
	})))

	testenv.Must(t, s.Pool("w").ReportDemand(autoscale.Demand{Queued: 2}))
	<-writing
	stats, live := c.stats(), s.Status().Pools[0].Live
	close(proceed)
	if live != 2 || stats.Calls[schedulerpb.Call_ACCEPT] != 0 {
		t.Errorf("during the write: %d live and %d ACCEPT calls, want 2 and 0", live, stats.Calls[schedulerpb.Call_ACCEPT])
	}
	s.until("two executors", idle(2))
}

func TestAFullDiskRefusesChangesAndKillsNothing(t *testing.T) {
	ctx := t.Context()
	c, state := newCluster(t, 1, fourGPUs), &hookedStore{Store: store.Memory()}
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(ctx, 2))
	s.until("two executors", idle(2))

	state.hook.Store(new(func() error { return syscall.ENOSPC }))
	if err := s.Pool("w").Scale(ctx, 0); !errors.Is(err, framework.ErrUnavailable) || !strings.Contains(err.Error(), "no space") {
		t.Errorf("scale on a full disk: %v", err)
	}
	s.until("the cause", func(p status.Pool) bool {
		return strings.Contains(p.Reason, "no space") && p.Requested == 2 && p.Live == 2
	})

	state.hook.Store(nil)
	s.until("both executors again", idle(2))
	if kills := c.stats().Calls[schedulerpb.Call_KILL]; kills != 0 {
		t.Errorf("%d kills were sent", kills)
	}
}

func TestAReloadThatIsNotSavedChangesNothing(t *testing.T) {
	state := &hookedStore{Store: store.Memory()}
	s := start(t, newCluster(t, 1, fourGPUs), workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 2))
	s.until("two executors", idle(2))
	state.hook.Store(new(func() error { return syscall.ENOSPC }))
	if err := s.Reload(t.Context(), workers(1)); !errors.Is(err, framework.ErrUnavailable) {
		t.Errorf("reload on a full disk: %v", err)
	}
	state.hook.Store(nil)
	if p := s.until("both executors again", idle(2)); p.Max != 4 {
		t.Errorf("max is %d, want 4", p.Max)
	}
}

func TestAReloadThatIsGivenUpWhileItSavesSaysSo(t *testing.T) {
	state := &hookedStore{Store: store.Memory()}
	s := start(t, newCluster(t, 1, fourGPUs), workers(4), state)
	testenv.Must(t, s.Pool("w").Auto(t.Context())) // all is saved
	ctx, giveUp := context.WithCancel(t.Context())
	answered := make(chan struct{})
	state.hook.Store(new(func() error {
		giveUp()
		<-answered
		return nil
	}))
	err := s.Reload(ctx, workers(1))
	close(answered)
	if !errors.Is(err, framework.ErrOutcomeUnknown) || !errors.Is(err, context.Canceled) {
		t.Errorf("error %v, though max is %d", err, s.Status().Pools[0].Max)
	}
}

func TestANewMasterIsFound(t *testing.T) {
	c := newCluster(t, 1, fourGPUs)
	s := start(t, c, workers(4), nil)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 2))
	s.until("two executors", idle(2))
	id := s.Status().ID

	c.Do(func(now time.Time, c *model.Cluster) { c.StopMaster(now); c.StartMaster(now) })
	eventually(t, "a second subscription", func() bool { return s.Summary().Counters.Subscriptions == 2 })
	testenv.Must(t, s.Pool("w").Scale(t.Context(), 1))
	s.until("one executor", idle(1))
	if got := s.Status().ID; got != id || c.tasks() != 1 {
		t.Errorf("framework %s with %d tasks, want %s with 1", got, c.tasks(), id)
	}
}

func TestDrainKeepsTheTotal(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), store.Memory()
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 2))
	s.until("two executors", idle(2))
	testenv.Must(t, s.Drain(t.Context(), false))
	if n := c.tasks(); n != 0 {
		t.Errorf("%d tasks after the drain", n)
	}
	testenv.Must(t, s.stop())
	start(t, c, workers(4), state).until("two executors again", idle(2))
}

func TestADrainWaitsForTheStoredExecutors(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), store.Memory()
	first := start(t, c, workers(4), state)
	testenv.Must(t, first.Pool("w").RequestTotalExecutors(t.Context(), 2))
	first.until("two executors", idle(2))
	testenv.Must(t, first.stop())

	s := prepare(t, c, workers(4), state)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 { // a wait that has two reasons to end picks either
		if s.Drain(over, false) == nil {
			t.Fatal("drained before the state was read")
		}
	}
	s.run()
	testenv.Must(t, s.Drain(t.Context(), false))
	if n := c.tasks(); n != 0 {
		t.Errorf("%d tasks after the drain", n)
	}
}

// copyState returns a Store with the same records, as a backup would.
func copyState(t *testing.T, from store.Store) store.Store {
	source, err := from.Lead(t.Context(), "")
	testenv.Must(t, err)
	defer source.Close()
	records, err := source.Load()
	testenv.Must(t, err)
	to := store.Memory()
	target, err := to.Lead(t.Context(), "")
	testenv.Must(t, err)
	defer target.Close()
	for key, value := range records {
		testenv.Must(t, target.Write([]store.Change{{Key: key, Value: value}}))
	}
	return to
}

func TestTeardownAndReset(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), store.Memory()
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 2))
	s.until("two executors", idle(2))
	testenv.Must(t, s.stop())
	backup := copyState(t, state)

	s = start(t, c, workers(4), state)
	testenv.Must(t, s.Teardown(t.Context(), false))
	testenv.Must(t, s.wait())
	if p := start(t, c, workers(4), state).Status().Pools[0]; c.tasks() != 0 || p.Mode != autoscale.Auto || len(p.Ended) != 2 {
		t.Errorf("after teardown: %d tasks, mode %s, %d in the history", c.tasks(), p.Mode, len(p.Ended))
	}

	if err := launch(t, c, workers(4), backup).wait(); !errors.Is(err, mesos.ErrRemoved) {
		t.Fatalf("with a removed id: %v", err)
	}
	testenv.Must(t, framework.Reset(t.Context(), backup))
	s = start(t, c, workers(4), backup)
	s.until("the total again", idle(2))
	if past, err := s.History(status.HistoryQuery{}); err != nil || len(past.Executors) != 2 || !past.Executors[0].Unseen {
		t.Errorf("the history after a reset: %+v, %v", past, err)
	}
}

func TestTasksThatTheStateLacksAreAdoptedOrDrained(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), store.Memory()
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 2))
	s.until("two executors", idle(2))
	testenv.Must(t, s.stop())
	backup := copyState(t, state)

	s = start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 4))
	_, err := s.Pool("w").KillExecutors(t.Context(), []string{s.Status().Pools[0].Executors[0].ID}, framework.KillOptions{Replace: true})
	testenv.Must(t, err)
	s.until("four executors", idle(4))

	// The backup knows one of the four, and wants two.
	restored := start(t, c, workers(4), backup)
	if err := s.wait(); !errors.Is(err, mesos.ErrFailedOver) {
		t.Errorf("the evicted scheduler: %v", err)
	}
	eventually(t, "two tasks", func() bool { return c.tasks() == 2 && idle(2)(restored.Summary().Pools[0]) })
}

func TestADeposedLeaderDoesNotEvictItsSuccessor(t *testing.T) {
	c, state := newCluster(t, 1, fourGPUs), &hookedStore{Store: store.Memory()}
	s := start(t, c, workers(4), state)
	testenv.Must(t, s.Pool("w").RequestTotalExecutors(t.Context(), 0)) // all is saved

	// As after a suspended host wakes, only the store knows yet that the term is over.
	var refusals atomic.Int64
	state.hook.Store(new(func() error { refusals.Add(1); return store.ErrEnded }))
	before := c.stats().Calls[schedulerpb.Call_SUBSCRIBE]
	c.Do(func(now time.Time, c *model.Cluster) { c.StopMaster(now); c.StartMaster(now) })
	subscribed := func() bool { return c.stats().Calls[schedulerpb.Call_SUBSCRIBE] > before }
	eventually(t, "it try again", func() bool { return refusals.Load() > 1 || subscribed() })
	if subscribed() {
		t.Error("it subscribed")
	}
}

// An engine is a demand source that lets go of a worker only when asked twice.
type engine struct {
	queued, asked atomic.Int64
}

func (e *engine) Read(context.Context) (autoscale.Demand, error) {
	if queued := int(e.queued.Load()); queued >= 0 {
		return autoscale.Demand{Queued: queued}, nil
	}
	return autoscale.Demand{}, errors.New("the engine is down")
}

func (e *engine) Retire(context.Context, string) error {
	if e.asked.Add(1) == 1 {
		return errors.New("it holds results")
	}
	return nil
}

func TestAnEngineIsPolledAndRetiresItsWorkers(t *testing.T) {
	source, config := new(engine), workers(4)
	source.queued.Store(2)
	config.Pools[0].Demand = spec.Demand{Source: source, Interval: 10 * time.Millisecond}
	s := start(t, newCluster(t, 1, fourGPUs), config, nil)
	s.until("two executors", idle(2))

	source.queued.Store(-1)
	if p := s.until("unknown demand", func(p status.Pool) bool { return strings.Contains(p.Demand.Why, "is down") }); p.Requested != 2 {
		t.Errorf("requested %d while demand is unknown, want 2", p.Requested)
	}
	s.until("the cause in the pool's reason", func(p status.Pool) bool { return strings.Contains(p.Reason, "is down") })
	testenv.Must(t, s.Pool("w").Scale(t.Context(), 1))
	s.until("one executor", idle(1))
	if asked := source.asked.Load(); asked != 2 {
		t.Errorf("the engine was asked %d times, want 2", asked)
	}
}

func TestASourceThatNeverWorksIsAnnounced(t *testing.T) {
	source, config := new(engine), workers(4)
	source.queued.Store(-1)
	config.Pools[0].Demand = spec.Demand{Source: source, Interval: 10 * time.Millisecond}
	s := prepare(t, newCluster(t, 0, fourGPUs), config, nil)
	events := s.Events(t.Context())
	s.run()
	p := s.until("unknown demand", func(p status.Pool) bool { return strings.Contains(p.Demand.Why, "is down") })
	want := reason.Reason{Code: reason.SourceFailed, Quote: "the engine is down"}
	if p.Demand.Cause != want {
		t.Errorf("the cause is %#v", p.Demand.Cause)
	}
	testenv.Must(t, s.stop())
	var reasons []string
	for event := range events {
		if event.Kind == status.DemandUnknown {
			reasons = append(reasons, event.Reason)
		}
	}
	if want := []string{"the engine is down"}; !slices.Equal(reasons, want) {
		t.Errorf("announced %q, want %q", reasons, want)
	}
}

func TestASubscriberThatDoesNotReadDelaysNothing(t *testing.T) {
	s := start(t, newCluster(t, 0, fourGPUs), workers(4), nil)
	events := s.Events(t.Context())
	for range 3 {
		ids := make([]string, 30_000)
		for i := range ids {
			ids[i] = time.Duration(i).String()
		}
		_, err := s.Pool("w").KillExecutors(t.Context(), ids, framework.KillOptions{})
		testenv.Must(t, err)
	}
	testenv.Must(t, s.stop())
	kinds := make(map[status.Kind]int)
	for event := range events {
		kinds[event.Kind]++
	}
	if kinds[status.Missed] == 0 || kinds[status.KillIgnored] == 0 || kinds[status.KillIgnored] >= 90_000 {
		t.Errorf("events by kind: %v", kinds)
	}
}
