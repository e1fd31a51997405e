//go:build integration

package workers

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/testenv/queuetest"
)

// A kind is an unedited worker of testdata, and the pool that runs it.
type kind struct {
	name string
	// module is the worker's, and has a function to submit a job.
	module string
	// settings are lines of the pool, in which $BROKER is replaced. Without them, they are the manual's recipe of that name.
	command, settings string
	// server starts what it needs besides Redis, and tells the environment.
	server func(testing.TB)
	// newer chooses conda-forge's Python and libraries over Debian's.
	newer bool
}

var (
	onList     = kind{name: "list", module: "with_list", settings: "busy: redis\ndemand: {redis: {url: $BROKER, list: jobs}}"}
	onStream   = kind{name: "stream", module: "with_stream", settings: "busy: redis\ndemand: {redis: {url: $BROKER, stream: jobs, group: workers}}"}
	twoLoops   = kind{name: "two-loops", module: "with_list", command: "python3 with_list.py & python3 with_list.py; wait", settings: "slots: 2\n" + onList.settings}
	onRQ       = kind{name: "rq", module: "with_rq", command: `rq worker --url "$REDIS_URL"`, settings: "demand: {rq: $BROKER}"}
	onCelery   = kind{name: "celery", module: "with_celery", command: "celery --app with_celery worker", settings: "demand: {celery: $BROKER}"}
	onRabbitMQ = kind{name: "pika", module: "with_pika", settings: "stop: {graceful: true}\ndemand: {rabbitmq: {url: $BROKER, queue: jobs}}", server: startRabbitMQ}
	// The times in Huey's schedule depend on the zone.
	onHuey = kind{name: "huey", module: "with_huey", command: "huey_consumer with_huey.huey", newer: true, server: func(t testing.TB) { t.Setenv("TZ", "EST5") }}

	builtIn = []kind{
		onList, onStream, onRQ, onRQ.newest(), onRabbitMQ,
		onCelery, onCelery.newest(), onCelery.overAMQP(), onCelery.overAMQP().newest(),
	}
	recipes = []kind{
		onHuey,
		{name: "postgres", module: "with_postgres", server: startPostgres},
		{name: "nats", module: "with_nats", server: startNATS},
	}
)

func (k kind) newest() kind {
	k.name, k.newer = k.name+"-newer", true
	return k
}

func (k kind) overAMQP() kind {
	k.name, k.server = k.name+"-amqp", startRabbitMQ
	return k
}

// prefixed has a Celery application set global_keyprefix.
func (k kind) prefixed() kind {
	k.name, k.settings = k.name+"-prefixed", `demand: {celery: {url: $BROKER, global_keyprefix: "shop:"}}`
	k.server = func(t testing.TB) { t.Setenv("KEY_PREFIX", "shop:") }
	return k
}

func (k kind) with(name, flags string, settings ...string) kind {
	k.name, k.command, k.settings = k.name+"-"+name, k.command+flags, strings.Join(append(settings, k.settings), "\n")
	return k
}

func startRabbitMQ(t testing.TB) { t.Setenv("BROKER", "amqp://"+queuetest.StartRabbitMQ(t)) }

func startNATS(t testing.TB) {
	address, monitor := testenv.FreeAddr(t), testenv.FreeAddr(t)
	queuetest.Serve(t, exec.Command(testenv.Require(t, "nats-server"), "--jetstream", "--store_dir", ".",
		"--addr", "127.0.0.1", "--port", queuetest.Port(address), "--http_port", queuetest.Port(monitor)), address)
	t.Setenv("NATS_PORT", queuetest.Port(address))
	t.Setenv("NATS_MONITOR", "http://"+monitor)
}

