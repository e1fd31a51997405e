package frontdoor

import (
	"net/http"
	"time"

	"github.com/bellows/bellows/framework/internal/dispatch"
	"github.com/bellows/bellows/framework/spec"
)

const (
	// shortBody is the longest that is read with the header, since it is quicker to pass on the two together.
	shortBody = 2 << 10
	// maxReadAhead is the longest body that is read while its request waits. Only
	// once a body has been read does the server notice that its client has hung up.
	maxReadAhead = 1 << 20
)

// An exchange is one request, from its arrival to its end.
type exchange struct {
	*door
	w       http.ResponseWriter
	r       *http.Request
	body    body
	arrived time.Time
	// model is the one that the request names, if scanned says that it has been looked for.
	model   string
	scanned bool
	attempt attempt
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.handlers.Add(1)
	defer d.handlers.Done()
	x := &exchange{door: d, w: w, r: r, arrived: time.Now()}
	x.body.open(r, &d.server.spooled)
	defer x.body.discard()
	if problem := x.serve(); problem != nil {
		if x.body.client.stalled.Load() {
			problem = newProblem(http.StatusRequestTimeout, "request_timeout", "no more of the request's body came for %v", stallTimeout)
		}
		x.body.closeUnlessRead(w.Header())
		problem.write(w)
	}
}

func (x *exchange) serve() *problem {
	if problem := x.guard.Load().admit(x.r); problem != nil {
		return problem
	}
	// Out of files, the scheduler could reach no worker, and so none of these requests would end.
	defer x.server.taken.Add(-1)
	if x.server.taken.Add(1) > x.server.maxTaken {
		x.w.Header().Set("Connection", "close")
		return newProblem(http.StatusServiceUnavailable, "queue_full", "the scheduler's limit on open files (ulimit -Hn) allows only %d requests at once", x.server.maxTaken)
	}
	if size := x.r.ContentLength; 0 < size && size <= shortBody {
		x.readUntil(x.arrived.Add(headerTimeout), x.body.readAhead)
	}
	for {
		pool, problem := x.choose(x.server.table.At(x.address))
		if pool == nil {
			return problem
		}
		if problem, moved := x.serveIn(pool); !moved {
			return problem
		}
	}
}

// serveIn has one of a pool's workers answer. If a reload takes the pool away first, the request has moved.
func (x *exchange) serveIn(pool *spec.Pool) (_ *problem, moved bool) {
	const unavailable = http.StatusServiceUnavailable
	table, settings := x.server.table, pool.Serve
	for request := table.Enter(time.Now(), pool.Name); ; {
		bodyProblem := x.await(request, x.arrived.Add(settings.QueueTimeout))
		switch request.State {
		case dispatch.Granted:
			problem, unreached := x.forward(request)
			if unreached == nil {
				return problem, false
			}
			request = table.Retry(time.Now(), request, unreached)
		case dispatch.Moved:
			return nil, true
		case dispatch.QueueFull:
			return newProblem(unavailable, "queue_full", "the queue of pool %s is full: max_queued is %d", pool.Name, settings.MaxQueued), false
		case dispatch.TimedOut:
			return newProblem(unavailable, "queue_timeout", "no worker of pool %s was free within queue_timeout, which is %v: %s",
				pool.Name, settings.QueueTimeout, withoutQuotes(x.server.whyWaiting(pool.Name)...)), false
		case dispatch.Refused:
			refusal := request.Refusal
			problem := newProblem(unavailable, string(refusal.Why.Code), "pool %s takes no requests: %s", pool.Name, withoutQuotes(refusal.Why))
			if !refusal.Until.IsZero() {
				problem.retryAfter = max(time.Second, time.Until(refusal.Until))
			}
			return problem, false
		default:
			return bodyProblem, false
		}
	}
}

// await returns once request has been decided, with what to tell a client that may not have hung up.
func (x *exchange) await(request *dispatch.Request, deadline time.Time) *problem {
	select {
	case <-request.Decided:
		return nil
	default:
	}
	if size := x.r.ContentLength; 0 < size && size <= maxReadAhead {
		x.readUntil(deadline, x.body.readAhead)
	}
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	select {
	case <-request.Decided:
	case <-timeout.C:
		x.server.table.GiveUp(request, dispatch.TimedOut)
	case <-x.r.Context().Done():
		x.server.table.GiveUp(request, dispatch.Cancelled)
	}
	// A client that has only closed its own half must not take an empty answer for a good one.
	return newProblem(http.StatusServiceUnavailable, "cancelled", "the request was cancelled while it waited")
}

// readUntil keeps a client that sends slowly from outstaying the deadline.
func (x *exchange) readUntil(deadline time.Time, read func()) {
	if x.body.ended.Load() {
		read() // a deadline would now cancel the request
		return
	}
	conn := http.NewResponseController(x.w)
	_ = conn.SetReadDeadline(deadline) // the server's own writer always can
	read()
	_ = conn.SetReadDeadline(time.Time{})
}
