// Package emit takes events in: it validates them, and commits those of concurrent callers together.
package emit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

var emittedCounter, _ = otel.Meter("hookwharf").Int64Counter("hookwharf.events.emitted",
	metric.WithDescription("Events committed through the API."))

// Service implements EmitService.
type Service struct {
	hookwharfv1.UnimplementedEmitServiceServer
	committer    *Committer
	profiles     profile.Set
	profileNames []string
}

// NewService returns a service that stores events through committer.
func NewService(committer *Committer, profiles profile.Set) *Service {
	return &Service{committer: committer, profiles: profiles, profileNames: slices.Sorted(maps.Keys(profiles))}
}

// Emit commits one event. Here and in a batch, the call's idempotency key stands in for an event's missing one.
func (s *Service) Emit(ctx context.Context, request *hookwharfv1.EmitRequest) (*hookwharfv1.EmitResponse, error) {
	if request.GetIdempotencyKey() == "" {
		request.IdempotencyKey = headers.First(ctx, headers.IdempotencyKey)
	}
	accepted, _, err := s.emit(ctx, []*hookwharfv1.EmitRequest{request}, formatNoPath)
	if err != nil {
		return nil, err
	}
	return &hookwharfv1.EmitResponse{Event: accepted[0]}, nil
}

// EmitBatch commits events, all or none.
func (s *Service) EmitBatch(ctx context.Context, request *hookwharfv1.EmitBatchRequest) (*hookwharfv1.EmitBatchResponse, error) {
	if key := headers.First(ctx, headers.IdempotencyKey); key != "" {
		for i, e := range request.GetEvents() {
			e.IdempotencyKey = cmp.Or(e.GetIdempotencyKey(), key+":"+strconv.Itoa(i))
		}
	}
	accepted, _, err := s.emit(ctx, request.GetEvents(), formatBatchPath)
	if err != nil {
		return nil, err
	}
	return &hookwharfv1.EmitBatchResponse{Events: accepted}, nil
}

func formatNoPath(int) string          { return "" }
func formatBatchPath(index int) string { return fmt.Sprintf("events[%d].", index) }

// emit commits requests, all or none. If the error is one event's, failedIndex is its index, and formatPath names it to
// the caller; otherwise failedIndex is 0.
func (s *Service) emit(ctx context.Context, requests []*hookwharfv1.EmitRequest, formatPath func(int) string) (accepted []*hookwharfv1.AcceptedEvent, failedIndex int, err error) {
	caller, err := auth.Require(ctx)
	if err != nil {
		return nil, 0, err
	}
	if err := checkBatchSize(requests); err != nil {
		return nil, 0, err
	}
	events, idPrefixes := make([]queue.NewEvent, len(requests)), make([]string, len(requests))
	traceContext := telemetry.EncodeTraceContext(ctx)
	for i, request := range requests {
		if bad := event.Validate(request); bad != nil {
			return nil, i, apierror.OfField(formatPath(i), bad)
		}
		e := &events[i]
		e.Event.Event, idPrefixes[i] = s.profiles.ToEvent(request)
		e.IdempotencyKey, e.Tags, e.TraceContext, e.EmitterID = request.GetIdempotencyKey(), request.GetTags(), traceContext, caller.KeyID
		e.AcceptingProfiles = s.listAcceptingProfiles(&e.Event.Event)
	}
	if err := s.committer.Commit(ctx, events); err != nil {
		return nil, 0, err
	}

	accepted = make([]*hookwharfv1.AcceptedEvent, len(events))
	var storedCount int64
	for i := range events {
		e := &events[i]
		if e.Refusal != "" {
			return nil, i, s.describeRefusal(formatPath(i), e)
		}
		accepted[i] = &hookwharfv1.AcceptedEvent{Id: ids.FormatEvent(idPrefixes[i], e.ID), Duplicate: e.Duplicate}
		if e.Stored {
			storedCount++
		}
	}
	emittedCounter.Add(ctx, storedCount)
	return accepted, 0, nil
}

func checkBatchSize(requests []*hookwharfv1.EmitRequest) error {
	size := 0
	for _, request := range requests {
		size += getPayloadSize(request)
	}
	switch {
	case len(requests) == 0:
		return apierror.Invalid("events", "must hold at least one event")
	case len(requests) > event.MaxBatchEvents:
		return apierror.TooLarge("events", "holds %d events; the limit is %d", len(requests), event.MaxBatchEvents)
	case len(requests) > 1 && size > event.MaxBatchBytes:
		return apierror.TooLarge("events", "holds %d bytes of payload; the limit is %d", size, event.MaxBatchBytes)
	}
	return nil
}

func getPayloadSize(request *hookwharfv1.EmitRequest) int {
	_, payload := event.Payload(request)
	return len(payload)
}

// listAcceptingProfiles asks every profile, since the team's plan is read only by the statement that stores the event.
func (s *Service) listAcceptingProfiles(e *delivery.Event) string {
	list := append(make([]byte, 0, 64), ',')
	for _, name := range s.profileNames {
		if s.profiles[name].ValidateEvent(e) == nil {
			list = append(append(list, name...), ',')
		}
	}
	return string(list)
}

func (s *Service) describeRefusal(path string, e *queue.NewEvent) error {
	switch e.Refusal {
	case queue.RefusalUnknownTeam:
		return apierror.Invalid(path+"team_id", "names no team; create it with PUT /admin/teams/%s", e.Team)
	case queue.RefusalAdmissionClosed:
		return apierror.New(codes.Unavailable, "webhook_admission_closed",
			"no events of this kind are admitted until the invalid webhook %s is repaired", e.RefusalDetail)
	case queue.RefusalWrongProfile:
		if p := s.profiles[e.RefusalDetail]; p != nil {
			return apierror.OfField(path, p.ValidateEvent(&e.Event.Event))
		}
		return apierror.New(codes.Unavailable, apierror.ReasonUnavailable,
			"the plan of %s has the profile %q, which this replica does not know; retry the request", e.Team, e.RefusalDetail)
	}
	conflict := apierror.Conflict(apierror.ReasonKeyConflict, "%sidempotency_key was used for a different event in the last 7 days", path)
	conflict.Violations = []apierror.Violation{{
		Field: path + "idempotency_key", Message: strings.TrimPrefix(conflict.Message, path+"idempotency_key "),
	}}
	return conflict
}
