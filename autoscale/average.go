package autoscale

import (
	"math"
	"time"
)

// An average is the mean over time of a value, in which the past fades.
type average struct {
	// The value has held from since, when the average was mean.
	value, mean float64
	since       time.Duration
	memory      time.Duration
}

// observe takes the value from now on.
func (a *average) observe(now time.Duration, value float64, memory time.Duration) {
	if value != a.value {
		*a = average{value, a.at(now), now, memory}
	}
}

func (a *average) at(now time.Duration) float64 {
	if now <= a.since {
		return a.mean
	}
	return a.value + (a.mean-a.value)*math.Exp(-float64(now-a.since)/float64(a.memory))
}
