package controls

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

// EraseEventPayload implements ControlService.
func (s *Service) EraseEventPayload(
	ctx context.Context, request *hookwharfv1.EraseEventPayloadRequest,
) (*hookwharfv1.EraseEventPayloadResponse, error) {
	caller := auth.CallerFrom(ctx)
	id, ok := ids.ParseEvent(ids.EventPrefix, request.GetId())
	if !ok {
		return nil, apierror.NotFound("event")
	}
	response := &hookwharfv1.EraseEventPayloadResponse{Event: &hookwharfv1.ErasedEvent{Id: request.GetId(), Erased: true}}
	_, err := idempotency.Mutate(ctx, s.receipts, request, nil, func(tx pgx.Tx) (*hookwharfv1.EraseEventPayloadResponse, error) {
		team, erased, err := queue.LockEventForErasure(ctx, tx, id)
		if errors.Is(err, pgx.ErrNoRows) || err == nil && !mayErase(caller, team) {
			return nil, apierror.NotFound("event")
		}
		if err != nil {
			return nil, err
		}
		if err := queue.ErasePayload(ctx, tx, id); err != nil || erased {
			return response, err
		}
		return response, audit.Write(ctx, tx, caller.Actor, team, "event.erased", request.GetId())
	})
	if err == nil {
		err = queue.EraseLatePreviews(ctx, s.db, id)
	}
	if err != nil {
		return nil, fmt.Errorf("erase the payload: %w", err)
	}
	return response, nil
}

func mayErase(caller *auth.Caller, team int64) bool {
	if caller.Team != "" {
		return team == caller.TeamID
	}
	return team != ids.ChorusTeam && (team != ids.OperatorTeam || caller.Role == auth.Admin)
}
