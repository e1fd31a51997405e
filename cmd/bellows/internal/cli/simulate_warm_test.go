package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each log has a job at 08:00 on Monday in Berlin, which waits a minute for its worker, and one at 10:00, which waits only if none is warm.
func TestSimulateKeepsWorkersWarm(t *testing.T) {
	const relative = "28800,1\n36000,1"
	office := []string{"--min-schedule=Mon-Fri 9-18=1", "--timezone=Europe/Berlin"}
	for _, tc := range []struct {
		rows string
		args []string
		want []string
	}{
		{relative, nil, []string{"mean wait is 60"}},
		{relative, []string{"--keep-idle=2h"}, []string{"mean wait is 30", "keep_idle: 2h"}},
		{relative, []string{"--keep-idle=1h"}, []string{"mean wait is 60"}},
		{relative, office, []string{"mean wait is 30", "time 0 is taken to be Monday 00:00", "timezone: Europe/Berlin min_schedule: Mon-Fri 09:00-18:00: 1"}},
		{"2026-07-06 08:00,1\n2026-07-06 10:00,1", office, []string{"mean wait is 30", "taken to be in Europe/Berlin; the first job arrives on Monday at 08:00"}},
		{"2026-07-06T08:00Z,1\n2026-07-06T06:00Z,1", office, []string{"mean wait is 30", "Monday at 08:00"}},
		{"1783317600,1\n1783324800,1", office, []string{"mean wait is 30", "Monday at 08:00"}},
		{"2026-07-05 08:00,1\n2026-07-05 10:00,1", office, []string{"mean wait is 60", "Sunday at 08:00"}},
		{"Jul 6 08:00,1\nJul 6 10:00,1", office, []string{"dates have no year"}},
		{relative, office[:1], []string{"--timezone: is required"}},
		{relative, append(office, "--min-schedule=weekdays 09:00-18:00=2"), []string{"given twice"}},
		{relative, append(office, "--min=2"), []string{"--min-schedule Mon-Fri 09:00-18:00: 1 is less than min, which is 2"}},
		{relative, append(office, "--min-schedule=Sat=3", "--max=2"), []string{"--min-schedule Sat: 3 is more than max, which is 2"}},
		{relative, []string{"--keep-idle=366d"}, []string{"--keep-idle: must be from 0s to 365d"}},
	} {
		trace := filepath.Join(t.TempDir(), "jobs.csv")
		if err := os.WriteFile(trace, []byte("submit_time,took\n"+tc.rows), 0o600); err != nil {
			t.Fatal(err)
		}
		out, _, err := runSimulate(append([]string{"--trace", trace, "--startup=1m", "--policy=default"}, tc.args...)...)
		if err != nil {
			out = err.Error()
		}
		for _, want := range tc.want {
			if !strings.Contains(oneLine(out), want) {
				t.Errorf("%q with %q: want %q in\n%s", tc.rows, tc.args, want, out)
			}
		}
	}
}
