package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/replay"
)

var (
	startups  = [3]float64{5, 30, 120}
	waitCosts = []float64{0.25, 1, 4}
)

// A cell is one load, one start-up time and one cost of waiting.
type cell struct {
	load              string
	slots             int
	startup, waitCost float64
	ours              replay.Result
	// defaults is each peer's run with its defaults, and tuned its cost with the
	// settings that are best in hindsight, if those were tried.
	defaults map[string]replay.Result
	tuned    map[string]float64
}

func (c cell) vs(peer string) float64 {
	return c.ours.Cost(c.waitCost) / c.defaults[peer].Cost(c.waitCost)
}

func (c cell) vsTuned(peer string) float64 { return c.ours.Cost(c.waitCost) / c.tuned[peer] }

func measure(loads []load, o options) ([]cell, error) {
	rows := make([][]cell, len(loads)*len(startups))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i := range rows {
		work.Go(func() (err error) {
			l := loads[i/len(startups)]
			if rows[i], err = measureRow(l, cmp.Or(l.startups, startups)[i%len(startups)], o); err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
			return nil
		})
	}
	err := work.Wait()
	return slices.Concat(rows...), err
}

// measureRow gives a cell for each cost of waiting. They share the peers' runs, which ignore that cost.
func measureRow(l load, startup float64, o options) (cells []cell, err error) {
	run := func(p autoscale.Policy, interval time.Duration, queuedOnly bool) (r replay.Result) {
		if err == nil {
			r, err = replay.Run(l.trace, replay.Options{
				Startup: seconds(startup), Slots: l.slots, Max: l.max, Policy: p, Interval: interval, QueuedOnly: queuedOnly,
			})
		}
		return r
	}
	defaults := map[string]replay.Result{}
	for _, waitCost := range waitCosts {
		ours := run(&autoscale.BreakEven{WaitCost: waitCost}, o.interval, o.queuedOnly)
		cells = append(cells, cell{l.name, l.slots, startup, waitCost, ours, defaults, map[string]float64{}})
	}
	for _, p := range peers {
		defaults[p.name] = run(p.defaults, 0, false)
		if !o.tune {
			continue
		}
		runs := []replay.Result{defaults[p.name]}
		for _, policy := range p.tunings {
			runs = append(runs, run(policy, 0, false))
		}
		for _, c := range cells {
			c.tuned[p.name] = math.Inf(1)
			for _, r := range runs {
				c.tuned[p.name] = min(c.tuned[p.name], r.Cost(c.waitCost))
			}
		}
	}
	return cells, err
}

func printCells(w io.Writer, group string, cells []cell) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s loads; under each peer, the default policy's cost over that of its defaults\n", group)
	fmt.Fprint(table, "LOAD\tSLOTS\tSTART-UP\tWAIT COST\tMEAN WAIT\tP99 WAIT\tWASTE\tLAUNCHES\t")
	for _, p := range peers {
		fmt.Fprintf(table, "%s\t", strings.ToUpper(p.name))
	}
	for _, c := range cells {
		fmt.Fprintf(table, "\n%s\t%d\t%v\t%v\t%.2f\t%.1f\t%.0f\t%d\t",
			c.load, c.slots, seconds(c.startup), c.waitCost, c.ours.WaitMean, c.ours.WaitP99, c.ours.Waste, c.ours.Launches)
		for _, p := range peers {
			if fmt.Fprintf(table, "%.3f", c.vs(p.name)); c.vs(p.name) >= 1 {
				fmt.Fprint(table, " lost")
			}
			fmt.Fprint(table, "\t")
		}
	}
	fmt.Fprint(table, "\n\n")
	table.Flush()
}

type figure struct {
	name  string
	value float64
}

// summarise gives the figures for all cells, and for those at the default cost of waiting.
func summarise(group string, cells []cell) []figure {
	usual := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.waitCost != 1 })
	return append(compare(group, cells), compare(group+"_wait_cost_1", usual)...)
}

func compare(prefix string, cells []cell) []figure {
	figures := []figure{{prefix + "_cells", float64(len(cells))}}
	for _, p := range peers {
		var lost, worst float64
		for _, c := range cells {
			if worst = max(worst, c.vs(p.name)); c.vs(p.name) >= 1 {
				lost++
			}
		}
		figures = append(figures,
			figure{prefix + "_lost_to_" + p.name, lost},
			figure{prefix + "_worst_vs_" + p.name, worst},
			figure{prefix + "_mean_vs_" + p.name, geometricMean(cells, cell.vs, p.name)})
		if len(cells[0].tuned) > 0 {
			figures = append(figures, figure{prefix + "_mean_vs_tuned_" + p.name, geometricMean(cells, cell.vsTuned, p.name)})
		}
	}
	return figures
}

// headlines picks from the real loads the cells at the default cost of waiting.
func headlines(cells []cell) []figure {
	var six []cell
	var figures []figure
	for _, c := range cells {
		if c.waitCost != 1 || !slices.Contains(sixLoads, c.load) {
			continue
		}
		six = append(six, c)
		if c.load == "conv" && c.startup == 5 {
			figures = append(figures, figure{"conv_launches_vs_spark_startup_5s", float64(c.ours.Launches) / float64(c.defaults["spark"].Launches)})
		}
	}
	return append(figures, figure{"six_loads_mean_vs_spark_wait_cost_1", geometricMean(six, cell.vs, "spark")})
}

func geometricMean(cells []cell, ratio func(cell, string) float64, peer string) float64 {
	var sum float64
	for _, c := range cells {
		sum += math.Log(ratio(c, peer))
	}
	return math.Exp(sum / float64(len(cells)))
}
