package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/bellows/bellows/autoscale/replay"
)

// A generator collects made-up items. Times are in seconds.
type generator struct {
	*rand.Rand
	items []replay.Item
}

// A shape gives a stream's rate at a time, as a share of its peak.
type shape func(t float64) float64

func flat(float64) float64 { return 1 }

func sine(period float64) shape {
	return func(t float64) float64 { return 0.55 - 0.45*math.Cos(2*math.Pi*t/period) }
}

// square is at its peak in the second half of each period.
func square(period, low float64) shape {
	return func(t float64) float64 {
		if math.Mod(t, period) < period/2 {
			return low
		}
		return 1
	}
}

// onOff switches at random. It must be asked about times in order.
func (g *generator) onOff(meanOn, meanOff float64) shape {
	level, until := 0.0, 0.0
	return func(t float64) float64 {
		for t >= until {
			level = 1 - level
			until += g.ExpFloat64() * (level*meanOn + (1-level)*meanOff)
		}
		return level
	}
}

func (g *generator) exponential(mean float64) func() float64 {
	return func() float64 { return mean * g.ExpFloat64() }
}

func (g *generator) logNormal(mean, sigma float64) func() float64 {
	return func() float64 { return mean * math.Exp(sigma*g.NormFloat64()-sigma*sigma/2) }
}

func (g *generator) logUniform(lo, hi float64) float64 { return lo * math.Pow(hi/lo, g.Float64()) }

func (g *generator) add(at float64, n int, duration func() float64) {
	for range n {
		g.items = append(g.items, replay.Item{Arrival: seconds(at), Duration: seconds(duration())})
	}
}

// poisson adds batches of n items, at a peak rate of batches a second.
func (g *generator) poisson(span, rate float64, s shape, n int, duration func() float64) {
	for t := 0.0; t < span; t += g.ExpFloat64() / rate {
		if g.Float64() < s(t) {
			g.add(t, n, duration)
		}
	}
}

// periodic adds n items of about the same length in each period.
func (g *generator) periodic(from, to, period float64, n int, duration float64) {
	for t := from; t < to; t += period {
		g.add(t, n, g.logNormal(duration, 0.2))
	}
}

func generate(name string, slots int, seed uint64, fill func(*generator)) load {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	fill(g)
	return load{name: name, slots: slots, trace: replay.NewTrace(g.items)}
}

func steady(span, rate, duration float64) func(*generator) {
	return func(g *generator) { g.poisson(span, rate, flat, 1, g.exponential(duration)) }
}

func batches(span, period float64, n int, duration float64) func(*generator) {
	return func(g *generator) { g.periodic(0, span, period, n, duration) }
}

func syntheticLoads() []load {
	recipes := []struct {
		name  string
		slots int
		fill  func(*generator)
	}{
		{"steady-2s", 1, steady(hour, 3, 2)},
		{"steady-5s", 4, steady(hour, 15, 5)},
		{"steady-60s", 1, steady(2*hour, 0.5, 60)},
		{"steady-60s-wide", 8, steady(2*hour, 0.5, 60)},
		{"steady-900s", 1, steady(8*hour, 0.05, 900)},
		{"trickle", 1, steady(4*hour, 0.025, 10)},
		{"step", 2, func(g *generator) { g.poisson(1.5*hour, 5, square(hour, 0.2), 1, g.exponential(20)) }},
		{"short-then-long", 1, func(g *generator) {
			steady(hour, 2, 1)(g)
			g.periodic(hour, 3*hour, 1800, 30, 600)
		}},
		{"batch-10min", 1, batches(3*hour, 600, 50, 60)},
		{"batch-1min", 2, batches(hour, 60, 40, 15)},
		{"daily", 2, func(g *generator) { g.poisson(day, 0.5, sine(day), 1, g.exponential(60)) }},
		{"cold-start", 4, steady(900, 40, 8)},
		{"tiny-items", 1, steady(1800, 20, 0.3)},
		{"heavy-tail", 2, func(g *generator) { g.poisson(2*hour, 1, flat, 1, g.logNormal(20, 1.8)) }},
		{"on-off", 2, func(g *generator) { g.poisson(3*hour, 4, g.onOff(120, 300), 1, g.exponential(10)) }},
		{"steps", 4, func(g *generator) { g.poisson(2*hour, 4, square(1200, 0.25), 1, g.exponential(15)) }},
		{"lone-items", 1, batches(8*hour, 600, 1, 20)},
		{"even-then-huge", 1, func(g *generator) {
			g.periodic(0, hour, 1, 1, 2)
			g.add(hour, 200, g.logNormal(hour, 0.2))
		}},
		{"batch-3min", 4, batches(2*hour, 180, 100, 40)},
		{"batch-hourly", 8, batches(8*hour, hour, 200, 300)},
	}
	loads := make([]load, len(recipes))
	for i, r := range recipes {
		loads[i] = generate(r.name, r.slots, uint64(i), r.fill)
	}
	return loads
}

// randomLoads draws n loads, each one to four hours of one or two streams.
func randomLoads(seed uint64, n int) []load {
	loads := make([]load, n)
	for i := range loads {
		seed := seed + uint64(i)
		loads[i] = generate(fmt.Sprint("random-", seed), 1<<(seed%4), seed, func(g *generator) {
			span := hour * (1 + 3*g.Float64())
			for range 1 + g.IntN(2) {
				g.randomStream(span)
			}
		})
	}
	return loads
}

// burstyLoads draws n loads of a few minutes, on small pools. They end before a policy has learned much.
func burstyLoads(seed uint64, n int) []load {
	loads := make([]load, n)
	for i := range loads {
		seed := seed + uint64(i)
		most := 4 << (seed % 3)
		loads[i] = generate(fmt.Sprint("bursts-", seed), 1, seed, func(g *generator) {
			gap, duration := g.logUniform(15, 120), g.logUniform(2, 30)
			for t, left := 0.0, 6+g.IntN(10); left > 0; t, left = t+g.logNormal(gap, 0.6)(), left-1 {
				g.add(t, 1+g.IntN(2*most), g.logNormal(duration, 0.3))
			}
		})
		loads[i].max, loads[i].startups = most, [3]float64{1, 15, 60}
	}
	return loads
}

func (g *generator) randomStream(span float64) {
	period := g.logUniform(120, hour)
	shapes := []shape{flat, sine(period), square(period, g.Float64()/2), g.onOff(period/4, period/2)}
	duration := g.logUniform(1, 600)
	batch := 1
	if g.IntN(2) == 0 {
		batch = int(g.logUniform(2, 60))
	}
	// From 1 to 200 items in progress, but neither a handful of batches nor a flood.
	rate := min(max(g.logUniform(1, 200)/duration, 30*float64(batch)/span), 4)
	g.poisson(span, rate/float64(batch), shapes[g.IntN(len(shapes))], batch, g.logNormal(duration, 1.2*g.Float64()))
}
