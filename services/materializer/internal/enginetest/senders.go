package enginetest

import (
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

// Senders is a lease.Senders with one sender, which records its calls. It is safe for concurrent use.
type Senders struct {
	mu     sync.Mutex
	state  SenderState
	stream senders.Stream
}

// SenderState is what Senders has recorded, and how it answers.
type SenderState struct {
	Capacity  schedule.SenderCapacity
	Requests  []*api.Request
	Confirmed []*api.LeaseRef
	// AssignErr, if set, is the result of Assign.
	AssignErr      error
	IsUnresponsive bool
}

// NewSenders returns an idle sender with slotCount slots.
func NewSenders(slotCount int) *Senders {
	const bytes = 256 << 20
	return &Senders{state: SenderState{Capacity: schedule.SenderCapacity{Slots: slotCount, FreeSlots: slotCount, Bytes: bytes, FreeBytes: bytes}}}
}

// Update calls change under the lock.
func (s *Senders) Update(change func(*SenderState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// GetState returns a copy of the state.
func (s *Senders) GetState() (state SenderState) {
	s.Update(func(current *SenderState) { state = *current })
	return state
}

// GetStream returns the sender's stream.
func (s *Senders) GetStream() *senders.Stream { return &s.stream }

// GetCapacity implements lease.Senders.
func (s *Senders) GetCapacity() schedule.SenderCapacity { return s.GetState().Capacity }

// Assign implements lease.Senders.
func (s *Senders) Assign(_ time.Time, request *api.Request, size int, _ time.Time) (*senders.Stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.AssignErr != nil {
		return nil, s.state.AssignErr
	}
	s.state.Requests = append(s.state.Requests, request)
	s.state.Capacity.FreeSlots--
	s.state.Capacity.FreeBytes -= size
	return &s.stream, nil
}

// Release implements lease.Senders.
func (s *Senders) Release(_ *senders.Stream, size int) {
	s.Update(func(state *SenderState) { state.Capacity.FreeSlots++; state.Capacity.FreeBytes += size })
}

// Confirm implements lease.Senders.
func (s *Senders) Confirm(_ *senders.Stream, ref *api.LeaseRef) {
	s.Update(func(state *SenderState) { state.Confirmed = append(state.Confirmed, ref) })
}

// Flush implements lease.Senders.
func (s *Senders) Flush() {}

// IsUnresponsive implements lease.Senders.
func (s *Senders) IsUnresponsive(time.Time, *senders.Stream) bool { return s.GetState().IsUnresponsive }

// NewReport returns a sender's report of an HTTP response with status.
func NewReport(l *lease.Lease, status int32) *api.Result {
	report := &api.Result{Ref: lease.NewRef(&l.LeaseKey), Status: status, DurationNanos: int64(time.Millisecond)}
	if status/100 == 2 {
		report.OutcomeClass = api.OutcomeClass_OUTCOME_CLASS_SUCCESS
	}
	return report
}

// DispatchLeases gives table a request for each of leases, as the renderer does.
func DispatchLeases(table *lease.Table, leases []*lease.Lease) {
	rendered := make([]lease.Rendered, len(leases))
	for i, l := range leases {
		rendered[i] = lease.Rendered{Lease: l, Request: &api.Request{Leases: []*api.LeaseRef{lease.NewRef(&l.LeaseKey)}, Body: make([]byte, 1000)}}
	}
	table.Dispatch(rendered)
}
