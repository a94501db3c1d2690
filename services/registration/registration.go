// Package registration is the control plane: accounts, subscriptions, history and replays. Emitting and delivering go
// on while it is down.
package registration

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/registration/internal/accounts"
	"github.com/hookwharf/hookwharf/services/registration/internal/callbacks"
	"github.com/hookwharf/hookwharf/services/registration/internal/calllimit"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus"
	"github.com/hookwharf/hookwharf/services/registration/internal/controls"
	"github.com/hookwharf/hookwharf/services/registration/internal/endpoints"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/insights"
	"github.com/hookwharf/hookwharf/services/registration/internal/replay"
	"github.com/hookwharf/hookwharf/services/registration/internal/sessions"
)

// Config is what the service's parts are made from.
type Config struct {
	DB       *postgres.Pool
	Keyring  *keyring.Ring
	Profiles profile.Set
	Filters  *filter.Evaluator
	// TeamGuard judges the URLs of teams and callbacks, OperatorGuard those of the operator's own webhooks.
	TeamGuard, OperatorGuard *egress.Guard
	// RequestTimeout bounds a call, and so each of its statements.
	RequestTimeout time.Duration
	Logger         *slog.Logger
}

// Service gathers the control plane's gRPC services and background loops.
type Service struct {
	config Config
	chorus *chorus.Service
	parts  []part
}

// part is one or more gRPC services.
type part interface{ Register(grpc.ServiceRegistrar) }

// New makes the service. It does no I/O.
func New(c Config) *Service {
	receipts := idempotency.Store{DB: c.DB, Keyring: c.Keyring}
	webhooks := chorus.New(receipts, c.Profiles, c.OperatorGuard, c.Logger)
	return &Service{config: c, chorus: webhooks, parts: []part{
		accounts.New(receipts, c.Profiles),
		callbacks.New(receipts, c.Profiles, c.TeamGuard),
		controls.New(receipts, c.Profiles),
		endpoints.New(receipts, c.Profiles, c.Filters, c.TeamGuard, c.OperatorGuard),
		history.New(c.DB, c.Keyring, c.Profiles, c.Filters),
		insights.New(c.DB, c.Profiles),
		replay.New(receipts, c.Profiles, c.Filters),
		sessions.New(c.DB),
		webhooks,
	}}
}

// Register adds the gRPC services to a server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	limited := calllimit.New(int(s.config.DB.Config().MaxConns), s.config.RequestTimeout).Wrap(server)
	for _, p := range s.parts {
		p.Register(limited)
	}
}

// Validate checks the stored subscriptions. Call it at start-up, before anything is served.
func (s *Service) Validate(ctx context.Context) error { return s.chorus.Validate(ctx) }

// Run runs the background loops until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.chorus.Run(ctx) })
	stage.Run(ctx, s.config.Logger, "encrypt_urls", nil, func(ctx context.Context) (time.Duration, error) {
		return registry.EncryptStoredURLs(ctx, s.config.DB, s.config.Keyring)
	})
	return group.Wait()
}
