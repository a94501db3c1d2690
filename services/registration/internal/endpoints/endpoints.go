// Package endpoints serves the calls that manage a team's endpoints.
package endpoints

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

const idPrefix = "whe_"

//go:embed endpoints.sql
var file string

var statement = postgres.Statements(file)

// Service implements the EndpointService.
type Service struct {
	hookwharfv1.UnimplementedEndpointServiceServer
	store                    idempotency.Store
	profiles                 profile.Set
	filters                  *filter.Evaluator
	teamGuard, operatorGuard *egress.Guard
}

// New makes the service. operatorGuard judges the URLs of the team _operator, and teamGuard all others.
func New(store idempotency.Store, profiles profile.Set, filters *filter.Evaluator, teamGuard, operatorGuard *egress.Guard) *Service {
	return &Service{store: store, profiles: profiles, filters: filters, teamGuard: teamGuard, operatorGuard: operatorGuard}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterEndpointServiceServer(server, s)
}

// onLocked runs a command that issues no secret, on the current revision of a locked endpoint.
func onLocked[A proto.Message](
	ctx context.Context, s *Service, v access.Viewer, command idempotency.Command, publicID string,
	run func(tx pgx.Tx, current *delivery.Revision) (A, error),
) (A, error) {
	answer, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (answer A, about idempotency.Subject, err error) {
		current, err := s.lock(ctx, tx, v, publicID)
		if err != nil {
			return answer, about, err
		}
		answer, err = run(tx, current)
		return answer, idempotency.Subject{Endpoint: current.EndpointID}, err
	})
	return answer, err
}

// lock takes the team's registry lock, and returns the current revision of an endpoint that the viewer sees under it.
// It refuses a revision that this process cannot read.
func (s *Service) lock(ctx context.Context, tx pgx.Tx, v access.Viewer, publicID string) (*delivery.Revision, error) {
	endpoint, err := lockRow(ctx, tx, v, publicID)
	if err != nil {
		return nil, err
	}
	return registry.Current(ctx, tx, s.store.Keyring, s.profiles, endpoint.ID)
}

func lockRow(ctx context.Context, tx pgx.Tx, v access.Viewer, publicID string) (access.Endpoint, error) {
	if err := registry.Lock(ctx, tx, v.TeamID); err != nil {
		return access.Endpoint{}, err
	}
	return v.Live(ctx, tx, publicID)
}
