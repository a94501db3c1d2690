// Package chorus serves the admin API of Chorus webhooks: registration, diagnostics through an allowlist, and replay.
package chorus

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

// Service is hookwharf.v1.ChorusService.
type Service struct {
	hookwharfv1.UnimplementedChorusServiceServer

	store    idempotency.Store
	profiles profile.Set
	guard    *egress.Guard
	logger   *slog.Logger

	// reported is what the last validation logged.
	reported []admission.Problem
}

// New makes the service. The guard is the one for the operator's own webhooks.
func New(store idempotency.Store, profiles profile.Set, guard *egress.Guard, logger *slog.Logger) *Service {
	return &Service{store: store, profiles: profiles, guard: guard, logger: logger}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterChorusServiceServer(server, s)
}

// readHistory runs one statement over the hot tables, by index whatever their statistics say, and converts each row as
// it arrives, so that a page never holds more than one payload.
func readHistory[Row, T any](ctx context.Context, db postgres.Querier, convert func(*Row) T, sql string, args ...any) (all []T, err error) {
	batch := postgres.IndexedBatch()
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (converted T, err error) {
			scanned, err := pgx.RowToAddrOfStructByName[Row](row)
			if err != nil {
				return converted, err
			}
			return convert(scanned), nil
		})
		return err
	})
	err = db.SendBatch(ctx, batch).Close()
	return all, err
}
