package queue

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed replay.sql
var replayFile string

var (
	replayStatement         = postgres.Statements(replayFile)
	queueIfReplayable       = strings.Replace(replayStatement("QueueIfReplayable"), "/* is replayable */", ReplayableCondition, 1)
	lockEventUnlessExpired  = replayStatement("LockEventUnlessExpired")
	makeDueIfWaitingToRetry = replayStatement("MakeDueIfWaitingToRetry")
	markReplayed            = replayStatement("MarkReplayed")
	requeueIfDeadLetter     = replayStatement("RequeueIfDeadLetter")
	deleteAttemptsBefore    = replayStatement("DeleteAttemptsBefore")
)

// Errors of ReplayInPlace.
var (
	ErrEventExpired  = errors.New("the event has expired")
	ErrNotReplayable = errors.New("the delivery is neither a dead letter nor waiting to retry")
)

// ReplayableCondition is SQL that is true if the event aliased e can be replayed to a ReplayTarget: the event has not
// expired, or it has a recent dead letter at that endpoint. ReplayTarget.AddArguments supplies its parameters.
var ReplayableCondition = replayStatement("IsReplayable")

// ReplayTarget is the endpoint of a replay.
type ReplayTarget struct {
	Revision *delivery.Revision
	// DeadLetterRetention is the capability of the endpoint's profile. The retention period of the team's plan caps it.
	DeadLetterRetention time.Duration
}

// AddArguments adds @team, @endpoint and @dead_letter_seconds to args, and returns args.
func (t ReplayTarget) AddArguments(args pgx.NamedArgs) pgx.NamedArgs {
	args["team"], args["endpoint"] = t.Revision.TeamID, t.Revision.EndpointID
	args["dead_letter_seconds"] = int64(t.DeadLetterRetention / time.Second)
	return args
}

// ReplayEvent is one event of a replay. With a BlockedCode, its delivery is recorded as a blocked attempt and not queued.
type ReplayEvent struct {
	ID                         ids.Event
	BlockedCode, BlockedDetail string
}

// EnqueueReplays creates a new delivery to target for each of the events that meets ReplayableCondition. The
// deliveries share one new series number.
func EnqueueReplays(ctx context.Context, tx pgx.Tx, target ReplayTarget, events []ReplayEvent) ([]ids.Delivery, error) {
	eventIDs, codes, details := make([]ids.Event, len(events)), make([]string, len(events)), make([]string, len(events))
	for index, e := range events {
		eventIDs[index], codes[index], details[index] = e.ID, e.BlockedCode, e.BlockedDetail
	}
	r := target.Revision
	deliveries, err := postgres.Search[ids.Delivery](ctx, tx, queueIfReplayable, target.AddArguments(pgx.NamedArgs{
		"events": eventIDs, "blocked_codes": codes, "blocked_details": details, "revision": r.Number, "secret_version": r.SecretVersion,
	}))
	if err != nil {
		return nil, fmt.Errorf("queue the replay: %w", err)
	}
	return deliveries, NotifyEndpoints(ctx, tx, r.TeamID, false, r.EndpointID)
}

// InPlaceReplay identifies an original delivery (series 0) and the state in which the caller read it.
type InPlaceReplay struct {
	TeamID     int64
	EndpointID int64
	EventID    ids.Event
	// Attempt is the number of the last attempt.
	Attempt      int
	IsDeadLetter bool
}

// ReplayInPlace makes the same delivery due now, with a new retry budget. It returns ErrNotReplayable if the delivery
// has left the state that r describes.
func ReplayInPlace(ctx context.Context, tx pgx.Tx, r InPlaceReplay) error {
	locked, err := tx.Exec(ctx, lockEventUnlessExpired, r.EventID)
	if err != nil {
		return fmt.Errorf("lock the event: %w", err)
	}
	if locked.RowsAffected() == 0 {
		return ErrEventExpired
	}
	requeue := makeDueIfWaitingToRetry
	if r.IsDeadLetter {
		requeue = requeueIfDeadLetter
	}
	queued, err := tx.Exec(ctx, requeue, r.EventID, r.EndpointID, r.Attempt)
	if err != nil {
		return fmt.Errorf("queue the replay: %w", err)
	}
	if queued.RowsAffected() == 0 {
		return ErrNotReplayable
	}
	if !r.IsDeadLetter {
		if _, err := tx.Exec(ctx, markReplayed, r.EventID, r.EndpointID, r.Attempt); err != nil {
			return fmt.Errorf("record the replay: %w", err)
		}
	}
	return NotifyEndpoints(ctx, tx, r.TeamID, false, r.EndpointID)
}

// DeleteAttemptsBefore deletes an original delivery's attempts whose number is below attempt, and updates the tallies.
func DeleteAttemptsBefore(ctx context.Context, tx pgx.Tx, eventID ids.Event, endpointID int64, attempt int) error {
	if _, err := tx.Exec(ctx, deleteAttemptsBefore, eventID, endpointID, attempt); err != nil {
		return fmt.Errorf("trim the attempt history: %w", err)
	}
	return nil
}
