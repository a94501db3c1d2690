package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

var (
	eventByID = statement("EventByID")

	errExpired = apierror.Conflict("event_expired", "the event is past its retention time, and cannot be replayed")
)

// ReplayDelivery implements the ReplayService.
func (s *Service) ReplayDelivery(ctx context.Context, r *hookwharfv1.ReplayDeliveryRequest) (*hookwharfv1.DeliveryResponse, error) {
	v, command, err := access.Command(ctx, "delivery.replay", r)
	if err != nil {
		return nil, err
	}
	var target queue.ReplayTarget
	var replayEvent queue.ReplayEvent
	command.Check = func() (err error) {
		target, replayEvent, err = s.prepareReplay(ctx, v, r.GetId())
		return err
	}
	attempt, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.Delivery, idempotency.Subject, error) {
		attempt, err := enqueueOne(ctx, tx, target, replayEvent)
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		return attempt, idempotency.Subject{Endpoint: target.Revision.EndpointID}, v.Audit(ctx, tx, "delivery.replayed", r.GetId())
	})
	return &hookwharfv1.DeliveryResponse{Delivery: attempt}, err
}

// prepareReplay runs the checks of a single replay, outside a transaction since they can evaluate a filter.
func (s *Service) prepareReplay(
	ctx context.Context, v access.Viewer, attemptID string,
) (target queue.ReplayTarget, replayEvent queue.ReplayEvent, err error) {
	d, attempt, err := history.Find(ctx, s.store.DB, v, attemptID)
	if err != nil {
		return target, replayEvent, err
	}
	endpoint, err := s.loadEndpoint(ctx, s.store.DB, v, d.Endpoint)
	if err != nil {
		return target, replayEvent, err
	}
	// Any other attempt exists because its event matched. This one's filter has not given a result yet.
	needsFilter := attempt.GetErrorCode() == filter.CodeFailed
	e, err := readEvent(ctx, s.store.DB, d.Event, needsFilter)
	if err != nil {
		return target, replayEvent, err
	}
	// A key acts with the authority that it has now. For another caller, the check before the attempt records the result.
	if endpoint.rules.Bound && v.IsTeamKey() {
		authorities, err := registry.Authorities(ctx, s.store.DB, endpoint.Revision)
		if err != nil {
			return target, replayEvent, err
		}
		if code := endpoint.rules.Authorize(endpoint.Revision, authorities[0], e); code != "" {
			return target, replayEvent, apierror.Forbidden(code, "this key may no longer receive the event (%s); restore its access, and replay again", code)
		}
	}
	if !needsFilter {
		return endpoint.ReplayTarget, queue.ReplayEvent{ID: e.ID}, nil
	}
	result, err := s.evaluateFilter(ctx, endpoint.Revision, e)
	if err == nil && result.Status == filter.NoMatch {
		err = apierror.Conflict("subscription_changed", "the endpoint's current %s does not match the event: %s", filter.Field, result.Detail)
	}
	return endpoint.ReplayTarget, newReplayEvent(e.ID, result), err
}

// One queues a replay of an event for r, the revision of a callback, and returns its first attempt. It refuses an event
// that is expired, cancelled or erased. Authority is checked before the attempt, which is blocked without it.
func One(ctx context.Context, tx pgx.Tx, r *delivery.Revision, id ids.Event) (*hookwharfv1.Delivery, error) {
	if _, err := readEvent(ctx, tx, id, false); err != nil {
		return nil, err
	}
	return enqueueOne(ctx, tx, queue.ReplayTarget{Revision: r}, queue.ReplayEvent{ID: id})
}

// readEvent refuses an event that is purged, cancelled or erased.
func readEvent(ctx context.Context, db postgres.Querier, id ids.Event, includePayload bool) (*delivery.Event, error) {
	row, err := postgres.One[struct {
		Type, EndedCode string
		Context         event.Context
		Payload         []byte
		Test            bool
	}](ctx, db, eventByID, id, includePayload)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, errExpired
	case err != nil:
		return nil, fmt.Errorf("read the event: %w", err)
	case row.EndedCode != "":
		return nil, apierror.Conflict(row.EndedCode, "the event can no longer be sent: %s", row.EndedCode)
	}
	return &delivery.Event{ID: id, Type: row.Type, Context: row.Context, Payload: row.Payload, Test: row.Test}, nil
}

func enqueueOne(ctx context.Context, tx pgx.Tx, target queue.ReplayTarget, e queue.ReplayEvent) (*hookwharfv1.Delivery, error) {
	deliveries, err := queue.EnqueueReplays(ctx, tx, target, []queue.ReplayEvent{e})
	if err != nil {
		return nil, err
	}
	if len(deliveries) == 0 {
		return nil, errExpired
	}
	return history.First(ctx, tx, deliveries[0])
}
