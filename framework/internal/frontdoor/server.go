// Package frontdoor takes HTTP requests for the pools that serve, holds each
// until package dispatch gives it a worker, and passes it on.
package frontdoor

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bellows/bellows/framework/internal/dispatch"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/reason"
)

const (
	headerTimeout  = time.Minute
	maxHeaderBytes = 32 << 10
	idleTimeout    = 2 * time.Minute
	// acceptedGrace is how long a connection that was accepted as the door closed has to send its request.
	acceptedGrace = 100 * time.Millisecond
	// filesPerRequest counts a waiting request's connection and its body's file, and leaves one for the rest of the scheduler.
	filesPerRequest = 3
)

// A Server is all of a scheduler's front doors. It is safe for concurrent use.
type Server struct {
	table      *dispatch.Table
	whyWaiting func(pool string) []reason.Reason
	log        *slog.Logger
	listen     func(network, address string) (net.Listener, error)
	// freshProxy makes a new connection for each request.
	proxy, freshProxy *httputil.ReverseProxy
	// taken is how many requests have been let in and not ended, of at most maxTaken.
	taken    atomic.Int64
	maxTaken int64
	// spooled is how many bytes of held requests are in files.
	spooled atomic.Int64
	// ownHosts remembers, for each host of a worker that listens on loopback, whether it is this one.
	ownHosts sync.Map

	mu sync.Mutex
	// doors are by address, and closing ones still have requests to finish.
	doors               map[string]*door
	closing             []*door
	listening, shutDown bool
}

// A door is one address.
type door struct {
	server   *Server
	address  string
	listener net.Listener
	http     http.Server
	guard    atomic.Pointer[guard]
	// hasStreamed says that a worker has answered with an event stream, so that connections are no longer
	// reused. llama.cpp closes its own after one, unannounced, just as the next request would be sent on it.
	hasStreamed atomic.Bool
	// handlers counts the requests that have not ended. Unlike http, it includes WebSockets.
	handlers sync.WaitGroup
	// abort cuts those off, and finished is closed once a closing door has none.
	abort    func()
	finished chan struct{}
}

// New returns a Server that does not listen yet. whyWaiting explains a timeout.
func New(table *dispatch.Table, whyWaiting func(pool string) []reason.Reason, log *slog.Logger) *Server {
	s := &Server{table: table, whyWaiting: whyWaiting, log: log, listen: net.Listen, maxTaken: fileLimit() / filesPerRequest, doors: make(map[string]*door)}
	s.proxy, s.freshProxy = newProxy(log, true), newProxy(log, false)
	return s
}

func fileLimit() int64 {
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // one that is not known is not kept to
	return int64(min(limit.Cur, math.MaxInt32))
}

// Listen opens a door for each address of pools, unless the Server has been shut down. After an error, none is open.
func (s *Server) Listen(pools []spec.Pool) error {
	s.mu.Lock()
	s.listening = !s.shutDown
	s.mu.Unlock()
	_, err := s.Prepare(pools)
	if err != nil {
		s.Close()
	}
	return err
}

// Prepare reads the tokens of pools, and opens the doors that they lack if the Server is listening.
// Those that were open keep their old tokens until applyTokens is called.
func (s *Server) Prepare(pools []spec.Pool) (applyTokens func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	guards := make(map[*door]*guard)
	for _, p := range pools {
		if p.Serve == nil {
			continue
		}
		g, err := newGuard(*p.Serve)
		if err == nil && s.listening && s.doors[p.Serve.Listen] == nil {
			err = s.open(p.Serve.Listen, g)
		}
		if err != nil {
			return nil, fmt.Errorf("pool %s cannot serve: %w", p.Name, err)
		}
		if d := s.doors[p.Serve.Listen]; d != nil {
			guards[d] = g
		}
	}
	return func() {
		for d, g := range guards {
			d.guard.Store(g)
		}
	}, nil
}

func (s *Server) open(address string, g *guard) error {
	listener, err := s.listen("tcp", address)
	if err != nil {
		return err
	}
	ctx, abort := context.WithCancel(context.Background())
	d := &door{server: s, address: address, listener: listener, abort: abort, finished: make(chan struct{})}
	d.guard.Store(g)
	d.http = http.Server{
		Handler: d, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: withClient,
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.doors[address] = d
	s.log.Info("taking requests", "url", "http://"+listener.Addr().String())
	go func() { _ = d.http.Serve(clientListener{listener}) }() // it returns only once the listener is closed
	return nil
}

// Keep closes the doors that none of pools has. Their requests finish.
func (s *Server) Keep(pools []spec.Pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep(pools)
}

func (s *Server) keep(pools []spec.Pool) {
	for address, d := range s.doors {
		if slices.ContainsFunc(pools, func(p spec.Pool) bool { return p.Serve != nil && p.Serve.Listen == address }) {
			continue
		}
		delete(s.doors, address)
		s.closing = append(s.closing, d)
		d.listener.Close()
		go d.finish()
	}
}

func (d *door) finish() {
	time.Sleep(acceptedGrace)
	_ = d.http.Shutdown(context.Background()) // it can only find the listener closed
	d.handlers.Wait()
	d.abort()
	close(d.finished)

	s := d.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = slices.DeleteFunc(s.closing, func(other *door) bool { return other == d })
}

func (s *Server) closeAll(forGood bool) []*door {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listening, s.shutDown = false, s.shutDown || forGood
	s.keep(nil)
	return slices.Clone(s.closing)
}

// Shutdown closes every door for good, and waits until their requests have ended.
func (s *Server) Shutdown(ctx context.Context) error {
	for _, d := range s.closeAll(true) {
		select {
		case <-d.finished:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close closes every door until the next Listen, and cuts off their requests.
func (s *Server) Close() {
	for _, d := range s.closeAll(false) {
		d.abort()
		_ = d.http.Close() // it can only find the listener closed
	}
	s.proxy.Transport.(*http.Transport).CloseIdleConnections()
}
