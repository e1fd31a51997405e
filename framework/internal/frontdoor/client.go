package frontdoor

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const (
	// stallTimeout is how long a client may keep us waiting while no byte moves in either direction.
	stallTimeout = time.Minute
	// writeRetry is how often a blocked write is tried again. The kernel would wake
	// it only once a third of its buffer was free, which can take a live client minutes.
	writeRetry = time.Second
)

// A client is a connection that fails if its other end stalls, which could otherwise hold a worker for ever.
// It sits below the HTTP server, so it also covers WebSockets, and what the server does after a handler returns.
type client struct {
	net.Conn
	opened time.Time
	// active is when a byte last moved or a wait began, as the time since opened.
	active atomic.Int64
	// owesBody says that a request's body has not ended. Otherwise a client may be silent for as long as it likes.
	owesBody atomic.Bool
	// silence runs checkRead while reading says that a read waits for a body.
	silence *time.Timer
	reading atomic.Bool
	// stalled says that such a read has been given up.
	stalled atomic.Bool
}

// A clientListener accepts clients.
type clientListener struct{ net.Listener }

func (l clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn, opened: time.Now()}
	c.silence = time.AfterFunc(stallTimeout, c.checkRead)
	c.silence.Stop()
	return c, nil
}

type clientKey struct{}

func withClient(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

func clientOf(r *http.Request) *client { return r.Context().Value(clientKey{}).(*client) }

func (c *client) markActive() { c.active.Store(int64(time.Since(c.opened))) }

func (c *client) timeLeft() time.Duration {
	return time.Duration(c.active.Load()) + stallTimeout - time.Since(c.opened)
}

// Read keeps time with a timer, since the read deadline is the server's to set.
func (c *client) Read(p []byte) (int, error) {
	if c.owesBody.Load() {
		c.markActive()
		c.reading.Store(true)
		c.silence.Reset(stallTimeout)
		defer c.silence.Stop()
		defer c.reading.Store(false)
	}
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.markActive()
	}
	return n, err
}

func (c *client) checkRead() {
	// The server's read that watches for a hang-up can begin just before the body is known to have ended.
	if !c.reading.Load() || !c.owesBody.Load() {
		return
	}
	if left := c.timeLeft(); left > 0 {
		c.silence.Reset(left)
		return
	}
	c.stalled.Store(true)
	_ = c.SetReadDeadline(time.Now()) // if it is closed, the read has ended anyway
}

func (c *client) Write(p []byte) (sent int, _ error) {
	for c.markActive(); ; {
		_ = c.SetWriteDeadline(time.Now().Add(writeRetry)) // if it is closed, the write says so
		n, err := c.Conn.Write(p[sent:])
		if sent += n; n > 0 {
			c.markActive()
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || c.timeLeft() <= 0 {
			return sent, err
		}
	}
}

// CloseWrite lets the server end its answer without a reset, and the proxy pass on a WebSocket's half-close.
func (c *client) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
