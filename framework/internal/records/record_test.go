package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/framework/internal/core"
	"github.com/bellows/bellows/framework/internal/history"
	"github.com/bellows/bellows/framework/store"
	"github.com/bellows/bellows/offers"
)

func readStored(t testing.TB, name string) map[string][]byte {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		t.Fatal(err)
	}
	records := make(map[string][]byte)
	for key, value := range values {
		records[key] = value
	}
	return records
}

func TestFormat1(t *testing.T) {
	at := func(hour, minute, second int) time.Time {
		return time.Date(2027, 1, 2, hour, minute, second, 0, time.UTC)
	}
	target := autoscale.Target{Mode: autoscale.Manual, Requested: 4, Limit: 3}
	want := core.State{
		FrameworkID: "f-1",
		Targets:     map[string]autoscale.Target{"workers": target},
		Freed:       map[string]core.Freed{},
		Executors: []core.Record{{
			ID: "workers-a-1", Pool: "workers", Agent: "S1", Host: "gpu1", AgentURL: "http://gpu1:5051", Revision: "0a1b",
			Size: offers.Vector{Executors: 1, CPUs: 2000, Mem: 4096000, GPUs: 1}, PartialSize: true,
			Assigned: []offers.Assignment{{Device: "gpu", Addresses: []string{"3"}}},
			Found:    map[string][]string{"fpga": {"f0"}},
			Launched: at(3, 4, 5), Ready: true, Listed: true, Lost: at(5, 0, 0),
			Removal: &core.Removal{Since: at(4, 0, 0), Why: "asked", Force: true, Handover: true, Retired: true, Unasked: true, Stalled: true},
		}},
	}
	got, err := State(readStored(t, "format1.json"), store.Sharing{})
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("read: error %v (-want +got):\n%s", err, diff)
	}
}

func TestFormat3(t *testing.T) {
	stored := readStored(t, "format3.json")
	state, err := State(stored, store.Sharing{})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(demand.Command{Args: []string{"count", "hunter2"}}, state.Sources[0].Demand.Source); diff != "" {
		t.Errorf("source (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(stored, written(state, store.Sharing{})); diff != "" {
		t.Errorf("written again (-want +got):\n%s", diff)
	}
}

func TestPublicStateNeitherKeepsNorGivesSecrets(t *testing.T) {
	stored, public := readStored(t, "format3.json"), store.Sharing{Public: true}
	if state, err := State(stored, public); err != nil || state.Sources[0].Demand.Source != nil {
		t.Errorf("read %+v, error %v", state.Sources, err)
	}
	state, _ := State(stored, store.Sharing{})
	for key, value := range written(state, public) {
		if bytes.Contains(value, []byte("hunter2")) {
			t.Errorf("%s is %s", key, value)
		}
	}
}

func written(state core.State, sharing store.Sharing) map[string][]byte {
	records := make(map[string][]byte)
	for _, change := range AppendChanges(nil, &core.Changes{
		FrameworkID: state.FrameworkID, Applied: state.Applied, Sources: state.Sources,
		Targets:   []core.PoolTarget{{Pool: "workers", Target: state.Targets["workers"]}},
		Executors: []*core.Record{&state.Executors[0]}, History: history.Changes{Records: state.History},
	}, sharing) {
		records[change.Key] = change.Value
	}
	return records
}

func TestBadStateIsRefused(t *testing.T) {
	for _, tc := range []struct {
		key, value string
		want       error
	}{
		{"framework", `{"format":4,"id":{"parts":[]}}`, store.ErrNewer},
		{"framework", `{"id":"f"}`, store.ErrDamaged},
		{"framework", "", store.ErrDamaged},
		{"pool/workers", `{"mode":"off"}`, store.ErrDamaged},
		{"pool/workers", `{"mode":"auto","limit":-1}`, store.ErrDamaged},
		{"executor/x", `{"pool":`, store.ErrDamaged},
		{"executor/x", `null`, store.ErrDamaged},
		{"source/w/x", `{}`, store.ErrDamaged},
		{"config", `[]`, store.ErrDamaged},
		{"ended/x", `{}`, store.ErrDamaged},
		{"day/monday/w", `{}`, store.ErrDamaged},
		{"lease/x", `{}`, store.ErrDamaged},
	} {
		records := readStored(t, "format1.json")
		if records[tc.key] = []byte(tc.value); tc.value == "" {
			delete(records, tc.key)
		}
		if _, err := State(records, store.Sharing{}); !errors.Is(err, tc.want) {
			t.Errorf("%s = %q: error %v, want %v", tc.key, tc.value, err, tc.want)
		}
	}
}
