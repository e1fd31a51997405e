package core

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/internal/english"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/reason"
)

// Under an open offer the manager chooses the host. Until it has, an executor
// is pending: it counts as starting, but nothing is held against it.

// placementPatience is how long after a launch a pool concludes that the manager has no room for it.
const placementPatience = 10 * time.Second

// pending describes a pool's executors that have no host.
type pending struct {
	// count is of those of the present definition, and outdated of the rest. Neither has those being removed.
	count, outdated int
	// since is when the manager last got a launch or room for one, and why its latest reason.
	since time.Time
	why   string
}

func (e *executor) pending() bool { return e.Agent == "" }

func (c *Core) launchFromOpenOffer() {
	if len(c.short) == 0 {
		return
	}
	var accept cluster.Accept
	avoid := make(map[*pool][]string)
	for queue := c.launchQueue(); queue.Len() > 0; {
		p := queue.pools[0]
		if !c.canLaunch(p) {
			heap.Pop(queue)
			continue
		}
		if _, known := avoid[p]; !known {
			avoid[p] = c.excludedHosts(p)
		}
		if p.pending.count == 0 {
			p.pending.why = ""
		}
		launch := c.launch(p, cluster.Host{}, "", offers.Grant{})
		launch.AvoidHosts, p.pending.since = avoid[p], c.now
		accept.Launches = append(accept.Launches, launch)
		heap.Fix(queue, 0)
	}
	if len(accept.Launches) > 0 {
		c.send(accept)
	}
}

func (c *Core) excludedHosts(p *pool) (hosts []string) {
	for _, exclusions := range c.excluded {
		for _, x := range exclusions {
			if x.active && x.pool == p {
				hosts = append(hosts, x.host)
			}
		}
	}
	slices.Sort(hosts)
	return hosts
}

// notePlacement takes from an update where e runs, or what it waits for.
func (c *Core) notePlacement(e *executor, u *cluster.Update) {
	switch {
	case !e.pending():
	case u.Agent != "":
		place := func() {
			c.detach(e)
			e.Agent, e.Host, e.AgentURL, e.Placed, e.waiting = u.Agent, u.Host.Name, u.Host.URL, c.now, reason.Reason{}
			c.attach(e)
		}
		if e.live() {
			c.alter(e, place)
		} else {
			place()
		}
		if c.saveExecutor(e); !e.outdated() {
			c.useFreed(e.pool)
		}
	case u.State == cluster.Pending:
		e.waiting = reason.New(reason.Unplaced, "it is waiting for the cluster to place it: %s", cmp.Or(u.Message, "it has given no reason"))
		e.pool.pending.why = cmp.Or(u.Message, e.pool.pending.why)
	}
}

// An obstacle is the driver's word on why an executor that has a host does not speak.
type obstacle struct {
	id  string
	why reason.Reason
}

func obstacleIn(u *cluster.Update) string {
	if u.State == cluster.Starting && len(u.Report) == 0 {
		return cmp.Or(u.LinkDown, u.Message)
	}
	return u.LinkDown
}

func (e *executor) setObstacle(why string) {
	if e.obstacle != nil {
		e.pool.obstacles.Remove(e.obstacle)
	}
	if e.obstacle = nil; why != "" {
		e.obstacle = e.pool.obstacles.PushBack(obstacle{e.ID, reason.Reason{Code: reason.Cluster, Message: why}})
	}
}

func (p *pool) latestObstacle() reason.Reason {
	if p.obstacles.Len() == 0 {
		return reason.Reason{}
	}
	latest := p.obstacles.Back().Value.(obstacle)
	return latest.why.Wrap("waiting for %s", latest.id)
}

// overdue reports whether p has executors for which the manager seems to have no room.
func (p *pool) overdue(next *wakeup) bool {
	return p.pending.count > 0 && next.dueOrWait(p.pending.since.Add(placementPatience))
}

func (p pending) describe() reason.Reason {
	why := reason.New(reason.Unplaced, "waiting for the cluster to place %s", english.Count(p.count, "worker"))
	if p.why != "" {
		why.Message += ": " + p.why
	}
	return why
}
