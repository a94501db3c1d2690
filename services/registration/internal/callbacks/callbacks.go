// Package callbacks serves one-off callbacks. A callback is an endpoint outside its team's registry, with one revision:
// an event finds it by operation id, and the chab profile sends it.
package callbacks

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

const shownAttempts = 100

//go:embed callbacks.sql
var file string

var (
	statement    = postgres.Statements(file)
	findCallback = statement("FindCallback")
	readLifetime = statement("ReadLifetime")

	errNotFound = apierror.NotFound("callback")
)

// Service implements CallbackService.
type Service struct {
	hookwharfv1.UnimplementedCallbackServiceServer

	store    idempotency.Store
	profiles profile.Set
	guard    *egress.Guard
}

// New makes the service. The guard is the one for teams.
func New(store idempotency.Store, profiles profile.Set, guard *egress.Guard) *Service {
	return &Service{store: store, profiles: profiles, guard: guard}
}

// Register adds CallbackService to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterCallbackServiceServer(server, s)
}

// resolveTeam returns the caller and the team that the request names.
func (s *Service) resolveTeam(ctx context.Context, teamID string) (caller *auth.Caller, team int64, err error) {
	if teamID == "" {
		return nil, 0, apierror.Invalid("team_id", "is required")
	}
	team, err = auth.LiveTeam(ctx, teamID)
	return auth.CallerFrom(ctx), team, err
}

func (s *Service) find(ctx context.Context, db postgres.Querier, team int64, operation string) (*delivery.Revision, error) {
	var endpoint int64
	err := db.QueryRow(ctx, findCallback, team, operation).Scan(&endpoint)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("find the callback: %w", err)
	}
	r, err := registry.Current(ctx, db, s.store.Keyring, s.profiles, endpoint)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, errNotFound
	}
	return r, err
}

// GetCallback implements CallbackService.
func (s *Service) GetCallback(ctx context.Context, request *hookwharfv1.GetCallbackRequest) (*hookwharfv1.CallbackResponse, error) {
	_, team, err := s.resolveTeam(ctx, request.GetTeamId())
	if err != nil {
		return nil, err
	}
	r, err := s.find(ctx, s.store.DB, team, request.GetOperationId())
	if err != nil {
		return nil, err
	}
	return describe(ctx, s.store.DB, r, request.GetTeamId())
}

type lifetime struct {
	CreatedAt time.Time
	ExpiresAt *time.Time // the secret's; nil once it is destroyed
	Live      bool
}

func lifetimeOf(ctx context.Context, db postgres.Querier, r *delivery.Revision) (lifetime, error) {
	life, err := postgres.One[lifetime](ctx, db, readLifetime, r.EndpointID)
	return life, access.Missing("callback", err)
}

func registeredResources(r *delivery.Revision) (resources chab.Resources, err error) {
	if err := json.Unmarshal(r.Filters, &resources); err != nil {
		return resources, fmt.Errorf("decode the operation's resources: %w", err)
	}
	return resources, nil
}

func describe(ctx context.Context, db postgres.Querier, r *delivery.Revision, team string) (*hookwharfv1.CallbackResponse, error) {
	resources, err := registeredResources(r)
	if err != nil {
		return nil, err
	}
	life, err := lifetimeOf(ctx, db, r)
	if err != nil {
		return nil, err
	}
	attempts, err := history.Newest(ctx, db, r.EndpointID, shownAttempts)
	if err != nil {
		return nil, err
	}
	c := &hookwharfv1.Callback{
		Id: r.PublicID, TeamId: team, OperationId: r.OperationID, OwnerKeyId: r.Principal.ID, Url: r.URL, EventTypes: r.EventTypes,
		ProjectId: resources.ProjectID, ConnectionId: nullable.Text(resources.ConnectionID), Capability: nullable.Text(resources.Capability),
		Status: "waiting", ErrorCode: terminalError(attempts), Attempts: attempts,
		CreatedAt: timestamppb.New(life.CreatedAt), ExpiresAt: nullable.Stamp(life.ExpiresAt),
	}
	if len(attempts) > 0 {
		c.Status = attempts[0].GetStatus()
	}
	return &hookwharfv1.CallbackResponse{Callback: c}, nil
}

// terminalError is the code of the newest event whose last attempt ended it undelivered.
func terminalError(newestFirst []*hookwharfv1.Delivery) *string {
	seen := map[string]bool{}
	for _, a := range newestFirst {
		status := delivery.Status(a.GetStatus())
		if !seen[a.GetEventId()] && (status == delivery.Blocked || status == delivery.DeadLettered) {
			return a.ErrorCode
		}
		seen[a.GetEventId()] = true
	}
	return nil
}
