package link_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/cluster/clustertest"
	"github.com/bellows/bellows/cluster/link"
	"github.com/bellows/bellows/framework"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/framework/store"
	"github.com/bellows/bellows/internal/e2e/bellowstest"
	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/wire"
	"github.com/bellows/bellows/offers"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConformance(t *testing.T) {
	t.Parallel()
	driver := must(link.New(newLocal(t), link.Options{Listen: testenv.FreeAddr(t)}))
	clustertest.Run(t, clustertest.Target{Driver: driver, Binary: cluster.Binary{Path: must(os.Executable())}})
}

// A rig is a real scheduler on a local Manager, with one pool.
type rig struct {
	*testing.T
	*local
	options   link.Options
	state     store.Store
	pool      spec.Pool
	framework *framework.Framework
	stop      func()
}

func newRig(t *testing.T, script string) *rig {
	t.Parallel()
	return &rig{T: t, local: newLocal(t), options: link.Options{Listen: testenv.FreeAddr(t)}, state: store.Memory(), pool: spec.Pool{
		Name: "w", Min: 1, Max: 2,
		Worker: spec.Worker{Command: []string{"sh", "-c", script}, Busy: spec.BusyLock, Resources: offers.Request{Devices: map[string]int{"gpu": 1}}},
	}}
}

func (r *rig) start() {
	// A process that another test is starting may still hold the last run's listener.
	bellowstest.Eventually(r, "the address to be free", func() bool { return !testenv.Accepts(r.options.Listen) })
	config := spec.Framework{Executor: spec.Executor{Path: must(os.Executable())}, Pools: []spec.Pool{r.pool}}
	f := must(framework.New(config, framework.Options{Cluster: must(link.New(r.local, r.options)), Store: r.state}))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := f.Run(ctx); err != nil {
			r.Error(err)
		}
	})
	r.framework, r.stop = f, func() { cancel(); running.Wait() }
	r.Cleanup(r.stop)
}

func (r *rig) await(what string, condition func(status.Pool) bool) (p status.Pool) {
	r.Helper()
	bellowstest.Eventually(r, what, func() bool {
		p = r.framework.Status().Pools[0]
		return condition(p)
	})
	return p
}

func (r *rig) awaitIdle() status.Executor {
	r.Helper()
	return r.await("an idle worker", func(p status.Pool) bool { return p.Idle == 1 && p.Live == 1 }).Executors[0]
}

func (r *rig) awaitReason(text string) {
	r.Helper()
	r.await(text, func(p status.Pool) bool { return strings.Contains(p.Reason, text) })
}

func (r *rig) awaitFile(id, name, text string) {
	r.Helper()
	bellowstest.Eventually(r, text, func() bool {
		got, _ := os.ReadFile(filepath.Join(r.dir, id, name))
		return strings.Contains(string(got), text)
	})
}

func (r *rig) expectMade(want int) {
	r.Helper()
	r.do(func() {
		if r.made != want {
			r.Errorf("%d jobs were made, want %d", r.made, want)
		}
	})
}

func (r *rig) ticket(id string) wire.Ticket {
	return must(wire.DecodeLine[wire.Ticket](must(os.ReadFile(filepath.Join(r.dir, id, "ticket")))))
}

func (r *rig) sayAndHangUp(hello wire.Hello) (answered bool) {
	conn := must(tls.Dial("tcp", r.options.Listen, &tls.Config{InsecureSkipVerify: true}))
	defer conn.Close()
	must(conn.Write(wire.EncodeLine(hello)))
	return wire.Lines(conn).Scan()
}

const idle = "exec sleep 600"

func TestATokenProvesOneID(t *testing.T) {
	r := newRig(t, idle)
	r.start()
	ticket := r.ticket(r.awaitIdle().ID)
	for hello, want := range map[wire.Hello]bool{
		{ID: ticket.ID, Token: ticket.Token}:     true,
		{ID: "w-another-1", Token: ticket.Token}: false,
		{ID: ticket.ID}:                          false,
	} {
		if answered := r.sayAndHangUp(hello); answered != want {
			t.Errorf("%+v was answered: %v", hello, answered)
		}
	}
}

func TestASchedulerWithAnotherKeyIsNotObeyedAndDrainsThroughTheManager(t *testing.T) {
	r := newRig(t, `exec 9<"$BELLOWS_BUSY_FILE"; flock -s 9; echo began; until [ -e finish ]; do sleep 0.05; done; echo done`)
	r.start()
	id := r.await("a job", func(p status.Pool) bool { return p.Busy == 1 }).Executors[0].ID
	r.stop()
	r.state, r.pool.Min = store.Memory(), 0
	r.start()
	r.await("a drain", func(p status.Pool) bool { return p.PendingRemoved == 1 })
	r.awaitFile(id, "stderr", "it is not the one that launched this executor")
	r.awaitFile(id, "stderr", "draining")
	must(os.Create(filepath.Join(r.dir, id, "finish"))).Close()
	r.awaitFile(id, "stdout", "done")
	r.await("its end", func(p status.Pool) bool { return p.Live == 0 })
}

func TestASchedulerMovesToItsOtherAddress(t *testing.T) {
	r := newRig(t, idle)
	r.options.Connect = []string{r.options.Listen, testenv.FreeAddr(t)}
	r.start()
	first := r.awaitIdle().ID
	r.stop()
	r.options.Listen = r.options.Connect[1]
	r.start()
	if r.awaitIdle().ID != first {
		t.Error("the worker was replaced")
	}
	r.expectMade(1)
}

