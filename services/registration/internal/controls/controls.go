// Package controls serves the operator's ways to stop team events: cancelling a window, erasing a payload, and pausing
// all teams. Each is one small write that the check before every attempt reads, so it holds from its commit on.
package controls

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

//go:embed controls.sql
var file string

var (
	statement          = postgres.Statements(file)
	readPaused         = statement("ReadPaused")
	setPausedIfChanged = statement("SetPausedIfChanged")
)

// Service implements ControlService.
type Service struct {
	hookwharfv1.UnimplementedControlServiceServer

	db       *postgres.Pool
	receipts idempotency.Store
	profiles profile.Set
}

// New makes the service.
func New(receipts idempotency.Store, profiles profile.Set) *Service {
	return &Service{db: receipts.DB, receipts: receipts, profiles: profiles}
}

// Register adds ControlService to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterControlServiceServer(server, s)
}

// GetInstallation implements ControlService.
func (s *Service) GetInstallation(ctx context.Context, _ *hookwharfv1.GetInstallationRequest) (*hookwharfv1.Installation, error) {
	installation := &hookwharfv1.Installation{}
	if err := s.db.QueryRow(ctx, readPaused).Scan(&installation.Paused); err != nil {
		return nil, fmt.Errorf("read the installation: %w", err)
	}
	return installation, nil
}

// UpdateInstallation implements ControlService.
func (s *Service) UpdateInstallation(ctx context.Context, request *hookwharfv1.UpdateInstallationRequest) (*hookwharfv1.Installation, error) {
	caller := auth.CallerFrom(ctx)
	mask, err := fieldmask.Read(request)
	if err != nil {
		return nil, err
	}
	if !mask.Has("paused") {
		return s.GetInstallation(ctx, nil)
	}
	installation := &hookwharfv1.Installation{Paused: request.GetPaused()}
	return idempotency.Mutate(ctx, s.receipts, request, nil, func(tx pgx.Tx) (*hookwharfv1.Installation, error) {
		if err := s.setPaused(ctx, tx, caller.Actor, request.GetPaused()); err != nil {
			return nil, fmt.Errorf("pause or resume all teams: %w", err)
		}
		return installation, nil
	})
}

func (s *Service) setPaused(ctx context.Context, tx pgx.Tx, actor string, paused bool) error {
	tag, err := tx.Exec(ctx, setPausedIfChanged, paused)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	if err := queue.NotifyInstallationPauseChanged(ctx, tx, s.profiles.ListPausable()); err != nil {
		return err
	}
	action := "installation.resumed"
	if paused {
		action = "installation.paused"
	}
	return audit.Write(ctx, tx, actor, 0, action, "installation", "paused")
}
