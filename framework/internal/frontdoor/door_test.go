package frontdoor

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/bellows/bellows/framework/internal/dispatch"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/reason"
)

// A rig is a door with no scheduler behind it: the test gives the routes.
type rig struct {
	*Server
	t   *testing.T
	url string
}

// newRig makes one pool for each of settings, named a, b and so on.
func newRig(t *testing.T, settings ...spec.Serve) *rig {
	return newRigAt(t, testenv.FreeAddr(t), func(*Server) {}, settings...)
}

func newRigAt(t *testing.T, address string, adjust func(*Server), settings ...spec.Serve) *rig {
	t.Setenv(spec.ServeTokenVariable, "")
	var config spec.Framework
	for i, s := range settings {
		s.Listen = address
		config.Pools = append(config.Pools, spec.Pool{Name: string(rune('a' + i)), Serve: &s})
	}
	pools, table := config.WithDefaults().Pools, dispatch.New(func() {})
	table.Reset(pools)
	why := func(string) []reason.Reason { return []reason.Reason{{Message: "last failure", Quote: "hunter2"}} }
	x := &rig{New(table, why, slog.New(slog.DiscardHandler)), t, "http://" + address}
	adjust(x.Server)
	testenv.Must(t, x.Listen(pools))
	t.Cleanup(x.Close)
	return x
}

func (x *rig) route(pool, address string) {
	x.table.Apply(time.Now(), nil, []dispatch.Route{{ID: address, Pool: pool, Address: address, Slots: 1}}, nil)
}

func (x *rig) worker(pool string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	x.t.Cleanup(server.Close)
	x.route(pool, server.Listener.Addr().String())
}

// echo answers with its name and the request's body.
func echo(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, name, " ", string(body))
	}
}

func (x *rig) request(ctx context.Context, method, path string, body io.Reader, header ...string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, x.url+path, body)
	testenv.Must(x.t, err)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host = r.Header.Get("Host")
	return r
}

// send returns "STATUS BODY", or the error. It does not wait for that.
func send(r *http.Request) <-chan string {
	answer := make(chan string, 1)
	go func() {
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
		if err != nil {
			answer <- err.Error()
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if after := response.Header.Get("Retry-After"); after != "" {
			body = fmt.Append(body, "Retry-After: ", after)
		}
		answer <- fmt.Sprint(response.StatusCode, " ", string(body))
	}()
	return answer
}

func (x *rig) do(method, path, body string, header ...string) <-chan string {
	return send(x.request(x.t.Context(), method, path, strings.NewReader(body), header...))
}

func (x *rig) expect(answer <-chan string, parts ...string) string {
	x.t.Helper()
	got := <-answer
	for _, part := range parts {
		if !strings.Contains(got, part) {
			x.t.Errorf("got %.200q, want %.200q in it", got, part)
		}
	}
	return got
}

func (x *rig) waitFor(waiting, open int) {
	x.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		s := x.table.Traffic("a")
		if s.Waiting == waiting && s.Open == open {
			return
		}
		if time.Now().After(deadline) {
			x.t.Fatalf("%d wait and %d are open, want %d and %d", s.Waiting, s.Open, waiting, open)
		}
	}
}

func TestTheWorkerSeesTheRequestAsItWasSent(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintln(w, r.Method, r.RequestURI, r.Host, r.Header.Get("Authorization"), r.Header.Get("X-Forwarded-For"))
	})
	x.expect(x.do("PATCH", "/a%2Fb//../c?x=1;y=%zz", "", "Host", "localhost:1", "Authorization", "own"),
		"418 PATCH /a%2Fb//../c?x=1;y=%zz localhost:1 own 127.0.0.1")
	x.expect(x.do("GET", "/v1/models", ""), "418")
}

func TestUploadAndAnswerStreamAtOnce(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", func(w http.ResponseWriter, r *http.Request) {
		conn := http.NewResponseController(w)
		_ = conn.EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); conn.Flush() == nil && lines.Scan(); {
			fmt.Fprintln(w, strings.ToUpper(lines.Text()))
		}
	})
	upload, write := io.Pipe()
	defer write.Close()
	response, err := new(http.Transport).RoundTrip(x.request(t.Context(), "POST", "/", upload))
	testenv.Must(t, err)
	defer response.Body.Close()
	answer := bufio.NewScanner(response.Body)
	for _, word := range []string{"one", "two"} {
		if fmt.Fprintln(write, word); !answer.Scan() || answer.Text() != strings.ToUpper(word) {
			t.Fatalf("got %q, %v for %s", answer.Text(), answer.Err(), word)
		}
	}
}