func TestAWorkerOutlastsAnOutageOfTheManager(t *testing.T) {
	r := newRig(t, idle)
	r.start()
	r.awaitIdle()
	r.do(func() { close(r.outage) })
	r.awaitReason("this host: it is away")
	r.do(func() { r.outage = make(chan struct{}) })
	if err := r.framework.WaitConnected(t.Context()); err != nil {
		t.Fatal(err)
	}
	r.awaitIdle()
	r.expectMade(1)
}

func TestALaunchWhoseAnswerIsLostRunsOnce(t *testing.T) {
	r := newRig(t, idle)
	r.answer = errors.New("timeout")
	r.start()
	r.awaitIdle()
	r.expectMade(1)
}

func TestALaunchThatWaitedThroughARestartIsNoFailure(t *testing.T) {
	r := newRig(t, idle)
	r.full = errors.New("exceeded quota")
	r.start()
	r.awaitReason("exceeded quota")
	r.stop()
	r.full = nil
	r.start()
	r.awaitIdle()
	if p := r.framework.Status().Pools[0]; p.Totals.Failures > 0 {
		t.Errorf("the pool is %+v", p)
	}
	r.expectMade(1)
}

func TestARefusalIsExplained(t *testing.T) {
	r := newRig(t, idle)
	r.full = fmt.Errorf("%w: no such partition", link.ErrRefused)
	r.start()
	r.awaitReason("no such partition")
}

func TestAnExecutorThatCannotConnectStartsNoWorker(t *testing.T) {
	r := newRig(t, "echo began")
	r.options.Connect = []string{testenv.FreeAddr(t)}
	r.start()
	r.awaitReason("has no link to the scheduler at " + r.options.Connect[0])
	if output := must(os.ReadFile(filepath.Join(r.dir, r.framework.Status().Pools[0].Executors[0].ID, "stdout"))); len(output) > 0 {
		t.Errorf("the worker wrote %q", output)
	}
}

func TestALostLinkShows(t *testing.T) {
	r := newRig(t, idle)
	proxy := testenv.NewProxy(t, r.options.Listen)
	r.options.Connect = []string{proxy.Addr}
	r.start()
	id := r.awaitIdle().ID
	proxy.Partition()
	r.sayAndHangUp(wire.Hello{ID: id, Token: r.ticket(id).Token, State: wire.Running}) // the proxy would answer the kernel's probes
	r.awaitReason(id + ": its executor has no link")
	if e := r.framework.Status().Pools[0].Executors[0]; !strings.Contains(e.Detail, "no link") {
		t.Errorf("the executor is %+v", e)
	}
	proxy.Heal()
	if e := r.awaitIdle(); e.ID != id || strings.Contains(e.Detail, "no link") {
		t.Errorf("with its link back, the executor is %+v", e)
	}
}

func TestAFailureIsKeptWhileTheSchedulerIsAway(t *testing.T) {
	r := newRig(t, "until [ -e fail ]; do sleep 0.05; done; echo no such model >&2; exit 3")
	r.start()
	id := r.awaitIdle().ID
	r.stop()
	must(os.Create(filepath.Join(r.dir, id, "fail"))).Close()
	bellowstest.Eventually(t, "the job to end", func() (ended bool) {
		r.do(func() { ended = r.jobs[id].State == cluster.Ended })
		return ended
	})
	r.start()
	r.awaitReason("exited with status 3: no such model")
}

func TestAJobThatIsDeletedUnderItsExecutorIsDrained(t *testing.T) {
	r := newRig(t, idle)
	r.start()
	id := r.awaitIdle().ID
	r.do(func() { r.delete(id) })
	r.awaitFile(id, "result", "stopped")
	r.await("a replacement", func(p status.Pool) bool { return len(p.Ended) == 1 && p.Idle == 1 })
}

func TestDevicesAreAsTheManagerGaveThem(t *testing.T) {
	for _, c := range []struct{ given, addresses, seen, detail string }{
		{"CUDA_VISIBLE_DEVICES=3", "3", "3 unset", ""},
		{"NVIDIA_VISIBLE_DEVICES=GPU-abc", "GPU-abc", "unset unset", ""},
		{"NVIDIA_VISIBLE_DEVICES=all", "", "unset unset", "only counts"},
		{"CUDA_VISIBLE_DEVICES=3,1", "", "3,1 unset", "only counts"},
	} {
		t.Run(c.given, func(t *testing.T) {
			r := newRig(t, `echo "${CUDA_VISIBLE_DEVICES-unset} ${CUDA_DEVICE_ORDER-unset} ${BELLOWS_TICKET-unset}"; `+idle)
			r.env = []string{c.given}
			r.start()
			e := r.awaitIdle()
			if strings.Join(e.Addresses["gpu"], ",") != c.addresses || !strings.Contains(e.Detail, c.detail) {
				t.Errorf("the executor is %+v", e)
			}
			r.awaitFile(e.ID, "stdout", c.seen+" unset\n")
		})
	}
}

type publicState struct{ cluster.Scheduler }

func (publicState) Registration() cluster.Registration {
	return cluster.Registration{PublicState: true}
}

func TestNoKeyIsPutInPublicState(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := must(link.New(newLocal(t), link.Options{Listen: testenv.FreeAddr(t)})).Run(ctx, publicState{})
	if err == nil || !strings.Contains(err.Error(), "zookeeper.username") {
		t.Errorf("Run returned %v", err)
	}
}
