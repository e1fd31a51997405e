package loop

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/cluster/mesos"
	"github.com/bellows/bellows/framework/internal/core"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/schedulerpb"
	"github.com/bellows/bellows/offers"
)

// A rig stands between the Mesos protocol and a core, and does all at once.
type rig struct {
	core     *core.Core
	session  cluster.Session
	due      []func()
	launched int
}

func (r *rig) Registration() cluster.Registration        { return r.core.Registration() }
func (*rig) AfterSave(func())                            {}
func (*rig) Leader() string                              { return "" }
func (*rig) Now() time.Time                              { return time.Unix(1e9, 0) }
func (*rig) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }
func (r *rig) Go(f func())                               { r.due = append(r.due, f) }

func (r *rig) Handle(event cluster.Event) {
	if connected, ok := event.(cluster.Connected); ok {
		r.session = connected.Session
	}
	r.session.Send(r.core.Step(r.Now(), core.FromCluster{Event: event}).Send)
	r.run()
}

func (r *rig) run() {
	for ; len(r.due) > 0; r.due = r.due[1:] {
		r.due[0]()
	}
}

func (r *rig) Call(_ context.Context, calls ...*schedulerpb.Call) error {
	for _, call := range calls {
		if call.Accept != nil {
			r.launched += len(call.Accept.Operations[0].Launch.TaskInfos)
		}
	}
	return nil
}

// benchmarkBatch times one batch from decoded offers to built calls, on a new
// core each time, and checks how many tasks those launch.
func benchmarkBatch(b *testing.B, batch *schedulerpb.Event, size offers.Request, want, launches int) {
	b.ReportAllocs()
	for b.Loop() {
		b.StopTimer()
		r := new(rig)
		r.core = core.New(r.Now(), spec.Framework{
			Executor:     spec.Executor{Path: "/bin/bellows"},
			OfferFilters: spec.FilterNever,
			Pools:        []spec.Pool{{Name: "workers", Max: want, Worker: spec.Worker{Command: []string{"work"}, Resources: size}}},
		}, core.State{}, 1)
		protocol := &mesos.Protocol{Scheduler: r, Clock: r}
		protocol.Subscribed(r, &schedulerpb.Event_Subscribed{FrameworkId: mesospb.FrameworkID{Value: "f"}})
		r.core.Step(r.Now(), core.RequestTotal{Pool: "workers", Total: want})
		b.StartTimer()

		if protocol.Event(batch); r.launched != launches {
			b.Fatalf("launched %d, want %d", r.launched, launches)
		}
	}
	runtime.KeepAlive(batch)
}

func offersEvent() *schedulerpb.Event {
	return &schedulerpb.Event{Type: schedulerpb.Event_OFFERS.Enum(), Offers: new(schedulerpb.Event_Offers)}
}

var oneGPU = offers.Request{CPUs: offers.Unit, Mem: 1408 * offers.Unit, Devices: map[string]int{"gpu": 1}}

func uniformOffers(count int, mem float64) *schedulerpb.Event {
	event := offersEvent()
	for i := range count {
		event.Offers.Offers = append(event.Offers.Offers, testOffer(i, scalar("cpus", 1), scalar("mem", mem), scalar("gpus", 1)))
	}
	return event
}

func BenchmarkLaunch(b *testing.B) {
	for _, count := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) { benchmarkBatch(b, uniformOffers(count, 2048), oneGPU, count, count) })
	}
}

func BenchmarkDecline(b *testing.B) {
	benchmarkBatch(b, uniformOffers(10_000, 512), oneGPU, 10_000, 0)
}

func BenchmarkMixedHosts(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	event := offersEvent()
	for i := range 10_000 {
		offer := testOffer(i, scalar("cpus", float64(1+random.IntN(64))), scalar("mem", float64(1024*(1+random.IntN(256)))))
		if gpus := random.IntN(9); gpus > 0 {
			offer.Resources = append(offer.Resources, scalar("gpus", float64(gpus)))
		}
		event.Offers.Offers = append(event.Offers.Offers, offer)
	}
	benchmarkBatch(b, event, oneGPU, 200, 200)
}

func scalar(name string, amount float64) mesospb.Resource {
	return mesospb.Resource{
		Name: name, Type: mesospb.Value_SCALAR, Scalar: &mesospb.Value_Scalar{Value: amount},
		AllocationInfo: &mesospb.Resource_AllocationInfo{Role: new("*")},
	}
}

func testOffer(n int, resources ...mesospb.Resource) mesospb.Offer {
	const master = "5b0e2a4c-7d1f-4c55-9a55-0c6f1d2e3a4b"
	return mesospb.Offer{
		Id:             mesospb.OfferID{Value: fmt.Sprintf("%s-O%d", master, n)},
		AgentId:        mesospb.AgentID{Value: fmt.Sprintf("%s-S%d", master, n)},
		Hostname:       fmt.Sprintf("host%d", n),
		Url:            &mesospb.URL{Scheme: "http", Address: mesospb.Address{Ip: new("127.0.0.1"), Port: 5051}},
		AllocationInfo: &mesospb.Resource_AllocationInfo{Role: new("*")},
		Resources:      resources,
	}
}
