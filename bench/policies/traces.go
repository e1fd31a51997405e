package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/bellows/bellows/autoscale/replay"
)

// A load is a trace and the slots of the executors that run it.
type load struct {
	name  string
	slots int
	trace replay.Trace
	// max caps the pool, unless it is 0.
	max int
	// startups, if set, replace the usual ones.
	startups [3]float64
}

// A publicTrace says how to turn the rows of a published file into items.
type publicTrace struct {
	path  string
	slots int
	// convert gives a row's time, its number of items, and the duration of each.
	convert func(*row) (at float64, items int, duration float64)
	parts   []part
}

// A part is the rows of a file from one second up to another.
type part struct {
	name     string
	from, to float64
	// longest, if set, cuts the durations.
	longest float64
}

const (
	hour = 3600
	day  = 24 * hour
	end  = math.MaxFloat64
)

var publicTraces = []publicTrace{
	{"azure-llm/AzureLLMInferenceTrace_code.csv", 2, azure, []part{{"code", 0, end, 0}}},
	{"azure-llm/AzureLLMInferenceTrace_conv.csv", 2, azure, []part{{"conv", 0, end, 0}}},
	{"swim/FB-2009_samples_24_times_1hr_0.tsv", 4, swim, []part{{"fb2009-start", 0, 6 * hour, 0}, {"fb2009-rest", 6 * hour, end, 0}}},
	{"swim/FB-2010_samples_24_times_1hr_0.tsv", 4, swim, []part{{"fb2010-start", 0, 2 * hour, 0}, {"fb2010-rest", 2 * hour, end, 0}}},
	{"itp/cluster04.csv", 1, itp, []part{{"itp-start", 0, 2 * day, 4 * hour}, {"itp-rest", 2 * day, end, 0}}},
	{"openb/openb_pod_list_default.csv", 1, openb, []part{{"openb", 115 * day, end, 0}}},
}

// unseenTraces played no part in the choice of the default policy. Keep it so:
// judge a change on the others, and replace these once they have swayed one.
var unseenTraces = []publicTrace{
	{"genai/lora_request_trace.csv", 1, genai, []part{{"genai", 0, end, 0}}},
	{"mooncake/synthetic_trace.jsonl", 2, mooncake, []part{{"mooncake", 0, end, 0}}},
	{"swim/FB-2010_samples_24_times_1hr_withInputPaths_0.tsv", 4, swim, []part{{"fb2010-other", 0, 4 * hour, 0}}},
	{"itp/cluster02.csv", 1, itp, []part{{"itp-02", 0, end, 0}}},
	{"itp/cluster07.csv", 1, itp, []part{{"itp-07", 0, end, 0}}},
}

// azure assumes 2,000 prompt tokens and 20 generated tokens a second.
func azure(r *row) (float64, int, float64) {
	return r.timestamp(0), 1, r.number(1)/2000 + r.number(2)/20
}

// mooncake assumes the same speeds as azure.
func mooncake(r *row) (float64, int, float64) {
	return r.number(0) / 1000, 1, r.number(1)/2000 + r.number(2)/20
}

// swim assumes a task for each 128 MiB, which takes 5 s and then 4 MiB a second.
func swim(r *row) (float64, int, float64) {
	mib := (r.number(3) + r.number(4) + r.number(5)) / (1 << 20)
	tasks := min(max(math.Ceil(mib/128), 1), 200)
	return r.number(1), int(tasks), 5 + mib/tasks/4
}

func genai(r *row) (float64, int, float64) { return r.timestamp(0), 1, r.number(3) }

func itp(r *row) (float64, int, float64) { return r.number(1), int(r.number(3)), r.number(2) }

func openb(r *row) (float64, int, float64) {
	const gpus, created, deleted, scheduled = 3, 8, 9, 10
	if r.text(scheduled) == "" {
		return 0, 0, 0
	}
	return r.number(created), int(r.number(gpus)), max(1, r.number(deleted)-r.number(scheduled))
}

func readLoads(folder string, traces []publicTrace) ([]load, error) {
	var loads []load
	for _, t := range traces {
		parts, err := t.read(folder)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.path, err)
		}
		loads = append(loads, parts...)
	}
	return loads, nil
}

func (t publicTrace) read(folder string) ([]load, error) {
	records, err := readRecords(filepath.Join(folder, t.path))
	if err != nil {
		return nil, err
	}
	items := make([][]replay.Item, len(t.parts))
	for n, fields := range records {
		r := row{fields: fields}
		at, count, duration := t.convert(&r)
		if r.err != nil {
			return nil, fmt.Errorf("row %d: %w", n+1, r.err)
		}
		for i, p := range t.parts {
			if at >= p.from && at < p.to {
				item := replay.Item{Arrival: seconds(at), Duration: seconds(min(duration, cmp.Or(p.longest, end)))}
				items[i] = append(items[i], slices.Repeat([]replay.Item{item}, max(count, 0))...)
			}
		}
	}
	loads := make([]load, len(t.parts))
	for i, p := range t.parts {
		loads[i] = load{name: p.name, slots: t.slots, trace: replay.NewTrace(items[i])}
	}
	return loads, nil
}

// readRecords returns the rows of a CSV file below its header, or all those of a TSV or JSON Lines file.
func readRecords(path string) ([][]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if filepath.Ext(path) == ".jsonl" {
		return readRequests(f)
	}
	r := csv.NewReader(f)
	if filepath.Ext(path) == ".tsv" {
		r.Comma = '\t'
	} else if _, err := r.Read(); err != nil {
		return nil, err
	}
	return r.ReadAll()
}

func readRequests(r io.Reader) (records [][]string, err error) {
	for d := json.NewDecoder(r); d.More(); {
		var request struct {
			At     json.Number `json:"timestamp"`
			Input  json.Number `json:"input_length"`
			Output json.Number `json:"output_length"`
		}
		if err := d.Decode(&request); err != nil {
			return nil, err
		}
		records = append(records, []string{string(request.At), string(request.Input), string(request.Output)})
	}
	return records, nil
}

// A row remembers its first bad field, so that a conversion is one expression.
type row struct {
	fields []string
	err    error
}

func (r *row) text(column int) string {
	if column >= len(r.fields) {
		r.err = fmt.Errorf("has no column %d", column+1)
		return ""
	}
	return r.fields[column]
}

func (r *row) number(column int) float64 {
	f, err := strconv.ParseFloat(r.text(column), 64)
	r.err = cmp.Or(r.err, err)
	return f
}

func (r *row) timestamp(column int) float64 {
	t, err := time.Parse(time.DateTime, r.text(column))
	r.err = cmp.Or(r.err, err)
	return float64(t.UnixMicro()) / 1e6
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
