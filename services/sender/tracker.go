package sender

import (
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// confirmTimeout is how long a result waits for its confirmation before it is resent on the next stream.
	confirmTimeout = 4 * time.Second
	// demandWindow is the period over which a stream's peak usage is measured.
	demandWindow = time.Second
	// maxResultsPerMessage results, each with 4 KiB of body and 4 KiB of headers, fit gRPC's default limit of 4 MiB.
	maxResultsPerMessage = 384
)

// leaseTracker tracks every lease from its arrival until a materializer confirms its result. It does no I/O.
type leaseTracker struct {
	limit resources

	mu          sync.Mutex
	streams     []*streamState // the open ones
	usage       resources      // of all streams, closed ones included
	unconfirmed map[leaseKey]*pendingResult
	// isConstrained: a stream is below its target capacity until other streams release theirs.
	isConstrained bool
	isDraining    bool
	drained       wait.Signal
}

// streamState is the tracker's state for the stream to one materializer.
type streamState struct {
	// wake is notified when takeOutgoing has something to return.
	wake wait.Signal

	isOpen    bool
	isStopped bool // the materializer has confirmed that no lease follows
	usage     resources
	capacity  resources
	announced resources // the capacity last sent
	queue     []*pendingResult

	peakUsage, previousPeakUsage resources
}

// pendingResult is a result that no materializer has confirmed yet.
type pendingResult struct {
	result api.Result
	// origin granted the lease, and its usage includes one slot and bodyBytes until the confirmation.
	origin    *streamState
	bodyBytes int64
	// assignee is the stream that sends the result. While isQueued, it has not sent it yet.
	assignee   *streamState
	isQueued   bool
	assignedAt time.Time
}

type leaseKey struct {
	eventID            [16]byte
	endpointID, series int64
	generation         int32
}

func newLeaseKey(ref *api.LeaseRef) leaseKey {
	key := leaseKey{endpointID: ref.GetEndpointId(), series: ref.GetSeries(), generation: ref.GetGeneration()}
	copy(key.eventID[:], ref.GetEventId())
	return key
}

func newLeaseTracker(limit resources) *leaseTracker {
	return &leaseTracker{limit: limit, unconfirmed: map[leaseKey]*pendingResult{}, drained: wait.NewSignal()}
}

// addStream registers a stream whose capacity is zero.
func (t *leaseTracker) addStream() *streamState {
	t.mu.Lock()
	defer t.mu.Unlock()
	stream := &streamState{wake: wait.NewSignal(), isOpen: true, isStopped: true}
	t.streams = append(t.streams, stream)
	t.handleStreamChange()
	return stream
}

func (t *leaseTracker) removeStream(stream *streamState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stream.isOpen, stream.queue = false, nil
	t.streams = slices.DeleteFunc(t.streams, func(other *streamState) bool { return other == stream })
	t.handleStreamChange()
}

// handleStreamChange reassigns the results of closed streams and reallocates capacity.
func (t *leaseTracker) handleStreamChange() {
	now := time.Now()
	for _, pending := range t.unconfirmed {
		if !pending.assignee.isOpen {
			t.reassignResult(pending, now)
		}
	}
	t.allocateCapacity()
	t.notifyIfDrained()
}

// recordMessage applies the leases and confirmations of a message that arrived on stream.
func (t *leaseTracker) recordMessage(stream *streamState, message *api.WorkResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ref := range message.GetConfirmed() {
		key := newLeaseKey(ref)
		if pending := t.unconfirmed[key]; pending != nil {
			delete(t.unconfirmed, key)
			t.addUsage(pending.origin, resources{-1, -pending.bodyBytes})
		}
	}
	for _, request := range message.GetRequests() {
		t.addUsage(stream, resources{int64(len(request.GetLeases())), int64(len(request.GetBody()))})
	}
	if message.GetStopped() && stream.announced.slots == 0 {
		stream.isStopped = true
	}
	previousPeak := stream.getPeakUsage()
	stream.peakUsage = maxResources(stream.peakUsage, stream.usage)
	if t.isConstrained || stream.getPeakUsage() != previousPeak {
		t.allocateCapacity()
	}
	t.notifyIfDrained()
}

