//go:build integration

package workers

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
)

func TestJobsThatOnlyWaitAreNeverLost(t *testing.T) {
	kinds := append([]kind{onList, onRQ.newest(), onCelery}, recipes...)
	forEach(t, kinds, func(t *testing.T, r *rig) {
		// The jobs outlast the 5 s after which a quiet worker looks idle.
		during := func(disturb func()) {
			r.send("submit", 3, 9)
			r.waitForAll("started")
			disturb()
			r.waitForAll("finished")
		}
		during(func() {}) // the queue is empty, so the policy may want no worker
		during(func() {
			r.configure(r.Dir, "env: {VERSION: two}")
			testenv.Must(t, r.Client.Reload(t.Context()))
		})
		during(func() { r.Kill(); r.start(r.Dir) })
		during(func() {
			r.Signal(os.Interrupt)
			r.Wait()
			r.start(r.Dir)
		})
		during(func() { r.scale(0) })
		r.checkEachJobRanOnce()
	})
}

func TestAThousandJobsRunOnceThroughAPoolThatKeepsChanging(t *testing.T) {
	forEach(t, builtIn, func(t *testing.T, r *rig) {
		random, launches := rand.New(rand.NewPCG(1, 2)), 0
		// The queue runs empty after each round, or a worker with busy: redis would never be stopped.
		for round := range 20 {
			r.scale(2 + random.IntN(3))
			before := r.count("finished")
			r.send("submit", 50, 0.05)
			// Resizing follows progress, not the clock, so a slow machine sees as much of it.
			progress := before + 1 + random.IntN(45)
			bellowstest.Eventually(t, "progress", func() bool { return r.count("finished") >= progress })
			fewer := random.IntN(2)
			r.scale(fewer)
			if round%5 == 4 {
				launches += int(r.WaitPool(pool, "its status", func(status.Pool) bool { return true }).Totals.Launches)
				if round%10 == 4 {
					r.Kill()
				} else {
					r.Stop()
				}
				r.start(r.Dir)
			}
			r.WaitPool(pool, "it to shrink", func(p status.Pool) bool { return p.Live <= fewer })
		}
		r.auto()
		r.checkEachJobRanOnce()
		if t.Logf("%d launches", launches); launches < 15 {
			t.Error("the pool hardly changed size")
		}
	})
}

func TestNoWorkerHoardsTheQueue(t *testing.T) {
	kinds := append(slices.Clone(builtIn), onCelery.newest().with("solo", " --pool solo"), onCelery.overAMQP().with("threads", " --pool threads"))
	forEach(t, kinds, func(t *testing.T, r *rig) {
		r.send("submit", 1, 600)
		r.waitForAll("started")
		if p := r.WaitPool(pool, "its status", func(status.Pool) bool { return true }); p.Totals.Launches != 1 {
			t.Errorf("one job brought %d workers", p.Totals.Launches)
		}
		r.send("submit", 3, 600)
		r.waitForAll("started")
	})
}

func TestWorkersLeaveByThemselves(t *testing.T) {
	kinds := []kind{
		onList, onStream, twoLoops, onRQ, onCelery.newest().with("threads", " --pool threads"), onCelery.with("solo", " --pool solo"),
		onCelery.prefixed(), onCelery.newest().prefixed(),
		{name: "rq-pool", module: "with_rq", command: `rq worker-pool -n 2 --url "$REDIS_URL"`, settings: "slots: 2\n" + onRQ.settings, newer: true},
		{name: "stream-by-name", module: "with_stream", settings: strings.Replace(onStream.settings, "busy: redis", "busy: demand", 1)},
	}
	forEach(t, kinds, func(_ *testing.T, r *rig) {
		r.send("submit", 5, 2)
		r.waitForAll("finished")
		r.checkEachJobFinishedOnce()
	})
}

