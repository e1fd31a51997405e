// Package dask reads demand from a Dask scheduler, and retires workers through it.
package dask

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/net/html"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/internal/reading"
	"github.com/bellows/bellows/autoscale/demand/internal/web"
	"github.com/bellows/bellows/internal/english"
)

func init() { demand.Register[Source]("dask") }

// A Source follows a Dask scheduler. An item is a task that is ready to run, and
// each worker's --name must be its executor id. An executor may run several
// workers, which Dask then calls ID-0, ID-1 and so on.
//
// The scheduler needs the prometheus_client package. To have results moved off
// a worker before it is stopped, it also needs distributed.http.scheduler.api
// among its HTTP routes; without that, a worker stays until its results are released.
type Source struct {
	// URL is the scheduler's dashboard address, such as http://dask:8787.
	URL string
}

// Interval is short because Dask tells of no change, and its workers can start in a second.
func (Source) Interval() time.Duration { return 100 * time.Millisecond }

// A worker is a worker as its scheduler sees it.
type worker struct {
	address, name string
	// tasks counts those assigned to it, whether or not they have a thread yet.
	threads, tasks, results int
}

// numberedName matches an executor id, POOL-NONCE-SERIAL, with a worker's number after it.
var numberedName = regexp.MustCompile(`^(.+-[^-]+-\d+)-\d+$`)

// executorIDs returns the ids that the worker's name can stand for. An id whose
// nonce is all digits looks like a numbered name, so the name itself is always
// one of them. Only one is a real executor's.
func (w worker) executorIDs() []string {
	if match := numberedName.FindStringSubmatch(w.name); match != nil {
		return []string{match[1], w.name}
	}
	return []string{w.name}
}

// Read counts the tasks. Their total comes from one snapshot, and the workers'
// table only says how much of it is running.
func (d Source) Read(ctx context.Context) (autoscale.Demand, error) {
	scheduler, workers, err := d.workers(ctx)
	if err != nil {
		return autoscale.Demand{}, err
	}
	tasks, err := web.Get(ctx, scheduler.At("metrics"), parseBacklog)
	if err != nil {
		return autoscale.Demand{}, fmt.Errorf("dask: %w", err)
	}
	running, busy := 0, []string{}
	for _, w := range workers {
		if w.tasks > 0 {
			running, busy = running+min(w.tasks, w.threads), append(busy, w.executorIDs()...)
		}
	}
	// Results need a home. The fullest worker stays, so that least is copied.
	if len(busy) == 0 && len(workers) > 0 {
		if w := slices.MaxFunc(workers, func(a, b worker) int { return cmp.Compare(a.results, b.results) }); w.results > 0 {
			busy = w.executorIDs()
		}
	}
	slices.Sort(busy)
	running = min(running, tasks.total)
	seen := autoscale.Demand{Queued: tasks.total - running, Running: &running, Busy: slices.Compact(busy)}
	if tasks.withoutWorker > 0 && len(workers) > 0 {
		seen.Note = fmt.Sprintf("none of Dask's workers can run %s; a task must fit in one worker, so compare the resources "+
			"that it asks for with the workers' --resources", english.Count(tasks.withoutWorker, "task"))
	}
	return seen, nil
}

// Retire has Dask move the results of the executor's workers to others, and
// close them. Dask would run a busy worker's tasks again elsewhere, so that is
// checked just before.
func (d Source) Retire(ctx context.Context, id string) error {
	scheduler, workers, err := d.workersOf(ctx, id)
	if err != nil {
		return err
	}
	if len(workers) == 0 {
		return errors.New(`dask: no worker is named after this worker; check that it joins this scheduler with --name "$BELLOWS_EXECUTOR_ID"`)
	}
	var addresses []string
	results := 0
	for _, w := range workers {
		if w.tasks > 0 {
			return errors.New("dask: the worker still has tasks")
		}
		addresses, results = append(addresses, w.address), results+w.results
	}
	// In one request, so that no results move from one of them to another.
	request, err := json.Marshal(map[string][]string{"workers": addresses})
	if err != nil {
		return err
	}
	failure := scheduler.At("api/v1/retire_workers").Ask(ctx, request, func([]byte) error { return nil })
	if refusal, ok := errors.AsType[*web.StatusError](failure); ok && refusal.Code == http.StatusNotFound {
		if results == 0 {
			return nil
		}
		return errors.New("dask: the worker holds results; to have them moved, add distributed.http.scheduler.api to the scheduler's HTTP routes")
	}
	// The table decides. The answer may be lost, and leaves out a worker that joined meanwhile.
	switch _, left, err := d.workersOf(ctx, id); {
	case err != nil || len(left) == 0:
		return err
	case failure != nil:
		return fmt.Errorf("dask: %w", failure)
	}
	return errors.New("dask: no other worker can take its results")
}

