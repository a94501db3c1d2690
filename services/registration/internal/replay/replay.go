// Package replay sends retained events again, one at a time or by the window. Each replay is a new delivery under the
// endpoint's current revision.
package replay

import (
	"cmp"
	"context"
	_ "embed"
	"errors"

	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
)

//go:embed replay.sql
var file string

var (
	statement = postgres.Statements(file)
	progress  = statement("Progress")
)

// Service implements the ReplayService.
type Service struct {
	hookwharfv1.UnimplementedReplayServiceServer
	store    idempotency.Store
	profiles profile.Set
	filters  *filter.Evaluator
}

// New makes the service.
func New(store idempotency.Store, profiles profile.Set, filters *filter.Evaluator) *Service {
	return &Service{store: store, profiles: profiles, filters: filters}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterReplayServiceServer(server, s)
}

// replayEndpoint is an endpoint that can be replayed to, at its current revision.
type replayEndpoint struct {
	queue.ReplayTarget

	rules *rules.Rules
	plan  *rules.Plan
}

// loadEndpoint takes no lock: if the endpoint is disabled or rebound afterwards, the check before each attempt blocks
// what was queued.
func (s *Service) loadEndpoint(ctx context.Context, db postgres.Querier, v access.Viewer, endpointID int64) (*replayEndpoint, error) {
	current, err := registry.Current(ctx, db, s.store.Keyring, s.profiles, endpointID)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, apierror.Conflict("endpoint_deleted", "the endpoint is deleted, which ends its replays")
	}
	if err != nil {
		return nil, err
	}
	profileRules, err := rules.ForProfile(s.profiles, current.Profile)
	if err != nil {
		return nil, err
	}
	target := queue.ReplayTarget{Revision: current, DeadLetterRetention: profileRules.Capabilities().DeadLetterRetention}
	plan, err := v.Plan(ctx, db)
	return &replayEndpoint{target, profileRules, plan}, cmp.Or(err, plan.RequireWebhooks(), rules.RequireEnabled(current))
}

// GetReplay implements the ReplayService.
func (s *Service) GetReplay(ctx context.Context, r *hookwharfv1.GetReplayRequest) (*hookwharfv1.GetReplayResponse, error) {
	v := access.ViewerFrom(ctx)
	series, ok := history.ParseReplay(r.GetId())
	if !ok {
		return nil, apierror.NotFound("replay")
	}
	found, err := postgres.Search[struct {
		Endpoint                                         int64
		Count, Pending, Delivered, DeadLettered, Blocked int32
	}](ctx, s.store.DB, progress, series)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, apierror.NotFound("replay")
	}
	p := found[0]
	endpoint, err := v.EndpointByID(ctx, s.store.DB, p.Endpoint)
	if access.IsMissing(err) {
		return nil, apierror.NotFound("replay")
	}
	if err != nil {
		return nil, err
	}
	return &hookwharfv1.GetReplayResponse{Replay: &hookwharfv1.Replay{
		Id: r.GetId(), EndpointId: endpoint.PublicID, Count: p.Count, Pending: p.Pending, Delivered: p.Delivered,
		DeadLettered: p.DeadLettered, Blocked: p.Blocked, Done: p.Pending == 0,
	}}, nil
}
