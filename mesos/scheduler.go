package mesos

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/bellows/bellows/internal/async"
	"github.com/bellows/bellows/internal/zookeeper"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

const (
	// missedHeartbeats in a row end a subscription.
	missedHeartbeats = 5
	// defaultHeartbeat is assumed of a master that states no usable interval.
	defaultHeartbeat = 15 * time.Second
	// steadyAfter is how long a connection must last to earn a prompt retry.
	steadyAfter = 5 * time.Second
	// maxRedirects ends a loop of masters that name each other during an election.
	maxRedirects = 5
)

// Options say how to reach the masters.
type Options struct {
	// Master is "http://a:5050,b:5050", the same with https, or
	// "zk://[user:password@]a:2181,b:2181/mesos".
	Master string
	// Username and Password are for HTTP Basic authentication. The framework's
	// principal must equal Username.
	Username, Password string
	// TLS configures https, and selects it where Master does not say: for
	// masters found in ZooKeeper, and for a list without a scheme.
	TLS *tls.Config
	// Logger gets details at debug level. Nil discards them.
	Logger *slog.Logger
}

// Secure reports whether masters are reached over TLS.
func (o Options) Secure() bool {
	return o.TLS != nil || strings.Contains(strings.ToLower(o.Master), "https://")
}

// A SchedulerHandler is told what happens to a subscription, from one goroutine.
// No event is read while one of its methods runs.
type SchedulerHandler interface {
	// Subscribe returns the SUBSCRIBE call for the next attempt.
	Subscribe() *schedulerpb.Call
	// Subscribed starts a session. Offers from earlier ones are void.
	Subscribed(*Session, *schedulerpb.Event_Subscribed)
	// Event is given each event of the session but HEARTBEAT and ERROR, and may keep it.
	Event(*schedulerpb.Event)
	// Disconnected says why a session ended or an attempt failed, whenever
	// another attempt will follow.
	Disconnected(error)
}

// A Scheduler keeps a framework subscribed to the leading master.
type Scheduler struct {
	newFinder func() finder
	transport *http.Transport
	header    http.Header
	username  string
	password  string
	log       *slog.Logger

	pipelineFailed atomic.Bool // in the latest session
}

// NewScheduler checks the options. It does no I/O.
func NewScheduler(o Options) (*Scheduler, error) {
	s := &Scheduler{
		transport: newTransport(o.TLS),
		username:  o.Username,
		password:  o.Password,
		log:       cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	}
	s.transport.Proxy = http.ProxyFromEnvironment // which exempts loopback

	var authorization string
	switch {
	case strings.Contains(o.Username, ":"):
		return nil, errors.New("the user name for the master must not contain a colon")
	case o.Username != "":
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(o.Username+":"+o.Password))
	case o.Password != "":
		return nil, errors.New("the password for the master needs a user name")
	}
	s.header = newHeader(authorization)

	if err := s.locate(strings.TrimSpace(o.Master), o.TLS != nil); err != nil {
		return nil, fmt.Errorf("master address: %w", err)
	}
	return s, nil
}

func (s *Scheduler) locate(master string, secure bool) error {
	scheme := "http"
	if secure {
		scheme = "https"
	}
	if prefix, address, _ := strings.Cut(master, "://"); strings.EqualFold(prefix, "zk") {
		election, err := zookeeper.ParseURL(address)
		if election.Query != "" {
			return errors.New("the masters' zk:// address takes no options")
		}
		s.newFinder = func() finder { return newZooKeeper(election, scheme) }
		return err
	}
	list, err := parseMasterList(master, scheme)
	if secure && slices.ContainsFunc(list, func(u *url.URL) bool { return u.Scheme == "http" }) {
		return errors.New("it says http, but TLS is configured; write https")
	}
	s.newFinder = func() finder { return list }
	return err
}

func newBackOff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(2*time.Second),
		backoff.WithMaxElapsedTime(0))
}

// Run subscribes, and does so again whenever the subscription is lost. It
// returns nil when ctx ends or the master has accepted a TEARDOWN. Otherwise the
// error is [ErrRemoved], [ErrFailedOver], [ErrUnauthorized] or [ErrRefused].
// It may be called again once it has returned.
func (s *Scheduler) Run(ctx context.Context, handler SchedulerHandler) error {
	var finding sync.WaitGroup
	defer finding.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	masters := s.newFinder()
	finding.Go(func() { masters.run(ctx) })

	retry := newBackOff()
	for {
		err := s.round(ctx, masters, handler, retry)
		switch {
		case ctx.Err() != nil, errors.Is(err, errTornDown):
			return nil
		case permanent(err):
			return err
		}
		handler.Disconnected(err)
		if async.Sleep(ctx, retry.NextBackOff()) != nil {
			return nil
		}
	}
}

