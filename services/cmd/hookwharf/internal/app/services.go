package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/gateway"
	"github.com/hookwharf/hookwharf/services/gateway/dashboard"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/profiles"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
	"github.com/hookwharf/hookwharf/services/materializer"
	"github.com/hookwharf/hookwharf/services/registration"
	"github.com/hookwharf/hookwharf/services/sender"
)

// addStateful adds the gRPC server, and on it registration, the materializer or both.
func (a *App) addStateful(ctx context.Context) error {
	pool, ring, err := OpenDatabase(ctx, a.settings, a.logger)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, pool.Close)
	all := profiles.New(profiles.Config{ChorusMaxAttempts: a.settings.ChorusMaxAttempts})
	if err := a.addServer(ctx, pool, all); err != nil {
		return err
	}
	pools := map[config.Role]*postgres.Pool{}
	filters := filter.NewEvaluator(a.logger)
	a.stages.add(transport, filters.Run) // stops after the services that call it

	if a.role.Runs(config.Materializer) {
		pools[config.Materializer] = pool
		hostname, _ := os.Hostname() // without one, a restart may only take longer
		service := materializer.New(materializer.Config{
			DB: pool, Keyring: ring, Profiles: all, Filters: filters, Logger: a.logger, Drain: a.drainTime(),
			Address: hostname + " " + a.GRPC.String(),
		})
		service.Register(a.server)
		chorusTeam := all[profile.Chorus].Capabilities().ReservedTeam // its events name no team
		a.server.SetTeamLocator(func(team string) (int, uint64, bool) { return service.LocateTeam(cmp.Or(team, chorusTeam)) })
		a.stages.add(services, service.Run)
	}
	if a.role == config.All {
		// A pool of its own, so that slow reads of history cannot hold up emits and deliveries.
		if pool, err = postgres.Open(ctx, a.settings.DatabaseURL, a.settings.DatabaseConnections); err != nil {
			return err
		}
		a.closers = append(a.closers, pool.Close)
	}
	if a.role.Runs(config.Registration) {
		pools[config.Registration] = pool
		if err := auth.EnsureAdminKey(ctx, pool, a.settings.AdminKey); err != nil {
			return err
		}
		team, operator := a.guards()
		service := registration.New(registration.Config{
			DB: pool, Keyring: ring, Profiles: all, Filters: filters, TeamGuard: team, OperatorGuard: operator, Logger: a.logger,
			RequestTimeout: a.settings.RequestTimeout,
		})
		if err := AwaitDatabase(ctx, a.logger, func() error { return service.Validate(ctx) }); err != nil {
			return err
		}
		service.Register(a.server)
		a.stages.add(services, service.Run)
	}
	return observePools(pools)
}

func (a *App) addServer(ctx context.Context, pool *postgres.Pool, all profile.Set) error {
	security, err := a.settings.TLS.Credentials()
	if err != nil {
		return err
	}
	listener, err := a.listen(ctx, "grpc", a.settings.GRPC)
	if err != nil {
		return err
	}
	if a.settings.ServiceToken == "" {
		a.settings.ServiceToken = rand.Text()
	}
	authenticator := auth.New(pool, auth.Config{
		ServiceToken: a.settings.ServiceToken, TeamKeyRate: a.settings.TeamKeyRate, Profiles: all, Logger: a.logger,
	})
	a.ready = (&readinessProbe{pool: pool}).check
	a.server = rpc.NewServer(rpc.ServerConfig{
		Auth: authenticator, Credentials: security, Timeout: a.settings.RequestTimeout, Ready: a.ready, Logger: a.logger,
	})
	a.GRPC = listener.Addr()
	a.stages.add(calls, func(ctx context.Context) error { return a.server.Serve(ctx, listener) })
	a.stages.add(services, authenticator.Run)
	a.stages.add(services, func(ctx context.Context) error { return watchSchema(ctx, pool, a.logger) })
	a.stages.add(transport, a.server.Run)
	a.Local = a.server.Connect("")
	return nil
}

// drainTime leaves the rest of a shutdown for the stages that follow.
func (a *App) drainTime() time.Duration { return a.settings.ShutdownTimeout * 4 / 5 }

func (a *App) guards() (team, operator *egress.Guard) {
	resolver := egress.NewResolver(a.settings.EgressDNS)
	return egress.New(a.settings.TeamEgressAllow, egress.TeamSetting, resolver).WithDenyList(a.settings.EgressDeny),
		egress.New(a.settings.EgressAllow, egress.OperatorSetting, resolver).WithDenyList(a.settings.EgressDeny)
}

func (a *App) addSender() error {
	settings := sender.Config{
		Slots: a.settings.SenderSlots, Bytes: int64(a.settings.SenderMemoryMiB) << 20, Logger: a.logger,
		DrainTimeout: a.drainTime(),
	}
	settings.TeamGuard, settings.OperatorGuard = a.guards()
	if err := a.secureEgress(&settings); err != nil {
		return err
	}
	credential := rpc.WithBearer(a.settings.ServiceToken)
	security, err := a.settings.TLS.Credentials()
	if err != nil {
		return err
	}
	if a.role == config.Sender {
		settings.Materializers, settings.DialOptions = a.settings.MaterializerTargets, append(rpc.DialOptions(security), credential)
	} else {
		settings.Conn = a.server.Connect(a.settings.ServiceToken)
	}
	service := sender.New(settings)
	a.stages.add(intake, service.Run)
	if a.role == config.Sender {
		a.ready = func(context.Context) error {
			if !service.Ready() {
				return errors.New("no materializer has accepted this sender, or it is stopping")
			}
			return nil
		}
	}
	return nil
}

func (a *App) secureEgress(settings *sender.Config) (err error) {
	if a.settings.EgressProxy != "" {
		settings.Proxy, _ = url.Parse(a.settings.EgressProxy) // validated
	}
	if a.settings.EgressCAFile != "" {
		if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
			return err
		}
		if err := rpc.AppendAuthority(settings.RootCAs, a.settings.EgressCAFile); err != nil {
			return err
		}
	}
	settings.ClientCertFile, settings.ClientKeyFile = a.settings.EgressCertFile, a.settings.EgressKeyFile
	return nil
}

func (a *App) newGateway() (_ http.Handler, err error) {
	settings := gateway.Config{
		Registration: a.Local, Materializer: a.Local, PublicURL: a.settings.PublicURL, Version: a.version, Logger: a.logger,
	}
	if a.role == config.Gateway {
		if settings.Registration, err = a.dial(config.Registration, a.settings.RegistrationTargets); err != nil {
			return nil, err
		}
		if settings.Materializer, err = a.dial(config.Materializer, a.settings.MaterializerTargets); err != nil {
			return nil, err
		}
	}
	settings.Dashboard = dashboard.New(dashboard.Config{Registration: settings.Registration, PublicURL: settings.PublicURL, Logger: a.logger})
	return gateway.New(settings), nil
}

func (a *App) dial(service config.Role, targets []string) (grpc.ClientConnInterface, error) {
	security, err := a.settings.TLS.Credentials()
	if err != nil {
		return nil, err
	}
	conn, err := rpc.Dial(rpc.ClientConfig{
		Service: string(service), Targets: targets, Resolver: net.DefaultResolver, Credentials: security,
		Timeout: a.settings.RequestTimeout, Logger: a.logger,
	})
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, conn.Close)
	return conn, nil
}
