package schedule

// timerHeap holds the endpoints that wait for a time, earliest first. It implements heap.Interface.
type timerHeap []*endpointState

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].wakeAt.Before(h[j].wakeAt) }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *timerHeap) Push(value any) {
	e := value.(*endpointState) // nothing else is pushed
	e.heapIndex = len(*h)
	*h = append(*h, e)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.heapIndex = nil, (*h)[:last], -1
	return e
}
