// Package records translates between the core's state and the records of a store.
package records

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/offers"
	"github.com/bellows/bellows/reason"
)

// format is the version of the records below. Fields may be added within a
// version, as long as a scheduler that ignores them does no harm.
//
// Format 1 lacks the history, the first user, the key, the configuration, the sources, and
// each executor's evidence, source, disk, ports and devices. It reads as if those were not known.
const format = 3

// The keys of the stored state. Each value is one JSON object.
const (
	frameworkKey   = "framework"
	configKey      = "config"
	poolPrefix     = "pool/"
	sourcePrefix   = "source/" // then the pool, a slash and the id
	executorPrefix = "executor/"
	endedPrefix    = "ended/"
	dayPrefix      = "day/" // then the date, a slash and the pool
)

type storedFramework struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	User   string `json:"user,omitempty"`
	Key    string `json:"key,omitempty"`
}

type storedConfig struct {
	Edited   time.Time         `json:"edited"`
	Pools    map[string]string `json:"pools"`
	Replaced []string          `json:"replaced,omitempty"`

	Limits           storedSize        `json:"limits"`
	MostExecutors    int               `json:"most_executors,omitempty"`
	UnreachableGrace time.Duration     `json:"unreachable_grace_ns"`
	DrainAhead       time.Duration     `json:"drain_ahead_ns"`
	ExcludeAfter     int               `json:"exclude_after"`
	ExcludeFor       time.Duration     `json:"exclude_for_ns"`
	OfferFilters     spec.OfferFilters `json:"offer_filters"`
}

type storedTarget struct {
	Mode      autoscale.Mode `json:"mode"`
	Requested int            `json:"requested"`
	Limit     int            `json:"limit"`
	Freed     *storedFreed   `json:"freed,omitempty"`
}

type storedFreed struct {
	Executors int `json:"executors"`
	storedSize
	Site string `json:"site,omitempty"`
}

type storedSource struct {
	Source   json.RawMessage `json:"source,omitempty"`
	Interval time.Duration   `json:"interval_ns"`
	Timeout  time.Duration   `json:"timeout_ns"`
	TTL      time.Duration   `json:"ttl_ns"`
	Heard    bool            `json:"heard,omitempty"`
}

type storedExecutor struct {
	Pool     string    `json:"pool"`
	Agent    string    `json:"agent"`
	Host     string    `json:"host,omitempty"`
	AgentURL string    `json:"agent_url,omitempty"`
	Revision string    `json:"revision,omitempty"`
	Evidence spec.Busy `json:"evidence,omitempty"`
	Source   string    `json:"source,omitempty"`

	storedSize

	Assigned []storedAssignment  `json:"assigned,omitempty"`
	Found    map[string][]string `json:"found,omitempty"`
	Launched time.Time           `json:"launched"`
	Placed   time.Time           `json:"placed,omitzero"`
	Lifetime time.Duration       `json:"lifetime_ns,omitempty"`
	Ready    bool                `json:"ready,omitempty"`
	Listed   bool                `json:"listed,omitempty"`
	Restart  bool                `json:"restart,omitempty"`
	Removal  *storedRemoval      `json:"removal,omitempty"`
	Lost     time.Time           `json:"lost,omitzero"`
}

type storedSize struct {
	MilliCPUs offers.Quantity `json:"milli_cpus"`
	MilliMiB  offers.Quantity `json:"milli_mib"`
	GPUs      int             `json:"gpus,omitempty"`
	// Ports is always written, so a size without it is from before the amounts below were kept.
	Ports     *int            `json:"ports"`
	MilliDisk offers.Quantity `json:"milli_disk_mib,omitempty"`
	Devices   map[string]int  `json:"devices,omitempty"`
}

func storeSize(v offers.Vector) storedSize {
	return storedSize{v.CPUs, v.Mem, v.GPUs, new(v.Ports), v.Disk, v.Devices}
}

func (s storedSize) of(executors int) offers.Vector {
	return offers.Vector{
		Executors: executors, CPUs: s.MilliCPUs, Mem: s.MilliMiB, Disk: s.MilliDisk,
		Ports: *cmp.Or(s.Ports, new(0)), GPUs: s.GPUs, Devices: s.Devices,
	}
}

type storedAssignment struct {
	Device    string   `json:"device"`
	Addresses []string `json:"addresses"`
}

type storedRemoval struct {
	Since     time.Time   `json:"since"`
	Code      reason.Code `json:"code,omitempty"`
	Why       string      `json:"why"`
	Force     bool        `json:"force,omitempty"`
	Handover  bool        `json:"handover,omitempty"`
	Requested bool        `json:"requested,omitempty"`
	Retired   bool        `json:"cleared,omitempty"`
	Unasked   bool        `json:"unasked,omitempty"`
	Stalled   bool        `json:"stalled,omitempty"`
}
