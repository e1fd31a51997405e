package core

import (
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/offers"
)

// interest is our wish for offers. An offer that was declined comes again only
// when its host has more to give, so the driver must hear of all else that changes what we would accept.
type interest struct {
	// wanted is as the driver was last told, and requested says that it has asked for offers since.
	wanted, requested bool
	// The reasons for a cluster.Want that the driver has yet to hear.
	grew, usable, freed bool
	// filtered says that the manager withholds offers that no pool could use.
	filtered bool
	// wasRecovering lets us wake every pool once, when reconciliation ends.
	wasRecovering bool
}

// search is one pool's wait for offers, for as long as it is owed executors.
type search struct {
	// asking says that it could launch when last looked at, and grew that its target has risen since.
	asking, grew bool
	// since is when offers were last requested for it, or it last launched.
	since    time.Time
	declined offers.Refusals
	// declinedBefore says that declined is from before the latest request, and is about to be replaced.
	declinedBefore bool
	// declinedSinceWant says that an offer came after the last Want. It may have overtaken the request, and not come again.
	declinedSinceWant bool
	// waitingSince is when it last launched, or became short.
	waitingSince time.Time
	// nextScan is when to look for executors that could give way, and scanQueued says that it is this pool's turn then.
	nextScan   time.Time
	scanQueued bool
	probe      probe
}

func (s *search) noteDeclined(refusals offers.Refusals) {
	if s.declinedBefore {
		s.declined, s.declinedBefore = nil, false
	}
	s.declined, s.declinedSinceWant = s.declined.Merge(refusals), true
}

// room is how many more of p's executors the caps across pools allow, and the cap that says so.
func (c *Core) room(p *pool) (int, string) {
	return c.spec.Limits.Room(c.used.Add(c.reserved).Sub(p.reservation.size), p.size)
}

func (c *Core) canLaunch(p *pool) bool {
	if c.owed(p) == 0 || p.failures.until.After(c.now) {
		return false
	}
	room, _ := c.room(p)
	return room > 0
}

// syncInterest seeks places for the executors that are owed. It reports whether that made a pool dirty.
func (c *Core) syncInterest() bool {
	if !c.conn.up {
		return false
	}
	in, recovering := &c.interest, c.recovering()
	if in.wasRecovering && !recovering {
		for _, p := range c.pools {
			c.markDirty(p)
		}
	}
	if in.wasRecovering = recovering; c.conn.openOffer {
		c.launchFromOpenOffer()
	} else {
		c.wantOffers(recovering)
	}
	return len(c.dirty) > 0
}

func (c *Core) wantOffers(recovering bool) {
	in, wanted := &c.interest, false
	for _, p := range c.short {
		s := &p.search
		asking := !recovering && (c.canLaunch(p) || p.probing())
		if asking != s.asking {
			in.grew = in.grew || asking && s.grew
			in.usable = in.usable || asking
			s.since = time.Time{}
			c.markDirty(p)
		}
		s.asking, s.grew = asking, s.grew && recovering
		wanted = wanted || asking
	}
	switch {
	case wanted && (!in.wanted || in.grew || in.usable || in.freed):
		c.send(cluster.Want{Offers: true, Grew: in.grew, Changed: in.usable, Freed: in.freed})
		for _, p := range c.short {
			p.search.declinedSinceWant = false
		}
	case !wanted && in.wanted:
		c.send(cluster.Want{})
	}
	if !wanted && in.requested {
		c.counters.Suppressions++
		in.requested = false
	}
	in.wanted, in.grew, in.usable, in.freed = wanted, false, false, false
}

func (c *Core) offersRequested() {
	c.counters.Revives++
	c.interest.requested = true
	for _, p := range c.short {
		s := &p.search
		if !s.asking {
			continue
		}
		// What is filtered out does not come again, so the old reasons are all that there will be.
		if !c.interest.filtered && !s.declinedSinceWant {
			s.declined = nil
		}
		s.declinedBefore, s.declinedSinceWant = true, false
		if s.since.IsZero() {
			s.since = c.now
			c.markDirty(p)
		}
	}
}

// resetInterest forgets what the driver was told on a connection that has ended.
func (c *Core) resetInterest() {
	c.interest.wanted, c.interest.requested = false, false
	for _, p := range c.short {
		p.search.asking, p.search.since = false, time.Time{}
	}
}