func startPostgres(t testing.TB) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb, address := testenv.Require(t, cmp.Or(append(found, "initdb")...)), testenv.FreeAddr(t)
	// PostgreSQL refuses to run as root, and no other user can enter t.TempDir.
	dir, err := os.MkdirTemp("", "postgres")
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(dir)) })
	var as syscall.SysProcAttr
	if owner, err := user.Lookup("postgres"); err == nil && os.Getuid() == 0 {
		id, _ := strconv.Atoi(owner.Uid)
		as.Credential = &syscall.Credential{Uid: uint32(id)}
		testenv.Must(t, os.Chown(dir, id, -1))
	}
	server := exec.Command("sh", "-c", `"$0" --no-sync --auth trust --username postgres data &&
		exec "${0%/*}/postgres" -D data -F -h 127.0.0.1 -k "" -p "$1"`, initdb, queuetest.Port(address))
	server.Dir, server.SysProcAttr = dir, &as
	queuetest.Serve(t, server, address)
	t.Setenv("PGHOST", "127.0.0.1")
	t.Setenv("PGPORT", queuetest.Port(address))
	t.Setenv("PGUSER", "postgres")
	bellowstest.Eventually(t, "PostgreSQL", func() bool { return exec.Command("pg_isready").Run() == nil })
}

// A rig is a pool of one kind, on servers of its own.
type rig struct {
	*example
	kind
	store *queuetest.Redis
}

func forEach(t *testing.T, kinds []kind, test func(*testing.T, *rig)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) { test(t, startRig(t, k)) })
	}
}

func startRig(t testing.TB, k kind) *rig {
	bellowstest.Binary(t)
	python := queuetest.Pythons(t)[0]
	if k.newer {
		python = queuetest.Pythons(t)[1]
	}
	t.Setenv("PATH", python.Bin+":"+os.Getenv("PATH"))
	r := &rig{example: &example{t: t}, kind: k, store: startRedis(t)}
	t.Setenv("BROKER", r.store.URL)
	if k.server != nil {
		k.server(t)
	}
	if k.settings == "" {
		page, err := os.ReadFile("../../docs/queues.md")
		testenv.Must(t, err)
		r.settings = regexp.MustCompile("(?s)# " + k.name + "\n.*?\n```").FindString(string(page))
		r.settings = strings.TrimSuffix(r.settings, "```")
	}
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata")))
	r.configure(dir)
	r.start(dir)
	return r
}

func (r *rig) configure(dir string, lines ...string) {
	lines = append(lines, "name: workers", "max: 4", "resources: {gpus: 1}",
		"command: "+cmp.Or(r.command, "python3 "+r.module+".py"), strings.ReplaceAll(r.settings, "$BROKER", strconv.Quote(os.Getenv("BROKER"))))
	bellowstest.WriteConfig(r.t, dir, "local: {gpus: [0, 1, 2, 3]}\npools:\n  - "+strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n    "))
}

func (r *rig) start(dir string) {
	r.Scheduler = bellowstest.Run(r.t, dir)
	r.WaitConnected()
}

// send gives jobs that wait so many seconds to a function of the module.
func (r *rig) send(function string, count int, seconds float64) {
	r.t.Helper()
	args := []string{"-c", fmt.Sprintf("import sys, %s as m\nfor job in sys.argv[1:]: m.%s(job)", r.module, function)}
	for range count {
		name := fmt.Sprint("job", len(r.pushed))
		r.pushed, args = append(r.pushed, name), append(args, fmt.Sprint(name, " ", seconds))
	}
	r.output("python3", args...)
}

func (r *rig) count(list string) int { return r.store.Int("LLEN", list) }

// waitForAll waits until every job is in the list "started" or "finished".
func (r *rig) waitForAll(list string) {
	r.t.Helper()
	bellowstest.Eventually(r.t, "all jobs to have "+list, func() bool { return r.count(list) >= len(r.pushed) })
}

func (r *rig) auto() {
	_, err := r.Client.Auto(r.t.Context(), pool)
	testenv.Must(r.t, err)
}

func (r *rig) checkEachJobRanOnce() status.Pool {
	r.t.Helper()
	r.waitForAll("finished")
	r.scale(0)
	p := r.checkEachJobFinishedOnce()
	if n := r.count("started"); n != len(r.pushed) {
		r.t.Errorf("%d jobs started %d times", len(r.pushed), n)
	}
	return p
}
