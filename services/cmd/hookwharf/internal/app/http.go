package app

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/gateway"
)

// addHTTP adds the main HTTP address, and the optional ones for metrics and profiles.
func (a *App) addHTTP(ctx context.Context, metrics http.Handler) (err error) {
	// A process without a gateway answers probes until it has drained.
	main, stopsAt, grace := a.probes(), transport, time.Duration(0)
	if a.role.Runs(config.Gateway) {
		stopsAt, grace = intake, a.settings.RequestTimeout
		if main, err = a.newGateway(); err != nil {
			return err
		}
	}
	switch {
	case a.settings.Metrics != "":
		if _, err := a.serve(ctx, "metrics", a.settings.Metrics, withMetrics(metrics, http.NotFoundHandler()), transport, 0); err != nil {
			return err
		}
	// Metrics need no key, and the API's address is public.
	case !a.role.Runs(config.Gateway) || a.settings.IsDev:
		main = withMetrics(metrics, main)
	}
	if a.settings.Pprof != "" {
		if _, err := a.serve(ctx, "pprof", a.settings.Pprof, profiler(), transport, 0); err != nil {
			return err
		}
	}
	a.HTTP, err = a.serve(ctx, "http", a.settings.HTTP, main, stopsAt, grace)
	return err
}

// serve adds a server that, when its stage stops, gives the requests under way the grace to finish.
func (a *App) serve(ctx context.Context, flag, address string, handler http.Handler, at stage, grace time.Duration) (net.Addr, error) {
	listener, err := a.listen(ctx, flag, address)
	if err != nil {
		return nil, err
	}
	server := gateway.Server(handler, a.logger)
	a.stages.add(at, func(ctx context.Context) error {
		failed := make(chan error, 1)
		go func() { failed <- server.Serve(listener) }()
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		_ = server.Shutdown(ctx) // whatever is left is cut off
		_ = server.Close()
		if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return listener.Addr(), nil
}

func withMetrics(metrics, rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			metrics.ServeHTTP(w, r)
			return
		}
		rest.ServeHTTP(w, r)
	})
}

func (a *App) probes() http.Handler {
	mux, unready := http.NewServeMux(), &rate.Sometimes{Interval: time.Minute}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := a.ready(r.Context()); err != nil {
			unready.Do(func() { a.logger.WarnContext(r.Context(), "not ready", "error", err) })
			http.Error(w, "not ready; the log has the cause", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}

func profiler() http.Handler {
	// Not the command line, which may hold secrets.
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
