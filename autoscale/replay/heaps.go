package replay

import (
	"cmp"
	"container/heap"
	"time"
)

// openExecutors is a heap of the ready executors that have a free slot: the
// fullest first, and among equals the most recently used.
type openExecutors []*executor

func (h openExecutors) Len() int { return len(h) }

func (h openExecutors) Less(i, j int) bool {
	return cmp.Or(h[i].free-h[j].free, h[j].lastUse-h[i].lastUse) < 0
}

func (h openExecutors) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *openExecutors) Push(x any) {
	e := x.(*executor)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *openExecutors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// An event is the end of something that an executor does: its start, an item or its shutdown.
type event struct {
	at    time.Duration
	order int
	on    *executor
}

// events is a heap by time, then by the order in which they were added.
type events struct {
	heap  []event
	added int
}

func (h *events) Len() int      { return len(h.heap) }
func (h *events) Swap(i, j int) { h.heap[i], h.heap[j] = h.heap[j], h.heap[i] }

func (h *events) Less(i, j int) bool {
	a, b := &h.heap[i], &h.heap[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

// Push and Pop only resize, so that no event is boxed in an interface.
func (h *events) Push(any) {}

func (h *events) Pop() any {
	h.heap = h.heap[:len(h.heap)-1]
	return nil
}

func (h *events) add(at time.Duration, on *executor) {
	h.added++
	h.heap = append(h.heap, event{at, h.added, on})
	heap.Push(h, nil)
}

// next returns the time of the first event, or never.
func (h *events) next() time.Duration {
	if len(h.heap) == 0 {
		return never
	}
	return h.heap[0].at
}

// take removes the first event.
func (h *events) take() *executor {
	first := h.heap[0].on
	heap.Pop(h)
	return first
}
