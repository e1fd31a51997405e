//go:build integration

package survival

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows/bellows/api"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/e2e/kubetest"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/testenv/queuetest"
)

// A kubeRig is a rig on real Kubernetes, whose scheduler has the rights of the shipped Role in a namespace of its own.
type kubeRig struct {
	*rig
	*kubetest.Namespace
}

// podTemplate lets a worker reach the jobs, and lets the rig find its processes.
const podTemplate = `kubernetes: {pod: {spec: {volumes: [{name: jobs, hostPath: {path: %[1]s}}], containers: [{name: worker,
      volumeMounts: [{name: jobs, mountPath: %[1]s}],
      env: [{name: RIG_DIR, value: %[1]s}, {name: RIG_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}`

func onKubernetes(t *testing.T, c *kubetest.Cluster) *kubeRig {
	n := c.Namespace(t)
	r := &kubeRig{newRig(t, "kubernetes\n"+n.Settings(queuetest.Port(testenv.FreeAddr(t)))), n}
	r.host, r.masterView = kubetest.Host, r.pods
	r.poolKeys = "    image: " + kubetest.WorkerImage + "\n    " + fmt.Sprintf(podTemplate, r.jobs.dir) + "\n"
	return r
}

// pods is the API server's view, which does not say which GPUs a pod has.
func (r *kubeRig) pods() view {
	v, processes := view{}, r.processView()
	for _, pod := range r.Workers() {
		if v[pod.Name] = processes[pod.Name]; pod.Status.Phase != corev1.PodRunning {
			v[pod.Name] = string(pod.Status.Phase)
		}
	}
	return v
}

func (r *kubeRig) evict(id string) {
	eviction := map[string]any{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": map[string]string{"name": id}}
	testenv.Must(r.t, r.Send(http.MethodPost, r.Path("pods/"+id+"/eviction"), eviction, nil))
}

func (r *kubeRig) force(ids ...string) {
	_, err := r.scheduler.Client.Kill(r.t.Context(), pool, api.KillRequest{IDs: ids, Force: true})
	testenv.Must(r.t, err)
}

func TestKubernetes(t *testing.T) {
	kubetest.Run(t, func(c *kubetest.Cluster) {
		t.Run("Together", func(t *testing.T) {
			for name, scenario := range map[string]func(*kubeRig){
				"FollowsARealQueue": func(r *kubeRig) { followRedis(r.rig); r.AwaitEmpty() },
				"SchedulerCrashes":  func(r *kubeRig) { crashScheduler(r.rig) },
				"ExecutorsCrash":    func(r *kubeRig) { crashExecutors(r.rig) },
				"Teardown":          func(r *kubeRig) { tearDown(r.rig, r.AwaitEmpty) },
				"CrashInMidLaunch":  crashInMidLaunch,
				"Quota":             awaitQuota,
				"LostState":         loseState,
				"LostStateAndPod":   loseStateAndPod,
				"Force":             forcePods,
				"SaysWhy":           explainPods,
				"BareImage":         runBareImage,
				"Protection":        protectBusyPods,
				"Install":           install,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					scenario(onKubernetes(t, c))
				})
			}
		})
		// These disturb the whole cluster.
		t.Run("NodeIsDrained", func(t *testing.T) { drainNode(onKubernetes(t, c)) })
		t.Run("LargerWorkers", func(t *testing.T) { growOnFullNode(onKubernetes(t, c)) })
		t.Run("APICrashes", func(t *testing.T) { crashAPI(onKubernetes(t, c)) })
	})
}

func crashAPI(r *kubeRig) {
	r.start()
	executors := r.occupy(2)
	r.CrashAPI(r.t)
	r.scheduler.WaitFor("the outage to show", func(f status.Framework) bool { return !f.Connected && strings.Contains(f.Problem, "Kubernetes") })
	r.jobs.finish()
	r.jobs.start(2)
	r.expect(executors)
	r.conclude(2)
}

