package serving

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
)

// runBareProxy is httputil.ReverseProxy as it comes, but for keeping enough connections.
func runBareProxy() {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv("TARGET")})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 1000}
	log.Fatal(http.ListenAndServe(os.Getenv("LISTEN"), proxy))
}

func startProxy(b *testing.B, address string, cmd *exec.Cmd) string {
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	testenv.Must(b, cmd.Start())
	b.Cleanup(func() {
		testenv.Must(b, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait() // it was told to end
	})
	bellowstest.Eventually(b, cmd.Path+" to listen", func() bool { return testenv.Accepts(address) })
	return address
}

func startBareProxy(b *testing.B, target string) string {
	self, err := os.Executable()
	testenv.Must(b, err)
	address, cmd := testenv.FreeAddr(b), exec.Command(self, "bare-proxy")
	cmd.Env = append(os.Environ(), "LISTEN="+address, "TARGET="+target)
	return startProxy(b, address, cmd)
}

func startNginx(b *testing.B, program, target string) string {
	address, dir := testenv.FreeAddr(b), b.TempDir()
	testenv.Must(b, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, `
daemon off; pid nginx.pid; worker_processes auto; events {}
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream worker { server %s; keepalive 100; keepalive_requests 100000000; }
  server { listen %s; location / { proxy_pass http://worker; proxy_http_version 1.1; proxy_set_header Connection ""; } }
}`, target, address), 0o600))
	return startProxy(b, address, exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
}

// load has some clients post one small request after another for a while, and returns how long each took.
func load(b *testing.B, address string, clients int, length time.Duration) (took []time.Duration) {
	const body = `{"model": "w", "input": "a short request"}`
	request := fmt.Appendf(nil, "POST /id HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", address, len(body), body)
	var all sync.WaitGroup
	each, end := make([][]time.Duration, clients), time.Now().Add(length)
	for i := range clients {
		conn, err := net.Dial("tcp", address)
		testenv.Must(b, err)
		all.Go(func() {
			defer conn.Close()
			in := bufio.NewReader(conn)
			for began := time.Now(); began.Before(end); began = time.Now() {
				_, _ = conn.Write(request) // the read would fail too
				response, err := http.ReadResponse(in, nil)
				if err != nil || response.StatusCode != http.StatusOK {
					b.Errorf("%s answered %v, %v", address, response, err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
				each[i] = append(each[i], time.Since(began))
			}
		})
	}
	all.Wait()
	return slices.Concat(each...)
}

func median[T time.Duration | float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// BenchmarkProxy puts each proxy in front of the same worker. They take short
// turns in each iteration, so that a busy machine slows them all alike.
func BenchmarkProxy(b *testing.B) {
	const clients, turn = 32, 250 * time.Millisecond
	s := startSite(b, "local", "min: 1, slots: 64")
	worker := s.WaitPool("w", "its worker", func(p status.Pool) bool { return p.Idle == 1 }).Executors[0].Endpoint
	targets := map[string]string{"direct": worker, "bellows": s.address, "bare": startBareProxy(b, worker)}
	if program, err := exec.LookPath("nginx"); err == nil {
		targets["nginx"] = startNginx(b, program, worker)
	}
	rates, latencies := map[string][]float64{}, map[string][]time.Duration{}
	for b.Loop() {
		for name, address := range targets {
			rates[name] = append(rates[name], float64(len(load(b, address, clients, turn)))/turn.Seconds())
			latencies[name] = append(latencies[name], load(b, address, 1, turn/2)...)
		}
	}
	for name := range targets {
		b.ReportMetric(median(rates[name]), name+"-requests/s")
		b.ReportMetric(milliseconds(median(latencies[name])-median(latencies["direct"])), name+"-added-ms")
	}
}

// BenchmarkColdStart times from a new worker's listening to the client's having its answer.
func BenchmarkColdStart(b *testing.B) {
	s := startSite(b, "local", "env: {LOAD: 1s}")
	var late, whole []time.Duration
	for b.Loop() {
		began := time.Now()
		since, err := strconv.ParseInt(s.ask("/since"), 10, 64)
		testenv.Must(b, err)
		late, whole = append(late, time.Since(time.Unix(0, since))), append(whole, time.Since(began)-time.Second)
		s.WaitPool("w", "the pool to empty", func(p status.Pool) bool { return p.Live == 0 })
	}
	b.ReportMetric(milliseconds(median(late)), "median-ms")
	b.ReportMetric(milliseconds(slices.Max(late)), "slowest-ms")
	b.ReportMetric(milliseconds(median(whole)), "beyond-loading-ms")
}

// BenchmarkHeld has 5,000 requests wait at once, and then lets the pool grow.
func BenchmarkHeld(b *testing.B) {
	const held = 5000
	s := startSite(b, "local", "slots: 64")
	var answered atomic.Int64
	var resident int
	for b.Loop() {
		_, err := s.Client.Scale(b.Context(), "w", 0)
		testenv.Must(b, err)
		var requests sync.WaitGroup
		for range held {
			requests.Go(func() {
				if answer, err := s.post("/stream", "held"); err == nil && answer == wholeAnswer("held") {
					answered.Add(1)
				}
			})
		}
		s.waitForTraffic(held, 0)
		process, err := procfs.NewProc(s.PID())
		testenv.Must(b, err)
		stat, err := process.Stat()
		testenv.Must(b, err)
		resident = stat.ResidentMemory()
		_, err = s.Client.Auto(b.Context(), "w")
		testenv.Must(b, err)
		requests.Wait()
	}
	b.ReportMetric(float64(answered.Load())/float64(b.N), "answered")
	b.ReportMetric(float64(resident)/(1<<20), "resident-MiB")
}
