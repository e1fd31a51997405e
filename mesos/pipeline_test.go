package mesos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows/bellows/mesos/schedulerpb"
)

// manyCalls fill several writes, and part of another.
const manyCalls = 5*callsPerWrite + 3

func kills() []*schedulerpb.Call {
	calls := make([]*schedulerpb.Call, manyCalls)
	for i := range calls {
		calls[i] = Kill(fmt.Sprint(i), "", nil)
	}
	return calls
}

// A tally counts the kills that a master gets.
type tally struct {
	mu          sync.Mutex
	total       int
	tasks       map[string]bool
	connections map[string]bool
}

// newTally also returns the master, which may give the hundredth call an answer of its own.
func newTally(t *testing.T, hundredth http.HandlerFunc) (*tally, master) {
	c := &tally{tasks: map[string]bool{}, connections: map[string]bool{}}
	return c, master{t, streams(subscribed), func(w http.ResponseWriter, r *http.Request, call *schedulerpb.Call) {
		if id := call.FrameworkId.GetValue(); id != "f" {
			t.Errorf("a call has the framework id %q", id)
		}
		c.mu.Lock()
		c.total++
		c.tasks[call.Kill.TaskId.Value], c.connections[r.RemoteAddr] = true, true
		special := c.total == 100 && hundredth != nil
		c.mu.Unlock()
		if special {
			hundredth(w, r)
		}
	}}
}

func (c *tally) wantEachOnce(t *testing.T, session *Session) {
	t.Helper()
	if err := session.Call(t.Context(), kills()...); err != nil || c.total != manyCalls || len(c.tasks) != manyCalls {
		t.Errorf("the master got %d calls for %d tasks, want %d of each; error: %v", c.total, len(c.tasks), manyCalls, err)
	}
}

func TestManyCallsTakeOneConnection(t *testing.T) {
	for name, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		t.Run(name, func(t *testing.T) {
			count, m := newTally(t, nil)
			server := start(m)
			t.Cleanup(server.Close)
			trust := server.Client().Transport.(*http.Transport).TLSClientConfig
			count.wantEachOnce(t, <-run(t, nil, Options{Master: server.URL, TLS: trust}).sessions)
			if len(count.connections) != 1 {
				t.Errorf("they took %d connections", len(count.connections))
			}
		})
	}
}

func TestPipelineRunsOnlySoFarAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		silent := endpoint{
			transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return client, nil }},
			url:       &url.URL{Scheme: "http", Host: "a:5050"},
		}
		calls := make([]marshaler, manyCalls)
		for i := range calls {
			calls[i] = Revive()
		}
		go func() {
			if _, err := silent.pipeline(t.Context(), calls); !errors.Is(err, errNoAnswer) {
				t.Errorf("error = %v, want %v", err, errNoAnswer)
			}
		}()
		sent, _ := io.ReadAll(server)
		if got, want := strings.Count(string(sent), "POST "), writesAhead*callsPerWrite; got != want {
			t.Errorf("%d calls were sent without an answer, want %d", got, want)
		}
	})
}

func TestCallsGoOnWhenAPeerStopsReadingAConnection(t *testing.T) {
	inVirtualTime(t, "as a load balancer does after so many", func(t *testing.T, n *network) {
		count, m := newTally(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
		n.serve("a:5050", m)
		count.wantEachOnce(t, <-run(t, n, Options{Master: "a"}).sessions)
	})
}

func TestManyCallsKeepToTheProxy(t *testing.T) {
	inVirtualTime(t, "with no other way to the master", func(t *testing.T, n *network) {
		count, m := newTally(t, nil)
		n.serve("proxy:3128", m)
		n.proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy:3128"})
		count.wantEachOnce(t, <-run(t, n, Options{Master: "a"}).sessions)
	})
}

func TestAFailedPipelineEndsTheSessionAndTheNextDoesWithout(t *testing.T) {
	for why, answer := range map[string]http.HandlerFunc{
		"KILL call: 403 Forbidden: Framework is not subscribed": answers(403, "Framework is not subscribed"),
		"unexpected EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		inVirtualTime(t, why, func(t *testing.T, n *network) {
			_, m := newTally(t, answer)
			crash := n.serve("a:5050", m)
			r := run(t, n, Options{Master: "a"})
			wantText(t, (<-r.sessions).Call(t.Context(), kills()...), why)
			wantText(t, <-r.problems, why)

			// The server takes one call of a connection at a time, so only those of a pipeline never meet.
			for _, want := range []int32{callsInFlight, 1} {
				var inFlight atomic.Int32
				crash()
				crash = n.serve("a:5050", master{t, streams(subscribed), func(http.ResponseWriter, *http.Request, *schedulerpb.Call) {
					defer inFlight.Add(-1)
					inFlight.Add(1)
					time.Sleep(time.Millisecond)
				}})
				session, result := <-r.sessions, make(chan error)
				go func() { result <- session.Call(t.Context(), kills()...) }()
				synctest.Wait()
				if got, err := inFlight.Load(), <-result; got != want || err != nil {
					t.Errorf("the master had %d calls at once, want %d; error: %v", got, want, err)
				}
			}
		})
	}
}

func TestAPipelineEndsWithItsSession(t *testing.T) {
	inVirtualTime(t, "without waiting for an answer", func(t *testing.T, n *network) {
		stalled := make(chan struct{})
		_, m := newTally(t, func(http.ResponseWriter, *http.Request) {
			close(stalled)
			<-t.Context().Done()
		})
		m.subscribe = func(w http.ResponseWriter, _ *http.Request) {
			emit(w, subscribed)
			<-stalled
		}
		n.serve("a:5050", m)
		began := time.Now()
		err := (<-run(t, n, Options{Master: "a"}).sessions).Call(t.Context(), kills()...)
		if took := time.Since(began); !errors.Is(err, errStreamClosed) || took > 0 {
			t.Errorf("error = %v after %v, want %v at once", err, took, errStreamClosed)
		}
	})
}

func TestAPipelineEndsWithItsContext(t *testing.T) {
	inVirtualTime(t, "and gives that as the cause", func(t *testing.T, n *network) {
		ctx, cancel := context.WithCancel(t.Context())
		_, m := newTally(t, func(http.ResponseWriter, *http.Request) {
			cancel()
			<-t.Context().Done()
		})
		n.serve("a:5050", m)
		if err := (<-run(t, n, Options{Master: "a"}).sessions).Call(ctx, kills()...); !errors.Is(err, context.Canceled) {
			t.Errorf("error = %v, want %v", err, context.Canceled)
		}
	})
}
