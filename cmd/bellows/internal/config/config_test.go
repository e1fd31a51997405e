package config

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/celery"
	"github.com/bellows/bellows/autoscale/demand/dask"
	"github.com/bellows/bellows/autoscale/demand/prometheus"
	"github.com/bellows/bellows/autoscale/demand/rabbitmq"
	"github.com/bellows/bellows/autoscale/demand/redis"
	"github.com/bellows/bellows/autoscale/demand/rq"
	"github.com/bellows/bellows/autoscale/demand/spark"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/offers"
)

var update = flag.Bool("update", false, "rewrite the expected output")

var testLocations = locations{file: "/etc/bellows", work: "/srv", home: "/home/me", executable: "/usr/bin/bellows"}

func mustParse(t testing.TB, text string, flags ...Flag) *Config {
	t.Helper()
	c, problems := parse([]byte(text), flags, testLocations)
	if len(problems) > 0 {
		t.Fatalf("%v\nin:\n%.2000s", &Error{Problems: problems}, text)
	}
	return c
}

func describe(t testing.TB, c *Config) string {
	t.Helper()
	text, err := c.Describe()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// onePool is a file whose only pool has these further keys, from line 5 on.
func onePool(lines ...string) string {
	return "pools:\n  - <<: {name: w, busy: usage}\n    command: work\n    max: 4\n    " + strings.Join(lines, "\n    ") + "\n"
}

func TestEveryKeyTakesEffect(t *testing.T) {
	const golden = "testdata/everything.checked.yaml"
	c := mustParse(t, readFile(t, "testdata/everything.yaml"))
	got := describe(t, c)
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, golden), got); diff != "" {
		t.Errorf("settings in effect (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(got, describe(t, mustParse(t, got))); diff != "" {
		t.Errorf("the description does not read back as itself:\n%s", diff)
	}

	pools := c.Framework().Pools
	want := spec.Worker{
		Command: []string{"python", "worker.py", "--batch", "010"},
		Env:     map[string]string{"QUEUE": "jobs"},
		Dir:     "app", User: "worker", Image: "registry.example.com/team/worker:1.2",
		URIs: []spec.URI{{Value: "https://example.com/app.tgz"}, {Value: "/opt/tool", Executable: true, KeepPacked: true, Cache: true}},
		Resources: offers.Request{
			CPUs: 2 * offers.Unit, Mem: 4096 * offers.Unit, Disk: 512 * offers.Unit, Ports: 2,
			Devices: map[string]int{"gpu": 1, "fpga": 1},
		},
		Devices: spec.Devices{Script: "./gpus.sh", ResourcesFile: "gpus.json", Isolated: new(false), NoMask: true, Component: "spark.worker"},
		Busy:    spec.BusyLock,
		Stop:    spec.Stop{Signal: "INT", Graceful: true, Command: []string{"./stop"}, KillAfter: time.Hour},
		Ready:   spec.Ready{Command: []string{"/bin/sh", "-c", "test -e ready"}, Interval: 2 * time.Second},
	}
	if diff := cmp.Diff(want, pools[0].Worker); diff != "" {
		t.Errorf("worker (-want +got):\n%s", diff)
	}
	for i, want := range []demand.Source{
		demand.Command{Args: []string{"/bin/sh", "-c", "redis-cli llen $QUEUE"}, Dir: "/etc/bellows", Env: []string{"QUEUE=jobs"}},
		prometheus.Source{URL: "http://prometheus.example.com:9090", Query: "sum(queued)", RunningQuery: "sum(running)"},
		dask.Source{URL: "http://dask.example.com:8787"},
		spark.Source{Master: "http://spark.example.com:8080", Drivers: []string{"http://driver.example.com:4040"}},
		redis.Source{List: "jobs", Server: demand.Server{
			URL: "rediss://queue.example.com/1", PasswordFile: "/etc/bellows/redis",
			CAFile: "/etc/bellows/ca.pem", CertFile: "/etc/bellows/me.pem", KeyFile: "/etc/bellows/me.key",
		}},
		redis.Source{Server: demand.Server{URL: "unix:///run/redis.sock"}, Stream: "jobs", Group: "workers"},
		rq.Source{Server: demand.Server{URL: "redis://queue.example.com"}, Queues: []string{"default", "high"}},
		celery.Source{Server: demand.Server{URL: "amqp://queue.example.com//"}, Queues: []string{"celery"}},
		rabbitmq.Source{Server: demand.Server{URL: "amqp://queue.example.com/ml"}, Queue: "jobs"},
	} {
		if diff := cmp.Diff(want, pools[i].Demand.Source); diff != "" {
			t.Errorf("source of pool %d (-want +got):\n%s", i, diff)
		}
	}
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, onePool())
	f := c.Framework()
	got := []string{c.Master, c.Listen, c.State, f.Executor.Path, f.Pools[0].Worker.Dir}
	want := []string{"local", "127.0.0.1:7070", "/etc/bellows/bellows.state", "/usr/bin/bellows", "/srv"}
	if diff := cmp.Diff(want, got); diff != "" || f.Pools[0].Demand.Source != nil {
		t.Errorf("source = %v; defaults (-want +got):\n%s", f.Pools[0].Demand.Source, diff)
	}
	if dir := mustParse(t, "master: http://m:5050\n"+onePool()).Framework().Pools[0].Worker.Dir; dir != "" {
		t.Errorf("on Mesos, dir = %q, want the sandbox", dir)
	}
}