func drainNode(r *kubeRig) {
	r.start()
	first := r.occupy(1).ids()[0]
	drain := exec.Command("kubectl", "drain", kubetest.Node, "--delete-emptydir-data")
	testenv.Must(r.t, drain.Start())
	r.await("a replacement to wait", func(p status.Pool) bool {
		return p.PendingRemoved == 1 && strings.Contains(p.Reason, "1 node(s) were unschedulable")
	})
	r.jobs.finish()
	testenv.Must(r.t, drain.Wait())
	r.Kubectl("uncordon", kubetest.Node)
	if _, stayed := r.settle(1)[first]; stayed || r.status().Pools[0].Totals.Failures > 0 {
		r.t.Errorf("after the drain of %s: %+v", first, r.status().Pools[0])
	}
	r.conclude(2)
}

// growOnFullNode rolls out a worker that needs the room of two old ones, which are in the middle of jobs.
func growOnFullNode(r *kubeRig) {
	gpus := func(n int) string { return fmt.Sprintf(" resources: {gpus: %d}", n) }
	r.start(gpus(kubetest.GPUs / 2))
	first := r.occupy(2).ids()[0]
	r.configure(gpus(kubetest.GPUs), " rollout_trial: 1s")
	reload := r.command("reload", "--wait")
	r.expectLog(first, "draining the worker")
	r.jobs.finish()
	expectExit(r.t, reload, 0, "")
	p := r.await("the new worker", func(p status.Pool) bool { return p.Idle == 1 && p.Outdated == 0 })
	if p.GPUs != kubetest.GPUs || p.Totals.Failures > 0 {
		r.t.Errorf("after the rollout: %+v", p)
	}
	r.conclude(3)
	r.AwaitEmpty()
}

// crashInMidLaunch leaves the next scheduler with two secrets, and no pod for either.
func crashInMidLaunch(r *kubeRig) {
	proxy := testenv.NewProxy(r.t, strings.TrimPrefix(r.Admin.Host, "https://"))
	r.Route(r.Name+"-proxy", proxy.Addr)
	r.master = strings.Replace(r.master, r.Name, r.Name+"-proxy", 1)
	r.start()
	proxy.DropAnswers()
	r.scale(2)
	bellowstest.Eventually(r.t, "the secrets", func() bool { return len(r.Secrets()) == 2 })
	r.scheduler.Kill()
	proxy.Heal()
	r.restart()
	r.occupy(2)
	r.conclude(2)
	r.AwaitEmpty()
}

func awaitQuota(r *kubeRig) {
	r.Kubectl("create", "quota", "gpus", "--hard=requests.nvidia.com/gpu=1")
	bellowstest.Eventually(r.t, "the quota to count", func() bool {
		var quota corev1.ResourceQuota
		testenv.Must(r.t, r.Get(r.Path("resourcequotas/gpus"), &quota))
		return len(quota.Status.Used) > 0
	})
	r.start()
	r.scale(3)
	r.expectExplanation("exceeded quota")
	r.await("one to run", func(p status.Pool) bool { return p.Idle == 1 })
	bellowstest.Eventually(r.t, "those that wait to have no secret", func() bool { return len(r.Secrets()) == 1 })
	r.scale(2)
	r.await("one that waits to be cancelled", func(p status.Pool) bool { return p.Live == 2 })
	r.Kubectl("delete", "quota", "gpus")
	r.settle(2)
	if totals := r.status().Pools[0].Totals; totals.Launches != 3 || totals.Failures > 0 {
		r.t.Errorf("the totals are %+v", totals)
	}
	r.conclude(2)
	r.AwaitEmpty()
}

// loseState leaves pods that the next scheduler has no link to.
func loseState(r *kubeRig) {
	r.start()
	ids := r.occupy(2).ids()
	r.scheduler.Kill()
	testenv.Must(r.t, os.RemoveAll(filepath.Join(r.dir, "bellows.state")))
	r.restart()
	r.await("both to drain", func(p status.Pool) bool { return p.PendingRemoved == 2 })
	r.expectLog(ids[0], "draining the worker")
	r.force(ids[0])
	r.await("the forced one to end", func(p status.Pool) bool { return p.Live == 1 })
	testenv.Must(r.t, os.WriteFile(r.jobs.path("finish"), nil, 0o644))
	r.settle(0)
	if r.jobs.count("done") != 1 {
		r.t.Errorf("%d jobs are done, want that of the one that was not forced", r.jobs.count("done"))
	}
	r.AwaitEmpty()
}

