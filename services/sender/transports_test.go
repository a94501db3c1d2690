package sender

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
)

// echoTransport returns each request's body as a throttled result.
type echoTransport struct{}

func (echoTransport) Send(_ context.Context, request *TransportRequest) TransportResult {
	return TransportResult{Class: api.OutcomeClass_OUTCOME_CLASS_THROTTLED, IsOverloaded: true, ErrorCode: "echo", Body: request.Body}
}

func (echoTransport) Run(ctx context.Context) { <-ctx.Done() }

func TestTransports_ConfiguredTypeReturnsOneResultPerLease(t *testing.T) {
	t.Parallel()
	materializer := newFakeMaterializer(t, false)
	sender := startSender(t, Config{Transports: map[string]TransportFactory{"echo": func(*Dialer) Transport { return echoTransport{} }}}, materializer)
	stream := materializer.acceptStream()
	require.Equal(t, []string{"echo", "http"}, stream.firstMessage.GetDestinationTypes())

	request := newLease(1, "")
	request.Destination.Type, request.Body = "echo", []byte("0123456789")
	request.Leases = append(request.Leases, newLease(2, "").GetLeases()[0], newLease(3, "").GetLeases()[0])
	stream.sendLeases(request)
	results := []*api.Result{stream.receiveResult(), stream.receiveResult(), stream.receiveResult()}
	require.Equal(t, resources{slots: 3, bytes: 10}, sender.tracker.getSnapshot().usage)
	for index, result := range results {
		require.EqualValues(t, index+1, result.GetRef().GetEndpointId())
		require.Equal(t, api.OutcomeClass_OUTCOME_CLASS_THROTTLED, result.GetOutcomeClass())
		require.True(t, result.GetOverloaded())
		require.Equal(t, "echo", result.GetErrorCode())
		require.Equal(t, request.GetBody(), result.GetBody())
		stream.confirmResult(result)
	}
	require.Eventually(t, func() bool { return sender.tracker.getSnapshot().usage == resources{} }, waitTimeout, time.Millisecond)

	request.Destination.Type, request.Leases = "unknown", request.GetLeases()[:1]
	stream.sendLeases(request)
	require.Equal(t, "invalid_request", stream.receiveResult().GetErrorCode())
}
