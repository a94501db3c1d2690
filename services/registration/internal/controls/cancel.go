package controls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	maxTypes = 100
	// maxCount bounds the counting, and nothing else: a rule covers any number of events.
	maxCount = 100_000
)

var (
	readClock         = statement("ReadClock")
	findEmitter       = statement("FindEmitter")
	countOfAllTeams   = statement("CountOfAllTeams")
	countOfTeam       = statement("CountOfTeam")
	listCancellations = statement("ListCancellations")
)

// rule is a row of cancellations, with the public ids of what it names. A nil field matches all.
type rule struct {
	queue.Cancellation

	ID      int64 // 0 in a dry run
	Team    *string
	Emitter *string
}

func (r *rule) message() *hookwharfv1.Cancellation {
	c := &hookwharfv1.Cancellation{
		CreatedAfter: timestamppb.New(r.CreatedAfter), CreatedBefore: timestamppb.New(r.CreatedBefore),
		TeamId: r.Team, EventTypes: nullable.List(r.Types), EmitterKeyId: r.Emitter,
		CreatedBy: r.CreatedBy, CreatedAt: timestamppb.New(r.CreatedAt),
	}
	if r.ID != 0 {
		c.Id = new("can_" + strconv.FormatInt(r.ID, 10))
	}
	return c
}

// CreateCancellation implements ControlService.
func (s *Service) CreateCancellation(
	ctx context.Context, request *hookwharfv1.CreateCancellationRequest,
) (*hookwharfv1.CreateCancellationResponse, error) {
	caller := auth.CallerFrom(ctx)
	r := &rule{Cancellation: queue.Cancellation{CreatedBy: caller.Actor}, Team: request.TeamId, Emitter: request.EmitterKeyId}
	if err := s.db.QueryRow(ctx, readClock).Scan(&r.CreatedAt); err != nil {
		return nil, fmt.Errorf("read the clock: %w", err)
	}
	if err := r.read(request); err != nil {
		return nil, err
	}
	if err := s.resolve(ctx, r); err != nil {
		return nil, err
	}
	// The events are stopped first and counted afterwards.
	cancellation := r.message()
	if !request.GetDryRun() {
		var err error
		cancellation, err = idempotency.Mutate(ctx, s.receipts, request, nil, func(tx pgx.Tx) (*hookwharfv1.Cancellation, error) {
			err := r.store(ctx, tx)
			return r.message(), err
		})
		if err != nil {
			return nil, fmt.Errorf("store the cancellation: %w", err)
		}
		r.CreatedBefore = cancellation.GetCreatedBefore().AsTime() // a retry counts the first call's window
	}
	count, err := s.count(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("count the cancelled events: %w", err)
	}
	return &hookwharfv1.CreateCancellationResponse{
		Cancellation: cancellation, Count: min(count, maxCount), CountCapped: count > maxCount, DryRun: request.GetDryRun(),
	}, nil
}

// read takes the window and the types from a request.
func (r *rule) read(request *hookwharfv1.CreateCancellationRequest) error {
	after, before, err := validate.Window(request)
	if err != nil {
		return err
	}
	if after == nil {
		return apierror.Invalid("created_after", "is required: the time of the first event to cancel")
	}
	r.CreatedAfter, r.CreatedBefore = *after, r.CreatedAt
	if before != nil && before.Before(r.CreatedAt) {
		r.CreatedBefore = *before
	}
	if !r.CreatedAfter.Before(r.CreatedBefore) {
		return apierror.Invalid("created_after", "must be in the past, and earlier than created_before")
	}
	if request.GetEventTypes() == nil {
		return nil
	}
	r.Types = request.GetEventTypes().GetValues()
	if len(r.Types) == 0 || len(r.Types) > maxTypes {
		return apierror.Invalid("event_types", "must hold 1 to %d types; leave it out to cancel every type", maxTypes)
	}
	if slices.ContainsFunc(r.Types, func(name string) bool { return !event.ValidType(name) }) {
		return apierror.Invalid("event_types", "must hold exact names such as invoice.paid, without wildcards")
	}
	return nil
}

// resolve finds the rows of the team and the key that a rule names. The key may be revoked by now.
func (s *Service) resolve(ctx context.Context, r *rule) error {
	if r.Team != nil {
		team, err := auth.FindTeam(ctx, *r.Team)
		if err != nil {
			return err
		}
		r.TeamID = &team
	}
	if r.Emitter == nil {
		return nil
	}
	err := s.db.QueryRow(ctx, findEmitter, *r.Emitter).Scan(&r.EmitterID)
	if errors.Is(err, pgx.ErrNoRows) {
		return apierror.Invalid("emitter_key_id", "must be the id of an admin, host or emitter key")
	}
	return err
}

func (r *rule) store(ctx context.Context, tx pgx.Tx) (err error) {
	if r.ID, err = queue.CancelEvents(ctx, tx, &r.Cancellation, ids.ChorusTeam); err != nil {
		return err
	}
	var team int64
	if r.TeamID != nil {
		team = *r.TeamID
	}
	return audit.Write(ctx, tx, r.CreatedBy, team, "cancellation.created", r.message().GetId())
}

func (s *Service) count(ctx context.Context, r *rule) (count int64, err error) {
	query, args := countOfAllTeams, []any{r.CreatedAfter, r.CreatedBefore, r.Types, r.EmitterID, maxCount + 1}
	if r.TeamID != nil {
		query, args = countOfTeam, append(args, r.TeamID)
	}
	batch := postgres.IndexedBatch()
	batch.Queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(&count) })
	err = s.db.SendBatch(ctx, batch).Close()
	return count, err
}

// ListCancellations implements ControlService.
func (s *Service) ListCancellations(
	ctx context.Context, request *hookwharfv1.ListCancellationsRequest,
) (*hookwharfv1.ListCancellationsResponse, error) {
	window, err := paging.Open[int64](request)
	if err != nil {
		return nil, err
	}
	rules, err := postgres.All[rule](ctx, s.db, window.Orient(listCancellations), window.After, window.Fetch())
	if err != nil {
		return nil, fmt.Errorf("list cancellations: %w", err)
	}
	rules, page := paging.Cut(window, rules, func(r rule) int64 { return r.ID })
	response := &hookwharfv1.ListCancellationsResponse{Page: page}
	for i := range rules {
		response.Cancellations = append(response.Cancellations, rules[i].message())
	}
	return response, nil
}
