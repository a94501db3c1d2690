package rpc

import (
	"bytes"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
)

const elementLimitMessage = "at most 20000 elements"

func TestCountElements_CountsNestedAndPackedFields(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		message       proto.Message
		expectedCount int
	}{
		"payload": {&hookwharfv1.EmitRequest{Data: bytes.Repeat([]byte{0x0a, 0}, 100)}, 0},
		"nested":  {&hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{{Tags: []string{"a", ""}}, {}}}, 4},
		"packed":  {&descriptorpb.SourceCodeInfo_Location{Path: []int32{1, 2, 3}}, 4},
	} {
		data, err := proto.Marshal(testCase.message)
		require.NoError(t, err)
		descriptor := testCase.message.ProtoReflect().Descriptor()
		require.Equal(t, testCase.expectedCount, countElements(data, descriptor), name)
		for length := range data {
			require.LessOrEqual(t, countElements(data[:length], descriptor), testCase.expectedCount, name)
		}
	}
}

func TestServer_RefusesTooManyElementsBeforeDecoding(t *testing.T) {
	t.Parallel()
	server := startReplica(t, time.Minute)
	client := dial(t, net.DefaultResolver, server.address)
	events := slices.Repeat([]*hookwharfv1.EmitRequest{{}}, maxRequestElements+1)
	_, err := client.EmitBatch(withKey(t), &hookwharfv1.EmitBatchRequest{Events: events[1:]})
	require.NoError(t, err)
	_, err = client.EmitBatch(withKey(t), &hookwharfv1.EmitBatchRequest{Events: events})
	require.ErrorContains(t, err, elementLimitMessage)

	conn, err := grpc.NewClient(server.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	stream, err := hookwharfv1.NewEmitServiceClient(conn).EmitStream(withKey(t))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&hookwharfv1.EmitRequest{Tags: make([]string, maxRequestElements+1)}))
	_, err = stream.Recv()
	require.ErrorContains(t, err, elementLimitMessage)

	bundle, err := api.NewBundleServiceClient(conn).Call(t.Context(), &api.CallRequest{Calls: slices.Repeat([]*api.BundledCall{{}}, maxRequestElements+1)})
	require.NoError(t, err)
	_, err = bundle.Recv()
	require.ErrorContains(t, err, elementLimitMessage)
}
