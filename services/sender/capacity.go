package sender

import (
	"cmp"
	"slices"
)

const (
	// reservePercent of the limit is divided among the streams without demand, so that each can start at once.
	reservePercent = 2
	// demandFactor times its peak usage is what a stream requests. A materializer never uses all of its capacity: it
	// leaves a quarter of the bytes free, and limits each team.
	demandFactor = 3
)

// resources is a number of leases and the size of their request bodies.
type resources struct{ slots, bytes int64 }

func (r *resources) add(delta resources) {
	r.slots += delta.slots
	r.bytes += delta.bytes
}

func maxResources(a, b resources) resources {
	return resources{max(a.slots, b.slots), max(a.bytes, b.bytes)}
}

// getPeakUsage covers the current and the previous demandWindow.
func (s *streamState) getPeakUsage() resources { return maxResources(s.peakUsage, s.previousPeakUsage) }

// startDemandWindow discards the peaks of the window before the one that has just ended.
func (t *leaseTracker) startDemandWindow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stream := range t.streams {
		stream.previousPeakUsage, stream.peakUsage = stream.peakUsage, stream.usage
	}
	t.allocateCapacity()
}

// allocateCapacity divides the limit among the open streams by demand, slots and bytes separately. The caller holds t.mu.
func (t *leaseTracker) allocateCapacity() {
	available := t.limit
	available.add(resources{-t.usage.slots, -t.usage.bytes})
	slots, bytes := make([]claim, len(t.streams)), make([]claim, len(t.streams))
	for index, stream := range t.streams {
		// The leases of closed streams stay subtracted.
		available.add(stream.usage)
		peak, committed := stream.getPeakUsage(), maxResources(stream.usage, stream.announced)
		slots[index] = claim{peak: peak.slots, committed: committed.slots}
		bytes[index] = claim{peak: peak.bytes, committed: committed.bytes}
	}
	allocateResource(available.slots, slots)
	allocateResource(available.bytes, bytes)

	t.isConstrained = available != t.limit
	for index, stream := range t.streams {
		capacity := resources{slots[index].granted, bytes[index].granted}
		t.isConstrained = t.isConstrained || capacity != resources{slots[index].target, bytes[index].target}
		// Zero slots announce a drain, so only a stream that has never had capacity waits at zero.
		if t.isDraining || capacity.slots == 0 || capacity.bytes == 0 {
			capacity = resources{}
		}
		if stream.capacity != capacity {
			stream.capacity = capacity
			stream.wake.Notify()
		}
	}
}

// claim is one stream's part in the allocation of one resource.
type claim struct {
	peak int64
	// committed is what the materializer uses or has been told that it may use.
	committed int64
	// target is the stream's share. granted is the part of it that no other stream has committed.
	target, granted int64
}

// allocateResource sets the target and granted of claims. The targets sum to at most available, or to 1 each if that is more.
func allocateResource(available int64, claims []claim) {
	if len(claims) == 0 {
		return
	}
	count := int64(len(claims))
	available = max(available, count)
	ordered := make([]*claim, count)
	for index := range claims {
		ordered[index] = &claims[index]
	}
	slices.SortStableFunc(ordered, func(a, b *claim) int { return cmp.Compare(a.peak, b.peak) })

	// Max-min fairness: each request is met in full or gets an equal share of the remainder.
	reserve := max(available*reservePercent/100/max(count-1, 1), 1)
	surplus, unclaimed, peakSum := available, available, int64(0)
	for index, c := range ordered {
		c.target = min(max(demandFactor*c.peak, reserve), surplus/(count-int64(index)))
		surplus -= c.target
		unclaimed -= c.committed
		peakSum += c.peak
	}
	for _, c := range ordered {
		share := surplus / count
		if peakSum > 0 {
			share = int64(float64(surplus) * (float64(c.peak) / float64(peakSum)))
		}
		c.target += share
		increase := max(min(c.target-c.committed, unclaimed), 0)
		c.granted = min(c.target, c.committed+increase)
		unclaimed -= increase
	}
}