func TestFlagsWinAndAreRelativeToTheShell(t *testing.T) {
	c := mustParse(t, "state: kept\nexecutor: {path: bin/bellows}\n"+onePool(),
		Flag{"--state", []string{"state"}, "moved"}, Flag{"--ledger", []string{"executor", "ledger"}, "locks"})
	want := spec.Executor{Path: "/etc/bellows/bin/bellows", Ledger: "/srv/locks"}
	if got := c.Framework().Executor; c.State != "/srv/moved" || got != want {
		t.Errorf("state = %q, executor = %+v", c.State, got)
	}
}

func TestTextStaysAsWritten(t *testing.T) {
	c := mustParse(t, "local: {gpus: [00, 1.10, 1e3, 0x1f]}\n"+
		onePool("env: {A: 007, B: 1.10, C: yes, D: null, E: , F: 2024-01-02, G: ' x ', H: 1_000, I: ~, J: True, K: .inf, 1: !!str 2}"))
	if diff := cmp.Diff([]string{"00", "1.10", "1e3", "0x1f"}, c.Local.Devices["gpu"]); diff != "" {
		t.Error(diff)
	}
	want := map[string]string{
		"A": "007", "B": "1.10", "C": "yes", "D": "null", "E": "", "F": "2024-01-02",
		"G": " x ", "H": "1_000", "I": "~", "J": "True", "K": ".inf", "1": "2",
	}
	if diff := cmp.Diff(want, c.Framework().Pools[0].Worker.Env); diff != "" {
		t.Error(diff)
	}
}

