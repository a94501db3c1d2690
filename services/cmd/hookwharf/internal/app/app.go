// Package app puts a process together from the services that its role asks for, runs it, and stops it in order.
package app

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

const flushTimeout = 3 * time.Second

// App is one process. Its listeners are open, and are served from Run.
type App struct {
	// HTTP and GRPC are the addresses that were bound. GRPC is nil unless the process has a database.
	HTTP, GRPC net.Addr
	// Local reaches this process's own gRPC services, if it has any.
	Local grpc.ClientConnInterface

	role     config.Role
	settings config.Config
	version  string
	logger   *slog.Logger

	server  *rpc.Server
	ready   func(context.Context) error
	stages  stages
	closers []func()
}

// NewLogger writes to standard error.
func NewLogger(settings config.Config) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(settings.LogLevel)) // validated
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}

// New makes the process from validated settings. It sets the process's logger, collector and telemetry, so call it once.
func New(ctx context.Context, role config.Role, settings config.Config, version string) (_ *App, err error) {
	a := &App{role: role, settings: settings, version: version, logger: NewLogger(settings)}
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	slog.SetDefault(a.logger)
	paceCollector()
	limitMemory(a.logger)

	name := "hookwharf"
	if role != config.All {
		name += "-" + string(role)
	}
	observed, err := telemetry.Start(ctx, name, version, a.logger)
	if err != nil {
		return nil, err
	}
	a.stages.add(flush, func(ctx context.Context) error {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := observed.Stop(ctx); err != nil {
			a.logger.Warn("the last telemetry was not sent", "error", err)
		}
		return nil
	})
	if role.Runs(config.Registration, config.Materializer) {
		if err := a.addStateful(ctx); err != nil {
			return nil, err
		}
	}
	if role.Runs(config.Sender) {
		if err := a.addSender(); err != nil {
			return nil, err
		}
	}
	return a, a.addHTTP(ctx, observed.Metrics)
}

// Run serves until ctx ends or a part fails, and then shuts down.
func (a *App) Run(ctx context.Context) error {
	fields := []any{"role", a.role, "version", a.version, "http", a.HTTP.String()}
	if a.GRPC != nil {
		fields = append(fields, "grpc", a.GRPC.String())
	}
	a.logger.InfoContext(ctx, "started", fields...)
	defer a.close()
	if err := a.stages.run(ctx, a.settings.ShutdownTimeout, a.logger); err != nil {
		return err
	}
	a.logger.InfoContext(ctx, "stopped")
	return nil
}

// close does not wait long: a connection to a frozen database is slow to close, and nothing depends on it.
func (a *App) close() {
	closed := make(chan struct{})
	go func() {
		for _, closer := range a.closers {
			closer()
		}
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(flushTimeout):
	}
}

func (a *App) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --%s or %s", err, flag, config.Variable(flag))
	}
	a.closers = append(a.closers, func() { _ = listener.Close() })
	return listener, nil
}
