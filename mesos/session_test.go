package mesos

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

func TestEachSessionHasItsOwnStreamID(t *testing.T) {
	inVirtualTime(t, "across a failover", func(t *testing.T, n *network) {
		calls := make(chan string, 3)
		leader := func(id string) master {
			return master{t, func(w http.ResponseWriter, r *http.Request) {
				if old := r.Header.Get(streamIDHeader); old != "" {
					t.Errorf("SUBSCRIBE carried stream id %s", old)
				}
				w.Header().Set(streamIDHeader, id)
				streams(subscribed)(w, r)
			}, func(_ http.ResponseWriter, r *http.Request, call *schedulerpb.Call) {
				calls <- r.Header.Get(streamIDHeader) + " " + call.FrameworkId.Value
			}}
		}
		crash := n.serve("a:5050", leader("one"))
		r := run(t, n, Options{Master: "a"})
		old := <-r.sessions
		crash()
		n.serve("a:5050", leader("two"))
		current := <-r.sessions

		if err := old.Call(t.Context(), Suppress()); err == nil {
			t.Error("the old session took a call")
		}
		if err := current.Call(t.Context(), Revive()); err != nil {
			t.Fatal(err)
		}
		if got := <-calls; got != "two f" {
			t.Errorf("stream and framework = %q, want %q", got, "two f")
		}
	})
}

func TestAFailedCallEndsTheSession(t *testing.T) {
	for _, tc := range []struct {
		name   string
		call   *schedulerpb.Call
		answer http.HandlerFunc
		why    string
	}{
		{"refused", Revive(), answers(403, "Framework is not subscribed"), "REVIVE call: 403 Forbidden: Framework is not subscribed"},
		{"leader deposed", Revive(), redirects("//b:5050/"), "307"},
		{"unanswered", Revive(), func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "no answer"},
		{"teardown refused", Teardown(), answers(503, ""), "503"},
		{"type 0 is not sent", &schedulerpb.Call{Type: schedulerpb.Call_UNKNOWN.Enum()}, nil, "no type"},
		{"no type is not sent", &schedulerpb.Call{}, nil, "no type"},
	} {
		inVirtualTime(t, tc.name, func(t *testing.T, n *network) {
			m := master{t: t, subscribe: streams(subscribed)}
			if tc.answer != nil {
				m.call = func(w http.ResponseWriter, r *http.Request, _ *schedulerpb.Call) { tc.answer(w, r) }
			}
			n.serve("a:5050", m)
			r := run(t, n, Options{Master: "a"})
			wantText(t, (<-r.sessions).Call(t.Context(), tc.call), tc.why)
			wantText(t, <-r.problems, tc.why)
			<-r.sessions
		})
	}
}

func TestTakeover(t *testing.T) {
	inVirtualTime(t, "learnt from a call before the stream tells", func(t *testing.T, n *network) {
		n.serve("a:5050", master{t, streams(subscribed), func(w http.ResponseWriter, r *http.Request, _ *schedulerpb.Call) {
			answers(400, "The stream ID 'x' included in this request didn't match the stream ID currently associated with framework ID f")(w, r)
		}})
		r := run(t, n, Options{Master: "a"})
		_ = (<-r.sessions).Call(t.Context(), Revive())
		if err := <-r.result; !errors.Is(err, ErrFailedOver) {
			t.Errorf("error = %v, want %v", err, ErrFailedOver)
		}
	})
}

func TestTeardown(t *testing.T) {
	inVirtualTime(t, "ends the stream before it is answered", func(t *testing.T, n *network) {
		removed := make(chan struct{})
		n.serve("a:5050", master{t, func(w http.ResponseWriter, _ *http.Request) {
			emit(w, subscribed)
			<-removed
		}, func(http.ResponseWriter, *http.Request, *schedulerpb.Call) {
			close(removed)
			time.Sleep(time.Second)
		}})
		r := run(t, n, Options{Master: "a"})
		if err := errors.Join((<-r.sessions).Call(t.Context(), Teardown()), <-r.result); err != nil || len(r.problems) > 0 {
			t.Errorf("error = %v after %d retries, want neither", err, len(r.problems))
		}
	})
}

func TestCallsShareConnections(t *testing.T) {
	var peers sync.Map
	var connections atomic.Int32
	server := httptest.NewServer(master{t, streams(subscribed), func(w http.ResponseWriter, r *http.Request, _ *schedulerpb.Call) {
		if _, seen := peers.LoadOrStore(r.RemoteAddr, true); !seen {
			connections.Add(1)
		}
		w.WriteHeader(http.StatusAccepted)
	}})
	t.Cleanup(server.Close)
	session := <-run(t, nil, Options{Master: server.URL}).sessions
	for range 40 {
		if err := session.Call(t.Context(), slices.Repeat([]*schedulerpb.Call{Revive()}, 10)...); err != nil {
			t.Fatal(err)
		}
	}
	if n := connections.Load(); n > idleConnections {
		t.Errorf("400 calls took %d connections", n)
	}
}

// BenchmarkAccept10000 includes the work of a master that decodes each call.
func BenchmarkAccept10000(b *testing.B) {
	server := httptest.NewServer(master{b, streams(subscribed), func(w http.ResponseWriter, _ *http.Request, _ *schedulerpb.Call) {
		w.WriteHeader(http.StatusAccepted)
	}})
	defer server.Close()
	defer server.CloseClientConnections()
	session := <-run(b, nil, Options{Master: server.URL}).sessions
	accept := recorded[schedulerpb.Call](b, "launch-and-kill.calls")[1]
	calls := slices.Repeat([]*schedulerpb.Call{accept}, 10_000)
	for b.Loop() {
		if err := session.Call(b.Context(), calls...); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReceive50000Offers(b *testing.B) {
	events := recorded[schedulerpb.Event](b, "reservations.events")
	var offers []mesospb.Offer
	for i := 0; len(offers) == 0; i++ {
		offers = events[i].GetOffers().GetOffers()
	}
	event := &schedulerpb.Event{Type: schedulerpb.Event_OFFERS.Enum(), Offers: &schedulerpb.Event_Offers{}}
	for range 50_000 {
		event.Offers.Offers = append(event.Offers.Offers, offers[0])
	}
	record, _ := event.Marshal()
	more := make(chan struct{})
	server := httptest.NewServer(master{t: b, subscribe: func(w http.ResponseWriter, _ *http.Request) {
		emit(w, subscribed)
		for range more {
			fmt.Fprintln(w, len(record))
			_, _ = w.Write(record)
			emit(w)
		}
	}})
	b.Cleanup(server.Close)
	defer close(more)
	r := run(b, nil, Options{Master: server.URL})
	b.SetBytes(int64(len(record)))
	for b.Loop() {
		more <- struct{}{}
		<-r.events
	}
}
