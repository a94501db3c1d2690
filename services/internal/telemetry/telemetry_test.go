package telemetry_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"

	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

const traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func TestTraceContext_RoundTrips(t *testing.T) {
	var shortMembers []string
	for i := range 10 {
		shortMembers = append(shortMembers, fmt.Sprintf("k%d=%s", i, strings.Repeat("v", 97)))
	}
	longMember := "long=" + strings.Repeat("v", 250)
	for traceState, expected := range map[string]string{
		"":                              "",
		"not a member":                  "",
		"a=1, b=two words":              "a=1,b=two words",
		strings.Join(shortMembers, ","): strings.Join(shortMembers[:5], ","),
		longMember + "," + strings.Join(shortMembers[:4], ","): strings.Join(shortMembers[:4], ","),
	} {
		stored := telemetry.EncodeTraceContext(telemetry.ExtractTraceContext(t.Context(), traceParent, traceState))
		expectedHeaders := []string{"traceparent", traceParent}
		if expected == "" {
			require.Equal(t, traceParent, stored)
		} else {
			expectedHeaders = append(expectedHeaders, "tracestate", expected)
		}
		require.Equal(t, expectedHeaders, telemetry.AppendTraceHeaders(telemetry.DecodeTraceContext(t.Context(), stored), nil))
	}
	require.Empty(t, telemetry.EncodeTraceContext(telemetry.DecodeTraceContext(t.Context(), "invalid a=1")))
	require.Empty(t, telemetry.AppendTraceHeaders(t.Context(), nil))
}

func TestStart_SkipsMalformedResourceAttributes(t *testing.T) {
	for attributes, expectedWarningCount := range map[string]int{"region=eu,": 0, ", ,region=eu,,zone=": 0, "stray,region=eu": 1} {
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", attributes)
		var logs bytes.Buffer
		providers, err := telemetry.Start(t.Context(), "test", "1", slog.New(slog.NewTextHandler(&logs, nil)))
		require.NoError(t, err, attributes)
		page := httptest.NewRecorder()
		providers.Metrics.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		require.Contains(t, page.Body.String(), `region="eu"`)
		require.NoError(t, providers.Stop(t.Context()))
		require.Equal(t, expectedWarningCount, strings.Count(logs.String(), "\n"), logs.String())
	}
}

func TestStart_PushesMetricsOnlyWhenOTLPIsSelected(t *testing.T) {
	var pushCount atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pushCount.Add(1) }))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", collector.URL)
	for exporters, expected := range map[string]bool{
		"": true, "otlp": true, "prometheus, OTLP": true, "prometheus": false, "None": false, "console": false,
	} {
		t.Setenv("OTEL_METRICS_EXPORTER", exporters)
		providers, err := telemetry.Start(t.Context(), "test", "1", slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		counter, err := otel.Meter("test").Int64Counter("calls")
		require.NoError(t, err)
		counter.Add(t.Context(), 1)
		require.NoError(t, providers.Stop(t.Context()))
		require.Equal(t, expected, pushCount.Swap(0) > 0, exporters)
	}
}
