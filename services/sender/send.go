package sender

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// logInterval is the minimum time between two log records of one error code.
const logInterval = 10 * time.Second

// sendRequest delivers request, which arrived on origin, and queues a result for each of its leases.
func (s *Sender) sendRequest(ctx context.Context, origin *streamState, request *api.Request) {
	startedAt := time.Now()
	outcome := s.callTransport(ctx, request, startedAt)
	if ctx.Err() != nil {
		return // The drain timed out. The leases expire, so the receiver is not charged for the cancellation.
	}
	endedAt := time.Now()
	if outcome.Cause != nil {
		s.failureLog.logFailure(outcome, endedAt)
	}
	if count := s.localFaultCounts[outcome.LocalFault]; count != nil {
		count.Add(1)
	}
	pending := make([]pendingResult, len(request.GetLeases()))
	for index, lease := range request.GetLeases() {
		pending[index].result = api.Result{
			Ref: lease, OutcomeClass: outcome.Class, Overloaded: outcome.IsOverloaded, Status: int32(outcome.Status),
			ErrorCode: outcome.ErrorCode, ErrorDetail: outcome.ErrorDetail, Body: outcome.Body, RetryAfter: outcome.RetryAfter,
			ResponseHeaders: outcome.ResponseHeaders, DurationNanos: int64(endedAt.Sub(startedAt)),
		}
	}
	s.tracker.addResults(origin, pending, int64(len(request.GetBody())), endedAt)
}

func (s *Sender) callTransport(ctx context.Context, request *api.Request, now time.Time) transport.Result {
	// After its start-by time, a request could outlast its lease and overlap with another sender's.
	if int64(now.Sub(s.epoch)) > request.GetStartByNanos() {
		return transport.Result{Class: api.OutcomeClass_OUTCOME_CLASS_UNSENT, ErrorCode: "unsent"}
	}
	destination := request.GetDestination()
	selected := s.transports[transportKey{destination.GetType(), destination.GetEgress()}]
	if selected == nil {
		return transport.NewErrorResult(&transport.Error{
			Code: transport.CodeInvalidRequest, Detail: "the sender has no transport for this type of destination",
		})
	}
	return selected.Send(ctx, &transport.Request{
		Destination: destination, Headers: request.GetHeaders(), Body: request.GetBody(),
		Deadline: now.Add(time.Duration(request.GetTimeoutNanos())),
	})
}

// failureLog logs the causes of connection failures, with the addresses that an attempt's error_detail omits.
type failureLog struct {
	logger *slog.Logger

	mu       sync.Mutex
	loggedAt map[string]time.Time // by error code and local fault
}

func newFailureLog(logger *slog.Logger) *failureLog {
	return &failureLog{logger: logger, loggedAt: map[string]time.Time{}}
}

func (f *failureLog) logFailure(result transport.Result, now time.Time) {
	key := result.ErrorCode + string(result.LocalFault)
	f.mu.Lock()
	isDue := now.Sub(f.loggedAt[key]) >= logInterval
	if isDue {
		f.loggedAt[key] = now
	}
	f.mu.Unlock()
	switch {
	case !isDue:
	case result.LocalFault != "":
		f.logger.Error("local fault; deliveries are delayed and spend no attempt", "cause", result.LocalFault, "error", result.Cause)
	default:
		f.logger.Warn("cannot reach a receiver", "error_code", result.ErrorCode, "error", result.Cause)
	}
}
