package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bellows/bellows/cmd/bellows/internal/config"
)

// defaultFile is what init writes, and what is read when no file is named.
const defaultFile = "bellows.yaml"

// A keyFlag is a flag that stands for a key of the configuration, so that
// both are read, checked and defaulted by the same code.
type keyFlag struct {
	// key is a dotted path. One that ends in a dot takes NAME=VALUE, any number of times.
	// A * in it is the kind of queue that another flag names.
	// A flag whose usage names no value in backquotes is a switch.
	name, key, usage string
}

var frameworkFlags = []keyFlag{
	{"name", "name", "the framework's `name` (default bellows)"},
	{"master", "master", "the master's `address`: local, kubernetes, slurm, http(s)://host:5050 or zk://host:2181/mesos (default local)"},
	{"listen", "listen", "the `address` of the API and dashboard (default " + config.DefaultListen + ")"},
	{"state", "state", "a `folder`, or zk://host:2181/path (default ./NAME.state)"},
	{"ledger", "executor.ledger", "the `folder` of each host's device ledger"},
	{"local-gpus", "local.gpus", localGPUsUsage},
}

// Other commands have these flags too.
const (
	localGPUsUsage   = "the `addresses` of this host's GPUs, real or made up, as in 0,1 (default: ask nvidia-smi)"
	minScheduleUsage = "a higher min at set times, as `HOURS=N`, such as \"Mon-Fri 09:00-18:00=2\"; may be repeated"
	timeZoneUsage    = "the `zone` of --min-schedule, such as Europe/Berlin"
	keepIdleUsage    = "the least `time` to keep a worker after its last work"
)

// poolFlags describe the one pool of a scheduler that has no file.
var poolFlags = []keyFlag{
	{"pool", "pools.0.name", "the pool's `name` (default workers)"},
	{"min", "pools.0.min", "at least `N` workers"},
	{"max", "pools.0.max", "at most `N` workers; required"},
	{"min-schedule", "pools.0.min_schedule.", minScheduleUsage},
	{"timezone", "pools.0.timezone", timeZoneUsage},
	{"keep-idle", "pools.0.keep_idle", keepIdleUsage},
	{"slots", "pools.0.slots", "one worker runs `N` items at once (default 1)"},
	{"gpus", "pools.0.resources.gpus", "`N` GPUs for each worker"},
	{"cpus", "pools.0.resources.cpus", "`N` CPUs for each worker"},
	{"mem", "pools.0.resources.mem", "each worker's memory, a `size` such as 4GiB"},
	{"device", "pools.0.resources.", "another device for each worker, as `NAME=N`"},
	{"discovery-script", "pools.0.devices.script", "a `program` that prints the host's devices"},
	{"env", "pools.0.env.", "a variable for the command, as `NAME=VALUE`"},
	{"dir", "pools.0.dir", "the command's working `folder`"},
	{"busy", "pools.0.busy", "the `signal` that says a worker has a job: lock, demand, redis or usage; all but RQ and Celery need this or --graceful"},
	{"graceful", "pools.0.stop.graceful", "the worker finishes its job on the stop signal, and then exits"},
	{"stop-signal", "pools.0.stop.signal", "the `signal` that stops a worker (default TERM)"},
	{"demand-rq", "pools.0.demand.rq.url", "follow RQ on the Redis at this `URL`"},
	{"demand-celery", "pools.0.demand.celery.url", "follow Celery on the Redis or RabbitMQ at this `URL`"},
	{"demand-redis", "pools.0.demand.redis.url", "follow a list or a stream of the Redis at this `URL`"},
	{"demand-rabbitmq", "pools.0.demand.rabbitmq.url", "follow a queue of the RabbitMQ at this `URL`"},
	{"demand-queue", "pools.0.demand.*.queues", "the queue's `name`; RQ and Celery take several, and have their own defaults"},
	{"demand-group", "pools.0.demand.*.group", "the consumer `group`, if the queue is a Redis stream"},
	{"demand-keyprefix", "pools.0.demand.*.global_keyprefix", "the `prefix` that a Celery application on Redis has as global_keyprefix"},
	{"demand-password-file", "pools.0.demand.*.password_file", "a `file` with the password of the queue's server"},
	{"demand-ca-file", "pools.0.demand.*.ca_file", "a `file` with the certificate authority of the queue's server"},
	{"demand-command", "pools.0.demand.command", "a shell `command` that prints the number of items waiting (default: demand is pushed)"},
	{"demand-interval", "pools.0.demand.interval", "the `time` between readings (default 1s)"},
	{"serve", "pools.0.serve.listen", "take HTTP requests at this `address`, and pass them to the workers, which listen on $PORT0"},
	{"serve-health", "pools.0.serve.health", "a `path` that a ready worker answers with 2xx (default: its port accepts)"},
	{"serve-model", "pools.0.serve.model", "the model's `name` in OpenAI-style requests and /v1/models"},
	{"serve-queue-timeout", "pools.0.serve.queue_timeout", "the `time` that a request may wait for a worker (default 5m)"},
	{"serve-max-queued", "pools.0.serve.max_queued", "at most `N` requests wait (default 10000)"},
	{"serve-token-file", "pools.0.serve.token_file", "a `file` with the token that clients must send"},
	{"serve-public", "pools.0.serve.public", "let everyone in, also beyond loopback"},
	{"policy", "pools.0.policy.kind", "the `policy`: default, spark, keda, knative, dask or ray"},
	{"wait-cost", "pools.0.policy.wait_cost", "an item's waiting is worth `N` times a worker's idling (default 1)"},
}

