package spec

import (
	"cmp"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/schedule"
	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/workerspec"
)

// A Pool is a set of identical executors.
type Pool struct {
	// Name starts the id of each executor.
	Name   string
	Worker Worker

	// Min and Max bound the size. Max has no default: zero switches the pool off.
	Min, Max int
	// MinSchedule raises Min at set times of the week, such as in office hours.
	MinSchedule schedule.Schedule `json:",omitzero"`
	// KeepIdle is the least time that a worker stays after its last work, whatever
	// the policy wants. It reserves nothing: an idle worker still gives way to another pool.
	KeepIdle time.Duration `json:",omitzero"`
	// Slots is how many items one executor runs at once. Default: 1.
	Slots int
	// Priority orders pools that compete for a cap or for offers: higher
	// first, and evenly among equals.
	Priority    int
	Constraints []offers.Constraint
	Placement   offers.Placement
	// Unfit says why no host can ever run a worker, if the caller knows that. It is only shown in status.
	Unfit string `json:"-"`
	// LaunchTimeout is how long an executor may take to become ready before it
	// is replaced. Default: 15 minutes.
	LaunchTimeout time.Duration
	// RolloutTrial is how long the first executors of a changed Worker must run
	// before more are replaced. Default: a minute more than the usual loading time.
	RolloutTrial time.Duration

	// Serve, if set, makes HTTP requests the pool's demand.
	Serve  *Serve `json:",omitempty"`
	Demand Demand
	// Policy sizes the pool, and may be your own. Default: autoscale.BreakEven.
	Policy autoscale.Policy
}

// A Worker is what each executor of a pool runs. A change to any part of it
// replaces the pool's executors, a few at a time.
type Worker struct {
	// Command is run as it is, without a shell.
	Command []string
	Env     map[string]string
	// Dir is the working folder. Default: the sandbox.
	Dir string
	// User overrides the framework's user.
	User string
	// Image is a Docker image, for Kubernetes or the Mesos containerizer.
	Image string
	// URIs are fetched into the sandbox before the command starts.
	URIs []URI
	// Settings are for one kind of cluster manager, in the form that its driver defines.
	Settings string `json:",omitempty"`
	// Resources is the size of one executor. Default: 0.1 CPUs and 128 MiB,
	// so that a pool that names only its GPUs is limited by them alone.
	Resources offers.Request
	// Lifetime, if set, has each executor replaced in time: its drain begins
	// when a fifth of it is left, at the latest. No job is cut off at its end,
	// except by a cluster manager that makes it a time limit.
	Lifetime time.Duration

	Devices Devices
	// Busy names the signal that says a worker has a job. It is required, unless
	// the stop is graceful or the pool's source is a demand.Retirer, which makes it BusyDemand.
	// With a source that has a [Pool.Library] it is BusyLock, and the stop is graceful once the hook has loaded.
	Busy  Busy
	Stop  Stop
	Ready Ready
}

// A URI is a file to fetch into the sandbox.
type URI = cluster.URI

// The groups of a Worker's settings that its executor applies.
type (
	// Devices says how an executor finds its devices when the agent assigns none.
	Devices = workerspec.DeviceOptions
	// Stop says how a drained worker is told to exit.
	Stop = workerspec.Stop
	// Ready keeps an executor in the starting state until a command succeeds.
	Ready = workerspec.Ready
)

// Busy names the signal that says a worker has a job.
type Busy string

// The signals. The busy lock and the demand source's list count under each of them.
const (
	// BusyLock says that the worker holds the busy lock during each job.
	BusyLock Busy = "lock"
	// BusyDemand says that the demand source reports what is running, or who is busy.
	BusyDemand Busy = "demand"
	// BusyRedis says that the worker is idle while it is blocked on a pop, once for
	// each slot. The pool's source must be a demand.RedisQueue.
	BusyRedis Busy = "redis"
	// BusyUsage says that every job computes from start to end, or can be run again.
	BusyUsage Busy = "usage"
	// BusyServe is that of a pool with Serve: the scheduler knows which requests are open.
	BusyServe Busy = "serve"
)

