//go:build integration

package peers

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand/dask"
	"github.com/bellows/bellows/autoscale/replay"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
)

// daskTrace ends with a lone job, so that the run-down after the last burst is paid for.
var daskTrace = traceOf(
	burst{0, 4, 5}, burst{25, 2, 6}, burst{40, 6, 3}, burst{65, 4, 4}, burst{105, 3, 6},
	burst{120, 8, 3}, burst{145, 4, 5}, burst{175, 4, 4}, burst{250, 1, 1})

const daskConfig = `
name: dask-bench
local: {gpus: ["0", "1", "2", "3"]}
pools:
  - name: workers
    command: exec sh %s/worker.sh "$BELLOWS_EXECUTOR_ID"
    env: {FOLDER: %q}
    resources: {gpus: 1, cpus: 0.1, mem: 256MiB}
    max: 4
    ready: {command: 'grep -q "ready $BELLOWS_EXECUTOR_ID " "$FOLDER/log"'}
    demand: {dask: "http://%s"}
`

// BenchmarkDask gives the same jobs, at the same time, to two Dask schedulers with
// the same workers. One is scaled by Dask's adaptive mode, and the other by bellows.
func BenchmarkDask(b *testing.B) {
	// Its python3 is the one beside it.
	b.Setenv("PATH", filepath.Dir(testenv.Require(b, "dask"))+":"+os.Getenv("PATH"))
	scripts, err := filepath.Abs("testdata")
	testenv.Must(b, err)
	// A worker needs about a second, so the rest of its start-up is a sleep.
	for _, startup := range []int{1, 15} {
		b.Run(fmt.Sprint(startup, "s"), func(b *testing.B) {
			theirs, ours := startDask(b, "adaptive", startup-1), startDask(b, "fixed", startup-1)
			bellowstest.StartScheduler(b, fmt.Sprintf(daskConfig, scripts, ours.folder, ours.dashboard))
			theirs.submit()
			ours.submit()
			theirs.wait(b).report(b, "dask", daskTrace, replay.Options{Policy: &autoscale.Dask{}})
			ours.wait(b).report(b, "bellows", daskTrace, replay.Options{Interval: dask.Source{}.Interval()})
		})
	}
}

type daskScheduler struct {
	folder, dashboard string
	submit            func()
	wait              func(*testing.B) run
}

func startDask(b *testing.B, mode string, sleep int) (d daskScheduler) {
	d.folder = b.TempDir()
	cmd := exec.CommandContext(b.Context(), "python3", "testdata/scheduler.py", mode, fmt.Sprint(maxWorkers), fmt.Sprint(sleep))
	cmd.Env, cmd.Stderr = append(os.Environ(), "FOLDER="+d.folder), os.Stderr
	in, err := cmd.StdinPipe()
	testenv.Must(b, err)
	out, err := cmd.StdoutPipe()
	testenv.Must(b, err)
	testenv.Must(b, cmd.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	testenv.Must(b, err)
	d.dashboard = strings.TrimSpace(line)
	d.submit = func() {
		for _, job := range daskTrace {
			fmt.Fprintln(in, job.Arrival.Seconds(), job.Duration.Seconds())
		}
		testenv.Must(b, in.Close())
	}
	d.wait = func(b *testing.B) run {
		testenv.Must(b, cmd.Wait())
		log, err := os.ReadFile(filepath.Join(d.folder, "log"))
		testenv.Must(b, err)
		return parseRun(b, string(log))
	}
	return d
}
