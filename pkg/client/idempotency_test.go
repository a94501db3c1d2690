package client_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
)

func TestWithIdempotencyKey_IsNotOverriddenOnEmit(t *testing.T) {
	t.Parallel()
	s, c := start(t, client.Config{}, func(_ context.Context, call int, _ any) (any, error) {
		if call == 1 {
			return nil, refusal(codes.Unavailable, "service_unavailable", 0)
		}
		return &hookwharfv1.EmitResponse{}, nil
	})
	ctx, request := client.WithIdempotencyKey(t.Context(), "order-17"), &hookwharfv1.EmitRequest{Type: "a"}
	_, err := c.Emit(ctx, request)
	require.NoError(t, err)
	_, err = c.EmitBatch(ctx, &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{request}})
	require.NoError(t, err)

	require.Len(t, s.requests, 3)
	for _, headers := range s.headers {
		require.Equal(t, []string{"order-17"}, headers.Get("idempotency-key"))
	}
	require.Empty(t, s.requests[1].(*hookwharfv1.EmitRequest).GetIdempotencyKey())
	require.Empty(t, s.requests[2].(*hookwharfv1.EmitBatchRequest).GetEvents()[0].GetIdempotencyKey())
}
