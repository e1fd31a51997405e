package spec

import (
	"errors"
	"time"

	"github.com/bellows/bellows/autoscale/schedule"
)

// maxKeepIdle is long enough to mean "for ever", which Min says better.
const maxKeepIdle = 365 * 24 * time.Hour

// ValidateWarm is the part of [Framework.Validate] that checks Min, MinSchedule
// and KeepIdle, for a pool that is only simulated.
func (p Pool) ValidateWarm() error {
	var errs []error
	checker{errs: &errs}.keepWarm(p)
	return errors.Join(errs...)
}

// withinMax leaves a wrong maximum to be reported once, under its own key.
func (c checker) withinMax(p Pool, key string, n int) {
	c.require(n >= 0, key, "must not be negative")
	c.require(p.Max < 0 || n <= p.Max, key, "%d is more than max, which is %d", n, p.Max)
}

// keepWarm checks the settings that keep workers without work.
func (c checker) keepWarm(p Pool) {
	c.withinMax(p, "min", p.Min)
	c.require(0 <= p.KeepIdle && p.KeepIdle <= maxKeepIdle, "keep_idle", "must be from 0s to 365d")
	s := p.MinSchedule
	c.require(s.Zone != nil || len(s.Windows) == 0, "timezone", "is required with min_schedule; name the zone of its hours, such as Europe/Berlin or UTC")
	if !c.require(len(s.Windows) <= schedule.MaxWindows, "min_schedule", "has %d entries; the most is %d", len(s.Windows), schedule.MaxWindows) {
		return
	}
	listed := map[schedule.Hours]bool{}
	for _, w := range s.Windows {
		key := "min_schedule." + w.Hours.String()
		c.require(!listed[w.Hours], key, "these hours are given twice")
		listed[w.Hours] = true
		if c.require(!w.Hours.IsZero(), "min_schedule", "has a window without hours; make them with schedule.ParseHours") &&
			c.require(w.Min >= p.Min, key, "%d is less than min, which is %d; a schedule only raises min", w.Min, p.Min) {
			c.withinMax(p, key, w.Min)
		}
	}
}
