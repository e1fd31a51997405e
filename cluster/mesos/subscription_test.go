package mesos

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellows/bellows/cluster"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

// A slowMaster is a Session and a clock. It takes calls only when it is told to.
type slowMaster struct {
	inFlight []func()
	calls    []string
}

func (*slowMaster) Leader() string                              { return "" }
func (*slowMaster) Now() time.Time                              { return time.Unix(1e9, 0) }
func (*slowMaster) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }
func (m *slowMaster) Go(f func())                               { m.inFlight = append(m.inFlight, f) }

// Call notes the calls of a batch as one, with a plus between them.
func (m *slowMaster) Call(_ context.Context, calls ...*schedulerpb.Call) error {
	texts := make([]string, len(calls))
	for i, call := range calls {
		texts[i] = call.GetType().String()
		if call.Kill.GetKillPolicy() != nil {
			texts[i] += " now"
		}
		for _, task := range call.Reconcile.GetTasks() {
			texts[i] += " " + task.TaskId.Value
		}
	}
	m.calls = append(m.calls, strings.Join(texts, "+"))
	return nil
}

func (m *slowMaster) want(t *testing.T, calls ...string) {
	t.Helper()
	for m.calls = nil; len(m.inFlight) > 0; m.inFlight = m.inFlight[1:] {
		m.inFlight[0]()
	}
	if !slices.Equal(m.calls, calls) {
		t.Errorf("the master got %q, want %q", m.calls, calls)
	}
}

func TestRepeatsOfWhatIsUnsentAreDropped(t *testing.T) {
	a, b := cluster.Task{ID: "a"}, cluster.Task{ID: "b"}
	stop, forced := cluster.Stop{Task: a}, cluster.Stop{Task: a, Force: true}
	query := func(tasks ...cluster.Task) cluster.Order { return cluster.Query{Tasks: tasks} }
	master := new(slowMaster)
	s := newSubscription(&Protocol{Clock: master}, master)

	s.Send([]cluster.Order{stop, query(a), query()})
	s.Send([]cluster.Order{stop, forced, query(a), query(a, b), query()})
	master.want(t, "KILL", "RECONCILE a", "RECONCILE", "KILL now", "RECONCILE b", "RECONCILE")

	s.Send([]cluster.Order{stop, query(a, b)})
	master.want(t, "KILL", "RECONCILE a b")
}

func TestOnlyIndependentCallsOverlap(t *testing.T) {
	accept, decline := cluster.Accept{}, cluster.Decline{}
	stop := func(id string) cluster.Order { return cluster.Stop{Task: cluster.Task{ID: id}} }
	master := new(slowMaster)
	s := newSubscription(&Protocol{Clock: master}, master)

	s.Send([]cluster.Order{accept, accept, stop("a"), stop("b"), accept, decline, decline, cluster.Tell{}})
	if len(master.inFlight) != 2 {
		t.Errorf("%d batches are in flight, want one for each lane", len(master.inFlight))
	}
	master.want(t, "ACCEPT+ACCEPT", "MESSAGE", "KILL+KILL", "ACCEPT", "DECLINE", "DECLINE")
}
