package supervisor

import (
	"testing"
	"time"
)

func TestReadinessChecksStartQuicklyAndSlowDown(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct{ waited, lastTry, server, other time.Duration }{
		{0, ms / 10, 10 * ms, 10 * ms},
		{0, 5 * ms, 10 * ms, 100 * ms},
		{2 * time.Second, ms, 100 * ms, 100 * ms},
		{2 * time.Second, 300 * ms, 300 * ms, time.Second},
		{time.Hour, time.Minute, time.Second, time.Second},
	} {
		for serves, want := range map[bool]time.Duration{true: tc.server, false: tc.other} {
			if got := readinessPause(tc.waited, tc.lastTry, time.Second, serves); got != want {
				t.Errorf("after %v and a try of %v, with serves %v, the pause is %v, want %v", tc.waited, tc.lastTry, serves, got, want)
			}
		}
	}
}
