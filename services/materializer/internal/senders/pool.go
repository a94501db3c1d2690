// Package senders holds the streams of the connected senders: their capacity, and the requests and confirmations that
// wait to be written to them.
package senders

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

// Handler receives each message's results, which may be none: the sender's capacity may have changed too.
type Handler func(ctx context.Context, from *Stream, results []*api.Result)

// Pool implements DispatchService. It is safe for concurrent use, and never calls its Handler with its lock held.
type Pool struct {
	api.UnimplementedDispatchServiceServer
	// Handler must be set before the first stream opens.
	Handler Handler

	stopped chan struct{}
	mu      sync.Mutex
	streams []*Stream
}

// NewPool returns a pool without streams.
func NewPool() *Pool { return &Pool{stopped: make(chan struct{})} }

// Stop ends the streams. The senders report what they still hold to another replica.
func (p *Pool) Stop() { close(p.stopped) }

// GetCapacity sums the capacity of the responsive senders.
func (p *Pool) GetCapacity() (capacity schedule.SenderCapacity) {
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		if s.isUnresponsive(now) {
			continue
		}
		capacity.Slots, capacity.Bytes = capacity.Slots+s.capacity.slots, capacity.Bytes+s.capacity.bytes
		if free := s.getFree(); free.slots > 0 && free.bytes > 0 {
			capacity.FreeSlots, capacity.FreeBytes = capacity.FreeSlots+free.slots, capacity.FreeBytes+free.bytes
		}
	}
	return capacity
}

// Why Assign fails.
var (
	ErrNoCapacity      = errors.New("no sender has a free slot")
	ErrUnsupportedType = errors.New("no sender has a transport for the destination's type")
)

// Assign gives a request of size bytes to the sender with the most free slots among those that support its type. It
// must start by startBy, on the monotonic clock. Flush writes it; Release frees its slot.
func (p *Pool) Assign(now time.Time, request *api.Request, size int, startBy time.Time) (*Stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *Stream
	isSupported := len(p.streams) == 0
	for _, s := range p.streams {
		isSupported = isSupported || s.lastHeartbeatAt.IsZero() // its first message will list its types
		if !slices.Contains(s.destinationTypes, request.GetDestination().GetType()) {
			continue
		}
		isSupported = true
		if free := s.getFree(); free.slots > 0 && free.bytes > 0 && !s.isUnresponsive(now) && (best == nil || free.slots > best.getFree().slots) {
			best = s
		}
	}
	switch {
	case !isSupported:
		return nil, ErrUnsupportedType
	case best == nil:
		return nil, ErrNoCapacity
	}
	best.used = usage{best.used.slots + 1, best.used.bytes + size}
	request.StartByNanos = best.clockNanos + int64(startBy.Sub(best.lastHeartbeatAt))
	message := best.reserveMessage(size)
	message.Requests = append(message.Requests, request)
	return best, nil
}

// Release frees what Assign took.
func (p *Pool) Release(s *Stream, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.used = usage{s.used.slots - 1, s.used.bytes - size}
}

// Confirm tells a sender, at the next Flush, that a result needs no repeating.
func (p *Pool) Confirm(s *Stream, ref *api.LeaseRef) {
	const refBytes = 48
	p.mu.Lock()
	defer p.mu.Unlock()
	message := s.reserveMessage(refBytes)
	message.Confirmed = append(message.Confirmed, ref)
}

// Flush starts writing what Assign and Confirm have added.
func (p *Pool) Flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		if len(s.outgoing) > 0 {
			s.hasOutgoing.Notify()
		}
	}
}

// IsUnresponsive reports whether the sender has missed its heartbeats, or its stream ended that long ago.
func (p *Pool) IsUnresponsive(now time.Time, s *Stream) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return s.isUnresponsive(now)
}

// Load is how busy one sender is with this replica's leases.
type Load struct {
	ID    string `json:"id"`
	Slots int    `json:"slots"`
	// InFlight counts its requests, and those whose result is not yet recorded.
	InFlight int `json:"in_flight"`
}

// GetLoads returns the load of each connected sender, and their sum.
func (p *Pool) GetLoads() (loads []Load, total Load) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.streams {
		loads = append(loads, Load{s.senderID, s.capacity.slots, s.used.slots})
		total.Slots, total.InFlight = total.Slots+s.capacity.slots, total.InFlight+s.used.slots
	}
	return loads, total
}

// Describe returns the value of hookwharf.replicas.senders.
func (p *Pool) Describe() string {
	loads, _ := p.GetLoads()
	text, _ := json.Marshal(loads) // a proto string is valid UTF-8, so this cannot fail
	return string(text)
}
