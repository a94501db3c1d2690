package settle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/redact"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/health"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

// record is a result with what is written for it.
type record struct {
	*lease.Result
	// stored and entry are nil for a stale result, whose lease is not outstanding.
	stored *queue.Lease
	entry  *endpointcache.Entry
	// row and healthChanges are decided once, so that a repeated transaction writes the same.
	isDecided     bool
	row           queue.Result
	healthChanges []queue.HealthChange
}

// decide asks the profile what follows the attempt, and the tracker what that means for the endpoint.
func (r *record) decide(now time.Time, tracker *health.Tracker) {
	r.isDecided = true
	r.row = queue.Result{LeaseKey: r.Key}
	var decision delivery.RetryDecision
	switch {
	case r.BlockedCode != "":
		decision.Status, r.row.ErrorCode, r.row.ErrorDetail = delivery.Blocked, r.BlockedCode, r.BlockedDetail
	case r.Unsent:
		if r.Outcome.Class == delivery.LocalFault {
			tracker.Interrupt(r.Key.Endpoint)
		}
		return
	default:
		decision = r.entry.Rules.DecideRetry(delivery.Progress{
			Delivery: r.Key.Delivery, Number: r.stored.Attempt, Failures: r.stored.Failures, Losses: r.stored.Losses,
			Settings: &r.entry.Settings, Now: now,
		}, r.Outcome)
		r.describeResponse()
	}
	r.row.Status, r.row.RetryDelay = decision.Status, decision.Delay
	r.healthChanges = tracker.Observe(now, &health.Attempt{
		Entry: r.entry, Delivery: r.Key.Delivery, Number: r.stored.Attempt, Outcome: r.Outcome, Decision: decision,
		ErrorCode: r.row.ErrorCode,
	})
}

// describeResponse fills in what the sender reported. Whatever a receiver sent becomes text that PostgreSQL accepts.
func (r *record) describeResponse() {
	r.row.Lost, r.row.ResponseStatus, r.row.Duration = r.Outcome.Lost(), r.Outcome.Status, r.GetDuration()
	if r.Lease != nil {
		r.row.SentRevision = r.Lease.SentRevision
	}
	if !r.Outcome.Succeeded() {
		r.row.ErrorCode = r.Outcome.ErrorCode
	}
	// Without the endpoint's secrets, a response that echoes one could not be masked.
	if !r.entry.Capabilities.Preview || r.entry.Err != nil {
		return
	}
	mask := func(text string) string { return redact.Redact([]byte(text), r.entry.SensitiveValues) }
	r.row.Preview = redact.Redact(r.Report.GetBody(), r.entry.SensitiveValues)
	if r.Outcome.Succeeded() {
		return
	}
	r.row.ErrorDetail = mask(r.Report.GetErrorDetail())
	if r.row.Lost {
		r.row.ErrorDetail = "the sender stopped before it reported the result"
	}
	for pair := range slices.Chunk(r.Report.GetResponseHeaders(), 2) {
		if len(pair) == 2 {
			r.row.ResponseHeaders = append(r.row.ResponseHeaders, mask(strings.TrimSpace(pair[0])), mask(pair[1]))
		}
	}
}

// getDue returns when the delivery must be claimed again, or nil.
func (r *record) getDue() *queue.Due {
	if r.stored == nil || r.row.Applied && r.row.DueAt.IsZero() {
		return nil
	}
	// A result that was not applied was settled by another replica, or by a commit whose answer was lost.
	dueAt := cmp.Or(r.row.DueAt, schedule.Beginning)
	return &queue.Due{TeamID: r.stored.TeamID, EndpointID: r.Key.Endpoint, Replay: r.stored.Replay, DueAt: dueAt}
}

func (r *record) endSpan() {
	if r.Lease == nil || r.Lease.Span == nil {
		return
	}
	span := r.Lease.Span
	span.SetAttributes(attribute.String("hookwharf.status", string(r.row.Status)), attribute.Int("http.response.status_code", r.Outcome.Status))
	if !r.Outcome.Succeeded() {
		span.SetStatus(codes.Error, r.row.ErrorCode)
	}
	span.End()
}