const busyChoices = `Choose what is true of the worker:
  --graceful     on SIGTERM (or --stop-signal) it finishes its job and exits
  --busy lock    it holds a flock on $BELLOWS_BUSY_FILE during each job
  --busy demand  the demand command prints JSON with "running" or "busy"
  --busy redis   it blocks on a pop from --demand-redis between jobs
  --busy usage   every job computes from start to end, or can be run again
  --serve PORT   it is an HTTP server on $PORT0, and bellows passes it the requests`

func addKeyFlags(set *pflag.FlagSet, flags []keyFlag) {
	set.SortFlags = false
	for _, f := range flags {
		if strings.Contains(f.usage, "`") {
			set.StringArray(f.name, nil, f.usage)
		} else {
			set.Bool(f.name, false, f.usage)
		}
	}
}

// givenKeys returns those of flags that are on the command line.
func givenKeys(set *pflag.FlagSet, flags []keyFlag) (given []config.Flag, err error) {
	for _, f := range flags {
		flag := set.Lookup(f.name)
		if !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if repeated, ok := flag.Value.(pflag.SliceValue); ok {
			values = repeated.GetSlice()
		}
		for _, value := range values {
			path := strings.Split(f.key, ".")
			if name := &path[len(path)-1]; *name == "" {
				var ok bool
				if *name, value, ok = strings.Cut(value, "="); !ok {
					return nil, usageError(fmt.Errorf("--%s takes %s", f.name, strings.Split(f.usage, "`")[1]))
				}
			}
			given = append(given, config.Flag{Name: "--" + f.name, Path: path, Value: value})
		}
	}
	return placeQueueFlags(given, set.Changed("demand-group"))
}

