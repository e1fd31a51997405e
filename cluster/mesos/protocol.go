package mesos

import (
	"cmp"
	"context"
	"regexp"
	"sync"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/internal/clock"
	"github.com/bellows/bellows/mesos"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

// A Protocol translates between a scheduler and the master. It has no socket or
// clock of its own, so that a simulation can run it. Its methods are called as
// those of a [mesos.SchedulerHandler] are.
type Protocol struct {
	Scheduler cluster.Scheduler
	Clock     clock.Clock
	// Principal must equal the user name that authenticates with the master.
	Principal string
	// WebURL is where the master's own pages link to.
	WebURL string
	// KillContainer is [mesos.AgentClient.KillContainer].
	KillContainer func(ctx context.Context, agent mesos.Agent, container string) error

	// mu also guards the subscription. It is never held while the Scheduler is called.
	mu           sync.Mutex
	subscription *subscription // nil between two
	registration cluster.Registration
	// firstUser is set once the master has said which user the framework has.
	firstUser string
	revives   revives
	filter    filter
}

// A Session takes the calls of one subscription. A call that fails ends it.
type Session interface {
	// Call is [mesos.Session.Call].
	Call(context.Context, ...*schedulerpb.Call) error
	Leader() string
}

// Subscribe returns the call that starts a subscription, with offers suppressed.
func (p *Protocol) Subscribe() *schedulerpb.Call {
	registration := p.Scheduler.Registration()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.registration = registration
	return mesos.Subscribe(p.frameworkInfo())
}

// Subscribed starts a subscription.
func (p *Protocol) Subscribed(session Session, event *schedulerpb.Event_Subscribed) {
	p.mu.Lock()
	s := newSubscription(p, session)
	// A master takes any user at subscribing, but refuses an update that names the
	// wrong one. That shows up a wrong guess before anything is launched.
	guessed := p.registration.ID != "" && cmp.Or(p.firstUser, p.registration.FirstUser) == ""
	p.subscription, p.registration.ID = s, event.FrameworkId.Value
	if guessed {
		s.updateFramework()
	}
	connected := cluster.Connected{Session: s, ID: p.registration.ID, FirstUser: p.user(), Manager: session.Leader()}
	filtered := cluster.OffersFiltered{On: p.filtered()}
	p.mu.Unlock()
	p.Scheduler.Handle(connected)
	p.Scheduler.Handle(filtered)
}

// user returns the framework's first, which a master keeps for good.
func (p *Protocol) user() string {
	return cmp.Or(p.firstUser, p.registration.FirstUser, p.registration.User)
}

// Event passes on what an event from the master means, which may be nothing.
func (p *Protocol) Event(event *schedulerpb.Event) {
	switch s := p.subscription; event.GetType() {
	case schedulerpb.Event_OFFERS:
		p.Scheduler.Handle(offered(event.Offers.Offers))
	case schedulerpb.Event_UPDATE:
		s.update(&event.Update.Status)
	case schedulerpb.Event_MESSAGE:
		p.Scheduler.Handle(cluster.Report{ID: event.Message.ExecutorId.Value, Data: event.Message.Data})
	case schedulerpb.Event_FAILURE:
		// An executor's own end is followed by its task's, which says more.
		if event.Failure.ExecutorId == nil {
			p.Scheduler.Handle(cluster.HostFailed{Agent: event.Failure.AgentId.GetValue()})
		}
	case schedulerpb.Event_INVERSE_OFFERS:
		s.planMaintenance(event.InverseOffers.InverseOffers)
	case schedulerpb.Event_RESCIND_INVERSE_OFFER:
		s.cancelMaintenance(event.RescindInverseOffer.InverseOfferId)
	}
}

// refusedUser finds the first user in the master's refusal, which is the only place where it says.
var refusedUser = regexp.MustCompile(`'FrameworkInfo\.user' is unsupported; attempted to update from '([^']+)'`)

// Disconnected ends a subscription, or an attempt at one.
func (p *Protocol) Disconnected(err error) {
	p.Close()
	if match := refusedUser.FindStringSubmatch(err.Error()); match != nil {
		p.firstUser = match[1]
	}
	p.Scheduler.Handle(cluster.Disconnected{Why: err.Error()})
}

// Close drops the calls not yet made. The scheduler finds out on its next connection which of them still matter.
func (p *Protocol) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.subscription; s != nil {
		s.cancel()
		s.reviveTimer.Stop()
		p.subscription = nil
		p.revives.want(cluster.Want{})
	}
}
