//go:build integration

package peers

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows/bellows/autoscale/replay"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
)

func TestMain(m *testing.M) { bellowstest.Main(m) }

// maxWorkers caps each pool. A worker runs one job at a time.
const maxWorkers = 4

// A burst is jobs of one length that arrive together. Times are in seconds.
type burst struct {
	at     float64
	jobs   int
	length float64
}

func traceOf(bursts ...burst) (trace replay.Trace) {
	for _, b := range bursts {
		trace = append(trace, slices.Repeat([]replay.Item{{Arrival: seconds(b.at), Duration: seconds(b.length)}}, b.jobs)...)
	}
	return trace
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// A run is when things happened in one pool, in seconds, as its jobs and workers
// noted them. Neither autoscaler is asked.
type run map[string]map[string]float64

// parseRun reads lines of "EVENT NAME TIME". Jobs arrive, start and finish, and
// workers are born, ready, used, stopped and gone. A job that runs again counts
// from its last start, and a worker from its first use.
func parseRun(b *testing.B, log string) run {
	r := run{}
	for line := range strings.Lines(log) {
		var event, name string
		var at float64
		_, err := fmt.Sscan(line, &event, &name, &at)
		testenv.Must(b, err)
		if r[event] == nil {
			r[event] = map[string]float64{}
		}
		if event != "used" || r[event][name] == 0 {
			r[event][name] = at
		}
	}
	return r
}

// cost is the seconds that jobs waited and that workers ran no job, up to when the
// last job ended. A job that was cut off counts as if it had run to its end.
func (r run) cost(trace replay.Trace) (waited, idle float64) {
	var end float64
	for i, item := range trace {
		job := fmt.Sprint(i)
		start := r["start"][job]
		finish := cmp.Or(r["finish"][job], start+item.Duration.Seconds())
		end = max(end, finish)
		waited += start - r["arrive"][job]
		idle -= finish - start
	}
	for worker, born := range r["born"] {
		idle += max(0, min(cmp.Or(r["gone"][worker], end), end)-born)
	}
	return waited, idle
}

// startups are the times until each worker could take a job. If one was waiting all
// along, that is until it did: Dask may take a second or two to hand one over.
func (r run) startups() (took []float64) {
	for worker, able := range r["ready"] {
		for job, arrived := range r["arrive"] {
			if used := r["used"][worker]; arrived <= able && used <= r["start"][job] {
				able = max(able, used)
			}
		}
		took = append(took, able-r["born"][worker])
	}
	return took
}

// shutdowns are the times from the end of each worker's program until it was gone.
func (r run) shutdowns() (took []float64) {
	for worker, stopped := range r["stopped"] {
		if gone, ok := r["gone"][worker]; ok {
			took = append(took, gone-stopped)
		}
	}
	return took
}

// evenRange returns the middle and half the width of the range with the same mean and variance as the samples.
func evenRange(samples []float64) (mean, spread time.Duration) {
	var sum, squares float64
	for _, x := range samples {
		sum, squares = sum+x, squares+x*x
	}
	n := float64(max(len(samples), 1))
	return seconds(sum / n), seconds(math.Sqrt(3 * max(0, squares/n-sum*sum/n/n)))
}

// report gives the run's cost, and what simulate predicts from the trace, the
// pool's settings, and the time that its workers took to start and to stop.
func (r run) report(b *testing.B, name string, trace replay.Trace, pool replay.Options) {
	if len(r["start"]) != len(trace) {
		b.Fatalf("%s: %d of %d jobs started", name, len(r["start"]), len(trace))
	}
	if born, ready, gone := len(r["born"]), len(r["ready"]), len(r["gone"]); born < ready || born > gone+maxWorkers {
		b.Fatalf("%s: notes are missing: %d workers were born, %d ready and %d gone", name, born, ready, gone)
	}
	pool.Max = maxWorkers
	pool.Startup, pool.StartupSpread = evenRange(r.startups())
	pool.Shutdown, _ = evenRange(r.shutdowns())
	predicted, err := replay.Run(trace, pool)
	testenv.Must(b, err)
	waited, idle := r.cost(trace)
	b.Logf("%s: waited %.0f s and idled %.0f s with %d launches; predicted %.0f, %.0f and %d",
		name, waited, idle, len(r["born"]), predicted.WaitTotal, predicted.Waste, predicted.Launches)
	b.ReportMetric(waited+idle, name+"-cost-s")
	b.ReportMetric(float64(len(trace)-len(r["finish"])), name+"-cut-off")
	b.ReportMetric(slices.Sorted(maps.Values(r["start"]))[maxWorkers-1]-r["arrive"]["0"], name+"-fourth-start-s")
	b.ReportMetric(pool.Startup.Seconds(), name+"-startup-s")
	b.ReportMetric(pool.Shutdown.Seconds(), name+"-shutdown-s")
	b.ReportMetric(100*math.Abs(predicted.Cost(1)/(waited+idle)-1), name+"-error-%")
}
