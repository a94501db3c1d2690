package rpc

import (
	"context"
	"runtime"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// unbundler implements BundleService.
type unbundler struct {
	api.UnimplementedBundleServiceServer
	server *Server
}

func (u unbundler) Call(bundle *api.CallRequest, stream grpc.ServerStreamingServer[api.CallResponse]) error {
	calls := bundle.GetCalls()
	if len(calls) > bundleCalls {
		return apierror.TooLarge("calls", "holds %d calls; the limit is %d", len(calls), bundleCalls)
	}
	isRouted := u.server.isRoutingRequested(stream.Context())
	defer u.server.setRoutingTrailer(stream.Context(), "")
	answers := make(chan *api.BundledAnswer, len(calls))
	for i, call := range calls {
		u.server.workers.Go(func() {
			answer := &api.BundledAnswer{Index: int32(i)}
			var err error
			request := &hookwharfv1.EmitRequest{}
			if answer.Response, err = u.run(stream.Context(), call, request); err != nil {
				answer.Failed = true
				answer.Response, _ = proto.Marshal(status.Convert(err).Proto()) // if that fails, the caller sees an unknown error
			} else if isRouted {
				if shard, _, known := u.server.locateTeam(request.GetTeamId()); known {
					answer.Shard = new(int32(shard))
				}
			}
			answers <- answer
		})
	}
	// A failed Send cancels the calls, which are still waited for.
	var err error
	for left := len(calls); left > 0; {
		ready := []*api.BundledAnswer{<-answers}
		runtime.Gosched() // calls end together, with their commit
		for range len(answers) {
			ready = append(ready, <-answers)
		}
		left, err = left-len(ready), stream.Send(&api.CallResponse{Answers: ready})
	}
	return err
}

func (u unbundler) run(ctx context.Context, call *api.BundledCall, request *hookwharfv1.EmitRequest) ([]byte, error) {
	if len(call.GetMetadata())%2 != 0 {
		return nil, status.Error(codes.InvalidArgument, "a metadata key has no value")
	}
	values := make(metadata.MD, len(call.GetMetadata())/2)
	for pair := range slices.Chunk(call.GetMetadata(), 2) {
		if values[pair[0]] != nil || badText(pair[1]) {
			return nil, status.Error(codes.InvalidArgument, "a metadata key is repeated, or its value is not text")
		}
		values[pair[0]] = pair[1:]
	}
	ctx = headers.WithIncoming(ctx, values)
	response, err := u.server.call(ctx, bundledMethod, func(context.Context, any) (any, error) {
		return request, decodeRequest(call.GetRequest(), request)
	})
	if err != nil {
		return nil, err
	}
	return proto.Marshal(response.(proto.Message))
}
