package rpc

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

func TestEachOfACrowdGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	client := dial(t, net.DefaultResolver, startReplica(t, time.Minute).address)
	var callers sync.WaitGroup
	for i := range 3 * bundleCalls {
		callers.Go(func() {
			key, id, team := fmt.Sprint("key", i%3), fmt.Sprint("req", i), fmt.Sprint("team", i)
			ctx := metadata.AppendToOutgoingContext(t.Context(), headers.Authorization, key, headers.RequestID, id)
			if i%5 == 0 {
				_, err := client.Emit(ctx, &hookwharfv1.EmitRequest{Type: "fail"})
				assert.Equal(t, codes.Internal, status.Code(err))
				return
			}
			response, err := client.Emit(ctx, &hookwharfv1.EmitRequest{Type: "echo", TeamId: team})
			assert.NoError(t, err)
			assert.Equal(t, key+" "+id+" "+team, response.GetEvent().GetId())
		})
	}
	callers.Wait()
}

func connectDirectly(t *testing.T, r *replica) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(r.address, DialOptions(insecure.NewCredentials())...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestASlowCallHoldsUpNoOtherOfItsBundle(t *testing.T) {
	t.Parallel()
	r := startReplica(t, time.Minute)
	call := func(eventType string, metadata ...string) *api.BundledCall {
		request, err := proto.Marshal(&hookwharfv1.EmitRequest{Type: eventType})
		require.NoError(t, err)
		return &api.BundledCall{Request: request, Metadata: metadata}
	}
	stream, err := api.NewBundleServiceClient(connectDirectly(t, r)).Call(withKey(t), &api.CallRequest{
		Calls: []*api.BundledCall{
			call("wait", headers.Authorization, "key"), call("", headers.Authorization, "key"),
			call(""), call("", headers.Authorization), {Request: []byte{0xff}, Metadata: []string{headers.Authorization, "key"}},
		},
	})
	require.NoError(t, err)
	failed := map[int32]bool{}
	receive := func(count int) {
		for len(failed) < count {
			message, err := stream.Recv()
			require.NoError(t, err)
			for _, answer := range message.GetAnswers() {
				failed[answer.GetIndex()] = answer.GetFailed()
			}
		}
	}
	receive(4)
	require.Equal(t, map[int32]bool{1: false, 2: true, 3: true, 4: true}, failed)
	close(r.release)
	receive(5)
	require.False(t, failed[0])
	_, err = stream.Recv()
	require.ErrorIs(t, err, io.EOF)
}

// A few megabytes of empty events would take gigabytes once decoded.
func TestARequestIsNotDecodedBeforeItsKeyIsChecked(t *testing.T) {
	t.Parallel()
	conn := connectDirectly(t, startReplica(t, time.Minute))
	undecodable := wrapperspb.Bytes([]byte{0xff})
	err := conn.Invoke(t.Context(), hookwharfv1.EmitService_EmitBatch_FullMethodName, undecodable, &hookwharfv1.EmitBatchResponse{})
	require.Equal(t, codes.Unauthenticated, status.Code(err))
	err = conn.Invoke(withKey(t), hookwharfv1.EmitService_EmitBatch_FullMethodName, undecodable, &hookwharfv1.EmitBatchResponse{})
	require.ErrorContains(t, err, "unmarshal")
}
