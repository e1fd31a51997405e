package frameworktest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	mesosdriver "github.com/bellows/bellows/cluster/mesos"
	"github.com/bellows/bellows/mesos"
	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/model"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

const (
	resubscribeDelay = time.Second
	// silenceNoticed is how long a dead connection takes to miss its heartbeats.
	silenceNoticed = 75 * time.Second
	// latestRepeat is how long after a message its repeat may arrive.
	latestRepeat = 30 * time.Second
	// slowest is how long Faults.Slow may hold something up.
	slowest = time.Second
)

// Faults are the chances, from 0 to 1, that things go wrong.
type Faults struct {
	// Lose, Repeat and Delay apply to each call to the master and each event
	// from it. A delay holds up what follows on the same connection, while a
	// repeat may come much later. Offers and the answers to them are lost only
	// with their connection, as on a real one.
	Lose, Repeat, Delay float64
	// Crash applies before each call and on both sides of each write, and FailWrite
	// to each write. After either, the scheduler starts again from what is stored.
	Crash, FailWrite float64
	// Slow holds up a write, a call or a reading of demand, while the scheduler goes on.
	Slow float64
}

// SetFaults replaces the chances of faults, which start at zero.
func (s *Sim) SetFaults(faults Faults) { s.faults = faults }

func (s *Sim) happens(chance float64) bool { return chance > 0 && s.random.Float64() < chance }

func (s *Sim) upTo(d time.Duration) time.Duration { return time.Duration(s.random.Int64N(int64(d))) }

// A connection is one subscription.
type connection struct {
	scheduler *scheduler
	protocol  *mesosdriver.Protocol
	stream    model.Stream
	framework *mesospb.FrameworkID
	// calls and events hold the time at which each direction's last message arrives.
	calls, events time.Time
	// dead says that nothing more gets through, though neither end knows yet.
	dead bool
}

// subscribe does what mesos.Scheduler does over HTTP.
func (sch *scheduler) subscribe(protocol *mesosdriver.Protocol) {
	if sch.protocol != protocol {
		return
	}
	s := sch.sim
	reply := s.cluster.Call(s.now, model.Caller{}, protocol.Subscribe())
	if reply.Status != http.StatusOK {
		sch.disconnected("no master answers")
		return
	}
	sch.connection = &connection{scheduler: sch, protocol: protocol, stream: reply.Stream}
}

func (sch *scheduler) disconnected(why string) {
	protocol := sch.protocol
	sch.hangUp()
	sch.after(resubscribeDelay, func() { sch.subscribe(protocol) })
	protocol.Disconnected(errors.New(why))
}

func (sch *scheduler) hangUp() {
	if c := sch.connection; c != nil {
		sch.sim.cluster.Disconnect(sch.sim.now, c.stream)
	}
	sch.connection = nil
}

func (c *connection) open() bool { return c.scheduler.alive() && c.scheduler.connection == c }

func (c *connection) close(why string) {
	if c.open() {
		c.scheduler.disconnected(why)
	}
}

// carry delivers a message in its turn, as the faults allow. A vital message is never lost alone.
func (c *connection) carry(last *time.Time, vital bool, deliver func()) {
	s := c.scheduler.sim
	if c.dead {
		return
	}
	if s.happens(s.faults.Lose) {
		if c.dead = vital; vital {
			s.after(s.upTo(silenceNoticed), func() { c.close("the connection went silent") })
		}
		return
	}
	if last.Before(s.now) {
		*last = s.now
	}
	if s.happens(s.faults.Delay) {
		*last = last.Add(s.upTo(3 * time.Second))
	}
	delay := last.Sub(s.now)
	s.after(delay, deliver)
	if s.happens(s.faults.Repeat) {
		s.after(delay+s.upTo(latestRepeat), deliver)
	}
}

func (c *connection) Leader() string { return "the model" }

// Call sends calls in any order. They may arrive after the scheduler has died.
func (c *connection) Call(_ context.Context, calls ...*schedulerpb.Call) error {
	if s := c.scheduler.sim; s.happens(s.faults.Delay) {
		s.random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	}
	for _, call := range calls {
		if c.scheduler.crashes() {
			return errDown
		}
		c.send(call)
	}
	return nil
}

func (c *connection) send(call *schedulerpb.Call) {
	s, kind := c.scheduler.sim, call.GetType()
	call.FrameworkId = c.framework
	vital := call.Accept != nil || call.Decline != nil || call.AcceptInverseOffers != nil || kind == schedulerpb.Call_SUPPRESS
	c.carry(&c.calls, vital, func() {
		switch reply := s.cluster.Call(s.now, model.Caller{Stream: c.stream}, call); {
		case reply.Status != http.StatusOK && reply.Status != http.StatusAccepted:
			c.close(fmt.Sprintf("%v failed with status %d: %s", kind, reply.Status, reply.Body))
		case kind == schedulerpb.Call_TEARDOWN:
			s.StopScheduler()
			clear(s.records)
		}
	})
}

func (sch *scheduler) receive(output model.Output) {
	c := sch.connection
	if c == nil || c.stream != output.Stream {
		return
	}
	if output.Kind != model.SchedulerEvent {
		sch.after(max(0, c.events.Sub(sch.sim.now)), func() { c.close("the master ended the stream") })
		return
	}
	event := output.Scheduler
	if event.GetType() == schedulerpb.Event_SUBSCRIBED {
		c.framework = &event.Subscribed.FrameworkId
		c.protocol.Subscribed(c, event.Subscribed)
		return
	}
	c.carry(&c.events, event.Offers != nil || event.InverseOffers != nil, func() {
		if c.open() {
			c.protocol.Event(event)
		}
	})
}

// killContainer stands in for the agent's call.
func (s *Sim) killContainer(_ context.Context, _ mesos.Agent, container string) error {
	for _, w := range s.workers {
		if w.container.ID == container && !w.wedged {
			w.exit(int32(syscall.SIGKILL))
			return nil
		}
	}
	return errors.New("it cannot be killed")
}
