package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

// callsInFlight is how many calls are made at once where they are not pipelined.
const callsInFlight = 8

var errTornDown = errors.New("the framework has been torn down")

// A Session is one subscription to one master. It is safe for concurrent use.
type Session struct {
	leader      endpoint
	events      *stream
	frameworkID mesospb.FrameworkID

	// A pipeline that fails may have met a load balancer that cannot carry one,
	// so the next session does without.
	mayPipeline    bool
	pipelineFailed *atomic.Bool

	// A TEARDOWN closes the stream before it is answered, so it holds this
	// value meanwhile: whether the framework has been torn down.
	tornDown chan bool
}

func newSession(leader endpoint, events *stream, id mesospb.FrameworkID, pipelineFailed *atomic.Bool) *Session {
	leader.header = leader.header.Clone()
	leader.header.Set(streamIDHeader, events.id)
	s := &Session{
		leader: leader, events: events, frameworkID: id, tornDown: make(chan bool, 1),
		mayPipeline: !pipelineFailed.Swap(false), pipelineFailed: pipelineFailed,
	}
	s.tornDown <- false
	return s
}

// Leader returns the URL of the session's master.
func (s *Session) Leader() string {
	return origin(s.leader.url)
}

// Call sends calls under the session's framework id, and returns once the master has
// taken them all. It may take them in any order, and many at once are much quicker than
// one by one. Only calls that wait for each other stay in order.
//
// A failure ends the session, since the calls' outcome is unknown and only a
// fresh subscription can tell it.
func (s *Session) Call(ctx context.Context, calls ...*schedulerpb.Call) error {
	err := s.send(ctx, calls)
	if err == nil {
		return nil
	}
	if statusCode(err) == http.StatusBadRequest && strings.Contains(err.Error(), "didn't match the stream ID") {
		// The ERROR that says so may still be unread, and must not be missed.
		err = ErrFailedOver
	}
	err = fmt.Errorf("%v call: %w", calls[0].GetType(), err)
	s.events.end(err)
	return err
}

func (s *Session) send(ctx context.Context, calls []*schedulerpb.Call) error {
	if err := context.Cause(s.events.ctx); err != nil && len(calls) > 0 {
		return err
	}
	addressed := make([]marshaler, len(calls))
	for i, call := range calls {
		withID := *call
		withID.FrameworkId = &s.frameworkID
		switch addressed[i] = &withID; call.GetType() {
		case schedulerpb.Call_UNKNOWN:
			return errNoType // it would abort the master
		case schedulerpb.Call_TEARDOWN:
			return s.tearDown(ctx, &withID) // which leaves nothing for the others to do
		}
	}
	if len(calls) == 1 {
		return s.leader.send(ctx, s.events.ctx, addressed[0])
	}
	return s.sendMany(ctx, addressed)
}

func (s *Session) sendMany(ctx context.Context, calls []marshaler) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.events.ctx, cancel)()

	if s.mayPipeline && len(calls) >= callsPerWrite { // fewer would not repay a new connection
		if calls, err = s.leader.pipeline(ctx, calls); err != nil {
			if ctx.Err() == nil {
				s.pipelineFailed.Store(true)
			}
			return causeOr(s.events.ctx, causeOr(ctx, err))
		}
	}
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(callsInFlight)
	for _, call := range calls {
		sending.Go(func() error { return s.leader.send(ctx, s.events.ctx, call) })
	}
	return sending.Wait()
}

func (s *Session) tearDown(ctx context.Context, call marshaler) error {
	already := <-s.tornDown
	err := s.leader.send(ctx, ctx, call)
	s.tornDown <- already || err == nil
	if err == nil {
		s.events.end(errTornDown)
	}
	return err
}

// close ends the session, if there is one, and returns the true reason.
func (s *Session) close(reason error) error {
	if s == nil {
		return reason
	}
	s.events.end(reason)
	tornDown := <-s.tornDown
	s.tornDown <- tornDown
	if tornDown {
		return errTornDown
	}
	return reason
}
