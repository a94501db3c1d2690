package gateway

import (
	"context"
	"io"
	"net/http"
	"time"

	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

const readinessTimeout = 2 * time.Second

// serveHealth says that the process is alive, whatever the state of the services behind it.
func serveHealth(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// readiness says whether events can be taken in. Registration is not asked: emitting goes on without it, so its absence
// must not take the gateway out of a load balancer.
func readiness(config Config) http.HandlerFunc {
	materializer := healthv1.NewHealthClient(config.Materializer)
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readinessTimeout)
		defer cancel()
		health, err := materializer.Check(ctx, &healthv1.HealthCheckRequest{})
		if err != nil || health.GetStatus() != healthv1.HealthCheckResponse_SERVING {
			http.Error(w, "the materializer or its database is not ready", http.StatusServiceUnavailable)
			return
		}
		serveHealth(w, r)
	}
}