// round tries each master in turn, since a standby may name a leader that is
// dead, and returns why the last attempt, or the session that it won, ended.
func (s *Scheduler) round(ctx context.Context, masters finder, handler SchedulerHandler, retry backoff.BackOff) error {
	candidates, ctx, err := masters.find(ctx)
	for i, master := range candidates {
		if i > 0 {
			handler.Disconnected(err)
		}
		var began time.Time
		began, err = s.attempt(ctx, master, handler)
		subscribed := !began.IsZero()
		if subscribed && time.Since(began) > steadyAfter {
			retry.Reset()
		}
		if subscribed || permanent(err) || ctx.Err() != nil {
			break
		}
	}
	return err
}

// attempt subscribes through one master and serves the session until it ends.
// It returns when the session began, which is the zero time if there was none.
func (s *Scheduler) attempt(ctx context.Context, master *url.URL, handler SchedulerHandler) (time.Time, error) {
	// Connections that outlast a session may lead to a master that is gone.
	defer s.transport.CloseIdleConnections()

	leader := endpoint{transport: s.transport, url: master, header: s.header}
	events, err := s.subscribe(ctx, &leader, handler.Subscribe())
	var began time.Time
	if err == nil {
		defer events.close()
		began, err = s.serve(leader, events, handler)
	}
	return began, fmt.Errorf("master %s: %w", origin(leader.url), err)
}

// subscribe follows redirects, and leaves leader at the last master asked.
func (s *Scheduler) subscribe(ctx context.Context, leader *endpoint, call *schedulerpb.Call) (*stream, error) {
	if call.GetType() != schedulerpb.Call_SUBSCRIBE {
		return nil, fmt.Errorf("a subscription cannot start with a call of type %v", call.GetType())
	}
	for range maxRedirects {
		s.log.DebugContext(ctx, "subscribing", "master", origin(leader.url))
		events, err := leader.subscribe(ctx, call)
		if errors.Is(err, ErrUnauthorized) {
			return nil, s.unauthorized()
		}
		moved, ok := errors.AsType[*redirect](err)
		if !ok {
			return events, err
		}
		next, err := followRedirect(leader.url, moved.location)
		if err != nil {
			return nil, err
		}
		leader.url = next
	}
	return nil, errors.New("too many redirects: the masters do not agree on a leader")
}

func (s *Scheduler) unauthorized() error {
	if s.username == "" {
		return fmt.Errorf("%w: credentials are required, and none are set", ErrUnauthorized)
	}
	err := fmt.Errorf("%w: wrong credentials for %q", ErrUnauthorized, s.username)
	if strings.Contains(s.password, ":") {
		return fmt.Errorf("%w; Mesos's own authenticator accepts no password with a colon", err)
	}
	return err
}

// serve passes a stream's events to the handler until it ends.
func (s *Scheduler) serve(leader endpoint, events *stream, handler SchedulerHandler) (began time.Time, err error) {
	var session *Session
	for {
		event := new(schedulerpb.Event)
		if err := events.next(event); err != nil {
			return began, session.close(err)
		}
		switch kind := event.GetType(); {
		case kind == schedulerpb.Event_ERROR:
			return began, session.close(masterError(event.GetError().GetMessage()))
		case !complete(event):
			return began, session.close(fmt.Errorf("a %v event has no body", kind))
		case kind == schedulerpb.Event_SUBSCRIBED && session == nil:
			began = time.Now()
			session = newSession(leader, events, event.Subscribed.FrameworkId, &s.pipelineFailed)
			events.endAfterSilence(missedHeartbeats * heartbeatInterval(event.Subscribed))
			handler.Subscribed(session, event.Subscribed)
		case session != nil && kind != schedulerpb.Event_HEARTBEAT && kind != schedulerpb.Event_SUBSCRIBED:
			handler.Event(event)
		}
	}
}

// complete reports whether the event has the body that its type calls for,
// which handlers then need not check.
func complete(e *schedulerpb.Event) bool {
	switch e.GetType() {
	case schedulerpb.Event_SUBSCRIBED:
		return e.Subscribed != nil
	case schedulerpb.Event_OFFERS:
		return e.Offers != nil
	case schedulerpb.Event_RESCIND:
		return e.Rescind != nil
	case schedulerpb.Event_UPDATE:
		return e.Update != nil
	case schedulerpb.Event_MESSAGE:
		return e.Message != nil
	case schedulerpb.Event_FAILURE:
		return e.Failure != nil
	case schedulerpb.Event_INVERSE_OFFERS:
		return e.InverseOffers != nil
	case schedulerpb.Event_RESCIND_INVERSE_OFFER:
		return e.RescindInverseOffer != nil
	default:
		return true
	}
}

func heartbeatInterval(subscribed *schedulerpb.Event_Subscribed) time.Duration {
	if seconds := subscribed.GetHeartbeatIntervalSeconds(); seconds > 0 && seconds <= time.Hour.Seconds() {
		return time.Duration(seconds * float64(time.Second))
	}
	return defaultHeartbeat
}
