package core

import (
	"container/heap"
	"encoding/json"
	"slices"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/wire"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/reason"
)

// useOffers accepts or declines each offer, so that none is ever held.
func (c *Core) useOffers(batch cluster.Offers) {
	c.counters.Offers += int64(len(batch))
	queue := c.launchQueue()
	if queue.Len() == 0 && !slices.ContainsFunc(c.short, (*pool).probing) {
		ids := make([]string, len(batch))
		for i := range batch {
			ids[i] = batch[i].ID
		}
		c.decline(ids, cluster.Unneeded)
		return
	}

	if c.matcher.Suspicion = nil; len(c.suspected) > 0 {
		c.matcher.Suspicion = c.suspicion
	}
	c.probe(batch)
	round := c.matcher.Open(batch)
	launches := make([][]cluster.Launch, round.Len()) // by host
	c.growEffects(queue.pools, round.Len())
	for queue.Len() > 0 {
		p := queue.pools[0]
		if !c.canLaunch(p) {
			// What it leaves is refused, so it must ask anew even if it wants more within this step.
			p.search.asking, p.search.since = false, time.Time{}
			heap.Pop(queue)
		} else if grant, ok := c.place(round, p); ok {
			offer, i := grant.Host.Offer(), grant.Host.Index()
			launches[i] = append(launches[i], c.launch(p, cluster.Host{Name: offer.Host, URL: offer.URL.String()}, offer.Agent, grant))
			heap.Fix(queue, 0)
		} else {
			p.search.noteDeclined(round.Refusals(&p.need))
			heap.Pop(queue)
		}
	}
	c.answer(round, launches)
}

// growEffects sizes the effects for a round at once. Growing them bit by bit would slow a large round.
func (c *Core) growEffects(pools []*pool, hosts int) {
	owed := 0
	for _, p := range pools {
		owed += c.owed(p)
	}
	launches := min(owed, hosts)
	c.out.Events = slices.Grow(c.out.Events, launches)
	c.out.Send = slices.Grow(c.out.Send, launches)
	c.out.Save.Executors = slices.Grow(c.out.Save.Executors, launches)
}

// answer accepts the offers of the hosts that have launches, and declines the rest.
func (c *Core) answer(round *offers.Round, launches [][]cluster.Launch) {
	var unused, postponed []string
	why := cluster.Unfit
	for host := range round.Hosts() {
		first := host.Offer()
		if a := c.agents[first.Agent]; a != nil {
			a.free, a.attributes, a.offered = host.Free(), first.Attributes, true
		}
		accept := cluster.Accept{Agent: first.Agent, Launches: launches[host.Index()]}
		for offer := range host.Offers() {
			switch {
			case host.Used():
				accept.Offers = append(accept.Offers, offer.ID)
			case c.maintenanceNear(offer.Maintenance):
				postponed = append(postponed, offer.ID)
			default:
				unused = append(unused, offer.ID)
			}
		}
		if host.Used() {
			c.send(accept)
			why = cluster.Unneeded
		}
	}
	c.decline(unused, why)
	c.decline(postponed, cluster.Postponed)
}

func (c *Core) decline(ids []string, why cluster.DeclineReason) {
	if len(ids) > 0 {
		c.counters.Declined += int64(len(ids))
		c.send(cluster.Decline{Offers: ids, Why: why})
	}
}

// launch makes a new executor. Under an open offer it has no host, agent or grant.
func (c *Core) launch(p *pool, host cluster.Host, agent string, grant offers.Grant) cluster.Launch {
	e := &executor{
		Record: Record{
			ID:       c.ids.next(p.spec.Name),
			Pool:     p.spec.Name,
			Agent:    agent,
			Host:     host.Name,
			AgentURL: host.URL,
			Revision: p.template.Revision,
			Evidence: p.evidence,
			Source:   p.source.ID,
			Size:     p.size,
			Assigned: grant.Addresses,
			Launched: c.now,
			Lifetime: p.template.Lifetime,
		},
		contact:  contact{silentSince: c.now, retry: retry{at: c.now.Add(launchSilence)}},
		wantedAt: p.meter.launch(c.now),
	}
	c.remember(e, p)
	c.join(e, true)
	c.timers.set(&e.timer, e.contact.retry.at)
	c.saveExecutor(e)
	c.announceExecutor(e, status.ExecutorLaunched, reason.Reason{})

	p.search.since, p.search.waitingSince = c.now, c.now
	if p.rollout.owed = max(0, p.rollout.owed-1); !e.pending() {
		c.useFreed(p)
	}
	c.useReservation(p)
	launch := cluster.Launch{ID: e.ID, Template: &p.template.Template, Resources: grant.Resources}
	if suspects := c.suspectsOn(agent); suspects != nil && len(grant.Addresses) < len(p.spec.Worker.Resources.Devices) {
		text, _ := json.Marshal(suspects) // it holds only strings
		launch.Env = map[string]string{wire.EnvAvoid: string(text)}
	}
	return launch
}

// avoid gives the reason, if any, why p keeps off the agent of an offer.
func (c *Core) avoid(p *pool, offer *offers.Offer) string {
	if c.maintenanceNear(offer.Maintenance) {
		return "has maintenance coming"
	}
	if c.isExcluded(p, offer.Agent) {
		return "is excluded for now"
	}
	if c.reserved.Executors > 0 {
		if a := c.agents[offer.Agent]; a != nil && c.keptFrom(p, a) {
			return "is being freed for another pool"
		}
	}
	return ""
}

// taken reports whether an address must not be given out, though it is on
// offer. The manager offers a task's devices again before it tells us that the task has ended.
func (c *Core) taken(agent, device, name string) bool {
	at := address{agent, device, name}
	return c.assigned[at] > 0 || c.isExcludedAddress(at)
}

// running counts p's executors on an agent.
func (c *Core) running(p *pool, agent string) (count int) {
	if a := c.agents[agent]; a != nil {
		for _, e := range a.executors {
			if e.pool == p && e.Removal == nil {
				count++
			}
		}
	}
	return count
}
