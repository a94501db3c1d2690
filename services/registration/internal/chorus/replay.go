package chorus

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

const reasonNotReplayable = "webhook_delivery_not_replayable"

// ReplayWebhookDelivery makes the same delivery due now, with a fresh budget. Its attempt number counts on.
func (s *Service) ReplayWebhookDelivery(ctx context.Context, request *hookwharfv1.ReplayWebhookDeliveryRequest) (*hookwharfv1.WebhookDelivery, error) {
	caller := auth.CallerFrom(ctx)
	const action = "webhook.delivery_replayed"
	command, err := idempotency.FromHeader(ctx, caller.Actor, ids.ChorusTeam, action, request)
	if err != nil {
		return nil, err
	}
	replayed, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.WebhookDelivery, idempotency.Subject, error) {
		d, err := replay(ctx, tx, request.GetId())
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		return d.view, idempotency.Subject{}, audit.Write(ctx, tx, caller.Actor, ids.NoTeam, action, request.GetId())
	})
	return replayed, err
}

// replay returns the delivery as it then is.
func replay(ctx context.Context, tx pgx.Tx, id string) (*webhookDelivery, error) {
	d, err := findDelivery(ctx, tx, id)
	if err != nil {
		return nil, err
	}
	if err := requeue(ctx, tx, d); err != nil {
		return nil, err
	}
	if err := trimHistory(ctx, tx, d); err != nil {
		return nil, err
	}
	return findDelivery(ctx, tx, id)
}

// requeue acts on the attempt that d was read at, so a delivery that has moved on since then is refused.
func requeue(ctx context.Context, tx pgx.Tx, d *webhookDelivery) error {
	status := d.view.GetStatus()
	if status == deadLetter && !d.durable {
		return apierror.Conflict(strings.ToLower(chorus.CodeNotDurable),
			"this delivery was imported without its exact body or signature, so it cannot be sent")
	}
	err := queue.ReplayInPlace(ctx, tx, queue.InPlaceReplay{
		TeamID: ids.ChorusTeam, EndpointID: d.EndpointID, EventID: d.EventID,
		Attempt: int(d.view.GetAttempts()), IsDeadLetter: status == deadLetter,
	})
	switch {
	case errors.Is(err, queue.ErrEventExpired):
		return apierror.Conflict(reasonNotReplayable, "this delivery's event has expired, which ends its replays")
	case errors.Is(err, queue.ErrNotReplayable):
		return apierror.Conflict(reasonNotReplayable,
			"only a dead letter or a delivery that waits to retry can be replayed, and this one is delivered or on its way")
	}
	return err
}

// trimHistory deletes the attempts of which no transition is retained. Only replays can make history grow past a budget.
func trimHistory(ctx context.Context, tx pgx.Tx, d *webhookDelivery) error {
	retained, err := retainedTransitions(ctx, tx, d)
	if err != nil || len(retained) < maxTransitions {
		return err
	}
	return queue.DeleteAttemptsBefore(ctx, tx, d.EventID, d.EndpointID, int(retained[0].GetAttempt()))
}