// loseStateAndPod leaves a secret that no scheduler will ever know of.
func loseStateAndPod(r *kubeRig) {
	r.start()
	r.scale(1)
	id := r.settle(1).ids()[0]
	bellowstest.Eventually(r.t, "the launch to be complete", func() bool { return len(r.Secrets()[0].OwnerReferences) > 0 })
	r.scheduler.Kill()
	r.evict(id)
	r.AwaitEmpty()
}

// forcePods ends one that is in the grace period of an eviction, and one whose executor hangs.
func forcePods(r *kubeRig) {
	r.start()
	evicted := r.occupy(1).ids()[0]
	r.evict(evicted)
	r.await("a replacement", func(p status.Pool) bool { return p.PendingRemoved == 1 && p.Idle == 1 })
	r.force(evicted)
	frozen := r.settle(1).ids()[0]
	r.signalExecutors(syscall.SIGSTOP)
	r.force(frozen)
	r.settle(0)
}

func explainPods(r *kubeRig) {
	r.start(" min: 1", " resources: {gpus: 99}")
	r.expectExplanation("Insufficient nvidia.com/gpu")
	r.reload(" min: 1", " constraints: [hostname != "+kubetest.Node+"]")
	r.expectExplanation("didn't match Pod's node affinity")
	r.reload(" min: 1", " constraints: [kubernetes.io/os == linux]", " resources: {mem: 64MiB}", " command: echo growing >&2; tail /dev/zero")
	r.expectExplanation("OOMKilled")
	ended := r.await("an end", func(p status.Pool) bool { return len(p.Ended) > 0 }).Ended
	r.expectLog(ended[slices.IndexFunc(ended, func(e status.Executor) bool { return e.Host != "" })].ID, "growing")
	r.reload(" min: 1", " command: echo no such model >&2; exit 3")
	r.expectExplanation("exited with status 3: no such model")

	r.poolKeys = "    image: localhost/absent:1\n"
	r.reload(" min: 1")
	r.expectExplanation("localhost/absent:1", "Pull")
	for _, c := range []struct{ spec, want string }{
		{"containers: [{name: worker, envFrom: [{secretRef: {name: absent}}]}]", `secret "absent" not found`},
		{"containers: [{name: worker, volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, configMap: {name: absent}}]", "FailedMount"},
		{"priorityClassName: absent", "no PriorityClass with name absent"},
	} {
		r.poolKeys = "    image: " + kubetest.WorkerImage + "\n    kubernetes: {pod: {spec: {" + c.spec + "}}}\n"
		r.reload(" min: 1")
		r.expectExplanation(c.want)
	}
	r.reload(" max: 0")
	r.AwaitEmpty()
}

// restricted is what the strictest of the Pod Security Standards asks, and a read-only root.
const restricted = `    kubernetes: {pod: {spec: {containers: [{name: worker, securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}}]}}}
`

func runBareImage(r *kubeRig) {
	const secret = "not-for-the-pods-spec"
	r.Kubectl("label", "namespace", r.Name, "pod-security.kubernetes.io/enforce=restricted")
	testenv.Must(r.t, r.Send(http.MethodPatch, "/api/v1/nodes/"+kubetest.Node+"/status", json.RawMessage(`{"status": {"capacity": {"example.com/fpga": "1"}}}`), nil))
	bellowstest.WriteConfig(r.t, r.dir, "master: "+r.master+`
pools:
  - name: w
    image: `+kubetest.BareImage+`
    command: [/busybox, sh, -c, '/busybox cat $BELLOWS_RESOURCES_FILE; echo "$PASSWORD ${CUDA_VISIBLE_DEVICES-unset}"; exec /busybox httpd -f -p $PORT0']
    env: {PASSWORD: `+secret+`}
    resources: {gpus: 2, example.com/fpga: 1}
    serve: {listen: "`+testenv.FreeAddr(r.t)+`"}
    min: 1
    max: 1
`+restricted)
	r.restart()
	e := r.await("the worker", func(p status.Pool) bool { return p.Idle == 1 }).Executors[0]
	pod := r.Workers()[0]
	if len(e.Addresses["gpu"]) != 2 || !strings.Contains(e.Detail, "only counts its devices") || !strings.HasPrefix(e.Endpoint, pod.Status.PodIP) {
		r.t.Fatalf("the executor is %+v", e)
	}
	r.expectLog(e.ID, "(?s)"+e.Addresses["gpu"][1]+".*"+secret+" unset")
	if text, _ := json.Marshal(pod); strings.Contains(string(text), secret) {
		r.t.Errorf("the pod shows its env: %s", text)
	}
	expectExit(r.t, r.command("teardown"), 0, "")
	r.AwaitEmpty()
}

