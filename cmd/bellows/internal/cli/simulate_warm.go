package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bellows/bellows/autoscale/replay"
	"github.com/bellows/bellows/autoscale/schedule"
	"github.com/bellows/bellows/cmd/bellows/internal/joblog"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/internal/units"
)

// warmFlags are the flags of simulate that keep workers without work.
type warmFlags struct {
	schedule schedule.Schedule
	keepIdle time.Duration
}

func (w *warmFlags) addTo(f *pflag.FlagSet) {
	f.Func("min-schedule", minScheduleUsage, func(entry string) error {
		text, count, ok := strings.Cut(entry, "=")
		if !ok {
			return errors.New(`write HOURS=N, as in "Mon-Fri 09:00-18:00=2"`)
		}
		hours, hoursErr := schedule.ParseHours(text)
		n, err := units.ParseWhole(strings.TrimSpace(count))
		w.schedule.Windows = append(w.schedule.Windows, schedule.Window{Hours: hours, Min: n})
		return cmp.Or(hoursErr, err)
	})
	f.Func("timezone", timeZoneUsage, func(name string) (err error) {
		w.schedule.Zone, err = schedule.ParseZone(name)
		return err
	})
	f.Var((*units.DurationFlag)(&w.keepIdle), "keep-idle", keepIdleUsage)
}

// check applies the rules of a real pool, and names the flag that breaks one.
func (w *warmFlags) check(least, most int) error {
	err := spec.Pool{Min: least, Max: most, MinSchedule: w.schedule, KeepIdle: w.keepIdle}.ValidateWarm()
	if mistake, ok := errors.AsType[*spec.Error](err); ok {
		return fmt.Errorf("--%s: %s", strings.NewReplacer("_", "-", ".", " ").Replace(mistake.Path), mistake.Problem)
	}
	return err
}

// apply sets up a replay of log, and notes how its times meet the schedule.
func (w *warmFlags) apply(o *replay.Options, log *joblog.Log) error {
	o.MinSchedule, o.KeepIdle, o.Start = w.schedule, w.keepIdle, log.Start
	if len(w.schedule.Windows) == 0 {
		return nil
	}
	if log.Dating != joblog.Absolute {
		o.MinSchedule.Zone = time.UTC // in which the log's readings were taken as they stand
	}
	var note string
	switch log.Dating {
	case joblog.Yearless:
		return errors.New("--min-schedule needs the days of the week, and the log's dates have no year; export them with it")
	case joblog.Relative:
		note = "The log has no dates, so its time 0 is taken to be Monday 00:00"
	case joblog.Unzoned:
		note = fmt.Sprint("The log's dates have no zone, so they are taken to be in ", w.schedule.Zone)
	case joblog.Absolute:
		note = fmt.Sprint("The schedule is in ", w.schedule.Zone)
	}
	log.Notes = append(log.Notes, fmt.Sprintf("%s; the first job arrives on %s.", note, log.Start.In(o.MinSchedule.Zone).Format("Monday at 15:04")))
	return nil
}

// describe continues a list of settings.
func (w *warmFlags) describe() (text string) {
	for _, window := range w.schedule.Windows {
		text += fmt.Sprintf(", min %d for %v", window.Min, window.Hours)
	}
	if w.keepIdle > 0 {
		text += ", keep idle " + units.FormatDuration(w.keepIdle)
	}
	return text
}

// yaml returns the same settings as lines of a pool.
func (w *warmFlags) yaml() (text string) {
	if len(w.schedule.Windows) > 0 {
		text = fmt.Sprintf("timezone: %v\nmin_schedule:\n", w.schedule.Zone)
	}
	for _, window := range w.schedule.Windows {
		text += fmt.Sprintf("  %v: %d\n", window.Hours, window.Min)
	}
	if w.keepIdle > 0 {
		text += fmt.Sprintln("keep_idle:", units.FormatDuration(w.keepIdle))
	}
	return text
}