func (t *leaseTracker) addUsage(stream *streamState, delta resources) {
	stream.usage.add(delta)
	t.usage.add(delta)
}

// addResults queues the results of one request on origin, or on another stream if origin is closed.
func (t *leaseTracker) addResults(origin *streamState, results []pendingResult, bodyBytes int64, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for index := range results {
		pending := &results[index]
		pending.origin, pending.assignee = origin, origin
		pending.bodyBytes = bodyBytes / int64(len(results)-index)
		bodyBytes -= pending.bodyBytes
		t.unconfirmed[newLeaseKey(pending.result.GetRef())] = pending
		if origin.isOpen {
			origin.enqueueResult(pending, now)
		} else {
			t.reassignResult(pending, now)
		}
	}
}

// resendUnconfirmed reassigns the results that have waited for confirmTimeout.
func (t *leaseTracker) resendUnconfirmed(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, pending := range t.unconfirmed {
		if now.Sub(pending.assignedAt) >= confirmTimeout {
			t.reassignResult(pending, now)
		}
	}
}

// reassignResult queues pending on the stream after its assignee. Without streams it waits for the next addStream.
func (t *leaseTracker) reassignResult(pending *pendingResult, now time.Time) {
	if len(t.streams) == 0 {
		return
	}
	previous := pending.assignee
	if pending.isQueued {
		// The previous stream's writer is blocked, and its queue must not grow.
		previous.queue = slices.DeleteFunc(previous.queue, func(other *pendingResult) bool { return other == pending })
	}
	t.streams[(slices.Index(t.streams, previous)+1)%len(t.streams)].enqueueResult(pending, now)
}

func (s *streamState) enqueueResult(pending *pendingResult, now time.Time) {
	pending.assignee, pending.isQueued, pending.assignedAt = s, true, now
	s.queue = append(s.queue, pending)
	s.wake.Notify()
}

// takeOutgoing returns the content of stream's next message: its capacity if that has changed, and queued results.
func (t *leaseTracker) takeOutgoing(stream *streamState) (capacity *api.Capacity, results []*api.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stream.capacity != stream.announced {
		stream.announced, stream.isStopped = stream.capacity, false
		capacity = &api.Capacity{Slots: int32(stream.announced.slots), Bytes: stream.announced.bytes}
		if t.isConstrained {
			t.allocateCapacity()
		}
	}
	results = make([]*api.Result, min(len(stream.queue), maxResultsPerMessage))
	for index := range results {
		stream.queue[index].isQueued = false
		results[index] = &stream.queue[index].result
	}
	stream.queue = slices.Delete(stream.queue, 0, len(results))
	if len(stream.queue) > 0 {
		stream.wake.Notify()
	}
	return capacity, results
}

// startDrain withdraws all capacity. The channel receives once no lease can follow and every result is confirmed.
func (t *leaseTracker) startDrain() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isDraining = true
	t.allocateCapacity()
	t.notifyIfDrained()
	return t.drained
}

func (t *leaseTracker) notifyIfDrained() {
	if t.isDraining && t.usage.slots == 0 && !slices.ContainsFunc(t.streams, func(s *streamState) bool { return !s.isStopped }) {
		t.drained.Notify()
	}
}

type trackerSnapshot struct {
	streamCount, unconfirmedCount int64
	usage                         resources
	isDraining                    bool
}

func (t *leaseTracker) getSnapshot() trackerSnapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return trackerSnapshot{
		streamCount: int64(len(t.streams)), unconfirmedCount: int64(len(t.unconfirmed)), usage: t.usage, isDraining: t.isDraining,
	}
}
