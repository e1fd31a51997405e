package scheduler

import (
	"fmt"
	"os/user"
	"slices"
	"testing"
	"time"

	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/wire"
	"github.com/bellows/bellows/mesos"
	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/schedulerpb"
	"github.com/bellows/bellows/workerspec"
)

// A bareClient does the least that Mesos allows: it revives, and answers the
// offers with tasks that it built beforehand. They run the same executor as a pool's.
type bareClient struct {
	b       *testing.B
	info    mesospb.FrameworkInfo
	tasks   []mesospb.TaskInfo
	session *mesos.Session

	subscribed, running chan struct{}
	done                chan error
}

func newBareClient(b *testing.B, master string, pool spec.Pool) *bareClient {
	me, err := user.Current()
	testenv.Must(b, err)
	c := &bareClient{
		b: b,
		info: mesospb.FrameworkInfo{Name: "bare", User: me.Username, Checkpoint: new(true), Capabilities: []mesospb.FrameworkInfo_Capability{
			{Type: mesospb.FrameworkInfo_Capability_GPU_RESOURCES.Enum()},
		}},
		subscribed: make(chan struct{}), running: make(chan struct{}, pool.Max), done: make(chan error),
	}
	binary, size := bellowstest.Binary(b), pool.Worker.Resources
	scalar := func(name string, amount float64) mesospb.Resource {
		return mesospb.Resource{Name: name, Type: mesospb.Value_SCALAR, Scalar: &mesospb.Value_Scalar{Value: amount}}
	}
	for i := range pool.Max {
		id := fmt.Sprint("bare-", i)
		c.tasks = append(c.tasks, mesospb.TaskInfo{
			Name:      id,
			TaskId:    mesospb.TaskID{Value: id},
			Resources: []mesospb.Resource{scalar("cpus", size.CPUs.Float()), scalar("mem", size.Mem.Float())},
			Data:      wire.Task{Pool: pool.Name, Command: pool.Worker.Command, Busy: wire.BusyLock, Stop: workerspec.Stop{Signal: "TERM"}}.Encode(),
			Executor: &mesospb.ExecutorInfo{
				ExecutorId: mesospb.ExecutorID{Value: id},
				Command:    &mesospb.CommandInfo{Shell: new(false), Value: &binary, Arguments: []string{binary, "executor"}},
			},
		})
	}
	scheduler, err := mesos.NewScheduler(mesos.Options{Master: master})
	testenv.Must(b, err)
	go func() { c.done <- scheduler.Run(b.Context(), c) }()
	<-c.subscribed
	c.call(mesos.Suppress()) // so that the connection for calls is open
	return c
}

func (c *bareClient) revive() { c.call(mesos.Revive()) }

func (c *bareClient) teardown() {
	for range c.tasks {
		select {
		case <-c.running:
		case <-time.After(patience):
			c.b.Fatal("the bare client's tasks did not start")
		}
	}
	c.call(mesos.Teardown())
	testenv.Must(c.b, <-c.done)
}

func (c *bareClient) call(calls ...*schedulerpb.Call) {
	if err := c.session.Call(c.b.Context(), calls...); err != nil {
		c.b.Error(err)
	}
}

func (c *bareClient) Subscribe() *schedulerpb.Call {
	return mesos.Subscribe(c.info, []string{"*"}, nil)
}

func (c *bareClient) Subscribed(session *mesos.Session, _ *schedulerpb.Event_Subscribed) {
	c.session = session
	close(c.subscribed)
}

func (c *bareClient) Disconnected(err error) { c.b.Error(err) }

func (c *bareClient) Event(event *schedulerpb.Event) {
	switch {
	case event.Offers != nil && c.tasks[0].AgentId.Value == "":
		c.launch(event.Offers.Offers)
	case event.Update != nil && event.Update.Status.State == mesospb.TaskState_TASK_RUNNING:
		c.call(mesos.Acknowledge(&event.Update.Status))
		c.running <- struct{}{}
	}
}

// launch shares the tasks evenly among the offers, and pipelines the calls as a scheduler does.
func (c *bareClient) launch(offers []mesospb.Offer) {
	var calls []*schedulerpb.Call
	for i, tasks := range slices.Collect(slices.Chunk(c.tasks, len(c.tasks)/len(offers))) {
		for j := range tasks {
			tasks[j].AgentId = offers[i].AgentId
		}
		calls = append(calls, mesos.Launch([]mesospb.OfferID{offers[i].Id}, tasks, time.Hour))
	}
	c.call(calls...)
}
