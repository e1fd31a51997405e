package autoscale

import (
	"slices"
	"testing"
	"time"
)

func TestLevelsThatRoseTogetherAreChargedForTheirOwnSlots(t *testing.T) {
	p := prices{startup: 30 * time.Second, waiting: 8}
	costs := func(steps ...int) (costs [][timeouts]float64) {
		var ls levels
		for _, n := range steps {
			ls.move(0, n, p, 0)
		}
		ls.fill(1.125)
		ls.move(time.Minute, 1, p, 0)
		ls.fill(1)
		ls.move(time.Minute, 0, p, 0)
		for _, l := range ls.all {
			costs = append(costs, l.cost)
		}
		return costs
	}
	if together, apart := costs(2), costs(1, 2); !slices.Equal(together, apart) {
		t.Errorf("costs = %v, want %v", together, apart)
	}
}

func TestLatenessCostsItsStartEvenIfStartsHaveBecomeQuicker(t *testing.T) {
	var ls levels
	ls.move(0, 1, prices{startup: time.Minute, waiting: 8}, 0)
	ls.fill(0.125)
	ls.move(time.Minute, 0, prices{startup: time.Second, waiting: 8}, 0)
	if cost := ls.all[0].cost[0]; cost < 1 {
		t.Errorf("a start of 1 s cost %v", cost)
	}
}
