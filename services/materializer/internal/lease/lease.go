// Package lease holds the table of outstanding leases. The table is the only user of the schedule: it counts each lease
// against its endpoint's limits and its team's share, gives rendered requests to senders as those limits allow, and
// turns reports and expiries into results to settle. It does no I/O.
package lease

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

// Lease is an outstanding attempt. Its exported fields belong to the stage that has it: first its maker, then the
// renderer, and after its Result the settler.
type Lease struct {
	queue.Lease
	// Entry is nil on a lease that another replica made.
	Entry *endpointcache.Entry
	// Batch is shared by the leases with the same BatchID, if that is not 0.
	Batch *Batch
	// RequestedAt is on the monotonic clock, from before the transaction that made the lease began. The start-by time
	// counts from it, so that no stall on the way lets a request outlive its lease.
	RequestedAt time.Time
	// SentRevision is the revision that the request was rendered under.
	SentRevision int
	Span         trace.Span

	// The table's lock guards the rest.
	state   state
	bytes   int
	request *api.Request
	// renderedAt starts the prefetch timeout. It is not RequestedAt, or nothing would be sent after a slow commit.
	renderedAt time.Time
	stream     *senders.Stream
}

type state int

const (
	rendering  state = iota
	prefetched       // rendered, and waiting for its endpoint's limit or for a sender
	dispatched
	orphaned // dispatched, but not to a sender that is responsive on a stream of this replica
	finished // its result is on the way to the database
)

// Batch is a row of hookwharf.lease_batches.
type Batch struct {
	ID   int64
	Size int
	// Closed: the row is gone, and its remaining leases are in the queue. Only the settler uses it.
	Closed bool
}

// Result is the end of a lease, on its way to the database.
type Result struct {
	Key queue.LeaseKey
	// Lease is nil if the table had none for Key.
	Lease *Lease
	// Report is the sender's message. It is nil for a result of the engine's own.
	Report *api.Result
	// Unsent: no request was made. With a BlockedCode that ends the delivery; without, the lease returns to the queue.
	Unsent                     bool
	BlockedCode, BlockedDetail string
	Outcome                    delivery.Outcome

	from *senders.Stream
}

// NewRef returns the form of key that senders know.
func NewRef(key *queue.LeaseKey) *api.LeaseRef {
	return &api.LeaseRef{EventId: key.Event[:], EndpointId: key.Endpoint, Series: key.Series, Generation: int32(key.Generation)}
}

func parseReport(from *senders.Stream, report *api.Result) *Result {
	ref := report.GetRef()
	result := &Result{
		Key:    queue.LeaseKey{Delivery: ids.Delivery{Endpoint: ref.GetEndpointId(), Series: ref.GetSeries()}, Generation: int(ref.GetGeneration())},
		Report: report, from: from,
		Outcome: delivery.Outcome{
			Overloaded: report.GetOverloaded(), Status: int(report.GetStatus()), ErrorCode: report.GetErrorCode(),
			RetryAfter: string(report.GetRetryAfter()),
		},
	}
	copy(result.Key.Event[:], ref.GetEventId())
	switch report.GetOutcomeClass() {
	case api.OutcomeClass_OUTCOME_CLASS_SUCCESS:
		result.Outcome.Class = delivery.Success
	case api.OutcomeClass_OUTCOME_CLASS_THROTTLED:
		result.Outcome.Class = delivery.Throttled
	case api.OutcomeClass_OUTCOME_CLASS_PERMANENT:
		result.Outcome.Class = delivery.Permanent
	case api.OutcomeClass_OUTCOME_CLASS_LOCAL_FAULT:
		result.Outcome.Class, result.Unsent = delivery.LocalFault, true
	case api.OutcomeClass_OUTCOME_CLASS_UNSENT:
		result.Unsent = true
	default:
		result.Outcome.Class = delivery.Retryable
	}
	return result
}

// GetDuration returns how long the request took, or 0 if that is not known.
func (r *Result) GetDuration() time.Duration {
	return time.Duration(max(r.Report.GetDurationNanos(), 0))
}
