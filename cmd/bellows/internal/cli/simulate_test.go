package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows/bellows/cmd/bellows/internal/config"
)

const threeJobs = "Submit Time;Took\n0;100\n0;100\n0;100\n"

// runSimulate replays threeJobs from standard input, unless args say otherwise.
func runSimulate(args ...string) (stdout string, status int, message error) {
	var out strings.Builder
	cmd := newSimulateCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(strings.NewReader(threeJobs))
	cmd.SetOut(&out)
	cmd.SetArgs(append([]string{"--trace=-", "--startup=10s", "--arrival-column=submit_time", "--duration-column=took"}, args...))
	status, message = outcome(cmd.Execute())
	return out.String(), status, message
}

func TestSimulateComparesPolicies(t *testing.T) {
	page := filepath.Join(t.TempDir(), "report.html")
	out, _, err := runSimulate("--json", "--wait-cost=2", "--html", page)
	if err != nil {
		t.Fatal(err)
	}
	var got struct{ Results []map[string]any }
	if err := json.Unmarshal([]byte(out), &got); err != nil || len(got.Results) != 2 {
		t.Fatalf("%v in %s", err, out)
	}
	for i, want := range []map[string]any{
		{"policy": "default", "wait_mean_s": 10.0, "wait_p99_s": 10.0, "wasted_executor_s": 30.0, "launches": 3.0, "cost": 90.0},
		{"policy": "spark", "wait_p99_s": 12.0, "wasted_executor_s": 31.0, "cost": 101.0},
	} {
		for key, value := range want {
			if got.Results[i][key] != value {
				t.Errorf("result %d: %s = %v, want %v", i, key, got.Results[i][key], value)
			}
		}
	}
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "spark:idle_timeout=30s") {
		t.Errorf("the report lacks Spark's other settings: %v", err)
	}
}

func TestSimulateTakesAPolicysSettings(t *testing.T) {
	out, _, err := runSimulate("--policy=spark:backlog_timeout=20s,sustained_backlog_timeout=5s")
	want := "spark:backlog_timeout=20s,sustained_backlog_timeout=5s 33.3 35.0 0.09 35.0 3 3 135"
	if err != nil || !strings.Contains(oneLine(out), want) {
		t.Errorf("got %v and\n%s\nwant the row %q", err, out, want)
	}
}

func TestSimulateTakesHowWorkersStartAndStop(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "jobs.csv")
	if err := os.WriteFile(trace, []byte("submit_time,took\n0,20\n0,200\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const spark, keda = "--policy=spark", "--policy=keda:polling_interval=1s,stabilization_window=0s"
	for want, args := range map[string][]string{
		"spark 11.5 12.0 0.08 80.0":            {spark},
		"spark 11.5 12.0 0.09 110":             {spark, "--shutdown=30s"},
		"spark 9.59 11.0":                      {spark, "--startup-spread=5s"},
		"10s give or take 5s, shutdown 30s,":   {spark, "--startup-spread=5s", "--shutdown=30s"},
		"window=0s 14.0 17.5 0.12 207 2 2 235": {keda}, // it stops the busy worker, and keeps the idle one
	} {
		if out, _, err := runSimulate(append(args, "--trace", trace)...); err != nil || !strings.Contains(oneLine(out), want) {
			t.Errorf("%v: got %v and\n%s\nwant %q", args, err, out, want)
		}
	}
}

func TestSimulateAdvisesOnWhatReallyHappened(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "jobs.txt")
	jobs := "JobID|SubmitTime|Start|Took|AllocTRES\n1|0|600|3600|gres/gpu=4\n1.0|600|600|3600|gres/gpu=4\n2|36000|36600|3600|gres/gpu=1\n"
	if err := os.WriteFile(trace, []byte(jobs), 0o600); err != nil {
		t.Fatal(err)
	}
	out, _, err := runSimulate("--trace", trace, "--gpus=2", "--max=8", "--policy=spark:idle_timeout=0s", "--policy=spark")
	for _, want := range []string{
		"2 jobs, as 3 items of 2 GPUs, arriving over 10.0 h", "Left out 1 row (steps of a job).", "as logged 600 600 44.7 69,600 2 2",
		"Best: spark:idle_timeout=0s.", "fixed pool of 2, it saves 38.6 GPU-hours",
	} {
		if err != nil || !strings.Contains(oneLine(out), want) {
			t.Errorf("got %v and\n%s\nwant %q", err, out, want)
		}
	}
	_, advised, _ := strings.Cut(out, "Put this in the pool:\n")
	file := filepath.Join(t.TempDir(), "bellows.yaml")
	pool := "master: local\npools:\n- name: w\n  command: [work]\n  busy: lock\n  " + strings.ReplaceAll(advised, "\n", "\n  ")
	if err := os.WriteFile(file, []byte(pool), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := config.Load(file); err != nil || !strings.Contains(advised, "policy: {kind: spark, idle_timeout: 0s}") {
		t.Errorf("the advice\n%s\nis not the best setting, or cannot be pasted: %v", advised, err)
	}
}

func TestProgressShowsOnlyOnceWorkIsLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for took, want := range map[time.Duration]string{time.Second: "", 12 * time.Second: "busy\nbusy\n"} {
			var out strings.Builder
			stop := showProgress(&out, func() string { return "busy" })
			time.Sleep(took)
			if stop(); out.String() != want {
				t.Errorf("after %v: %q, want %q", took, out.String(), want)
			}
		}
	})
}

func TestSimulateRefusesBadUse(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "jobs.csv")
	if err := os.WriteFile(trace, []byte(threeJobs+"1;soon\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"--startup must be":          {"--startup=2d"},
		"--startup-spread must be":   {"--startup-spread=11s"},
		"--shutdown must be":         {"--shutdown=2d"},
		"--slots must be":            {"--slots=0"},
		"--gpus must be":             {"--gpus=0"},
		"--max must be":              {"--max=0"},
		"to 1000000, got 1000001":    {"--max=1000001"},
		"kind: is given twice":       {"--policy=keda:kind=ray"},
		"--min: 3 is more than max":  {"--max=2", "--min=3"},
		"--wait-cost must be":        {"--wait-cost=NaN"},
		"must be default, spark, ":   {"--policy=yarn"},
		"default has wait_cost":      {"--policy=default:idle_timeout=1s"},
		"wait_cost: must be above 0": {"--policy=default:wait_cost=0"},
		"allocation_ratio: must be":  {"--policy=spark:allocation_ratio=2"},
		"would overwrite the trace":  {"--trace", trace, "--html", trace},
		`jobs.csv: line 5: Took`:     {"--trace", trace},
		"no such file":               {"--trace", trace + ".missing"},
	} {
		if out, status, err := runSimulate(args...); status != exitUsage || out != "" || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: status %d, output %q, error %v; want %q", args, status, out, err, want)
		}
	}
}
