package chorus

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
)

//go:embed attempts.sql
var attemptsFile string

var attemptsOfDelivery = postgres.Statements(attemptsFile)("Attempts")

// maxTransitions is how many of a delivery's transitions are retained.
const maxTransitions = 100

// attemptRow holds the times of an attempt's transitions. Only a replay changes it, by adding one more.
type attemptRow struct {
	Attempt, Generation                             int32
	LeasedAt, FinishedAt, NextAttemptAt, ReplayedAt *time.Time
	Status                                          delivery.Status
	ResponseStatus, DurationMs                      *int32
	ErrorCode                                       *string
}

type transition = hookwharfv1.WebhookAttemptTransition

func (r *attemptRow) transitions() (steps []*transition) {
	state := pending
	step := func(to string, at *time.Time) *transition {
		t := &transition{Attempt: r.Attempt, LeaseGeneration: r.Generation, FromStatus: state, ToStatus: to, CreatedAt: nullable.Stamp(at)}
		steps, state = append(steps, t), to
		return t
	}
	// A delivery that was imported as ended had no lease here.
	if r.LeasedAt != nil {
		step(leased, r.LeasedAt)
		step(sending, r.LeasedAt)
	}
	if r.FinishedAt != nil {
		end := step(stateAfter(r.Status), r.FinishedAt)
		end.ResponseStatus, end.ErrorCode, end.DurationMs = r.ResponseStatus, r.ErrorCode, r.DurationMs
		end.NextAttemptAt = nullable.Stamp(r.NextAttemptAt)
	}
	if r.ReplayedAt != nil {
		step(pending, r.ReplayedAt).Replay = true
	}
	return steps
}

func stateAfter(status delivery.Status) string {
	switch status {
	case delivery.Failed:
		return pending
	case delivery.Delivered:
		return delivered
	default:
		return deadLetter
	}
}

// retainedTransitions returns a delivery's last maxTransitions, oldest first.
func retainedTransitions(ctx context.Context, db postgres.Querier, d *webhookDelivery) ([]*transition, error) {
	byAttempt, err := readHistory(ctx, db, (*attemptRow).transitions, attemptsOfDelivery, d.EventID, d.EndpointID)
	if err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	all := slices.Concat(byAttempt...)
	return all[max(len(all)-maxTransitions, 0):], nil
}

// sequence orders a delivery's transitions, and stays the same when older ones are dropped.
func sequence(t *transition) int64 {
	step := 2
	switch {
	case t.GetReplay():
		step = 3
	case t.GetToStatus() == leased:
		step = 0
	case t.GetToStatus() == sending:
		step = 1
	}
	return int64(t.GetAttempt())*4 + int64(step)
}

// ListWebhookDeliveryAttempts spells out each stored attempt as the changes of state that it made.
func (s *Service) ListWebhookDeliveryAttempts(
	ctx context.Context, request *hookwharfv1.ListWebhookDeliveryAttemptsRequest,
) (*hookwharfv1.ListWebhookDeliveryAttemptsResponse, error) {
	window, err := paging.Open[int64](request)
	if err != nil {
		return nil, err
	}
	d, err := findDelivery(ctx, s.store.DB, request.GetId())
	if err != nil {
		return nil, err
	}
	steps, err := retainedTransitions(ctx, s.store.DB, d)
	if err != nil {
		return nil, err
	}
	steps = slices.DeleteFunc(steps, func(t *transition) bool {
		return window.After != nil && (sequence(t) <= *window.After) != window.Backward
	})
	if window.Backward {
		slices.Reverse(steps)
	}
	steps, page := paging.Cut(window, steps, sequence)
	for _, t := range steps {
		t.DeliveryId = d.view.GetId()
	}
	return &hookwharfv1.ListWebhookDeliveryAttemptsResponse{Attempts: steps, Page: page}, nil
}
