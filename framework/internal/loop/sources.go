package loop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/framework/internal/core"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/clock"
)

const (
	// retiresInFlight keeps a large scale-down from swamping an engine.
	retiresInFlight = 8
	// retireTimeout bounds one try, in which an engine may copy a worker's results elsewhere.
	retireTimeout = 5 * time.Minute
	// A source that tells of changes is read again at once, up to wakeBurst times in a row, and then wakeRate times a second.
	wakeBurst, wakeRate = 8, 10
	// Readings of a [demand.Pacer] are this many times as far apart as they take, so that its server stays free for work.
	pacing = 30
)

// A poller reads one demand source at its interval, when it is asked to, and when the source tells of a change.
type poller struct {
	core.Source
	ctx    context.Context
	cancel context.CancelFunc
	// reader is the source, or a session with it. mu is held to read or close that.
	mu     sync.Mutex
	reader demand.Source

	// These belong to the Loop's lock. again says that it was asked while it was reading.
	reading, again bool
	timer          clock.Timer
	// waking says that the source has reported a change, and wakeTimer is set.
	waking    bool
	wakeTimer clock.Timer
	wakes     *rate.Limiter
}

// poll replaces the sources that are being read. Unless their settings may
// have changed, those that stay are left alone. The caller holds the lock.
func (t *Term) poll(reloaded bool) {
	next := make(map[core.SourceKey]*poller)
	for _, source := range t.loop.core.Sources() {
		p := t.pollers[source.SourceKey]
		if p != nil && !reloaded {
			delete(t.pollers, source.SourceKey)
		} else {
			p = t.newPoller(source)
			t.readSoon(p)
		}
		next[source.SourceKey] = p
	}
	t.stopPolling()
	t.pollers = next
}

func (t *Term) newPoller(source core.Source) *poller {
	p := &poller{Source: source, reader: source.Demand.Source}
	p.ctx, p.cancel = context.WithCancel(t.ctx)
	if opener, ok := p.reader.(demand.Opener); ok {
		session := opener.Open(func() { t.do(func() { t.wake(p) }) })
		p.reader, p.wakes = session, rate.NewLimiter(wakeRate, wakeBurst)
		context.AfterFunc(p.ctx, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			session.Close()
		})
	}
	return p
}

// wake has p read as soon as its rate allows. The caller holds the lock.
func (t *Term) wake(p *poller) {
	if p.waking || p.again {
		return
	}
	p.waking = true
	now := t.loop.Clock.Now()
	p.wakeTimer.Set(t.loop.Clock, now.Add(p.wakes.ReserveN(now, 1).DelayFrom(now)), func() {
		t.do(func() {
			p.waking = false
			p.wakeTimer.Stop()
			t.readSoon(p)
		})
	})
}

func (t *Term) stopPolling() {
	for _, p := range t.pollers {
		p.cancel()
		p.timer.Stop()
		p.wakeTimer.Stop()
	}
}

// readSoon starts a reading, or another after the one that has begun. The caller holds the lock.
func (t *Term) readSoon(p *poller) {
	if p == nil || p.ctx.Err() != nil {
		return
	}
	if p.again = p.reading; !p.reading {
		p.reading = true
		p.timer.Stop()
		t.loop.Clock.Go(func() { t.read(p) })
	}
}

func (t *Term) read(p *poller) {
	l, timeout := t.loop, p.Demand.Timeout
	ctx, cancel := context.WithTimeoutCause(p.ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	began := l.Clock.Now()
	p.mu.Lock()
	report, err := p.reader.Read(ctx)
	p.mu.Unlock()
	took := l.Clock.Now().Sub(began)
	if err == nil {
		err = report.Validate()
	}
	var event core.Event = core.DemandReported{Pool: p.Pool, Source: p.ID, Began: began, Demand: report}
	if err != nil {
		event = core.DemandFailed{Pool: p.Pool, Source: p.ID, Err: err}
	}
	t.do(func() {
		if p.ctx.Err() != nil {
			return
		}
		if p.reading = false; p.again {
			t.readSoon(p)
		} else {
			p.timer.Set(l.Clock, began.Add(interval(p.Demand, took)), func() { t.do(func() { t.readSoon(p) }) })
		}
		l.step(event)
	})
}

// interval is the time from one reading to the next, given how long it took.
func interval(d spec.Demand, took time.Duration) time.Duration {
	if _, paced := d.Source.(demand.Pacer); paced {
		return max(d.Interval, min(pacing*took, time.Second))
	}
	return d.Interval
}

func (t *Term) retire(request core.Retire) {
	if t.retiring.Acquire(t.ctx, 1) != nil {
		return
	}
	defer t.retiring.Release(1)
	ctx, cancel := context.WithTimeout(t.ctx, retireTimeout)
	defer cancel()
	err := request.Engine.Retire(ctx, request.ID)
	t.do(func() { t.loop.step(core.Retired{ID: request.ID, Err: err}) })
}