func (d Source) workersOf(ctx context.Context, id string) (web.Endpoint, []worker, error) {
	scheduler, workers, err := d.workers(ctx)
	return scheduler, slices.DeleteFunc(workers, func(w worker) bool { return !slices.Contains(w.executorIDs(), id) }), err
}

// workers reads a page that is meant for people, because it is the only route
// with each worker's tasks that is up to date: /json/identity.json lags by a
// heartbeat, and fails whenever a task has just finished.
func (d Source) workers(ctx context.Context) (scheduler web.Endpoint, workers []worker, err error) {
	if scheduler, err = web.Parse(d.URL); err == nil {
		workers, err = web.Get(ctx, scheduler.At("info/main/workers.html"), parseWorkers)
	}
	if err != nil {
		return web.Endpoint{}, nil, fmt.Errorf("dask: %w", err)
	}
	return scheduler, workers, nil
}

func parseWorkers(answer []byte) ([]worker, error) {
	page, err := html.Parse(bytes.NewReader(answer))
	if err != nil {
		return nil, err
	}
	var headings []string
	for _, th := range web.Elements(page, "th") {
		headings = append(headings, web.Text(th))
	}
	var columns [5]int
	for i, heading := range [...]string{"Worker", "Name", "Cores", "Processing", "In-memory"} {
		if columns[i] = slices.Index(headings, heading); columns[i] < 0 {
			return nil, fmt.Errorf("the page has no table of workers with a column %q", heading)
		}
	}
	var workers []worker
	for _, row := range web.Elements(page, "tr") {
		cells := web.Elements(row, "td")
		if len(cells) == 0 {
			continue
		}
		if len(cells) <= slices.Max(columns[:]) {
			return nil, errors.New("a row of the table of workers is cut short")
		}
		w := worker{address: web.Text(cells[columns[0]]), name: web.Text(cells[columns[1]])}
		for i, count := range [...]*int{&w.threads, &w.tasks, &w.results} {
			text := web.Text(cells[columns[2+i]])
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%.40q in the table of workers is not a count", text)
			}
			*count = int(n)
		}
		workers = append(workers, w)
	}
	return workers, nil
}

// A backlog counts the tasks that are ready to run, and those of them that no present worker can.
type backlog struct{ total, withoutWorker int }

// parseBacklog adds up the three states of a task that is ready to run.
func parseBacklog(answer []byte) (backlog, error) {
	const series = "dask_scheduler_tasks"
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(answer))
	if err != nil {
		return backlog{}, fmt.Errorf("the answer is not Prometheus text: %.200q", err.Error())
	}
	byState := map[string]float64{}
	for _, m := range families[series].GetMetric() {
		for _, label := range m.GetLabel() {
			if label.GetName() == "state" && m.Gauge != nil {
				byState[label.GetValue()] = m.GetGauge().GetValue()
			}
		}
	}
	total := 0
	for _, state := range []string{"no-worker", "queued", "processing"} {
		value, found := byState[state]
		if !found {
			return backlog{}, fmt.Errorf("%s{state=%q} is missing; is prometheus_client installed beside the scheduler?", series, state)
		}
		n, err := reading.Items(value)
		if err != nil {
			return backlog{}, fmt.Errorf("%s{state=%q}: %w", series, state, err)
		}
		total += n
	}
	total, err = reading.Items(float64(total))
	return backlog{total, int(byState["no-worker"])}, err
}
