package callbacks

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/replay"
)

var newestEvent = statement("NewestEvent")

// ReplayCallback implements CallbackService.
func (s *Service) ReplayCallback(ctx context.Context, request *hookwharfv1.ReplayCallbackRequest) (*hookwharfv1.DeliveryResponse, error) {
	caller, team, err := s.resolveTeam(ctx, request.GetTeamId())
	if err != nil {
		return nil, err
	}
	command, err := idempotency.FromHeader(ctx, caller.Actor, team, "callback.replay", request)
	if err != nil {
		return nil, err
	}
	delivery, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.Delivery, idempotency.Subject, error) {
		r, err := s.find(ctx, tx, team, request.GetOperationId())
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		id, err := replayable(ctx, tx, r, request.GetEventId())
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		delivery, err := replay.One(ctx, tx, r, id)
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		return delivery, idempotency.Subject{Endpoint: r.EndpointID}, audit.Write(ctx, tx, caller.Actor, team, "callback.replayed", r.PublicID)
	})
	return &hookwharfv1.DeliveryResponse{Delivery: delivery}, err
}

// replayable picks the named event, or else the newest, among those that the callback has an attempt for.
func replayable(ctx context.Context, tx pgx.Tx, r *delivery.Revision, named string) (id ids.Event, err error) {
	life, err := lifetimeOf(ctx, tx, r)
	if err != nil {
		return id, err
	}
	if !life.Live {
		return id, apierror.Conflict("callback_expired", "the callback is past the team's history period, which ends its secret")
	}
	var wanted *ids.Event
	if named != "" {
		parsed, ok := ids.ParseEvent(ids.EventPrefix, named)
		if !ok {
			return id, apierror.NotFound("event")
		}
		wanted = &parsed
	}
	err = tx.QueryRow(ctx, newestEvent, r.EndpointID, wanted).Scan(&id)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && named != "":
		return id, apierror.NotFound("event")
	case errors.Is(err, pgx.ErrNoRows):
		return id, apierror.Conflict("nothing_to_replay", "no event of the operation has reached the callback")
	case err != nil:
		return id, fmt.Errorf("find the callback's event: %w", err)
	}
	return id, nil
}
