package mesos

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows/bellows/internal/clock"
	"github.com/bellows/bellows/mesos/schedulerpb"
)

// A slowSession answers a batch when its size is received.
type slowSession chan int

func (slowSession) Leader() string { return "" }

func (s slowSession) Call(_ context.Context, calls ...*schedulerpb.Call) error {
	s <- len(calls)
	return nil
}

func TestAcknowledgementsYieldToLaunchesButNeverStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		launches, acks := make(slowSession), make(slowSession)
		ordered := &lane{ctx: t.Context(), clock: new(clock.Real), session: launches}
		unordered := &lane{ctx: t.Context(), clock: new(clock.Real), session: acks, yieldsTo: ordered}
		build := func() *schedulerpb.Call { return nil }
		ordered.push(schedulerpb.Call_ACCEPT, build)
		unordered.push(schedulerpb.Call_ACKNOWLEDGE, build)
		synctest.Wait()
		for range 2*yieldingBatch + longestBatch + 5 {
			unordered.push(schedulerpb.Call_ACKNOWLEDGE, build)
		}

		began := time.Now()
		sizes := []int{<-acks, <-acks, <-acks}
		synctest.Wait()
		<-launches
		sizes = append(sizes, <-acks, <-acks)
		if want := []int{1, yieldingBatch, yieldingBatch, longestBatch, 5}; !slices.Equal(sizes, want) {
			t.Errorf("the batches have %v acknowledgements, want %v", sizes, want)
		}
		if took := time.Since(began); took != 3*yieldingPause {
			t.Errorf("they took %v, want a pause only after each of the three that met the launch", took)
		}
	})
}
