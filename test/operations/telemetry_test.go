package operations_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metricsv1 "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	tracesv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spanv1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/test/harness"
)

// collector is an OTLP receiver.
type collector struct {
	mutex   sync.Mutex
	spans   map[string]*spanv1.Span // by id
	metrics []string
	text    strings.Builder // everything that came
}

func (c *collector) take(request proto.Message) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	fmt.Fprintln(&c.text, request)
	switch request := request.(type) {
	case *tracesv1.ExportTraceServiceRequest:
		for _, resource := range request.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					c.spans[hex.EncodeToString(span.GetSpanId())] = span
				}
			}
		}
	case *metricsv1.ExportMetricsServiceRequest:
		for _, resource := range request.GetResourceMetrics() {
			for _, scope := range resource.GetScopeMetrics() {
				for _, metric := range scope.GetMetrics() {
					c.metrics = append(c.metrics, metric.GetName())
				}
			}
		}
	}
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	request := map[string]proto.Message{
		"/v1/traces": &tracesv1.ExportTraceServiceRequest{}, "/v1/metrics": &metricsv1.ExportMetricsServiceRequest{},
	}[r.URL.Path]
	if body, err := io.ReadAll(r.Body); err == nil && proto.Unmarshal(body, request) == nil {
		c.take(request)
	}
}

type traceService struct {
	tracesv1.UnimplementedTraceServiceServer
	*collector
}

func (s traceService) Export(_ context.Context, request *tracesv1.ExportTraceServiceRequest) (*tracesv1.ExportTraceServiceResponse, error) {
	s.take(request)
	return &tracesv1.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	metricsv1.UnimplementedMetricsServiceServer
	*collector
}

func (s metricService) Export(_ context.Context, request *metricsv1.ExportMetricsServiceRequest) (*metricsv1.ExportMetricsServiceResponse, error) {
	s.take(request)
	return &metricsv1.ExportMetricsServiceResponse{}, nil
}

func (c *collector) listen(t *testing.T, protocol string) (url string) {
	t.Helper()
	if protocol != "grpc" {
		server := httptest.NewServer(c)
		t.Cleanup(server.Close)
		return server.URL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	tracesv1.RegisterTraceServiceServer(server, traceService{collector: c})
	metricsv1.RegisterMetricsServiceServer(server, metricService{collector: c})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// lineage names the spans from id up to the one that the collector lacks, and returns that one's id.
func (c *collector) lineage(id string) (names []string, root string) {
	for span := c.spans[id]; span != nil; span = c.spans[id] {
		names, id = append(names, span.GetName()), hex.EncodeToString(span.GetParentSpanId())
	}
	return names, id
}

func TestOneTraceRunsFromTheCallerThroughFanOutToEachAttempt(t *testing.T) {
	t.Parallel()
	const trace, caller = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	const emit = "hookwharf.v1.EmitService/Emit"
	for protocol, layout := range map[string]harness.Option{"grpc": harness.Split(), "http/protobuf": harness.AllInOne()} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			otlp := &collector{spans: map[string]*spanv1.Span{}}
			h := harness.Start(t, layout,
				harness.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.listen(t, protocol), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol))
			team, steady, flaky := h.Team("acme", "open"), h.Receiver(), h.Receiver()
			_, secret := team.Subscribe(steady.URL + "/SECRET?t=SECRET")
			team.Subscribe(flaky.URL + "/SECRET?t=SECRET")
			flaky.Next(harness.Drop)

			h.Admin.With("Traceparent", "00-"+trace+"-"+caller+"-01").Emit("acme", "invoice.paid", `"SECRET"`)
			count := func(status string) int { return len(team.Get("/v1/webhooks/deliveries?status=" + status).List("data")) }
			harness.WaitUntil(t, func() bool { return count("failed") == 1 && count("delivered") == 1 })
			h.MoveTime(10 * time.Second)
			harness.WaitUntil(t, func() bool { return count("delivered") == 2 })
			for _, process := range slices.Backward(h.Processes("")) {
				process.Stop() // flushes
			}

			otlp.mutex.Lock()
			defer otlp.mutex.Unlock()
			attempts := map[string]bool{}
			for _, request := range append(steady.Requests(), flaky.Requests()...) {
				parent := strings.Split(request.Header.Get("Traceparent"), "-")
				require.Len(t, parent, 4)
				require.Equal(t, trace, parent[1])
				names, root := otlp.lineage(parent[2])
				require.Equal(t, []string{"attempt", emit}, names)
				require.Equal(t, caller, root)
				attempts[parent[2]] = true
			}
			require.Len(t, attempts, 3)
			var fanOuts [][]string
			for id, span := range otlp.spans {
				if names, root := otlp.lineage(id); span.GetName() == "fan-out" && root == caller {
					fanOuts = append(fanOuts, names)
				}
			}
			require.Equal(t, [][]string{{"fan-out", emit}}, fanOuts)
			require.Contains(t, otlp.metrics, "hookwharf.rpc.duration")
			require.NotContains(t, otlp.text.String()+h.Logs(), "SECRET")
			require.NotContains(t, otlp.text.String()+h.Logs(), secret)
		})
	}
}

func TestMetricsAndProfilesCanHaveAddressesOfTheirOwn(t *testing.T) {
	t.Parallel()
	metrics, profiles := harness.FreeAddress(t), harness.FreeAddress(t)
	h := harness.Start(t, harness.AllInOne(), harness.Env("HOOKWHARF_METRICS="+metrics, "HOOKWHARF_PPROF="+profiles))
	h.Team("team-with-a-name", "open")

	_, page := harness.Probe("http://" + metrics + "/metrics")
	require.Contains(t, page, `hookwharf_rpc_duration_seconds_count{code="OK",method="hookwharf.v1.AccountService/PutTeam"} 1`)
	require.NotContains(t, page, "team-with-a-name")
	require.Equal(t, http.StatusOK, probe("http://"+profiles+"/debug/pprof/heap"))
	for _, path := range []string{"/metrics", "/debug/pprof/heap"} {
		require.NotEqual(t, http.StatusOK, probe(h.URL+path), path)
	}
}

func TestMetrics_AreNeverOnTheAPIAddress(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne(), harness.Env("HOOKWHARF_METRICS="))
	require.Equal(t, http.StatusNotFound, probe(h.URL+"/metrics"))
	require.Equal(t, http.StatusNotFound, probe(h.Add(harness.Gateway).URL+"/metrics"))
	require.Equal(t, http.StatusOK, probe(h.Add(harness.Sender).URL+"/metrics"))
}
