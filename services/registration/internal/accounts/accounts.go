// Package accounts serves who is who: keys, plans, the catalogue of event types, teams with their keys, users and
// connections, and the audit log.
package accounts

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/protorow"
)

// Service is the AccountService.
type Service struct {
	hookwharfv1.UnimplementedAccountServiceServer
	db       *postgres.Pool
	receipts idempotency.Store
	profiles profile.Set
}

// New makes the service.
func New(receipts idempotency.Store, profiles profile.Set) *Service {
	return &Service{db: receipts.DB, receipts: receipts, profiles: profiles}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterAccountServiceServer(server, s)
}

// subject is what a call is about, and who made it.
type subject struct {
	actor string
	team  int64  // 0 for what belongs to the installation
	kind  string // as in the audit log, such as "user"
	id    string
}

// ofInstallation returns a subject that belongs to no team.
func ofInstallation(ctx context.Context, kind, id string) subject {
	return subject{actor: auth.CallerFrom(ctx).Actor, kind: kind, id: id}
}

// ofTeam finds the team, and returns a subject that belongs to it.
func ofTeam(ctx context.Context, team, kind, id string) (subject, error) {
	caller := auth.CallerFrom(ctx)
	row, err := auth.FindTeam(ctx, team)
	return subject{caller.Actor, row, kind, id}, err
}

// key is the leading arguments of each statement about the subject.
func (s subject) key(rest ...any) []any {
	if s.team == 0 {
		return append([]any{s.id}, rest...)
	}
	return append([]any{s.team, s.id}, rest...)
}

func (s subject) notFound() error { return apierror.NotFound(strings.ReplaceAll(s.kind, "_", " ")) }

func (s subject) record(ctx context.Context, tx pgx.Tx, verb string, fields ...string) error {
	return audit.Write(ctx, tx, s.actor, s.team, s.kind+"."+verb, s.id, fields...)
}

func checkID(field, id string) error {
	if !event.ValidTeamID(id) {
		return apierror.Invalid(field, "must be 1 to %d of A-Z a-z 0-9 _ . : - and not begin with _", event.MaxTeamID)
	}
	return nil
}

// read runs a statement that selects the subject.
func read[M proto.Message](ctx context.Context, db postgres.Querier, s subject, sql string) (M, error) {
	message, err := protorow.One[M](ctx, db, sql, s.key()...)
	if errors.Is(err, pgx.ErrNoRows) {
		return message, s.notFound()
	}
	if err != nil {
		return message, fmt.Errorf("read the %s: %w", s.kind, err)
	}
	return message, nil
}

// list runs a statement whose first two arguments are the sort key to go on from, or NULL, and the number of rows.
func list[M proto.Message, K any](
	ctx context.Context, db postgres.Querier, request paging.Request, key func(M) K, sql string, args ...any,
) ([]M, *hookwharfv1.Page, error) {
	window, err := paging.Open[K](request)
	if err != nil {
		return nil, nil, err
	}
	rows, err := protorow.All[M](ctx, db, window.Orient(sql), append([]any{window.After, window.Fetch()}, args...)...)
	if err != nil {
		return nil, nil, fmt.Errorf("read the list: %w", err)
	}
	rows, page := paging.Cut(window, rows, key)
	return rows, page, nil
}

// remove runs a statement that deletes the subject.
func remove(ctx context.Context, receipts idempotency.Store, request proto.Message, s subject, sql string) (*hookwharfv1.Removal, error) {
	return idempotency.Mutate(ctx, receipts, request, nil, func(tx pgx.Tx) (*hookwharfv1.Removal, error) {
		tag, err := tx.Exec(ctx, sql, s.key()...)
		if err != nil {
			return nil, fmt.Errorf("delete the %s: %w", s.kind, err)
		}
		if tag.RowsAffected() == 0 {
			return nil, s.notFound()
		}
		return &hookwharfv1.Removal{Id: s.id, Deleted: true}, s.record(ctx, tx, "deleted")
	})
}
