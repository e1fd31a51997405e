package await

import (
	"fmt"
	"slices"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/reason"
)

// A Goal says what is still being waited for, or nothing once it has been reached.
// Its error says why it will not be. It remembers earlier snapshots, so use it for one wait.
type Goal func(status.Framework) (waiting string, err error)

// Size is reached when a pool that was scaled to total has that many ready workers, or its
// max, and no others. Give it the pool as it was just before the change.
func Size(before status.Pool, total int) Goal {
	w, want := newWatch(before), min(total, before.Max)
	return connected(func(f status.Framework) (string, error) {
		p, ok := f.Pool(before.Name)
		switch {
		case !ok || p.Removed:
			return "", fmt.Errorf("pool %s has been removed", before.Name)
		case p.Mode != autoscale.Manual || p.Target() != want:
			return "", fmt.Errorf("pool %s no longer aims for %d: %s", p.Name, want, p.Explanation.Decision)
		case ready(p) < want:
			return w.grow(f, p, want)
		case p.Live > want:
			return join(toEnd(p.Live-want), obstacles(p)), w.failing(p)
		}
		return w.settle(f, p, ready(before) < want), nil
	})
}

// Gone is reached when a pool has none of those workers. Its snapshots must list them all.
func Gone(pool string, ids []string) Goal {
	wanted := make(map[string]bool, len(ids))
	for _, id := range ids {
		wanted[id] = true
	}
	other := func(e status.Executor) bool { return !wanted[e.ID] }
	return connected(func(f status.Framework) (string, error) {
		p, _ := f.Pool(pool) // a removed pool goes with its last worker
		if left := slices.DeleteFunc(slices.Clone(p.Executors), other); len(left) > 0 {
			return join(toEnd(len(left)), unsettled(left)), nil
		}
		if lost := slices.DeleteFunc(slices.Clone(p.Lost), other); len(lost) > 0 {
			return "", fmt.Errorf("%s is lost with its host %s, and will be stopped if that returns", lost[0].ID, lost[0].Host)
		}
		return "", nil
	})
}

// Rollout is reached when the workers that a restart or a reload has outdated are
// replaced by ones that pass their trial, and those of removed pools have ended. Give it
// a snapshot from just before the change. It covers the pools that later snapshots have.
func Rollout(before status.Framework) Goal {
	watches := map[string]*watch{}
	return connected(func(f status.Framework) (string, error) {
		var waits []string
		for _, p := range f.Pools {
			was, _ := before.Pool(p.Name)
			if watches[p.Name] == nil {
				watches[p.Name] = newWatch(was)
			}
			waiting, err := watches[p.Name].roll(f, p, was)
			if err != nil {
				return "", err
			}
			if waiting != "" && len(f.Pools) > 1 {
				waiting += " (pool " + p.Name + ")"
			}
			waits = append(waits, waiting)
		}
		return join(waits...), nil
	})
}

func (w *watch) roll(f status.Framework, p, was status.Pool) (string, error) {
	// A pool that was short of room need not come out larger than it went in.
	want := min(p.Target(), max(ready(was), p.Min, 1))
	if lacksRoom(p) {
		want = min(want, ready(was))
		if was.GPUs > 0 && p.GPUsEach > 0 {
			want = min(want, max(1, was.GPUs/p.GPUsEach)) // fewer fit, if they have grown
		}
	}
	launched := p.Totals.Launches != was.Totals.Launches
	switch {
	case p.PendingRemoved > 0 && (p.Removed || p.Live > p.Max):
		return join(toEnd(p.PendingRemoved), unsettled(p.Executors)), nil
	case p.Outdated > 0:
		return join("waiting for the rollout: "+p.Explanation.Rollout, obstacles(p)), w.stopped(f, p)
	case !p.TrialEnds.IsZero() && p.Target() > 0:
		return w.trial(f, p)
	case ready(p) < want:
		return w.grow(f, p, want)
	case p.Target() == 0 && launched && p.Explanation.Failure != "":
		// A failure can itself end the demand, as when a pool refuses the requests that waited.
		return "", w.failedOnce(p)
	}
	return w.settle(f, p, launched || p.Target() > was.Target()), nil
}

// connected has goal wait while the scheduler has no master, since it does not know its workers then.
func connected(goal Goal) Goal {
	return func(f status.Framework) (string, error) {
		switch {
		case f.Standby:
			return "", fmt.Errorf("this scheduler is now a standby; the leader is %s", f.Leader)
		case !f.Connected:
			return "waiting for the scheduler to connect: " + f.Problem, nil
		}
		return goal(f)
	}
}

func ready(p status.Pool) int { return p.Idle + p.Busy }

func lacksRoom(p status.Pool) bool {
	return slices.Contains([]reason.Code{reason.NoOffer, reason.AtLimit, reason.Unplaced}, p.Explanation.Causes.Waiting.Code)
}
