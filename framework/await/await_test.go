package await_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/framework"
	"github.com/bellows/bellows/framework/await"
	"github.com/bellows/bellows/framework/frameworktest"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/offers"
)

// A rig has the pool "w" pinned at two workers, under a limit of three.
type rig struct {
	*frameworktest.Sim
	t      *testing.T
	config spec.Framework
	pool   *frameworktest.Pool
}

func newRig(t *testing.T) *rig {
	config := spec.Framework{
		Limits: offers.Limits{Executors: 3},
		Pools:  []spec.Pool{{Name: "w", Max: 4, Worker: spec.Worker{Command: []string{"work"}, Busy: spec.BusyLock}}},
	}
	sim, err := frameworktest.New(config, 1)
	r := &rig{sim, t, config, sim.Pool("w")}
	r.must(err)
	_, err = sim.AddAgent("h", "cpus:8;mem:8000", "")
	r.must(err)
	sim.Advance(time.Second)
	r.want(r.scale(2), "done")
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) scale(n int) await.Goal {
	goal := await.Size(r.Status().Pools[0], n)
	r.must(r.pool.Scale(r.t.Context(), n))
	return goal
}

func (r *rig) restart() await.Goal {
	goal := await.Rollout(r.Status())
	r.must(r.pool.Restart(r.t.Context()))
	return goal
}

// want follows goal for up to ten minutes. The outcome is "done", "failed: ..." or what it still waits for.
func (r *rig) want(goal await.Goal, outcome string) {
	r.t.Helper()
	var got string
	for range 2400 {
		waiting, err := goal(r.Status())
		if got = waiting; err != nil {
			got = "failed: " + err.Error()
		} else if waiting == "" {
			got = "done"
		}
		if got != waiting {
			break
		}
		r.Advance(250 * time.Millisecond)
	}
	if !strings.HasPrefix(got, outcome) {
		r.t.Errorf("got %q, want %q", got, outcome)
	}
}

func (r *rig) breakCommand() {
	r.OnLaunch = func(*frameworktest.Worker) frameworktest.Behaviour {
		return frameworktest.Behaviour{Fault: frameworktest.BadCommand}
	}
}

func TestSize(t *testing.T) {
	r := newRig(t)
	r.want(r.scale(4), "failed: pool w cannot have 4 workers: limits.executors is 3")
	w := r.Worker(r.Status().Pools[0].Executors[0].ID)
	w.SetBusy(true)
	goal := r.scale(0)
	r.want(goal, "waiting for 1 worker to end; "+w.ID)
	w.SetBusy(false)
	r.want(goal, "done")

	r.breakCommand()
	r.want(r.scale(1), "failed: the new workers of pool w fail")
	r.want(r.scale(0), "done")
	goal = r.scale(1)
	r.scale(2)
	r.want(goal, "failed: pool w no longer aims for 1")
}

func TestAWorkerThatCrashesJustAfterItIsReadyDoesNotCount(t *testing.T) {
	r := newRig(t)
	goal := r.scale(3)
	r.Advance(time.Second)
	if waiting, _ := goal(r.Status()); !strings.Contains(waiting, "stay up") {
		t.Errorf("got %q", waiting)
	}
	r.breakCommand()
	r.Worker(r.Status().Pools[0].Executors[2].ID).Crash()
	r.want(goal, "failed: the new workers of pool w fail")
}

func TestGone(t *testing.T) {
	r := newRig(t)
	w := r.Worker(r.Status().Pools[0].Executors[0].ID)
	w.SetBusy(true)
	_, err := r.pool.KillExecutors(t.Context(), []string{w.ID}, framework.KillOptions{})
	r.must(err)
	goal := await.Gone("w", []string{w.ID})
	r.want(goal, "waiting for 1 worker to end")
	w.SetBusy(false)
	r.want(goal, "done")
}

func TestRollout(t *testing.T) {
	r := newRig(t)
	r.breakCommand()
	r.want(r.restart(), "failed: the rollout of pool w has stopped with 2")
	r.OnLaunch = nil
	goal := r.restart()
	r.must(r.Restart(r.config))
	r.want(goal, "done")
	if p := r.Status().Pools[0]; p.Outdated != 0 || p.Idle != 2 {
		t.Errorf("got %+v", p)
	}

	r.Worker(r.Status().Pools[0].Executors[0].ID).SetBusy(true)
	goal, r.config.Pools[0].Name = await.Rollout(r.Status()), "v"
	r.must(r.Reload(r.config))
	r.want(goal, "waiting for 1 worker to end")
}

