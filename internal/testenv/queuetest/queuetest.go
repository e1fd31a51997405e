// Package queuetest starts real queue servers for a test, on loopback ports of their own.
package queuetest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/bellows/bellows/internal/testenv"
)

// Serve runs cmd until the test ends, and returns once address accepts connections.
func Serve(t testing.TB, cmd *exec.Cmd, address string) {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	testenv.Must(t, err)
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = cmp.Or(cmd.Dir, filepath.Dir(output.Name())), output, output
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setpgid = true
	testenv.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have gone
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if testenv.Accepts(address) {
			return
		}
	}
	said, _ := os.ReadFile(output.Name())
	t.Fatalf("%s did not start:\n%s", cmd.Path, said)
}

// Port returns the port of a host:port.
func Port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// A Redis is a running server.
type Redis struct {
	// Address is its host:port, and URL that of database 0.
	Address, URL string
	t            testing.TB
	conn         redis.Conn
}

// StartRedis starts a server with further flags.
func StartRedis(t testing.TB, flags ...string) *Redis {
	t.Helper()
	address := testenv.FreeAddr(t)
	flags = append([]string{"--bind", "127.0.0.1", "--port", Port(address), "--save", ""}, flags...)
	Serve(t, exec.Command(testenv.Require(t, "redis-server"), flags...), address)
	conn, err := redis.Dial("tcp", address)
	testenv.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Redis{address, "redis://" + address + "/0", t, conn}
}

// Do runs a command that must succeed.
func (r *Redis) Do(command string, args ...any) any {
	r.t.Helper()
	reply, err := r.conn.Do(command, args...)
	testenv.Must(r.t, err)
	return reply
}

// Int is Do for a command that answers with a number.
func (r *Redis) Int(command string, args ...any) int {
	r.t.Helper()
	n, err := redis.Int(r.Do(command, args...), nil)
	testenv.Must(r.t, err)
	return n
}

// Strings is Do for a command that answers with a list.
func (r *Redis) Strings(command string, args ...any) []string {
	r.t.Helper()
	list, err := redis.Strings(r.Do(command, args...), nil)
	testenv.Must(r.t, err)
	return list
}

// Commands counts the commands that the server runs during f.
func (r *Redis) Commands(f func()) (n int) {
	r.t.Helper()
	r.Do("CONFIG", "RESETSTAT")
	f()
	_, stat, _ := strings.Cut(fmt.Sprintf("%s", r.Do("INFO", "stats")), "total_commands_processed:")
	_, err := fmt.Sscan(stat, &n)
	testenv.Must(r.t, err)
	return n - 1 // the reset itself
}

// StartRabbitMQ starts a server with further lines of rabbitmq.conf, and returns its host:port.
func StartRabbitMQ(t testing.TB, settings ...string) string {
	t.Helper()
	dir, address, mapper := t.TempDir(), testenv.FreeAddr(t), testenv.FreeAddr(t)
	// Erlang would otherwise leave its port mapper running.
	Serve(t, exec.Command(testenv.Require(t, "epmd"), "-address", "127.0.0.1", "-port", Port(mapper)), mapper)
	settings = append(settings, "listeners.tcp.1 = "+address, "distribution.listener.interface = 127.0.0.1")
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(strings.Join(settings, "\n")+"\n"), 0o600))
	// The one on the PATH is a wrapper that changes user.
	server := exec.Command(testenv.Require(t, "/usr/lib/rabbitmq/bin/rabbitmq-server"))
	server.Env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_PORT="+Port(mapper),
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT="+Port(testenv.FreeAddr(t)),
		"RABBITMQ_CONFIG_FILE="+dir+"/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE="+dir+"/plugins",
		"RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none +sbwtdcpu none +sbwtdio none")
	Serve(t, server, address)
	return address
}

// A Python is an installation with RQ and Celery.
type Python struct {
	Name string
	// Bin holds python3, rq and celery.
	Bin string
}

// Pythons returns Debian's installation, and the newer one that has Huey and is on the PATH.
func Pythons(t testing.TB) []Python {
	return []Python{
		{"debian", filepath.Dir(testenv.Require(t, "/usr/bin/rq"))},
		{"conda", filepath.Dir(testenv.Require(t, "huey_consumer"))},
	}
}

// Run runs a script that must succeed.
func (p Python) Run(t testing.TB, script string, args ...string) {
	t.Helper()
	if output, err := exec.Command(filepath.Join(p.Bin, "python3"), append([]string{"-c", script}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