func TestAnAnswerOfKnownLengthStreamsToo(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	response, err := new(http.Transport).RoundTrip(x.request(t.Context(), "GET", "/", nil))
	testenv.Must(t, err)
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "first\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestAWebSocketHoldsItsSlotAndAShutdown(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", websocket.Handler(func(c *websocket.Conn) { _, _ = io.Copy(c, c) }).ServeHTTP)
	socket, err := websocket.Dial("ws"+strings.TrimPrefix(x.url, "http"), "", x.url)
	testenv.Must(t, err)
	x.waitFor(0, 1)

	impatient, cancel := context.WithTimeout(t.Context(), 2*acceptedGrace)
	defer cancel()
	if x.Shutdown(impatient) == nil {
		t.Error("the shutdown did not wait")
	}
	var got string
	testenv.Must(t, websocket.Message.Send(socket, "hello"))
	if testenv.Must(t, websocket.Message.Receive(socket, &got)); got != "hello" {
		t.Errorf("got %q", got)
	}
	testenv.Must(t, socket.Close())
	testenv.Must(t, x.Shutdown(t.Context()))
	x.waitFor(0, 0)
}

func TestAClientThatHangsUpFreesItsPlace(t *testing.T) {
	x := newRig(t, spec.Serve{})
	started, cancelled := make(chan struct{}), make(chan struct{})
	x.worker("a", func(_ http.ResponseWriter, r *http.Request) {
		close(started)
		<-r.Context().Done()
		close(cancelled)
	})
	open, hangUpOpen := context.WithCancel(t.Context())
	send(x.request(open, "GET", "/", nil))
	<-started
	waiting, hangUpWaiting := context.WithCancel(t.Context())
	send(x.request(waiting, "POST", "/", bytes.NewReader(make([]byte, 10*maxInMemory))))
	x.waitFor(1, 1)

	hangUpWaiting()
	x.waitFor(0, 1)
	hangUpOpen()
	<-cancelled
	if x.waitFor(0, 0); x.table.Traffic("a").Cancelled != 2 {
		t.Errorf("the traffic is %+v", x.table.Traffic("a"))
	}
}

func TestARequestGoesElsewhereOnlyIfItCannotHaveArrived(t *testing.T) {
	x := newRig(t, spec.Serve{})
	for _, size := range []int{0, 10, 10 * maxInMemory, 2 * maxReadAhead} {
		x := newRig(t, spec.Serve{})
		body := strings.Repeat("0123456789", size/10)
		answer := x.do("POST", "/", body)
		x.waitFor(1, 0)
		x.route("a", testenv.FreeAddr(t))
		x.worker("a", echo("second"))
		x.expect(answer, "200 second "+body)
	}

	var received atomic.Int32
	for range 2 {
		x.worker("a", func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/break" {
				received.Add(1)
				panic(http.ErrAbortHandler)
			}
		})
	}
	x.expect(x.do("GET", "/", ""), "200") // the next reuses its connection
	if x.expect(x.do("GET", "/break", ""), "502", "worker_failed"); received.Load() != 1 {
		t.Errorf("it was received %d times", received.Load())
	}
}

// The worker does as llama.cpp does, but waits to close until the worst moment.
func TestAWorkerMayCloseItsConnectionAfterAStream(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", func(w http.ResponseWriter, _ *http.Request) {
		conn, next, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n5\r\ndata:\r\n0\r\n\r\n")
		_, _ = next.Peek(1)
	})
	for range 2 {
		x.expect(x.do("POST", "/", ""), "200 data:")
	}
}

func TestAnAnswerThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	x := newRig(t, spec.Serve{})
	x.worker("a", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	response, err := new(http.Transport).RoundTrip(x.request(t.Context(), "GET", "/", nil))
	testenv.Must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("%q looked whole", body)
	}
	if x.waitFor(0, 0); x.table.Traffic("a").Failed != 1 {
		t.Errorf("the traffic is %+v", x.table.Traffic("a"))
	}
}

func TestTheModelChoosesThePool(t *testing.T) {
	x := newRig(t, spec.Serve{}, spec.Serve{Model: "org/large"})
	x.expect(x.do("GET", "/v1/models", ""), `200 {"data":[{"created":0,"id":"a",`, `"id":"org/large"`)
	x.expect(x.do("GET", "/v1/models/org/large", ""), `200 {"created":0,"id":"org/large"`)
	x.expect(x.do("POST", "/", `{"model": "c"}`), "404", "only a, org/large")
	x.expect(x.do("POST", "/", `{"input": {"model": "a"}}`), "400", "model_required")

	x.worker("a", echo("a"))
	x.worker("b", echo("b"))
	late := `{"image": "` + strings.Repeat("x", 3<<20) + `", "model": "org/large", "more": "` + strings.Repeat("y", 1<<20) + `"}`
	x.expect(x.do("POST", "/", late), "200 b "+late)
	x.expect(x.do("POST", "/", `{"model": "a"}`), `200 a {"model": "a"}`)
	x.expect(x.do("GET", "/metrics?model=a", ""), "200 a")

	var upload strings.Builder
	form := multipart.NewWriter(&upload)
	testenv.Must(t, form.WriteField("file", strings.Repeat("z", 1<<20)))
	testenv.Must(t, form.WriteField("model", "org/large"))
	testenv.Must(t, form.Close())
	x.expect(x.do("POST", "/", upload.String(), "Content-Type", form.FormDataContentType()), "200 b "+upload.String())

	if testenv.Must(t, x.Shutdown(t.Context())); x.spooled.Load() != 0 {
		t.Errorf("%d bytes are still counted as in files", x.spooled.Load())
	}
}

