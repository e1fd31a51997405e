package mesos

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/bellows/bellows/internal/recordio"
	"github.com/bellows/bellows/mesos/mesospb"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

func TestMain(m *testing.M) {
	// No test would reach its peer on loopback if these were obeyed.
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		os.Setenv(name, "http://"+proxyAddress)
	}
	os.Setenv("NO_PROXY", "-")
	goleak.VerifyTestMain(m)
}

// proxyAddress is on loopback, at a port where nothing can listen.
const proxyAddress = "127.0.0.1:0"

// A network is a set of HTTP servers in memory, so that tests can run in virtual time.
type network struct {
	t     *testing.T
	hosts sync.Map // address to *host
	proxy func(*http.Request) (*url.URL, error)
}

type host struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (h *host) Addr() net.Addr { return &net.TCPAddr{} }
func (h *host) Close() error   { close(h.closed); return nil }

func (h *host) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// serve starts a server, and returns a function that crashes it.
func (n *network) serve(address string, handler http.Handler) (crash func()) {
	h := &host{make(chan net.Conn), make(chan struct{})}
	n.hosts.Store(address, h)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(h) }()
	crash = func() { server.Close() }
	n.t.Cleanup(crash)
	return crash
}

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	if found, ok := n.hosts.Load(address); ok {
		client, server := net.Pipe()
		select {
		case found.(*host).conns <- server:
			return client, nil
		case <-found.(*host).closed:
		}
	}
	return nil, errors.New("connection refused")
}

type unmarshaler interface{ Unmarshal([]byte) error }

func decode(t testing.TB, r *http.Request, call unmarshaler) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = call.Unmarshal(body)
	}
	if err != nil {
		t.Errorf("decoding a call: %v", err)
	}
}

// emit writes events to a subscription.
func emit(w http.ResponseWriter, events ...marshaler) {
	w.Header().Set("Content-Type", protobufType)
	for _, event := range events {
		record, _ := event.Marshal()
		_ = recordio.NewWriter(w).Write(record)
	}
	w.(http.Flusher).Flush()
}

// A master answers each SUBSCRIBE and each other call as a test scripts it.
type master struct {
	t         testing.TB
	subscribe http.HandlerFunc
	call      func(http.ResponseWriter, *http.Request, *schedulerpb.Call)
}

func (m master) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call schedulerpb.Call
	decode(m.t, r, &call)
	switch {
	case call.GetType() == schedulerpb.Call_SUBSCRIBE:
		m.subscribe(w, r)
	case m.call != nil:
		m.call(w, r, &call)
	default:
		m.t.Errorf("unexpected call: %v", &call)
	}
}

var (
	subscribed = &schedulerpb.Event{
		Type:       schedulerpb.Event_SUBSCRIBED.Enum(),
		Subscribed: &schedulerpb.Event_Subscribed{FrameworkId: mesospb.FrameworkID{Value: "f"}, HeartbeatIntervalSeconds: new(10.0)},
	}
	heartbeat = &schedulerpb.Event{Type: schedulerpb.Event_HEARTBEAT.Enum()}
	rescind   = &schedulerpb.Event{Type: schedulerpb.Event_RESCIND.Enum(), Rescind: &schedulerpb.Event_Rescind{}}
)

func errorEvent(message string) *schedulerpb.Event {
	return &schedulerpb.Event{Type: schedulerpb.Event_ERROR.Enum(), Error: &schedulerpb.Event_Error{Message: message}}
}

// streams sends the events and keeps the subscription open.
func streams(events ...marshaler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		emit(w, events...)
		<-r.Context().Done()
	}
}

func answers(code int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, code) }
}

func redirects(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

// A recorder runs a Scheduler and keeps what its handler is told.
type recorder struct {
	sessions chan *Session
	events   chan *schedulerpb.Event
	problems chan error
	result   chan error
}

func (*recorder) Subscribe() *schedulerpb.Call {
	return Subscribe(mesospb.FrameworkInfo{User: "root", Name: "test"}, nil, nil)
}

func (r *recorder) Subscribed(s *Session, _ *schedulerpb.Event_Subscribed) { r.sessions <- s }
func (r *recorder) Event(e *schedulerpb.Event)                             { r.events <- e }
func (r *recorder) Disconnected(err error)                                 { r.problems <- err }

// run runs a Scheduler until the test ends, on n or, if that is nil, on the real network.
func run(t testing.TB, n *network, options Options) *recorder {
	t.Helper()
	s, err := NewScheduler(options)
	if err != nil {
		t.Fatal(err)
	}
	if n != nil {
		s.transport.DialContext, s.transport.Proxy = n.dial, n.proxy
	}
	const plenty = 1000
	r := &recorder{make(chan *Session, plenty), make(chan *schedulerpb.Event), make(chan error, plenty), make(chan error, 1)}
	var running sync.WaitGroup
	running.Go(func() { r.result <- s.Run(t.Context(), r) })
	t.Cleanup(running.Wait)
	return r
}
