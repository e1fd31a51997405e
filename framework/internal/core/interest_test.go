package core

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/offers"
)

// An offer can overtake a Tick, which the simulation never lets it.
func TestAPoolThatGrowsInTheStepOfItsLastLaunchAsksAgain(t *testing.T) {
	now := time.Unix(1e9, 0)
	c := New(now, spec.Framework{Pools: []spec.Pool{{Name: "w", Max: 8, Policy: &autoscale.Spark{}}}}, State{}, 1)
	c.Step(now, FromCluster{cluster.Connected{ID: "f"}})
	c.Step(now, DemandReported{Pool: "w", Demand: autoscale.Demand{Queued: 8}})
	c.Step(c.Next(), Tick{})

	sent := c.Step(c.Next(), FromCluster{cluster.Offers{{ID: "o", Agent: "a", URL: new(url.URL), Resources: []offers.Resource{
		{Name: "cpus", Kind: offers.Scalar, Scalar: 8 * offers.Unit},
		{Name: "mem", Kind: offers.Scalar, Scalar: 8000 * offers.Unit},
	}}}}).Send
	if p := c.Summary(now).Pools[0]; p.Live != 1 || p.Requested != 3 {
		t.Fatalf("%d live of %d, want 1 of 3", p.Live, p.Requested)
	}
	if want, _ := sent[len(sent)-1].(cluster.Want); !want.Offers || !want.Changed {
		t.Errorf("the rest of the offer is refused, and %#v does not ask for it", sent)
	}
}

func TestAnOfferThatOvertakesItsRequestStillExplainsTheWait(t *testing.T) {
	now := time.Unix(1e9, 0)
	pool := spec.Pool{Name: "w", Min: 1, Max: 1, Worker: spec.Worker{Resources: offers.Request{Devices: map[string]int{"gpu": 1}}}}
	c := New(now, spec.Framework{Pools: []spec.Pool{pool}}, State{}, 1)
	c.Step(now, FromCluster{cluster.Connected{ID: "f"}})
	c.Step(now, FromCluster{cluster.Offers{{ID: "o", Agent: "a", URL: new(url.URL), Resources: []offers.Resource{
		{Name: "cpus", Kind: offers.Scalar, Scalar: 8 * offers.Unit},
		{Name: "mem", Kind: offers.Scalar, Scalar: 8000 * offers.Unit},
	}}}})
	c.Step(now, FromCluster{cluster.OffersRequested{}})
	if why := c.Summary(now.Add(time.Minute)).Pools[0].Reason; !strings.Contains(strings.ToLower(why), "gpu") {
		t.Errorf("the reason is %q, want the lack of a GPU", why)
	}
}

func TestLaunchesThatAnOpenOfferRefusesBackOff(t *testing.T) {
	now := time.Unix(1e9, 0)
	c := New(now, spec.Framework{Pools: []spec.Pool{{Name: "w", Min: 1, Max: 1}}}, State{}, 1)
	c.Step(now, FromCluster{cluster.Connected{ID: "f"}})
	first := c.Step(now, FromCluster{cluster.OpenOffer{}}).Send[0].(cluster.Accept).Launches[0]
	c.Step(now, FromCluster{cluster.Update{Task: cluster.Task{ID: first.ID}, State: cluster.Ended, Message: "over quota"}})
	if p := c.Summary(now).Pools[0]; p.Totals.Launches != 1 || !strings.Contains(p.Reason, "over quota") {
		t.Errorf("%d launches, and the reason is %q", p.Totals.Launches, p.Reason)
	}
}