// Graceful is the [Pool.Evidence] of workers that need none. It is no value for Worker.Busy.
const Graceful Busy = "graceful"

// Evidence returns what shows that one of the pool's workers may be stopped.
func (p Pool) Evidence() Busy {
	if (p.Worker.Stop.Graceful || p.Library() != "") && !p.hasEngine() && p.Serve == nil {
		return Graceful
	}
	return p.Worker.Busy
}

// Library is "rq" or "celery" if the pool's source is that library's, and otherwise "".
// An executor makes such a worker safe to stop, and has it take the busy lock.
func (p Pool) Library() string {
	if kind := demand.Kind(p.Demand.Source); kind == "rq" || kind == "celery" {
		return kind
	}
	return ""
}

func (p Pool) hasEngine() bool {
	_, ok := p.Demand.Source.(demand.Retirer)
	return ok
}

// Never is the Stop.KillAfter that waits for the worker however long it takes.
const Never time.Duration = -1

// Demand says where a pool's backlog is read.
type Demand struct {
	// Source is polled. Without one, demand is pushed with ReportDemand.
	Source demand.Source
	// Interval is the time between readings. Default: one second, or what a [demand.Pacer] says.
	Interval time.Duration
	// Timeout bounds one reading. Default: ten seconds.
	Timeout time.Duration
	// TTL is the age at which a report no longer counts. Default: five minutes.
	TTL time.Duration
	// Fallback is the size to shrink to after half an hour of unknown demand.
	// Default: Min, and at least 1.
	Fallback *int
}

// GPUs is the number of GPUs that each executor gets.
func (w Worker) GPUs() int { return w.Resources.Devices["gpu"] }

func (p Pool) withDefaults() Pool {
	if p.Serve != nil {
		p = p.withServeDefaults()
	}
	if p.hasEngine() {
		p.Worker.Busy = cmp.Or(p.Worker.Busy, BusyDemand)
	}
	if p.Library() != "" {
		p.Worker.Busy, p.Worker.Stop.KillAfter = cmp.Or(p.Worker.Busy, BusyLock), cmp.Or(p.Worker.Stop.KillAfter, Never)
	}
	p.Worker = p.Worker.withDefaults()
	p.Slots = cmp.Or(p.Slots, 1)
	if counter, ok := p.Demand.Source.(demand.SlotCounter); ok {
		p.Demand.Source = counter.WithSlots(p.Slots)
	}
	if pacer, ok := p.Demand.Source.(demand.Pacer); ok {
		p.Demand.Interval = cmp.Or(p.Demand.Interval, pacer.Interval())
	}
	p.LaunchTimeout = cmp.Or(p.LaunchTimeout, 15*time.Minute)
	p.Demand.Interval = cmp.Or(p.Demand.Interval, time.Second)
	p.Demand.Timeout = cmp.Or(p.Demand.Timeout, 10*time.Second)
	p.Demand.TTL = cmp.Or(p.Demand.TTL, 5*time.Minute)
	return p
}

func (w Worker) withDefaults() Worker {
	w.Resources.CPUs = cmp.Or(w.Resources.CPUs, offers.Unit/10)
	w.Resources.Mem = cmp.Or(w.Resources.Mem, 128*offers.Unit)
	w.Devices.Component = cmp.Or(w.Devices.Component, "spark.executor")
	w.Stop.Signal = cmp.Or(w.Stop.Signal, "TERM")
	// With busy: usage or a graceful stop, a worker may still have a job when it is signalled.
	if w.Busy != BusyUsage && !w.Stop.Graceful {
		w.Stop.KillAfter = cmp.Or(w.Stop.KillAfter, 30*time.Second)
	}
	w.Stop.KillAfter = cmp.Or(w.Stop.KillAfter, Never)
	if len(w.Ready.Command) > 0 {
		w.Ready.Interval = cmp.Or(w.Ready.Interval, time.Second)
	}
	return w
}