// The worker has the signal from the script, and again from the executor once the script has gone.
func TestAJobSurvivesAScriptThatPassesTheSignalOnAndExits(t *testing.T) {
	kinds := []kind{onRQ, onRQ.newest(), onCelery}
	for i := range kinds {
		kinds[i].command += " & trap 'kill $!; sleep 2' TERM; wait"
	}
	forEach(t, kinds, func(_ *testing.T, r *rig) {
		r.send("submit", 1, 5)
		r.waitForAll("started")
		r.scale(0)
		r.checkEachJobRanOnce()
	})
}

func TestAWorkerWithoutItsHookStaysUnlessThePoolIsGraceful(t *testing.T) {
	unhooked := onRQ
	unhooked.command = "PYTHONPATH=. " + onRQ.command
	r := startRig(t, unhooked)
	r.scale(1)
	r.send("submit", 1, 0)
	r.waitForAll("finished")
	r.scale(0)
	r.waitForDetail("the Python hook to load")

	r = startRig(t, unhooked.with("graceful", "", "stop: {graceful: true}"))
	r.send("submit", 1, 0)
	r.checkEachJobRanOnce()
}

func TestScheduledJobsRunThoughThePoolIsEmpty(t *testing.T) {
	forEach(t, []kind{onRQ, onRQ.newest(), onCelery, onCelery.overAMQP().newest(), onHuey}, func(t *testing.T, r *rig) {
		r.send("schedule", 1, 0)
		if p := r.checkEachJobRanOnce(); p.Totals.Launches != 1 {
			t.Errorf("one job brought %d workers", p.Totals.Launches)
		}
	})
}

func TestCeleryRunsAsManyTasksAsTheUserChose(t *testing.T) {
	kinds := []kind{
		onCelery.with("slots", "", "slots: 3"),
		onCelery.with("flag", " --concurrency 3", `env: {SETTINGS: '{"worker_concurrency": 2}'}`),
		onCelery.with("variable", "", "env: {CELERY_WORKER_CONCURRENCY: 3}"),
		onCelery.newest().with("setting", "", `env: {SETTINGS: '{"worker_concurrency": 3}'}`),
	}
	forEach(t, kinds, func(t *testing.T, r *rig) {
		r.scale(1)
		r.send("submit", 5, 600)
		bellowstest.Eventually(t, "three jobs to start", func() bool { return r.count("started") == 3 })
		r.WaitPool(pool, "two jobs in the queue", func(p status.Pool) bool { return p.Demand.Queued == 2 && p.Busy == 1 })
	})
}

func TestAPushIsSeenBeforeThePoll(t *testing.T) {
	for _, k := range []kind{onList, onStream, onRQ, onCelery} {
		k.settings = strings.TrimSuffix(k.settings, "}") + ", interval: 1h, ttl: 2h}"
		t.Run(k.name, func(t *testing.T) {
			r := startRig(t, k)
			r.WaitPool(pool, "a reading", func(p status.Pool) bool { return !p.Demand.Stale })
			r.send("submit", 1, 0)
			r.checkEachJobRanOnce()
		})
	}
}

// BenchmarkEightJobs times eight jobs of 10 s on four GPUs, from an empty pool.
// The ideal is 20 s and one start-up, which is timed with a job of its own.
func BenchmarkEightJobs(b *testing.B) {
	for _, k := range builtIn {
		b.Run(k.name, func(b *testing.B) {
			r := startRig(b, k)
			var took, startup time.Duration
			for b.Loop() {
				for _, run := range []struct {
					jobs    int
					seconds float64
					total   *time.Duration
				}{{1, 0, &startup}, {8, 10, &took}} {
					r.WaitPool(pool, "an empty pool", func(p status.Pool) bool { return p.Live == 0 })
					r.send("submit", run.jobs, run.seconds)
					began := time.Now()
					r.waitForAll("finished")
					*run.total += time.Since(began)
				}
			}
			b.ReportMetric(took.Seconds()/float64(b.N), "s")
			b.ReportMetric(startup.Seconds()/float64(b.N), "startup-s")
			b.ReportMetric(took.Seconds()/(startup.Seconds()+20*float64(b.N)), "of-ideal")
		})
	}
}