// placeQueueFlags moves the flags that any kind of queue takes to the one that is named.
func placeQueueFlags(given []config.Flag, isStream bool) (placed []config.Flag, err error) {
	var kind string
	var queues []string
	for _, f := range given {
		if len(f.Path) == 5 && f.Path[2] == "demand" && f.Path[4] == "url" {
			kind = f.Path[3]
		}
	}
	for _, f := range given {
		if len(f.Path) == 5 && f.Path[3] == "*" {
			if f.Path[3] = kind; kind == "" {
				return nil, usageError(fmt.Errorf("%s needs --demand-rq, --demand-celery, --demand-redis or --demand-rabbitmq", f.Name))
			}
		}
		if f.Name == "--demand-queue" {
			switch queues = append(queues, f.Value.(string)); {
			case kind == "rq" || kind == "celery":
				f.Value = queues // the last one wins, and has them all
			case len(queues) > 1:
				return nil, usageError(fmt.Errorf("--demand-%s takes one --demand-queue", kind))
			case kind == "rabbitmq":
				f.Path[4] = "queue"
			case isStream:
				f.Path[4] = "stream"
			default:
				f.Path[4] = "list"
			}
		}
		placed = append(placed, f)
	}
	if len(queues) == 0 && (kind == "redis" || kind == "rabbitmq") {
		return nil, usageError(fmt.Errorf("--demand-%s needs --demand-queue, the name of the queue", kind))
	}
	return placed, nil
}

// settings are a file, flags or both, from which a configuration can be loaded again and again.
type settings struct {
	file  string
	flags []config.Flag
}

func addFileFlag(cmd *cobra.Command) {
	cmd.Flags().StringP("config", "c", "", "the configuration `file` (default ./"+defaultFile+")")
	cmd.Flag("config").Annotations = map[string][]string{cobra.BashCompFilenameExt: {"yaml", "yml"}}
}

func addSettingsFlags(cmd *cobra.Command) {
	addFileFlag(cmd)
	addKeyFlags(cmd.Flags(), frameworkFlags)
	addKeyFlags(cmd.Flags(), poolFlags)
}

// commandAfterDash accepts no arguments but a command after "--".
func commandAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return fmt.Errorf("unexpected %q: name a file with -c, or put the worker's command after --", args[0])
	}
	return nil
}

// settingsOf reads the command line of a command that has addSettingsFlags.
func settingsOf(cmd *cobra.Command, command []string) (settings, error) {
	file := cmd.Flag("config").Value.String()
	flags, flagsErr := givenKeys(cmd.Flags(), frameworkFlags)
	pool, poolErr := givenKeys(cmd.Flags(), poolFlags)
	switch err := cmp.Or(flagsErr, poolErr); {
	case err != nil:
		return settings{}, err
	case file != "" && len(command) > 0:
		return settings{}, usageError(errors.New("give either a file or a command, not both"))
	case file != "" && len(pool) > 0:
		return settings{}, usageError(fmt.Errorf("%s cannot go with a file; set it in the file's pool", pool[0].Name))
	case len(command) == 0 && len(pool) > 0:
		return settings{}, usageError(fmt.Errorf("%s needs the worker's command, after --", pool[0].Name))
	case len(command) == 0:
		return settings{cmp.Or(file, defaultFile), flags}, nil
	case !cmd.Flags().Changed("max"):
		return settings{}, usageError(errors.New("--max is required: the most workers that may run"))
	case !slices.ContainsFunc([]string{"busy", "serve", "demand-rq", "demand-celery"}, cmd.Flags().Changed) && cmd.Flag("graceful").Value.String() != "true":
		return settings{}, usageError(errors.New("--graceful or --busy is required, so that no job is cut off. " + busyChoices))
	}
	flags = append(flags,
		config.Flag{Name: "--pool", Path: []string{"pools", "0", "name"}, Value: "workers"},
		config.Flag{Name: "the command", Path: []string{"pools", "0", "command"}, Value: command})
	return settings{flags: append(flags, pool...)}, nil
}

func (s settings) load() (*config.Config, error) {
	c, err := config.Load(s.file, s.flags...)
	if errors.Is(err, fs.ErrNotExist) && s.file == defaultFile {
		err = fmt.Errorf(`there is no %s here; name a file with -c, or write one with "bellows init"`, s.file)
	}
	if err != nil {
		return nil, usageError(err)
	}
	return c, nil
}
