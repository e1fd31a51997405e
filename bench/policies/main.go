// Command policies measures the default scaling policy against those of other autoscalers.
//
//	go run ./bench/policies [TRACES]
//
// It replays synthetic and random loads, and the public traces too if given
// their folder. It prints every cell, and then summary lines as NAME VALUE.
// The results are deterministic; docs/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bellows/bellows/internal/units"
)

func main() {
	o := options{interval: time.Second}
	flag.Uint64Var(&o.seed, "seed", 9000, "first seed of the random loads")
	flag.IntVar(&o.random, "random", 40, "number of random loads")
	flag.Var((*units.DurationFlag)(&o.interval), "interval", "time between readings of demand for the default policy; 0 for each change")
	flag.BoolVar(&o.queuedOnly, "queued-only", false, "tell the default policy only the queue's length")
	flag.StringVar(&o.only, "only", "", "the `groups` to run, with commas between: unseen, real, other_slots, capped, synthetic, random, bursts")
	flag.BoolVar(&o.tune, "tune", false, "also try each peer's settings on each cell, which takes about 20 times as long")
	flag.Parse()
	o.folder = flag.Arg(0)
	err := errors.New("usage: policies [flags] [TRACES]")
	if flag.NArg() <= 1 && o.random >= 0 && o.interval >= 0 {
		err = run(os.Stdout, o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "policies:", err)
		os.Exit(1)
	}
}

type options struct {
	folder string
	only   string
	tune   bool
	seed   uint64
	random int
	// interval and queuedOnly handicap the default policy alone. A peer has
	// its own timers, and always sees the present load.
	interval   time.Duration
	queuedOnly bool
}

// A group is loads that are summarised together.
type group struct {
	name  string
	loads []load
}

// sixLoads has one part of each public trace.
var sixLoads = []string{"code", "conv", "fb2009-rest", "fb2010-start", "itp-rest", "openb"}

func run(w io.Writer, o options) error {
	var groups []group
	if o.folder != "" {
		loads, err := readLoads(o.folder, publicTraces)
		if err != nil {
			return err
		}
		unseen, err := readLoads(o.folder, unseenTraces)
		if errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintln(w, "The unseen loads are left out:", err)
		} else if err != nil {
			return err
		}
		groups = []group{{"unseen", unseen}, {"real", loads}, {"other_slots", withOtherSlots(loads)}, {"capped", withCaps(loads)}}
	}
	groups = append(groups, group{"synthetic", syntheticLoads()},
		group{"random", randomLoads(o.seed, o.random)}, group{"bursts", burstyLoads(o.seed, o.random)})

	var summary []figure
	for _, g := range groups {
		if len(g.loads) == 0 || o.only != "" && !slices.Contains(strings.Split(o.only, ","), g.name) {
			continue
		}
		cells, err := measure(g.loads, o)
		if err != nil {
			return err
		}
		printCells(w, g.name, cells)
		summary = append(summary, summarise(g.name, cells)...)
		if g.name == "real" {
			summary = append(summary, headlines(cells)...)
		}
	}
	for _, f := range summary {
		fmt.Fprintf(w, "%s %.6g\n", f.name, f.value)
	}
	return nil
}

// withOtherSlots runs the six loads on executors of 1 and of 8 slots.
func withOtherSlots(loads []load) (others []load) {
	for _, l := range loads {
		for _, slots := range []int{1, 8} {
			if slots != l.slots && slices.Contains(sixLoads, l.name) {
				others = append(others, load{name: l.name, slots: slots, trace: l.trace})
			}
		}
	}
	return others
}

// withCaps runs the six loads with a maximum a quarter above their mean need.
func withCaps(loads []load) (capped []load) {
	for _, l := range loads {
		if !slices.Contains(sixLoads, l.name) {
			continue
		}
		var work float64
		for _, item := range l.trace {
			work += item.Duration.Seconds() / float64(l.slots)
		}
		l.max = int(math.Ceil(1.25 * work / l.trace[len(l.trace)-1].Arrival.Seconds()))
		capped = append(capped, l)
	}
	return capped
}
