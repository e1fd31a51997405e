package frontdoor

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/testenv"
)

// A pipeListener's connections are in memory, so that they work in virtual time. They have no buffers.
type pipeListener struct {
	conns chan net.Conn
	close func()
}

func newPipeListener() *pipeListener {
	conns := make(chan net.Conn)
	return &pipeListener{conns, sync.OnceFunc(func() { close(conns) })}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

func (l *pipeListener) dial() net.Conn {
	near, far := net.Pipe()
	l.conns <- far
	return near
}

// A caller is a client of a door with one worker, in virtual time.
type caller struct {
	*rig
	conn net.Conn
	*bufio.Reader
}

func call(t *testing.T, worker http.HandlerFunc, test func(*caller)) {
	synctest.Test(t, func(t *testing.T) {
		front, back := newPipeListener(), newPipeListener()
		server := &http.Server{Handler: worker}
		go func() { _ = server.Serve(back) }()
		defer server.Close()
		x := newRigAt(t, "localhost:1", func(s *Server) {
			s.listen = func(string, string) (net.Listener, error) { return front, nil }
			s.proxy.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) { return back.dial(), nil }
		}, spec.Serve{})
		x.route("a", "worker:1")
		conn := front.dial()
		defer func() { testenv.Must(t, x.Shutdown(t.Context())) }()
		defer conn.Close()
		test(&caller{x, conn, bufio.NewReaderSize(conn, 16)})
	})
}

func (c *caller) say(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, text)
	testenv.Must(c.t, err)
}

func (c *caller) post(header string) {
	c.say("POST / HTTP/1.1\r\nHost: localhost\r\n" + header + "\r\n\r\n")
}

// hear reads the status and the first size bytes of an answer.
func (c *caller) hear(status, size int) string {
	c.t.Helper()
	response, err := http.ReadResponse(c.Reader, nil) //nolint:bodyclose // Close would read the rest
	testenv.Must(c.t, err)
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(size)))
	if err != nil || response.StatusCode != status {
		c.t.Fatalf("got %s, %.200q, %v; want %d", response.Status, body, err, status)
	}
	return string(body)
}

// stall does nothing for a minute, and checks that the slot is freed then and no sooner.
func (c *caller) stall() {
	c.t.Helper()
	time.Sleep(58 * time.Second)
	if s := c.table.Traffic("a"); s.Open != 1 {
		c.t.Fatalf("too early, the traffic is %+v", s)
	}
	time.Sleep(4 * time.Second)
	if s := c.table.Traffic("a"); s.Open != 0 || s.Failed != 0 {
		c.t.Fatalf("after a minute, the traffic is %+v", s)
	}
}

func flood(w io.Writer) {
	for err := error(nil); err == nil; {
		_, err = w.Write(make([]byte, bufferSize))
	}
}

func upgrade(w http.ResponseWriter) net.Conn {
	conn, _, _ := http.NewResponseController(w).Hijack()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n"+upgradeHeader+"\r\n\r\n")
	return conn
}

const upgradeHeader = "Connection: Upgrade\r\nUpgrade: websocket"

func TestAClientThatStopsReadingIsCutOff(t *testing.T) {
	t.Run("answer", func(t *testing.T) {
		call(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000000000")
			flood(w)
		}, func(c *caller) {
			c.post("Content-Length: 0")
			c.hear(http.StatusOK, 100)
			c.stall()
		})
	})
	t.Run("WebSocket", func(t *testing.T) {
		call(t, func(w http.ResponseWriter, _ *http.Request) { flood(upgrade(w)) }, func(c *caller) {
			c.post(upgradeHeader)
			c.hear(http.StatusSwitchingProtocols, 0)
			c.stall()
		})
	})
}

func TestAClientThatStopsSendingIsCutOff(t *testing.T) {
	for header, start := range map[string]string{"Content-Length: 100000": "half", "Transfer-Encoding: chunked": "4\r\nhalf\r\n"} {
		t.Run(header, func(t *testing.T) {
			call(t, echo("a"), func(c *caller) {
				c.post(header)
				c.say(start)
				c.stall()
				if got := c.hear(http.StatusRequestTimeout, 1000); !strings.Contains(got, "request_timeout") {
					c.t.Errorf("got %s", got)
				}
			})
		})
	}
}

// The server reads on in a body that the handler has left.
func TestAStalledClientThatHasItsAnswerHoldsUpNoShutdown(t *testing.T) {
	call(t, echo("a"), func(c *caller) {
		c.post("Origin: https://other.example\r\nContent-Length: 100000")
		c.hear(http.StatusForbidden, 1000)
		ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
		defer cancel()
		testenv.Must(c.t, c.Shutdown(ctx))
	})
}

func TestASlowClientIsNotCutOff(t *testing.T) {
	const pause = 59 * time.Second
	body := strings.Repeat("x", 2*shortBody)
	call(t, echo("a"), func(c *caller) {
		c.post("Transfer-Encoding: chunked")
		c.say(fmt.Sprintf("%x\r\n", len(body)))
		for range 4 {
			time.Sleep(pause)
			c.say(body[:len(body)/4])
		}
		c.say("\r\n0\r\n\r\n")
		c.hear(http.StatusOK, 0)
		for range 10 {
			time.Sleep(pause)
			_, err := c.Discard(100)
			testenv.Must(c.t, err)
		}
		if s := c.table.Traffic("a"); s.Open != 1 {
			c.t.Errorf("the traffic is %+v", s)
		}
	})
}

func TestAClientMayWaitForItsWorkerWithoutLimit(t *testing.T) {
	body := strings.Repeat("x", 10*bufferSize)
	call(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Hour)
		n, _ := io.Copy(io.Discard, r.Body)
		for _, word := range []any{"read ", n} {
			time.Sleep(time.Hour)
			fmt.Fprint(w, word)
			w.(http.Flusher).Flush()
		}
	}, func(c *caller) {
		for _, body := range []string{body, "short", ""} { // on one connection
			c.post(fmt.Sprint("Content-Length: ", len(body)))
			if body != "" {
				c.say(body)
			}
			if got, want := c.hear(http.StatusOK, 100), fmt.Sprint("read ", len(body)); got != want {
				c.t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestAnUploadMayPauseWhileItsAnswerFlows(t *testing.T) {
	call(t, func(w http.ResponseWriter, _ *http.Request) {
		conn := http.NewResponseController(w)
		_ = conn.EnableFullDuplex()
		for range 5 {
			time.Sleep(50 * time.Second)
			fmt.Fprint(w, "x")
			_ = conn.Flush()
		}
	}, func(c *caller) {
		c.post("Transfer-Encoding: chunked")
		if got := c.hear(http.StatusOK, 5); got != "xxxxx" {
			c.t.Errorf("got %q", got)
		}
	})
}

func TestAWebSocketMayBeQuiet(t *testing.T) {
	call(t, func(w http.ResponseWriter, _ *http.Request) {
		conn := upgrade(w)
		_, _ = io.Copy(conn, conn)
	}, func(c *caller) {
		c.post(upgradeHeader)
		c.hear(http.StatusSwitchingProtocols, 0)
		time.Sleep(time.Hour)
		c.say("hello\n")
		if got, err := c.ReadString('\n'); got != "hello\n" {
			c.t.Errorf("got %q, %v", got, err)
		}
	})
}
