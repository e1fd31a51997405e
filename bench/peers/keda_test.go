//go:build integration

package peers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/replay"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/e2e/kubetest"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/testenv/queuetest"
)

// kedaTrace has one job that outlasts the HPA's window and a pod's default grace.
var kedaTrace = traceOf(burst{0, 3, 45}, burst{0, 1, 450}, burst{70, 3, 10}, burst{95, 2, 15})

// kedaWorker runs jobs from a list, and on TERM finishes the one it has. A job stays in
// a second list until it is done, so that KEDA counts running jobs as well as queued ones.
const kedaWorker = `
note() { wget -q -O /dev/null "http://$HOST:8000/$POOL/$1/$2"; }
queue() { redis-cli -h "$HOST" -p "$PORT" "$@"; }
trap 'stop=1' TERM
note ready "$HOSTNAME"
while [ -z "$stop" ]; do
  set -- $(queue BLPOP "$POOL" "$BLOCK")
  [ $# = 3 ] || continue
  note start "$2"; sleep "$3"; note finish "$2"
  queue LPOP "$POOL-unfinished"
done
note stopped "$HOSTNAME"`

const kedaObjects = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 0
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      terminationGracePeriodSeconds: %[1]d
      containers:
        - name: worker
          image: %[2]s
          command: [sh, -c, %[3]q]
          env: [{name: HOST, value: %[4]s}, {name: PORT, value: "%[5]s"}, {name: POOL, value: %[6]s}, {name: BLOCK, value: "1"}]
          resources: {limits: {nvidia.com/gpu: 1}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  maxReplicaCount: 4
  triggers: [{type: redis, metadata: {address: "%[4]s:%[5]s", listName: %[6]s-unfinished, listLength: "1"}}]
  %[7]s
`

const kedaConfig = `
name: keda-bench
master: kubernetes
%[1]s
pools:
  - name: workers
    image: %[2]s
    command: %[3]q
    env: {HOST: %[4]s, PORT: "%[5]s", POOL: %[6]s, BLOCK: "0"}
    resources: {gpus: 1, cpus: 0.1, mem: 64MiB}
    max: 4
    busy: redis
    demand: {redis: {url: "redis://%[4]s:%[5]s/0", list: %[6]s}}
`

const metricsAPI = `
apiVersion: v1
kind: Service
metadata: {name: keda}
spec: {type: ExternalName, externalName: 127.0.0.1}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec: {group: external.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100,
  insecureSkipTLSVerify: true, service: {namespace: %s, name: keda, port: 7443}}
`

var kedaPools = []struct {
	name, settings string
	grace          int
	model          autoscale.Policy
}{
	{"keda", "", 30, &autoscale.KEDA{}},
	{"tuned", "pollingInterval: 1", 3600, &autoscale.KEDA{PollingInterval: time.Second}},
	{
		"eager", "pollingInterval: 1\n  cooldownPeriod: 5\n  advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}",
		3600, &autoscale.KEDA{PollingInterval: time.Second, CooldownPeriod: new(5 * time.Second), StabilizationWindow: new(time.Duration)},
	},
}

// BenchmarkKEDA gives the same jobs, at the same time, to four pools on one real
// Kubernetes. KEDA scales three, with different settings, and bellows the fourth.
// $KEDA_BIN is a folder with KEDA's operator, its adapter and the YAML of its custom resources.
func BenchmarkKEDA(b *testing.B) {
	folder := os.Getenv("KEDA_BIN")
	if folder == "" {
		b.Skip("KEDA_BIN does not name a folder of KEDA's binaries")
	}
	kubetest.Run(b, func(c *kubetest.Cluster) {
		queue := queuetest.StartRedis(b, "--bind", "127.0.0.1", kubetest.Host, "--protected-mode", "no")
		port, notes := queuetest.Port(queue.Address), takeNotes(b, c)
		startKEDA(b, c.Namespace(b), folder)
		ours := c.Namespace(b)
		bellowstest.StartScheduler(b, fmt.Sprintf(kedaConfig, ours.Settings("7071"), kubetest.WorkerImage, kedaWorker, kubetest.Host, port, ours.Name))
		pools := []*kubetest.Namespace{}
		for _, p := range kedaPools {
			n := c.Namespace(b)
			// Kubernetes reads $$ as $.
			n.Apply(fmt.Sprintf(kedaObjects, p.grace, kubetest.WorkerImage, strings.ReplaceAll(kedaWorker, "$", "$$"), kubetest.Host, port, n.Name, p.settings))
			n.Kubectl("wait", "--for=condition=Ready", "--timeout=2m", "scaledobject/worker")
			pools = append(pools, n)
		}
		pools = append(pools, ours)
		time.Sleep(rand.N(30 * time.Second)) // to meet KEDA's timers at a random point

		began := time.Now()
		for i, job := range kedaTrace {
			time.Sleep(time.Until(began.Add(job.Arrival)))
			for _, n := range pools {
				notes.add(n.Name, "arrive", fmt.Sprint(i))
				queue.Do("RPUSH", n.Name+"-unfinished", i)
				queue.Do("RPUSH", n.Name, fmt.Sprint(i, job.Duration.Seconds()))
			}
		}
		time.Sleep(time.Until(began.Add(510 * time.Second))) // by when even a job that started late is over

		for i, p := range kedaPools {
			notes.run(b, pools[i].Name).report(b, p.name, kedaTrace, replay.Options{Policy: p.model, Deployment: true})
		}
		// Redis tells bellows of each push at once.
		notes.run(b, ours.Name).report(b, "bellows", kedaTrace, replay.Options{QueuedOnly: true})
	})
}

func startKEDA(b *testing.B, n *kubetest.Namespace, folder string) {
	n.Kubectl("create", "--filename", folder)
	n.Kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	certs := b.TempDir()
	for name, path := range map[string]string{"ca.crt": n.Admin.CAFile, "tls.crt": n.Admin.CertFile, "tls.key": n.Admin.KeyFile} {
		testenv.Must(b, os.Symlink(path, filepath.Join(certs, name)))
	}
	serve := func(address, program string, args ...string) {
		cmd := exec.Command(filepath.Join(folder, program), append(args, "--cert-dir", certs)...)
		cmd.Env = append(os.Environ(), "WATCH_NAMESPACE=", "POD_NAMESPACE="+n.Name, "KEDA_CLUSTER_OBJECT_NAMESPACE="+n.Name)
		queuetest.Serve(b, cmd, address)
	}
	const operator = "127.0.0.1:9666"
	admin := os.Getenv("KUBECONFIG")
	serve(operator, "operator", "--metrics-service-bind-address", operator, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	serve("127.0.0.1:7443", "adapter", "--metrics-service-address", operator, "--bind-address=127.0.0.1", "--secure-port=7443",
		"--tls-cert-file", n.Admin.CertFile, "--tls-private-key-file", n.Admin.KeyFile,
		"--lister-kubeconfig", admin, "--authentication-kubeconfig", admin, "--authorization-kubeconfig", admin)
	n.Apply(fmt.Sprintf(metricsAPI, n.Name))
	n.Kubectl("wait", "--for=condition=Available", "--timeout=2m", "apiservice/v1beta1.external.metrics.k8s.io")
}

// notes has a log for each namespace, as parseRun reads it.
type notes struct {
	mu   sync.Mutex
	logs map[string]string
}

// takeNotes hears from the workers, and counts a pod from its creation until it has ended.
func takeNotes(b *testing.B, c *kubetest.Cluster) *notes {
	n := &notes{logs: map[string]string{}}
	listener, err := net.Listen("tcp", kubetest.Host+":8000")
	testenv.Must(b, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/{pool}/{event}/{name}", func(_ http.ResponseWriter, r *http.Request) {
		n.add(r.PathValue("pool"), r.PathValue("event"), r.PathValue("name"))
	})
	go http.Serve(listener, mux) //nolint:errcheck // it ends with the process

	go func() {
		var live []pod
		for range time.Tick(200 * time.Millisecond) {
			var list corev1.PodList
			if c.Get("/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed", &list) == nil {
				live = n.comparePods(live, list.Items)
			}
		}
	}()
	return n
}

type pod struct{ namespace, name string }

func (n *notes) comparePods(before []pod, listed []corev1.Pod) (now []pod) {
	for _, p := range listed {
		if now = append(now, pod{p.Namespace, p.Name}); !slices.Contains(before, pod{p.Namespace, p.Name}) {
			n.add(p.Namespace, "born", p.Name)
		}
	}
	for _, p := range before {
		if !slices.Contains(now, p) {
			n.add(p.namespace, "gone", p.name)
		}
	}
	return now
}

func (n *notes) add(pool, event, name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.logs[pool] += fmt.Sprintf("%s %s %.3f\n", event, name, float64(time.Now().UnixMilli())/1000)
}

func (n *notes) run(b *testing.B, pool string) run {
	n.mu.Lock()
	defer n.mu.Unlock()
	return parseRun(b, n.logs[pool])
}
