// Package auth authenticates and authorizes RPCs. Its interceptors enforce the table in rights.go, so a handler checks
// only what depends on the object that it serves.
package auth

import (
	"context"
	"crypto/subtle"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/stage"
)

//go:embed auth.sql
var file string

var (
	statement    = postgres.Statements(file)
	keysByHash   = statement("KeysByHash")
	liveSessions = statement("LiveSessions")
	liveTeams    = statement("LiveTeams")
	markUsed     = statement("MarkUsed")
	ensureKey    = statement("EnsureAdminKey")
)

// DefaultTeamKeyRate is the requests a second that one team key may make of one replica.
const DefaultTeamKeyRate = 500

// ConfirmationLasts is how long a session may make changes after its password was given.
const ConfirmationLasts = 15 * time.Minute

var (
	errMissing = apierror.New(codes.Unauthenticated, ReasonMissing, "send an API key in the header Authorization: Bearer")
	errInvalid = apierror.New(codes.Unauthenticated, ReasonInvalid, "the API key is not valid")
	errRevoked = apierror.New(codes.Unauthenticated, ReasonRevoked, "the API key was revoked")
	errExpired = apierror.New(codes.Unauthenticated, ReasonExpired, "the API key has expired")
	errEnded   = apierror.New(codes.Unauthenticated, ReasonInvalid, "the session has ended; sign in again")
	errService = apierror.New(codes.Unauthenticated, ReasonInvalid, "the service credential is not the one that the materializer has")
)

// Config is what an Authenticator needs beside the database.
type Config struct {
	// ServiceToken is the senders' credential, and the only one that DispatchService takes. Empty admits nobody.
	ServiceToken string
	// TeamKeyRate is requests a second for each team key, with a burst of twice that. Zero is DefaultTeamKeyRate.
	TeamKeyRate int
	// Profiles decide which endpoints a team key sees, and whether a session needs a password.
	Profiles profile.Set
	Logger   *slog.Logger
}

// Authenticator checks credentials for one gRPC server.
type Authenticator struct {
	db           postgres.Querier
	keys         *keyCache
	sessions     *batchLookup[credentialRow]
	teams        *batchLookup[teamRow]
	serviceToken []byte
	logger       *slog.Logger
}

// New makes an Authenticator. Run it beside the server.
func New(db postgres.Querier, config Config) *Authenticator {
	if config.TeamKeyRate == 0 {
		config.TeamKeyRate = DefaultTeamKeyRate
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	boundProfiles := config.Profiles.ListTeamProfiles(func(p profile.TeamPolicy) bool { return p.Bound })
	passwordProfiles := config.Profiles.ListTeamProfiles(func(p profile.TeamPolicy) bool { return p.RequiresPassword })
	return &Authenticator{
		db: db, keys: newKeyCache(db, config.TeamKeyRate, boundProfiles), serviceToken: []byte(config.ServiceToken), logger: config.Logger,
		sessions: &batchLookup[credentialRow]{db: db, sql: liveSessions, args: []any{ConfirmationLasts.Seconds(), passwordProfiles}},
		teams:    &batchLookup[teamRow]{db: db, sql: liveTeams},
	}
}

// call is what the interceptors leave in the context. On a stream the caller is read afresh with each message.
type call struct {
	authenticator *Authenticator
	caller        atomic.Pointer[Caller]
}

type callKey struct{}

// Unary is the interceptor for single calls. Its errors need apierror.Translate around it.
func (a *Authenticator) Unary() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		required, ok := rights[info.FullMethod]
		if !ok {
			return nil, errNoRight
		}
		if required.credential == noCredential {
			return handler(ctx, request)
		}
		c := &call{authenticator: a}
		if err := a.admitCall(ctx, c, required, bearer(ctx)); err != nil {
			return nil, err
		}
		response, err := handler(context.WithValue(ctx, callKey{}, c), request)
		if err == nil && changesKeys[info.FullMethod] {
			a.keys.changes.Add(1)
		}
		return response, err
	}
}

// changesKeys holds the calls that change what a key may do. The process that served one knows at once, and the others
// when their caches lapse.
var changesKeys = map[string]bool{
	hookwharfv1.AccountService_RevokeKey_FullMethodName:        true,
	hookwharfv1.AccountService_RevokeTeamKey_FullMethodName:    true,
	hookwharfv1.AccountService_UpdateTeamKey_FullMethodName:    true,
	hookwharfv1.AccountService_DeleteTeam_FullMethodName:       true,
	hookwharfv1.AccountService_DeleteConnection_FullMethodName: true,
}

// Stream is the interceptor for streams. It checks the key again for each message, so revoking one ends its streams.
func (a *Authenticator) Stream() grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		required, ok := rights[info.FullMethod]
		if !ok {
			return errNoRight
		}
		if required.credential == noCredential {
			return handler(server, stream)
		}
		ctx := stream.Context()
		token := bearer(ctx)
		c := &call{authenticator: a}
		check := func() error { return a.admitCall(ctx, c, required, token) }
		if err := check(); err != nil {
			return err
		}
		if required.credential == serviceToken {
			return handler(server, stream)
		}
		return handler(server, &checkedStream{stream, context.WithValue(ctx, callKey{}, c), check})
	}
}

type checkedStream struct {
	grpc.ServerStream
	ctx   context.Context //nolint:containedctx // a stream carries its context
	check func() error
}

func (s *checkedStream) Context() context.Context { return s.ctx }

func (s *checkedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.check()
}

func bearer(ctx context.Context) string {
	scheme, token, _ := strings.Cut(headers.First(ctx, headers.Authorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// admitCall authenticates token, checks it against required, and stores the caller in c.
func (a *Authenticator) admitCall(ctx context.Context, c *call, required *right, token string) (err error) {
	var caller *Caller
	switch {
	case required.credential == serviceToken:
		if token == "" || subtle.ConstantTimeCompare([]byte(token), a.serviceToken) != 1 {
			return errService
		}
		return nil
	case token == "":
		err = errMissing
	case strings.HasPrefix(token, sessionPrefix):
		caller, err = a.session(ctx, token)
	default:
		caller, err = a.keys.admit(ctx, token, !required.unmetered)
	}
	if err == nil {
		caller, err = a.authorize(ctx, required, caller)
	}
	if err == nil {
		c.caller.Store(caller)
	}
	return err
}

// session uses no cache: a removed or demoted user loses access at once.
func (a *Authenticator) session(ctx context.Context, token string) (*Caller, error) {
	session, err := a.sessions.find(ctx, Hash(token))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errEnded
	}
	if err != nil {
		return nil, fmt.Errorf("look up the session: %w", err)
	}
	return &session.Caller, nil
}

// Run records when keys were last used, at most once a minute for each, until ctx ends.
func (a *Authenticator) Run(ctx context.Context) error {
	stage.Run(ctx, a.logger, "key_usage", a.keys.usedSignal, func(ctx context.Context) (time.Duration, error) {
		var keyIDs []int64
		for range len(a.keys.used) {
			keyIDs = append(keyIDs, <-a.keys.used)
		}
		if len(keyIDs) == 0 {
			return time.Minute, nil
		}
		// After a failure, each key's next lookup queues it again.
		if _, err := a.db.Exec(ctx, markUsed, keyIDs); err != nil {
			return 0, fmt.Errorf("record the use of keys: %w", err)
		}
		return 0, nil
	})
	return nil
}
