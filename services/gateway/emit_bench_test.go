package gateway_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/gateway"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

// acceptingEmitter accepts every event without storing it.
type acceptingEmitter struct {
	hookwharfv1.UnimplementedEmitServiceServer
}

func (acceptingEmitter) Emit(ctx context.Context, _ *hookwharfv1.EmitRequest) (*hookwharfv1.EmitResponse, error) {
	id := "evt_0123456789abcdef0123456789abcdef" + headers.First(ctx, headers.IdempotencyKey)
	return &hookwharfv1.EmitResponse{Event: &hookwharfv1.AcceptedEvent{Id: id}}, nil
}

func getCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkEmitPath measures the processor time of a single REST emit from the gateway's handler to the service's,
// with authentication and metrics, and without net/http or the commit.
func BenchmarkEmitPath(b *testing.B) {
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())))
	db, key, logger := pgtest.New(b), auth.NewToken(), slog.New(slog.DiscardHandler)
	require.NoError(b, auth.EnsureAdminKey(b.Context(), db, key))
	server := rpc.NewServer(rpc.ServerConfig{
		Auth: auth.New(db, auth.Config{}), Credentials: insecure.NewCredentials(), Timeout: time.Minute, Logger: logger,
	})
	hookwharfv1.RegisterEmitServiceServer(server, acceptingEmitter{})
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(b.Context(), listener) })
	running.Go(func() { _ = server.Run(b.Context()) })
	b.Cleanup(running.Wait)
	client, err := rpc.Dial(rpc.ClientConfig{
		Service: "materializer", Targets: []string{listener.Addr().String()}, Resolver: net.DefaultResolver,
		Credentials: insecure.NewCredentials(), Timeout: time.Minute, Logger: logger,
	})
	require.NoError(b, err)
	defer client.Close()

	text := []byte(`{"team_id":"acme","type":"invoice.paid","data":{"note":"` + strings.Repeat("x", 1000) + `"}}`)
	for name, conn := range map[string]grpc.ClientConnInterface{"all-in-one": server.Connect(""), "split": client} {
		handler := gateway.New(gateway.Config{Registration: conn, Materializer: conn, Logger: logger})
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(32)
			start := getCPUTime(b)
			b.RunParallel(func(iterations *testing.PB) {
				body := bytes.NewReader(text)
				request := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/v1/events", body)
				request.Header = http.Header{
					"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "User-Agent": {"benchmark"}, "Content-Length": {"1060"},
				}
				response := &httptest.ResponseRecorder{}
				for iterations.Next() {
					body.Reset(text)
					delete(request.Header, "X-Request-Id")
					if handler.ServeHTTP(response, request); response.Code != http.StatusAccepted {
						b.Errorf("status %d", response.Code)
					}
				}
			})
			b.ReportMetric(float64(getCPUTime(b)-start)/float64(b.N), "cpu-ns/op")
		})
	}
}
