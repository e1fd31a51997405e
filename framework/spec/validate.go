package spec

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/offers"
)

// The limits on a Framework.
const (
	MaxPools = 1_000
	// MaxRoles is low, since the master is told each pool's needs once for each role.
	MaxRoles = 100
	// MaxExecutors bounds one pool's Max.
	MaxExecutors = 1_000_000
	// maxDevices bounds the devices of one kind, and the ports, of one executor.
	maxDevices = 1_024
	// MaxWorkerText bounds a Worker's commands and environment, in bytes. They
	// travel with every launch, and Linux takes no longer argument.
	MaxWorkerText = 128 << 10
	// MaxModelName bounds Serve.Model, in bytes.
	MaxModelName = 256
	// minInterval is the shortest time between two runs of a demand or readiness check.
	minInterval = 10 * time.Millisecond
)

// An Error is one mistake in a Framework.
type Error struct {
	// Path names the setting as a configuration file does, such as "pools[0].max".
	Path    string
	Problem string
}

func (e *Error) Error() string { return e.Path + ": " + e.Problem }

// Validate reports every mistake in f, including what Mesos would only refuse
// at launch. The result joins one [*Error] for each. It does no I/O, and quotes
// no value that may hold a secret.
func (f Framework) Validate() error {
	var errs []error
	checker{errs: &errs}.framework(f.WithDefaults())
	return errors.Join(errs...)
}

// A checker collects the mistakes under one path.
type checker struct {
	prefix string
	errs   *[]error
}

func (c checker) under(key string) checker { return checker{c.prefix + key + ".", c.errs} }

func (c checker) require(ok bool, key, format string, args ...any) bool {
	if !ok {
		*c.errs = append(*c.errs, &Error{c.prefix + key, fmt.Sprintf(format, args...)})
	}
	return ok
}

func (c checker) between(key string, n, least, most int) bool {
	return c.require(least <= n && n <= most, key, "must be from %d to %d, not %d", least, most, n)
}

func (c checker) positive(key string, d time.Duration) {
	c.require(d > 0, key, "must be longer than zero, not %v", d)
}

func (c checker) oneLine(key, text string) {
	c.require(!strings.ContainsFunc(text, unicode.IsControl), key, "must not hold a line break or another control character")
}

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }

