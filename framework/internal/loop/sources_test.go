package loop

import (
	"testing"
	"time"

	"github.com/bellows/bellows/autoscale/demand/dask"
	"github.com/bellows/bellows/autoscale/demand/prometheus"
	"github.com/bellows/bellows/framework/spec"
)

func TestSlowReadingsOfAPacerAreSpreadOut(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		name       string
		demand     spec.Demand
		took, want time.Duration
	}{
		{"quick", spec.Demand{Source: dask.Source{}, Interval: 100 * ms}, 2 * ms, 100 * ms},
		{"slow", spec.Demand{Source: dask.Source{}, Interval: 100 * ms}, 10 * ms, 300 * ms},
		{"very slow", spec.Demand{Source: dask.Source{}, Interval: 100 * ms}, 500 * ms, time.Second},
		{"a long interval stands", spec.Demand{Source: dask.Source{}, Interval: time.Minute}, 500 * ms, time.Minute},
		{"another source", spec.Demand{Source: prometheus.Source{}, Interval: 100 * ms}, 10 * ms, 100 * ms},
	} {
		if got := interval(tc.demand, tc.took); got != tc.want {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}