func TestALoneModelGetsWhatNamesNoOther(t *testing.T) {
	x := newRig(t, spec.Serve{Model: "small"})
	x.worker("a", echo("a"))
	x.expect(x.do("POST", "/", "plain text"), "200 a plain text")
	x.expect(x.do("POST", "/", `{"model": "large"}`), "404")
}

func TestABodyThatCannotBeKept(t *testing.T) {
	body := `{"text": "` + strings.Repeat("x", 10*maxInMemory) + `", "model": "a"}`
	shared, alone := newRig(t, spec.Serve{}, spec.Serve{}), newRig(t, spec.Serve{})
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	shared.expect(shared.do("POST", "/", body), "503", "no room")

	answer := alone.do("POST", "/", body)
	alone.waitFor(1, 0)
	alone.worker("a", echo("a"))
	alone.expect(answer, "200 a "+body)
}

func TestRefusalsGiveTheCauseButNoOutput(t *testing.T) {
	x := newRig(t, spec.Serve{MaxQueued: 1}, spec.Serve{QueueTimeout: time.Millisecond})
	waiting := x.do("GET", "/?model=a", "")
	x.waitFor(1, 0)
	all := x.expect(x.do("GET", "/?model=a", ""), "503", "max_queued is 1", "Retry-After: 5")
	all += x.expect(x.do("GET", "/?model=b", ""), "503", "queue_timeout", "last failure", "Retry-After: 5")

	why := reason.Reason{Code: reason.CommandExited, Message: "it exited", Quote: "hunter2"}
	x.table.Apply(time.Now(), nil, nil, []dispatch.Refusal{{Pool: "a", Why: why, Until: time.Now()}})
	if all += x.expect(waiting, "503", "it exited", "command_exited", "Retry-After: 1"); strings.Contains(all, "hunter2") {
		t.Errorf("a worker's output is shown: %s", all)
	}
}

func TestRequestsLeaveTheSchedulerSomeFiles(t *testing.T) {
	var usual syscall.Rlimit
	testenv.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	restore := func() { testenv.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }
	defer restore()
	const room = 100
	testenv.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: room * filesPerRequest, Max: usual.Max}))
	x := newRig(t, spec.Serve{QueueTimeout: time.Minute})
	restore() // the clients need files too

	var held []<-chan string
	for range room {
		held = append(held, x.do("GET", "/", ""))
	}
	x.waitFor(room, 0)
	x.expect(x.do("GET", "/", ""), "503", "queue_full", "open files", "Retry-After: 5")
	x.worker("a", echo("a"))
	for _, answer := range held {
		x.expect(answer, "200 a")
	}
	x.expect(x.do("GET", "/", ""), "200 a")
}

func TestWhoIsLetIn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	testenv.Must(t, os.WriteFile(file, []byte("secret\n"), 0o600))
	for _, tc := range []struct {
		settings spec.Serve
		header   []string
		want     string
	}{
		{spec.Serve{}, nil, "200"},
		{spec.Serve{}, []string{"Host", "localhost:1", "Origin", "http://localhost:1"}, "200"},
		{spec.Serve{}, []string{"Host", "rebound.example"}, "403"},
		{spec.Serve{}, []string{"Origin", "https://other.example"}, "403"},
		{spec.Serve{}, []string{"Sec-Fetch-Site", "cross-site"}, "403"},
		{spec.Serve{Public: true}, []string{"Host", "gpu.example", "Origin", "https://other.example"}, "200"},
		{spec.Serve{TokenFile: file}, nil, "401"},
		{spec.Serve{TokenFile: file}, []string{"Authorization", "Bearer wrong"}, "401"},
		{spec.Serve{TokenFile: file}, []string{"Authorization", "Bearer secret", "Host", "gpu.example"}, `200 sees ""`},
	} {
		x := newRig(t, tc.settings)
		x.worker("a", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "sees %q", r.Header.Get("Authorization")) })
		if got := <-x.do("GET", "/", "", tc.header...); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%+v with %q: got %s, want %s", tc.settings, tc.header, got, tc.want)
		}
	}
}