func TestARolloutToLargerWorkersEndsWithAsManyAsFit(t *testing.T) {
	r := newRig(t)
	_, err := r.AddAgent("g", "cpus:8;mem:8000;gpus:2", "")
	r.must(err)
	for _, gpus := range []int{1, 2} {
		goal := await.Rollout(r.Status())
		r.config.Pools[0].Worker.Resources.Devices = map[string]int{"gpu": gpus}
		r.must(r.Reload(r.config))
		r.want(goal, "done")
		if p := r.Status().Pools[0]; p.Outdated != 0 || p.Idle != 2/gpus {
			t.Errorf("got %+v", p)
		}
	}
}

func TestARolloutWithoutRoomStillHasItsTrial(t *testing.T) {
	r := newRig(t)
	r.config.Pools[0].Max = 1
	r.must(r.Reload(r.config))
	r.want(r.scale(1), "done")
	goal := r.restart()
	r.Advance(30 * time.Second)
	if waiting, err := goal(r.Status()); !strings.Contains(waiting, "trial") || err != nil {
		t.Errorf("got %q, %v", waiting, err)
	}
	r.Worker(r.Status().Pools[0].Executors[0].ID).Crash()
	r.want(goal, "failed: a new worker of pool w has failed")
	r.Advance(5 * time.Second)
	r.want(r.restart(), "done")
}

func TestARolloutHasFailedThoughTheDemandWentWithItsWorker(t *testing.T) {
	r := newRig(t)
	r.config.Pools[0].Max = 1
	r.must(r.Reload(r.config))
	r.want(r.scale(1), "done")
	r.must(r.pool.Auto(t.Context()))
	r.must(r.pool.ReportDemand(autoscale.Demand{Queued: 1}))
	r.breakCommand()
	goal := r.restart()
	r.Advance(5 * time.Second)
	r.must(r.pool.ReportDemand(autoscale.Demand{}))
	r.Advance(time.Second)
	if p := r.Status().Pools[0]; p.Requested != 0 || p.Outdated != 0 {
		t.Fatalf("got %+v", p)
	}
	r.want(goal, "failed: a new worker of pool w has failed")
}

func TestProgressDoesNotBlameMax(t *testing.T) {
	r := newRig(t)
	r.config.Pools[0].Max = 2
	r.must(r.Reload(r.config))
	r.must(r.pool.Auto(t.Context()))
	r.must(r.pool.ReportDemand(autoscale.Demand{Queued: 9}))
	goal := r.restart()
	r.Advance(10 * time.Second)
	if waiting, err := goal(r.Status()); !strings.HasSuffix(waiting, "passed their trial") || err != nil {
		t.Errorf("got %q, %v", waiting, err)
	}
}

func TestUntilOutlastsAShortOutageOnly(t *testing.T) {
	down := errors.New("down")
	for _, tc := range []struct {
		outage, timeout time.Duration
		want            string
	}{
		{30 * time.Second, time.Hour, "<nil>"},
		{2 * time.Minute, time.Hour, "down"},
		{0, 10 * time.Second, "context deadline exceeded, still waiting for noon"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
			defer cancel()
			began := time.Now()
			look := func(context.Context) (time.Duration, error) {
				if time.Since(began) < tc.outage {
					return 0, down
				}
				return time.Since(began), nil
			}
			goal := func(passed time.Duration) (string, error) {
				if passed < 5*time.Minute {
					return "waiting for noon", nil
				}
				return "", nil
			}
			if got := fmt.Sprint(await.Until(ctx, look, goal, func(string) {})); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func ExampleRollout() {
	var f *framework.Framework // one that is running
	restart := func(ctx context.Context) error {
		goal := await.Rollout(f.Summary())
		if err := f.Pool("workers").Restart(ctx); err != nil {
			return err
		}
		look := func(context.Context) (status.Framework, error) { return f.Status(), nil } // or an api.Client's Status
		return await.Until(ctx, look, goal, func(waiting string) { fmt.Println(waiting) })
	}
	_ = restart
}
