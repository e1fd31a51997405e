package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/replay"
	"github.com/bellows/bellows/cmd/bellows/internal/comparison"
	"github.com/bellows/bellows/cmd/bellows/internal/joblog"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/english"
	"github.com/bellows/bellows/internal/units"
)

// A simulation is one run of `bellows simulate`.
type simulation struct {
	tracePath, htmlPath string
	columns             joblog.Options
	options             replay.Options
	warm                warmFlags
	policies            []string
	waitCost            float64
	gpus                int
	asJSON              bool
}

// otherSettings are tried too, in case one is better than those asked for.
var otherSettings = []string{
	"default:wait_cost=0.1", "default:wait_cost=0.25", "default:wait_cost=1", "default:wait_cost=4", "default:wait_cost=10",
	"spark:idle_timeout=0s", "spark:idle_timeout=10s", "spark:idle_timeout=30s", "spark:idle_timeout=3m", "spark:idle_timeout=10m",
}

func newSimulateCommand() *cobra.Command {
	var s simulation
	cmd := &cobra.Command{
		Use:   "simulate --trace FILE --startup DURATION",
		Short: "Compare scaling policies on a log of your own jobs",
		Long: fmt.Sprintf(`Replay a log of jobs through the code that sizes real pools, and find the
setting that costs least.

The log is a table with a header, JSON, or records of names and values, as batch
schedulers and workflow engines export them, of up to %d million jobs. It must say
when each job arrived or started, and how long it ran or when it ended. Columns
are found by their usual names. To leave one out, name it "none".

For --min-schedule, dates without a zone are taken to be in --timezone. If the
log has no dates, its time 0 is Monday at 00:00.

Waste is worker time spent starting, stopping or without work. Cost is waste
plus --wait-cost times the seconds that items waited.`, joblog.MaxRows/1_000_000),
		Example: `  bellows simulate --trace jobs.csv --startup 30s --html report.html
  bellows simulate --trace jobs.csv --startup 2m --max 16 --policy default:wait_cost=4 --policy spark:idle_timeout=5m
  sacct -aP -S now-30days -o JobID,State,Submit,Start,End,AllocTRES | bellows simulate --trace - --startup 1m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.check(cmd.Flags()); err != nil {
				return usageError(err)
			}
			return s.run(cmd)
		},
	}
	f := cmd.Flags()
	f.StringVar(&s.tracePath, "trace", "", "the `file` of jobs to replay, or - for standard input")
	f.Var((*units.DurationFlag)(&s.options.Startup), "startup", "how long a worker takes to become ready, such as 30s")
	f.Var((*units.DurationFlag)(&s.options.StartupSpread), "startup-spread", "how much quicker or slower than --startup a start may be")
	f.Var((*units.DurationFlag)(&s.options.Shutdown), "shutdown", "how long a worker without work takes to stop")
	f.IntVar(&s.options.Slots, "slots", 1, "items that one worker runs at once")
	f.IntVar(&s.gpus, "gpus", 1, "GPUs that one worker has")
	f.IntVar(&s.options.Min, "min", 0, "fewest workers")
	f.IntVar(&s.options.Max, "max", 0, "most workers (default: no limit)")
	s.warm.addTo(f)
	f.StringArrayVar(&s.policies, "policy", []string{"default", "spark"}, "a policy to try, as `KIND[:SETTING=VALUE,...]`; may be repeated")
	f.Float64Var(&s.waitCost, "wait-cost", 1, "idle worker-seconds that cost as much as one second of an item's waiting")
	f.Var((*units.DurationFlag)(&s.options.Interval), "interval", "time between readings of demand (default: each change is reported)")
	f.BoolVar(&s.options.QueuedOnly, "queued-only", false, "report only the queue's length, not the items running")
	f.StringVar(&s.columns.Arrival, "arrival-column", "", "`name` of the column that says when a job was submitted")
	f.StringVar(&s.columns.Start, "start-column", "", "`name` of the column of starts")
	f.StringVar(&s.columns.End, "end-column", "", "`name` of the column of ends")
	f.StringVar(&s.columns.Duration, "duration-column", "", "`name` of the column of durations")
	f.StringVar(&s.columns.GPUs, "gpus-column", "", "`name` of the column of each job's GPUs")
	f.BoolVar(&s.asJSON, "json", false, "print JSON")
	f.StringVar(&s.htmlPath, "html", "", "also write a report with plots to this `file`")
	return cmd
}

func (s *simulation) check(flags *pflag.FlagSet) error {
	const longest, mostGPUs = 24 * time.Hour, 1_000_000
	switch o := s.options; {
	case s.tracePath == "":
		return errors.New("--trace is required: a log of jobs, such as a CSV file with arrival and duration columns")
	case !flags.Changed("startup"):
		return errors.New("--startup is required: how long a worker takes to become ready, such as 30s")
	case o.Startup > longest:
		return fmt.Errorf("--startup must be from 0s to 24h, got %s", units.FormatDuration(o.Startup))
	case o.StartupSpread > o.Startup:
		return fmt.Errorf("--startup-spread must be at most --startup, which is %s", units.FormatDuration(o.Startup))
	case o.Shutdown > longest:
		return fmt.Errorf("--shutdown must be from 0s to 24h, got %s", units.FormatDuration(o.Shutdown))
	case o.Interval > longest:
		return fmt.Errorf("--interval must be from 0s to 24h, got %s", units.FormatDuration(o.Interval))
	case o.Slots < 1 || o.Slots > autoscale.MaxSlots:
		return fmt.Errorf("--slots must be from 1 to %d, got %d", autoscale.MaxSlots, o.Slots)
	case s.gpus < 1 || s.gpus > mostGPUs:
		return fmt.Errorf("--gpus must be from 1 to %d, got %d", mostGPUs, s.gpus)
	case flags.Changed("max") && (o.Max < 1 || o.Max > spec.MaxExecutors):
		return fmt.Errorf("--max must be from 1 to %d, got %d", spec.MaxExecutors, o.Max)
	case s.waitCost == 0 || (&autoscale.BreakEven{WaitCost: s.waitCost}).Validate() != nil:
		return fmt.Errorf("--wait-cost must be from %v to %v, got %v", autoscale.MinWaitCost, autoscale.MaxWaitCost, s.waitCost)
	case s.columns.Arrival != "" && strings.EqualFold(s.columns.Arrival, s.columns.Duration):
		return errors.New("--arrival-column and --duration-column must differ")
	case sameFile(s.tracePath, s.htmlPath):
		return errors.New("--html would overwrite the trace")
	}
	for _, text := range s.policies {
		if _, err := s.parsePolicy(text); err != nil {
			return fmt.Errorf("--policy %q: %w", text, err)
		}
	}
	return s.warm.check(s.options.Min, cmp.Or(s.options.Max, spec.MaxExecutors))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// parsePolicy reads a kind and its settings, as in "spark:idle_timeout=30s".
func (s *simulation) parsePolicy(text string) (autoscale.Policy, error) {
	kind, list, _ := strings.Cut(text, ":")
	settings := map[string]string{"kind": kind}
	for setting := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(setting, "=")
		if _, twice := settings[name]; twice {
			return nil, fmt.Errorf("%s: is given twice", name)
		}
		settings[name] = value
	}
	policy, err := autoscale.ParsePolicy(settings)
	if p, ok := policy.(*autoscale.BreakEven); ok {
		p.WaitCost = cmp.Or(p.WaitCost, s.waitCost)
	}
	return policy, err
}

func (s *simulation) run(cmd *cobra.Command) error {
	log, err := s.readLog(cmd.InOrStdin(), cmd.ErrOrStderr())
	if err == nil {
		err = s.warm.apply(&s.options, &log)
	}
	if err != nil {
		return usageError(err)
	}
	names := s.policies
	if !cmd.Flags().Changed("policy") || s.htmlPath != "" {
		names = slices.Concat(names, otherSettings)
	}
	outcomes, err := s.replayAll(log.Trace, names, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	report := comparison.Report{
		Trace: filepath.Base(s.tracePath), Notes: append([]string{s.setup(log)}, log.Notes...), WaitCost: s.waitCost, GPUs: s.gpus,
		Asked: outcomes[:len(s.policies)], Others: outcomes[len(s.policies):],
	}
	if log.Records != nil {
		report.Logged = new(replay.Recorded(log.Records, s.options.Slots))
	}
	show := printComparison
	if s.asJSON {
		show = printComparisonJSON
	}
	if err := show(cmd.OutOrStdout(), report); err != nil || s.htmlPath == "" {
		return err
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(s.htmlPath, page.Bytes(), 0o644)
}

func (s *simulation) readLog(in io.Reader, progress io.Writer) (joblog.Log, error) {
	if s.tracePath != "-" {
		f, err := os.Open(s.tracePath)
		if err != nil {
			return joblog.Log{}, err
		}
		defer f.Close()
		in = f
	}
	var read byteCounter
	defer showProgress(progress, func() string { return fmt.Sprintf("reading the log: %d MiB", read.Load()>>20) })()
	s.columns.GPUsEach = s.gpus / s.options.Slots
	log, err := joblog.Read(io.TeeReader(in, &read), s.columns)
	if err != nil {
		return log, fmt.Errorf("%s: %w", s.tracePath, err)
	}
	return log, nil
}

// A byteCounter counts what is written to it.
type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func (s *simulation) setup(log joblog.Log) string {
	o, jobs := s.options, english.Count(log.Jobs, "job")
	if len(log.Trace) != log.Jobs {
		jobs += fmt.Sprintf(", as %d items of %s,", len(log.Trace), english.Count(max(1, s.columns.GPUsEach), "GPU"))
	}
	text := fmt.Sprintf("%s arriving over %s; start-up %s", jobs, comparison.Span(log.Trace[len(log.Trace)-1].Arrival.Seconds()), units.FormatDuration(o.Startup))
	if o.StartupSpread > 0 {
		text += " give or take " + units.FormatDuration(o.StartupSpread)
	}
	if o.Shutdown > 0 {
		text += ", shutdown " + units.FormatDuration(o.Shutdown)
	}
	text += fmt.Sprintf(", slots %d, wait cost %v", o.Slots, s.waitCost)
	if o.Min > 0 {
		text += fmt.Sprint(", min ", o.Min)
	}
	if o.Max > 0 {
		text += fmt.Sprint(", max ", o.Max)
	}
	return text + s.warm.describe() + "."
}

// replayAll replays each policy, as many at once as there are cores.
func (s *simulation) replayAll(trace replay.Trace, names []string, progress io.Writer) ([]comparison.Outcome, error) {
	var finished atomic.Int64
	defer showProgress(progress, func() string {
		return fmt.Sprintf("replaying %s: %d%%", english.Count(len(names), "setting"), 100*finished.Load()/int64(len(names)*len(trace)))
	})()
	outcomes := make([]comparison.Outcome, len(names))
	var replays errgroup.Group
	replays.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		replays.Go(func() (err error) {
			o, counted := s.options, 0
			o.Progress = func(n int) {
				finished.Add(int64(n - counted))
				counted = n
			}
			if o.Policy, err = s.parsePolicy(name); err != nil {
				return err
			}
			_, o.Deployment = o.Policy.(*autoscale.KEDA)
			outcomes[i] = comparison.Outcome{Name: name, YAML: poolYAML(o) + s.warm.yaml()}
			outcomes[i].Result, err = replay.Run(trace, o)
			o.Progress(len(trace))
			return err
		})
	}
	return outcomes, replays.Wait()
}

// poolYAML returns the lines that make a pool scale as it does in a replay.
func poolYAML(o replay.Options) string {
	settings := autoscale.FormatPolicy(o.Policy)
	pairs := []string{"kind: " + settings["kind"]}
	usual, _ := autoscale.ParsePolicy(map[string]string{"kind": settings["kind"]}) // a kind alone is valid
	defaults := autoscale.FormatPolicy(usual)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name] != defaults[name] {
			pairs = append(pairs, name+": "+settings[name])
		}
	}
	text := "policy: {" + strings.Join(pairs, ", ") + "}\n"
	if o.Slots > 1 {
		text += fmt.Sprintln("slots:", o.Slots)
	}
	if o.Min > 0 {
		text += fmt.Sprintln("min:", o.Min)
	}
	if o.Max > 0 {
		text += fmt.Sprintln("max:", o.Max)
	}
	return text
}