func TestSpellingsAgree(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(onePool())
	for _, same := range [][]string{
		{
			onePool(), "\ufeff" + onePool(), utf16, strings.ReplaceAll(onePool(), "\n", "\r\n"), strings.ReplaceAll(onePool(), "\n", "\r"),
			"%YAML 1.2\n---\n" + onePool() + "...\n", "# caf\xe9\n\n---\n" + onePool(), onePool() + "---\n", onePool("env:", "stop:", "constraints:"),
			`{"pools": [{"name": "w", "command": "work", "busy": "usage", "max": "4"}]}`, "master: LOCAL\nlisten: 7070\nroles: '*'\n" + onePool("resources: {gpus: 0}"),
		},
		{
			onePool("resources: {mem: 4GiB}"), onePool("resources: {mem: 4Gi}"), onePool("resources: {mem: 4g}"), onePool("resources: {mem: 4 gib}"),
			onePool("resources: {mem: 4096}"), onePool("resources: {mem: 4GB}"), onePool("resources: {mem: 4096.0M}"), onePool("resources: {mem: 4\u00a0GiB}"),
		},
		{
			onePool("launch_timeout: 90m"), onePool("launch_timeout: 1h30m"), onePool("launch_timeout: 1.5 Hours"),
			onePool("launch_timeout: 1 hr 30 mins"), onePool("launch_timeout: 5400secs"), onePool("launch_timeout: 5400000ms"),
		},
		{onePool("resources: {cpus: 0.5}"), onePool("resources: {cpus: .5}"), onePool("resources: {cpus: 500m}")},
		{onePool("stop: {signal: INT, graceful: true}"), onePool("stop: {signal: sigint, graceful: Yes}")},
		{onePool("demand: {dask: {url: http://d:8787}, ttl: 1m}"), onePool("demand:", "  dask: d:8787", "  ttl: 60s")},
		{onePool("policy: {kind: spark}"), onePool("policy: Spark")},
		{"roles: [a, b]\nlocal: {gpus: [0, 1]}\n" + onePool(), "roles: a, b\nlocal: {gpus: '0,1'}\n" + onePool()},
		{
			"pools:\n- {name: a, command: work, busy: lock, max: 4}\n- {name: b, command: work, busy: lock, max: 2}\n",
			"pools:\n- &first {name: a, command: work, busy: lock, max: 4}\n- name: b\n  max: 2\n  <<: *first\n",
		},
	} {
		want := describe(t, mustParse(t, same[0]))
		for _, text := range same[1:] {
			if diff := cmp.Diff(want, describe(t, mustParse(t, text))); diff != "" {
				t.Errorf("%q differs from %q:\n%s", text, same[0], diff)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	t.Setenv(TokenVariable, "")
	t.Setenv(mesosPasswordVariable, "")
	t.Setenv(spec.ServeTokenVariable, "")
	serving := func(lines ...string) string { return strings.Replace(onePool(lines...), ", busy: usage", "", 1) }
	const second = "  - {name: x, command: work, max: 1, serve: {listen: 8000, model: %s}}\n"
	for _, tc := range []struct{ text, want string }{
		{serving("serve:"), `f:5: pools[0].serve.listen: is required`},
		{serving("serve: localhost"), `"localhost" is not an address to listen on; write it like 127.0.0.1:8000`},
		{serving("serve: 7070"), `127.0.0.1:7070 is the address of the API`},
		{serving("serve: 0.0.0.0:8000"), `0.0.0.0:8000 reaches beyond loopback`},
		{serving("serve: {listen: 8000, health: health}"), `f:5: pools[0].serve.health: must be a path`},
		{serving("serve: {listen: 8000, token: abc}"), `a secret does not belong in this file`},
		{serving("serve: {listen: 8000, public: true, token_file: t}"), `f:5: pools[0].serve.public: cannot go with`},
		{serving("serve: 8000", "demand: {command: echo 1}"), `f:6: pools[0].demand: cannot go with serve`},
		{onePool("serve: 8000"), `pools[0].busy: cannot go with serve`},
		{serving("serve: 8000") + fmt.Sprintf(second, "w"), `f:6: pools[1].serve.model: pool w already serves "w"`},
		{serving("serve: {listen: 8000, token_file: t}") + fmt.Sprintf(second, "x"), `f:6: pools[1].serve.listen: is shared with pool w`},
		{"", `f: pools: needs at least one pool`},
		{"just words", `f: must be a mapping`},
		{"pools:\n  name: w", `f:1: pools: must be a list`},
		{"pools:\n- name: w\n  command: work\n  busy: lock", `f:2: pools[0].max: is required`},
		{"pools:\n- name: w\n  max: 1\n  command: work", `f:2: pools[0].busy: is required`},
		{"pools:\n- name: w\n  max: 1\n  busy: lock", `f:2: pools[0].command: is required`},
		{onePool("sltos: 2"), `f:5: pools[0].sltos: unknown key; did you mean "slots"?`},
		{"Name: x\n" + onePool(), `f:1: Name: unknown key; did you mean "name"?`},
		{"xyzzy: 1\n" + onePool(), `f:1: xyzzy: unknown key; the keys here are name, master,`},
		{onePool("cooldown: 1m"), `f:5: pools[0].cooldown: unknown key; the keys here are`},
		{onePool("size: 1"), `f:5: pools[0].size: unknown key; the keys here are`},
		{onePool("schedule: {}"), `f:5: pools[0].schedule: unknown key; did you mean "min_schedule"?`},
		{"local: {ports: 7329-7320}\n" + onePool(), `f:1: local.ports: must be one range of ports`},
		{onePool("gpus: 1"), `f:5: pools[0].gpus: unknown key here; it belongs in resources`},
		{onePool("max: 5"), `f:5: "max" is given twice; the first is on line 4`},
		{onePool("min: 5"), `f:5: pools[0].min: 5 is more than max, which is 4`},
		{onePool("min:"), `f:5: pools[0].min: needs a value`},
		{onePool("slots: 0"), `f:5: pools[0].slots: must be more than zero`},
		{onePool("slots: 1.000"), `must be a whole number`},
		{onePool("slots: 1,000"), `is not a number`},
		{onePool("slots: 1e99"), `is too large`},
		{onePool("slots: [1]"), `must be one value`},
		{onePool("resources:", "  gpus: 0.5"), `f:6: pools[0].resources.gpus: must be a whole number`},
		{onePool("resources: {gpu: 1}"), `did you mean "gpus"?`},
		{onePool("resources: {GPUs: 1}"), `did you mean "gpus"?`},
		{onePool("resources: {cpu: 1}"), `did you mean "cpus"?`},
		{onePool("resources: {memory: 4g}"), `did you mean "mem"?`},
		{onePool("resources: {nvidia.com/gpu: 1}"), `did you mean "gpus"?`},
		{onePool("resources: {cpus: 0.0001}"), `is too small`},
		{onePool("resources: {cpus: .nan}"), `is not a number`},
		{onePool("resources: {mem: 4 gigs}"), `is not a size`},
		{onePool("resources: {mem: 0}"), `must be more than zero`},
		{onePool("launch_timeout: 30"), `30 needs a unit, such as 30s`},
		{onePool("launch_timeout: -1s"), `is not a duration`},
		{onePool("launch_timeout: 99999 weeks"), `more than ten years`},
		{onePool("stop: {kill_after: 0}"), `or "never"`},
		{onePool("stop: {signal: trem}"), `"TREM" is not a signal`},
		{onePool("busy: maybe"), `must be lock, demand, redis or usage`},
		{onePool("constraints:", "- a == 1", "- b ~ 2"), `f:7: pools[0].constraints[1]: `},
		{onePool("constraints: [a in (b]"), `put a constraint that holds a comma in quotes`},
		{onePool("busy: demand", "demand: {prometheus: {url: p, query: q}}"), `f:5: pools[0].busy: demand needs demand.prometheus.running_query`},
		{onePool("policy: {allocation_ratio: 2, kind: spark}"), `f:5: pools[0].policy.allocation_ratio: `},
		{onePool("demand: {command: x, dask: d}"), `pools[0].demand.dask: a pool has one demand source`},
		{onePool("demand: {prometheus: {url: p}}"), `f:5: pools[0].demand.prometheus.query: is required`},
		{onePool("demand: {spark: 'spark://m:7077'}"), `the master's web address`},
		{onePool("demand: {redis: 'redis://h'}"), `f:5: pools[0].demand.redis.list: is required, or else stream and group`},
		{onePool("demand: {redis: {list: jobs}}"), `pools[0].demand.redis.url: is required`},
		{onePool("demand: {redis: {url: 'redis://h', stream: s}}"), `redis.group: is required with stream`},
		{onePool("demand: {redis: {url: 'redis://h', list: l, stream: s}}"), `cannot go with stream`},
		{onePool("demand: {rq: 'redis://h/jobs'}"), `the number of a database`},
		{onePool("demand: {rq: 'amqp://h'}"), `must start with one of redis://, rediss://, unix://`},
		{onePool("demand: {rq: {url: 'redis://h', queues: 'high,low'}}"), `write several queues as a list`},
		{onePool("demand: {rq: {url: 'redis://h', password: x}}"), `name that with "password_file"`},
		{onePool("demand: {celery: {url: 'amqp://h', ca_file: ca}}"), `must start with rediss:// or amqps://`},
		{onePool("demand: {celery: {url: 'amqp://h', global_keyprefix: p}}"), `celery.global_keyprefix: has no effect on RabbitMQ`},
		{onePool("demand: {rabbitmq: 'amqp://h'}"), `rabbitmq.queue: is required`},
		{onePool("busy: redis", "demand: {command: x}"), `pools[0].busy: redis needs demand.redis`},
		{onePool("busy: redis", "stop: {command: x}", "demand: {redis: {url: 'redis://h', list: l}}"), `stop.command: cannot go with busy: redis`},
		{onePool("busy: redis", "demand: {redis: {url: 'unix:///run/redis.sock', list: l}}"), `pools[0].busy: redis needs a redis:// or rediss:// URL`},
		{onePool("busy: demand", "demand: {redis: {url: 'redis://h', list: l}}"), `write "busy: redis"`},
		{onePool("busy: demand", "demand: {rabbitmq: {url: 'amqp://h', queue: q}}"), `RabbitMQ does not show what is running`},
		{onePool("demand: {dir: x}"), `has no effect without demand.command`},
		{onePool("resources: {gpus: 1}", "containerizer: docker"), `f:6: pools[0].containerizer: the Docker containerizer cannot give a task GPUs`},
		{onePool("containerizer: docker"), `write "containerizer: mesos"`},
		{onePool("image: ubuntu"), `needs Kubernetes or Mesos`},
		{onePool("dir: caf\xe9"), `f:5: this text is not UTF-8`},
		{onePool("dir: !env HOME"), `f:5: YAML tags are not supported`},
		{"limits: {gpus: 0}\n" + onePool(), `f:1: limits.gpus: must be more than zero; for no limit, leave the key out`},
		{"limits: {gpus: 1}\n" + onePool("resources: {gpus: 2}"), `f:6: pools[0].resources.gpus: one worker needs 2, but limits.gpus allows only 1 in all`},
		{"local: {gpus: 2}\n" + onePool(), `2 could be a count or an address`},
		{"local: {gpus: [0, '0']}\n" + onePool(), `lists "0" twice`},
		{"listen: ':7070'\n" + onePool(), `needs a token: set api.token_file`},
		{"listen: localhost\n" + onePool(), `is not an address to listen on`},
		{"master: ftp://m\n" + onePool(), `f:1: master: "ftp://m": the scheme must be`},
		{"master: locla\n" + onePool(), `f:1: master: must be "local", "kubernetes", "slurm", or an address`},
		{"# ok\nname:\u00a0x\n" + onePool(), `f:2: not valid YAML: this line has a no-break space`},
		{"```yaml\n" + onePool() + "```\n", `f:1: not valid YAML: remove the Markdown fence`},
		{"state: zk://z:2181\n" + onePool(), `f:1: state: `},
		{"api: {token: x}\n" + onePool(), `name that with "token_file"`},
		{"api: {cert_file: x}\n" + onePool(), `cert_file and key_file go together`},
		{"mesos: {username: x}\n" + onePool(), `needs a password`},
		{onePool() + "---\n" + onePool(), `a second YAML document`},
		{"name: [a\n" + onePool(), `not valid YAML`},
		{"pools:\n\t- name: w", `f:2: not valid YAML: indent with spaces`},
		{"n\x00a\x00", `is not text`},
	} {
		_, problems := parse([]byte(tc.text), nil, testLocations)
		if got := (&Error{"f", problems}).Error(); len(problems) != 1 || !strings.Contains(got, tc.want) {
			t.Errorf("%q:\n got %s\nwant only %s", tc.text, got, tc.want)
		}
	}
}

func TestAllMistakesAreReportedInOrder(t *testing.T) {
	text := "roles: [a b]\nlimits: {mem: lots}\n" + onePool("min: 9", "colour: red", "min: 1", "env:", "  BELLOWS_POOL: x")
	for _, ending := range []string{"\n", "\r\n"} {
		_, problems := parse([]byte(strings.ReplaceAll(text, "\n", ending)), nil, testLocations)
		var got []string
		for _, p := range problems {
			got = append(got, fmt.Sprint(p.Line, " ", p.Path))
		}
		want := []string{"1 roles[0]", "2 limits.mem", "7 pools[0].min", "8 pools[0].colour", "9 ", "11 pools[0].env.BELLOWS_POOL"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i, i+1)
	}
	return b.String()
}

func manyPools(n int) string {
	return "pools:\n" + repeat(n, "  - name: p%d\n    command: [work, %d]\n    resources: {cpus: 2, mem: 4GiB, gpus: 1}\n    max: 8\n    busy: lock\n    env:\n      QUEUE: jobs\n")
}

func TestLimits(t *testing.T) {
	if got := len(mustParse(t, manyPools(spec.MaxPools)).pools); got != spec.MaxPools {
		t.Errorf("read %d pools", got)
	}
	mustParse(t, "pools:\n"+repeat(spec.MaxPools, "- {name: p%d, command: w%d, max: 1, busy: lock, constraints: ['a =~ x{1000}']}\n"))
	for _, tc := range []struct{ text, want string }{
		{manyPools(spec.MaxPools + 1), "the most is 1000"},
		{strings.Repeat("#", maxFileSize+1), "larger than 2 MiB"},
		{"a: " + strings.Repeat("[", 10_000), "nested more than"},
		{strings.Repeat("- ", 10_000) + "a", "nested more than"},
		{repeat(maxKeys+1, "k%d: %d\n"), "at most 2000 keys"},
		{"a: [" + strings.Repeat("x,", maxTokens/2) + "]", "words and signs"},
		{strings.Repeat("-\n", maxRare+2), "empty values"},
		{strings.Repeat("k", maxKeyLength+1) + ": [x]", "a key may"},
		{"a0: &a0 [x, x]\n" + repeat(60, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), "aliases expanded"},
		{"a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a, ", 1000) + "]", "aliases expanded"},
		{"a: &a " + strings.Repeat("x,", 1000) + "\nb: [" + strings.Repeat("*a, ", 1000) + "]", "aliases expanded"},
		{"a: '" + strings.Repeat("[", maxTokens) + "'", "words and signs"},
		{onePool("uris: [" + strings.Repeat("x, ", maxItems+1) + "]"), "at most 2000 items"},
		{"roles: " + repeat(spec.MaxRoles, "r%d-%d,") + "last\n" + onePool(), "the most is 100"},
		{onePool("constraints: [" + repeat(maxItems, "'a%d =~ %dx{1000}', ") + "]"), "the file's patterns"},
		{repeat(maxKeys, "k%d: %d\n"), "more than 100 mistakes"},
		{"a: &a [*a]", "no anchor above"},
	} {
		if _, problems := parse([]byte(tc.text), nil, testLocations); !strings.Contains((&Error{Problems: problems}).Error(), tc.want) {
			t.Errorf("%.40q: got %.300v, want %q", tc.text, problems, tc.want)
		} else if len(problems) > maxProblems+1 {
			t.Errorf("%.40q: reading went on for %d mistakes", tc.text, len(problems))
		}
	}
}

func TestCanBecome(t *testing.T) {
	old := mustParse(t, onePool())
	if err := old.CanBecome(mustParse(t, "limits: {gpus: 2}\n"+onePool("min: 1"))); err != nil {
		t.Error(err)
	}
	err := old.CanBecome(mustParse(t, "listen: 7071\nlocal: {gpus: []}\n"+onePool()))
	if err == nil || err.Error() != "a change to listen, local needs a restart" {
		t.Errorf("got %v", err)
	}
}

func TestLoadResolvesAgainstTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "bellows.yaml")
	if _, err := Load(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	writeFile(t, path, "name: a/b\n"+onePool())
	if c, err := Load(path); err != nil || c.State != filepath.Join(dir, "a-b.state") {
		t.Errorf("got %+v, %v", c, err)
	}
}

// The manual must name every key, and its examples must load.
func TestManual(t *testing.T) {
	manual := readFile(t, "../../../../docs/configuration.md")
	for _, match := range regexp.MustCompile(`(?m)^[ -]*([a-z_]+):`).FindAllStringSubmatch(readFile(t, "testdata/everything.checked.yaml"), -1) {
		if !regexp.MustCompile("[`.{]" + match[1] + "[`.:[]").MatchString(manual) {
			t.Errorf("the manual does not mention %q", match[1])
		}
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Error("the manual has no example")
	}
	for _, example := range examples {
		mustParse(t, example[1])
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(readFile(f, "testdata/everything.yaml")))
	f.Add([]byte(onePool("env: &e {A: !!str 1}", "stop:", "  <<: [*e]", "  ? command", "  : |", "    x")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, problems := parse(data, nil, testLocations); len(problems) == 0 {
			describe(t, c)
			if err := c.Framework().Validate(); err != nil {
				t.Errorf("loaded, but not valid: %v", err)
			}
		}
	})
}

func BenchmarkParse1000Pools(b *testing.B) {
	text := manyPools(spec.MaxPools)
	for b.Loop() {
		mustParse(b, text)
	}
}
