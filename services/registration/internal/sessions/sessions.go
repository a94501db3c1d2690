// Package sessions signs people in to the dashboard: by password, by a link from the host application, or by admin
// key. Sessions live in the database, so any gateway replica honours them.
package sessions

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/accounts"
	"github.com/hookwharf/hookwharf/services/registration/internal/protorow"
)

// Lifetime is how long a sign-in lasts.
const Lifetime = 12 * time.Hour

const (
	roleAdmin  = "admin"
	roleMember = "member"
)

//go:embed sessions.sql
var file string

var (
	statement     = postgres.Statements(file)
	insertSession = statement("InsertSession")
	describe      = statement("Describe")
	deleteSession = statement("DeleteSession")
	principals    = statement("Principals")
)

// Service is the SessionService.
type Service struct {
	hookwharfv1.UnimplementedSessionServiceServer
	db *postgres.Pool
	// unknownTries limits the rows that guesses at unknown addresses add to password_tries.
	unknownTries *rate.Limiter
	// simulatedChecks serializes the guesses at one unknown address, as hashing does those at a known one.
	simulatedChecks *fair.Semaphore[string]
}

// New makes the service.
func New(db *postgres.Pool) *Service {
	return &Service{
		db: db, unknownTries: rate.NewLimiter(unknownTriesPerSecond, unknownTriesBurst),
		simulatedChecks: fair.NewSemaphore[string](fair.Limits{Capacity: math.MaxInt, PerKey: 1, MaxWaiters: maxTries}),
	}
}

// Register adds the service to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterSessionServiceServer(server, s)
}

// grant is a session or a link that is about to be stored. A zero id is none.
type grant struct {
	token           string
	isLink          bool
	key, team, user int64
	actor, role     string
	byPassword      bool
	lasts           time.Duration
}

func (g grant) store(ctx context.Context, db postgres.Querier) (expiry *timestamppb.Timestamp, err error) {
	var expiresAt time.Time
	err = db.QueryRow(ctx, insertSession, auth.Hash(g.token), g.isLink, g.key, g.team, g.user, g.actor, g.role,
		g.byPassword, g.lasts.Seconds()).Scan(&expiresAt)
	if err != nil {
		return nil, fmt.Errorf("store the session: %w", err)
	}
	return timestamppb.New(expiresAt), nil
}

func (s *Service) begin(ctx context.Context, g grant) (*hookwharfv1.SignInResponse, error) {
	g.token, g.role, g.lasts = auth.NewSessionToken(), roleAdmin, Lifetime
	expiry, err := g.store(ctx, s.db)
	if err != nil {
		return nil, err
	}
	return &hookwharfv1.SignInResponse{Token: g.token, ExpiresAt: expiry}, nil
}

// SignInOperator implements the SessionService.
func (s *Service) SignInOperator(ctx context.Context, _ *hookwharfv1.SignInOperatorRequest) (*hookwharfv1.SignInResponse, error) {
	caller := auth.CallerFrom(ctx)
	return s.begin(ctx, grant{key: caller.KeyID, actor: caller.Actor})
}

// GetSession implements the SessionService.
func (s *Service) GetSession(ctx context.Context, _ *hookwharfv1.GetSessionRequest) (*hookwharfv1.Session, error) {
	caller := auth.CallerFrom(ctx)
	operator := caller.Role == auth.Admin
	session := &hookwharfv1.Session{
		Operator: operator, Manages: caller.TeamAdmin, Confirmed: operator || caller.ConfirmedUntil != nil,
	}
	err := s.db.QueryRow(ctx, describe, caller.UserID, caller.KeyID, caller.Actor).Scan(&session.DisplayName, &session.HasPassword)
	if err != nil {
		return nil, fmt.Errorf("describe the session: %w", err)
	}
	if caller.TeamID == 0 {
		return session, nil
	}
	session.Team, err = accounts.ReadTeam(ctx, s.db, caller.TeamID, caller.Team)
	return session, err
}

// SignOut implements the SessionService.
func (s *Service) SignOut(ctx context.Context, _ *hookwharfv1.SignOutRequest) (*hookwharfv1.SignOutResponse, error) {
	caller := auth.CallerFrom(ctx)
	if _, err := s.db.Exec(ctx, deleteSession, caller.SessionID); err != nil {
		return nil, fmt.Errorf("end the session: %w", err)
	}
	return &hookwharfv1.SignOutResponse{}, nil
}

// ListPrincipals implements the SessionService.
func (s *Service) ListPrincipals(ctx context.Context, _ *hookwharfv1.ListPrincipalsRequest) (*hookwharfv1.ListPrincipalsResponse, error) {
	caller := auth.CallerFrom(ctx)
	choices, err := protorow.All[*hookwharfv1.PrincipalChoice](ctx, s.db, principals, caller.TeamID)
	if err != nil {
		return nil, fmt.Errorf("list keys and users: %w", err)
	}
	return &hookwharfv1.ListPrincipalsResponse{Principals: choices}, nil
}