func (c checker) framework(f Framework) {
	c.oneLine("name", f.Name)
	c.require(len(f.Name) <= 200, "name", "is longer than 200 bytes")
	c.user(f.User)
	c.require(len(f.Roles) <= MaxRoles, "roles", "has %d roles; the most is %d", len(f.Roles), MaxRoles)
	listed := map[string]bool{}
	for i, role := range f.Roles {
		c.role(index("roles", i), role)
		c.require(!listed[role], index("roles", i), "%q is listed twice", role)
		listed[role] = true
	}
	for name, limit := range offers.Vector(f.Limits).All() {
		c.require(limit > 0, "limits."+name, "must not be negative")
	}
	c.under("executor").executor(f.Executor)
	c.positive("failover_timeout", f.FailoverTimeout)
	c.positive("unreachable_grace", f.UnreachableGrace)
	c.positive("drain_ahead", f.DrainAhead)
	c.require(f.Exclusion.After > 0, "exclusion.after", "must be at least 1")
	c.positive("exclusion.for", f.Exclusion.For)
	c.require(slices.Contains([]OfferFilters{FilterAuto, FilterAlways, FilterNever}, f.OfferFilters),
		"offer_filters", "must be auto, always or never, not %q", f.OfferFilters)

	if !c.require(len(f.Pools) <= MaxPools, "pools", "has %d pools; the most is %d", len(f.Pools), MaxPools) {
		return
	}
	named := map[string]bool{}
	for i, p := range f.Pools {
		pool := c.under(index("pools", i))
		pool.require(p.Name == "" || !named[p.Name], "name", "another pool is already named %q", p.Name)
		named[p.Name] = true
		pool.pool(p)
		pool.serve(p, f.Pools[:i])
		pool.under("resources").fits(p.Worker.Resources.Vector(), f.Limits)
	}
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

func (c checker) user(name string) {
	c.require(!strings.ContainsFunc(name, isBlank) && !strings.ContainsAny(name, ":/") && !strings.HasPrefix(name, "-"),
		"user", "%q is not a user's name", name)
}

func (c checker) role(key, role string) {
	if role == "*" {
		return
	}
	for part := range strings.SplitSeq(role, "/") {
		ok := c.require(part != "", key, "%q is not a Mesos role: it is empty, or a part between slashes is", role) &&
			c.require(part != "." && part != ".." && part != "*", key, "%q is not a Mesos role: no part may be %q", role, part) &&
			c.require(part[0] != '-', key, "%q is not a Mesos role: no part may start with a dash", role) &&
			c.require(!strings.ContainsFunc(part, isBlank), key, "%q is not a Mesos role: it holds white space", role)
		if !ok {
			return
		}
	}
}

func (c checker) executor(e Executor) {
	c.require(e.Path != "" || e.URI != "" || e.Image != "", "path", "is required unless executor.uri is set: agents need the bellows binary")
	c.require(e.Path == "" || e.URI == "", "uri", "cannot be set together with executor.path")
	c.require(e.Image == "" || e.Path+e.URI == "", "image", "cannot be set together with executor.path or executor.uri")
	c.image(e.Image)
	c.oneLine("path", e.Path)
	if e.URI != "" {
		c.uri("uri", e.URI)
		c.require(!archive.MatchString(e.URI), "uri", "must name the bellows binary itself, not an archive")
	}
	c.oneLine("ledger", e.Ledger)
	c.require(path.IsAbs(e.Ledger), "ledger", "must be an absolute path, or each sandbox would have a ledger of its own")
}

var archive = regexp.MustCompile(`\.(tar|tgz|tbz2|txz|gz|bz2|xz|zip)$`)

// uri applies the Mesos fetcher's rules.
func (c checker) uri(key, uri string) {
	c.oneLine(key, uri)
	c.require(!strings.ContainsAny(uri, `\'`), key, "must not hold a backslash or a single quote, which the Mesos fetcher refuses")
	scheme, rest, remote := strings.Cut(uri, "://")
	host, file, _ := strings.Cut(rest, "/")
	c.require(uri != "" && !strings.HasSuffix(uri, "/") && (!remote || file != ""), key, "must end in a file's name")
	c.require(scheme != "file" || host == "" || host == "localhost", key, "a file URI needs an absolute path, as in file:///opt/worker")
}

// poolName is safe in a Mesos task id, a sandbox's path, a URL and a shell.
var poolName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func (c checker) pool(p Pool) {
	if c.require(p.Name != "", "name", "is required") {
		c.require(poolName.MatchString(p.Name) && len(p.Name) <= 63, "name",
			"%q must start with a letter or digit, go on with those or . _ -, and be at most 63 long", p.Name)
	}
	c.between("max", p.Max, 0, MaxExecutors)
	c.keepWarm(p)
	c.between("slots", p.Slots, 1, autoscale.MaxSlots)
	c.require(p.Placement == offers.Pack || p.Placement == offers.Spread, "placement", "must be pack or spread")
	c.positive("launch_timeout", p.LaunchTimeout)
	c.require(p.RolloutTrial >= 0, "rollout_trial", "must not be negative")
	for i, constraint := range p.Constraints {
		c.require(constraint.Attribute != "", index("constraints", i), "is empty; make it with offers.ParseConstraint")
	}
	p.Worker.Stop.Graceful = p.Worker.Stop.Graceful || p.Library() != ""
	c.worker(p.Worker)
	if _, named := p.Demand.Source.(demand.RedisQueue); p.Worker.Busy == BusyRedis {
		c.require(named, "busy", "redis needs demand.redis, which names the queue that the worker blocks on")
		c.require(len(p.Worker.Stop.Command) == 0, "stop.command",
			"cannot go with busy: redis, where the worker is frozen from the proof that it is idle until the signal")
	}

	d := p.Demand
	c.require(d.Interval >= minInterval, "demand.interval", "must be at least %v", minInterval)
	c.positive("demand.timeout", d.Timeout)
	c.positive("demand.ttl", d.TTL)
	c.require(d.Source == nil || d.TTL <= 0 || d.Interval < d.TTL, "demand.interval",
		"must be shorter than demand.ttl, which is %v, or each reading would expire before the next", d.TTL)
	if d.Fallback != nil {
		c.withinMax(p, "demand.fallback", *d.Fallback)
	}
	if spark, ok := p.Policy.(*autoscale.Spark); ok && spark.InitialExecutors > 0 {
		c.withinMax(p, "policy.initial_executors", spark.InitialExecutors)
	}
	if p.Policy != nil {
		err := p.Policy.Validate()
		if wrong, ok := errors.AsType[*autoscale.SettingError](err); ok {
			c.require(false, "policy."+wrong.Name, "%s", wrong.Problem)
		} else {
			c.require(err == nil, "policy", "%v", err)
		}
	}
}

// imageName is a Docker reference: [registry/]repository[:tag][@digest].
var imageName = regexp.MustCompile(`^([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@[a-z0-9]+:[0-9a-f]+)?$`)

func (c checker) image(name string) {
	c.require(name == "" || imageName.MatchString(name), "image",
		"is not a Docker image's name; write it like registry.example.com/team/worker:1.2, in lower case and with no scheme")
}

const chooseBusy = `is required, so that no job is cut off. Choose what is true of the worker:
  stop: {graceful: true}  on SIGTERM (or stop.signal) it finishes its job and exits
  busy: lock              it holds a flock on $BELLOWS_BUSY_FILE during each job
  busy: demand            the demand source also reports "running" or "busy"
  busy: redis             it blocks on a pop from demand.redis between jobs
  busy: usage             every job computes from start to end, or can be run again
  serve: {listen: PORT}   it is an HTTP server on $PORT0, and bellows passes it the requests`

func (c checker) worker(w Worker) {
	c.require(len(w.Command) > 0, "command", "is required")
	size := c.command("command", w.Command) + c.command("stop.command", w.Stop.Command) +
		c.command("ready.command", w.Ready.Command) + c.env(w)
	c.require(size <= MaxWorkerText, "command", "with env, it is longer than %d KiB; put the bulk in a file", MaxWorkerText>>10)
	c.oneLine("dir", w.Dir)
	c.user(w.User)
	c.image(w.Image)
	for i, uri := range w.URIs {
		c.uri(index("uris", i), uri.Value)
	}
	c.under("resources").resources(w.Resources)
	c.require(w.Lifetime == 0 || w.Lifetime >= time.Second, "lifetime", "must be at least 1s")
	c.oneLine("devices.script", w.Devices.Script)
	c.oneLine("devices.resources_file", w.Devices.ResourcesFile)
	c.require(w.Busy != "" || w.Stop.Graceful, "busy", "%s", chooseBusy)
	c.require(slices.Contains([]Busy{"", BusyLock, BusyDemand, BusyRedis, BusyServe, BusyUsage}, w.Busy), "busy", "must be lock, demand, redis or usage, not %q", w.Busy)

	signal := unix.SignalNum("SIG" + w.Stop.Signal)
	c.require(signal != 0, "stop.signal", "%q is not a signal; name one such as TERM, INT, QUIT or USR1", w.Stop.Signal)
	c.require(signal != unix.SIGSTOP, "stop.signal", "STOP would freeze the worker, not end it")
	c.require(signal != unix.SIGKILL || !w.Stop.Graceful, "stop.signal", "no worker can finish its job on KILL, so it cannot go with stop.graceful")
	if w.Stop.KillAfter != Never {
		c.positive("stop.kill_after", w.Stop.KillAfter)
	}
	if len(w.Ready.Command) > 0 {
		c.require(w.Ready.Interval >= minInterval, "ready.interval", "must be at least %v", minInterval)
	} else {
		c.require(w.Ready.Interval == 0, "ready.interval", "has no effect without ready.command")
	}
}

// command returns the size of args.
func (c checker) command(key string, args []string) int {
	text := strings.Join(args, " ")
	c.require(len(args) == 0 || strings.TrimSpace(args[0]) != "", key, "names no program")
	c.require(!strings.ContainsRune(text, 0), key, "must not hold a NUL character")
	return len(text)
}

// ownVariables are set for each worker by its executor.
var ownVariables = []string{
	"BELLOWS_EXECUTOR_ID", "BELLOWS_POOL", "BELLOWS_RESOURCES_FILE", "BELLOWS_BUSY_FILE", "BELLOWS_DRAIN_FILE",
}

// env returns the size of the environment.
func (c checker) env(w Worker) (size int) {
	for _, name := range slices.Sorted(maps.Keys(w.Env)) {
		size += len(name) + len(w.Env[name])
		// Whatever follows an equals sign or a space was meant as the value.
		if !c.require(name != "" && !strings.Contains(name, "=") && !strings.ContainsFunc(name, isBlank),
			"env", "a variable's name must not be empty, or hold = or white space") {
			continue
		}
		key := "env." + name
		c.require(!strings.ContainsRune(w.Env[name], 0), key, "must not hold a NUL character")
		c.require(!slices.Contains(ownVariables, name), key, "is set by bellows for each worker")
		c.require(name != "CUDA_VISIBLE_DEVICES" || w.Devices.NoMask, key,
			"is set by bellows to each worker's own GPUs; ask for them with resources.gpus")
	}
	return size
}

var deviceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

func (c checker) resources(r offers.Request) {
	c.require(r.CPUs > 0, "cpus", "must be more than zero")
	c.require(r.Mem > 0, "mem", "must be more than zero")
	c.require(r.Disk >= 0, "disk", "must not be negative")
	c.between("ports", r.Ports, 0, maxDevices)
	for _, name := range slices.Sorted(maps.Keys(r.Devices)) {
		key := name
		if name == "gpu" {
			key = "gpus"
		}
		c.between(key, r.Devices[name], 0, maxDevices)
		c.require(deviceName.MatchString(name) && len(name) <= 32, key,
			"a device's name must start with a letter, go on with letters, digits or . _ -, and be at most 32 long")
		c.require(name == "gpu" || !slices.Contains([]string{"cpus", "mem", "disk", "ports", "gpus", "gpu"}, strings.ToLower(name)), key,
			`is a Mesos resource, not a device; the device of GPUs is "gpu"`)
		c.require(!strings.HasSuffix(name, "_ids"), key, "is a set of addresses; ask for a number of the device itself")
	}
}

// fits refuses an executor that could never be launched.
func (c checker) fits(one offers.Vector, limits offers.Limits) {
	for name, limit := range offers.Vector(limits).All() {
		var unit string
		if name == offers.Mem || name == offers.Disk {
			unit = " MiB"
		}
		c.require(limit < 0 || one.Get(name) <= limit, name,
			"one worker needs %v%s, but limits.%s allows only %v%[2]s in all", one.Get(name), unit, name, limit)
	}
}
