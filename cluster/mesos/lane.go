package mesos

import (
	"context"
	"sync"
	"time"

	"github.com/bellows/bellows/internal/clock"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

const (
	// longestBatch bounds the calls that are built at once, and how long a lane takes to yield.
	longestBatch = 1000
	// A lane that yields makes so few calls at once, and pauses first if more are waiting.
	yieldingBatch = 8
	yieldingPause = 10 * time.Millisecond
)

// A lane makes calls in order, one batch at a time. A batch is neighbours that do not depend on each other.
type lane struct {
	ctx     context.Context
	clock   clock.Clock
	session Session
	// While yieldsTo is sending, this lane slows to a trickle.
	yieldsTo *lane

	mu      sync.Mutex
	queue   []queuedCall
	sending bool
}

// A queuedCall is built when its turn comes, since a call is much larger than its order.
type queuedCall struct {
	kind  schedulerpb.Call_Type
	build func() *schedulerpb.Call
}

func (l *lane) push(kind schedulerpb.Call_Type, build func() *schedulerpb.Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, queuedCall{kind, build})
	if !l.sending {
		l.sending = true
		l.clock.Go(l.send)
	}
}

func (l *lane) yielding() bool {
	if l.yieldsTo == nil {
		return false
	}
	l.yieldsTo.mu.Lock()
	defer l.yieldsTo.mu.Unlock()
	return l.yieldsTo.sending
}

func (l *lane) send() {
	batch := l.take()
	calls := make([]*schedulerpb.Call, len(batch))
	for i := range batch {
		calls[i] = batch[i].build()
	}
	clear(batch) // the queue shares its memory
	if l.ctx.Err() != nil || l.session.Call(l.ctx, calls...) != nil {
		return // the subscription is over
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.queue) == 0:
		l.sending = false
	case len(l.queue) > yieldingBatch && l.yielding():
		l.clock.AfterFunc(yieldingPause, l.send)
	default:
		l.clock.Go(l.send)
	}
}

// take removes the next batch from the queue.
func (l *lane) take() (batch []queuedCall) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size, most, kind := 1, longestBatch, l.queue[0].kind
	if l.yielding() {
		most = yieldingBatch
	}
	for independent(kind) && size < min(len(l.queue), most) && l.queue[size].kind == kind {
		size++
	}
	batch, l.queue = l.queue[:size], l.queue[size:]
	return batch
}

// independent reports whether the master may take calls of one kind in any order.
func independent(kind schedulerpb.Call_Type) bool {
	switch kind {
	case schedulerpb.Call_ACCEPT, schedulerpb.Call_KILL, schedulerpb.Call_ACKNOWLEDGE, schedulerpb.Call_MESSAGE:
		return true
	}
	return false
}