func protectBusyPods(r *kubeRig) {
	expect := func(evictable, undisturbed string) {
		r.t.Helper()
		bellowstest.Eventually(r.t, "safe-to-evict: "+evictable, func() bool {
			notes := r.Workers()[0].Annotations
			return notes["cluster-autoscaler.kubernetes.io/safe-to-evict"] == evictable && notes["karpenter.sh/do-not-disrupt"] == undisturbed
		})
	}
	r.start()
	r.scale(1)
	r.settle(1)
	expect("true", "")
	r.scheduler.Stop()
	expect("false", "true")
	r.restart()
	expect("true", "")
	r.jobs.start(1)
	expect("false", "true")
	r.conclude(1)
}

// install applies the shipped manifests, with the image that they name. It changes only the pool, and stands in for DNS and a volume's provisioner.
func install(r *kubeRig) {
	const service = "10.96.0.71"
	kubetest.MakeImage(r.t)
	folder := r.t.TempDir()
	testenv.Must(r.t, os.CopyFS(folder, os.DirFS(kubetest.Manifests(r.t))))
	shipped, err := os.ReadFile(filepath.Join(folder, "bellows.yaml"))
	testenv.Must(r.t, err)
	top, _, _ := strings.Cut(string(shipped), "pools:")
	configure := func(most int) {
		bellowstest.WriteConfig(r.t, folder, top+fmt.Sprintf("pools:\n  - {name: %s, max: %d, busy: lock, resources: {gpus: 1}, env: {JOBS: %q}, command: %q, image: %s,\n    %s}\n",
			pool, most, r.jobs.dir, workerScript, kubetest.WorkerImage,
			strings.Replace(fmt.Sprintf(podTemplate, r.jobs.dir), "volumes:", "hostAliases: [{ip: "+service+", hostnames: [bellows]}], volumes:", 1)))
		r.Kubectl("apply", "--kustomize", folder)
	}
	r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: state}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: %q},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: bellows}, spec: {clusterIP: %s, ports: [{name: link, port: 7071}]}}`, r.t.TempDir(), service))
	await := func(what string, condition func(status.Pool) bool) {
		r.t.Helper()
		bellowstest.Eventually(r.t, what, func() bool {
			var f status.Framework
			text, _ := exec.Command("kubectl", "--namespace", r.Name, "exec", "bellows-0", "--", "bellows", "status", "--json").Output()
			return json.Unmarshal(text, &f) == nil && f.Connected && condition(f.Pools[0])
		})
	}

	configure(2)
	r.Kubectl("rollout", "status", "statefulset/bellows", "--timeout=90s")
	await("a connection", func(status.Pool) bool { return true })
	r.Kubectl("exec", "bellows-0", "--", "bellows", "scale", pool, "2")
	r.jobs.start(2)
	configure(3) // which moves the scheduler to a new pod
	await("the next scheduler to find both at work", func(p status.Pool) bool { return p.Max == 3 && p.Busy == 2 && p.Totals.Launches == 0 })
	if log := r.Kubectl("exec", "bellows-0", "--", "bellows", "logs", r.Workers()[0].Name); strings.Count(log, "héllo") != 1 {
		r.t.Errorf("the log is %q", log)
	}
	r.Kubectl("exec", "bellows-0", "--", "bellows", "scale", pool, "0")
	r.jobs.finish()
	r.AwaitEmpty()
	r.jobs.expectWorkers(2)
	r.Kubectl("delete", "--kustomize", folder)
	r.Kubectl("wait", "--for=delete", "pod/bellows-0", "--timeout=90s")
}
