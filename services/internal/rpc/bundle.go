package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/batch"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// bundledMethod is the one that is called thousands of times a second. A gRPC call for each would cost the two
// services as much as storing the event does.
const bundledMethod = hookwharfv1.EmitService_Emit_FullMethodName

const (
	bundleCalls = 256
	bundleBytes = 1 << 20
)

// bundler sends the calls that are made at about the same time as one.
type bundler struct {
	timeout time.Duration
	router  *router
	waiting *batch.Queue[*bundledCall]
	// open counts the calls that wait for their answer.
	open atomic.Int64
}

// bundleGroup is what the calls of one bundle have in common.
type bundleGroup struct{ authorization, holder string }

type bundledCall struct {
	group bundleGroup
	team  string
	wire  api.BundledCall

	done     chan struct{}
	response []byte
	err      error
}

func newBundler(timeout time.Duration, router *router) *bundler {
	limits := batch.Limits{Items: bundleCalls, Bytes: bundleBytes, Capacity: bundleBytes}
	return &bundler{timeout: timeout, router: router, waiting: batch.New(limits, func(c *bundledCall) int { return len(c.wire.GetRequest()) })}
}

// intercept makes a call through a bundle. No metadata travels back.
func (b *bundler) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) (err error) {
	if method != bundledMethod {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	b.open.Add(1)
	defer b.open.Add(-1)
	call := &bundledCall{done: make(chan struct{}), team: request.(*hookwharfv1.EmitRequest).GetTeamId()}
	call.group.holder = b.router.findHolder(call.team)
	if call.wire.Request, err = proto.Marshal(request.(proto.Message)); err != nil {
		return fmt.Errorf("serialize the request: %w", err)
	}
	sent := headers.GetOutgoing(ctx)
	call.wire.Metadata = make([]string, 0, 2*len(sent))
	for _, key := range headers.Keys {
		if values := sent[key]; len(values) > 0 {
			call.wire.Metadata = append(call.wire.Metadata, key, values[0])
		}
	}
	if keys := sent[headers.Authorization]; len(keys) > 0 {
		call.group.authorization = keys[0]
	}
	if errors.Is(b.waiting.Put(ctx, call), batch.ErrClosed) {
		return status.Error(codes.Unavailable, "the connection is closed")
	}
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-call.done:
	}
	if code := status.Code(call.err); code == codes.Unauthenticated || code == codes.PermissionDenied {
		// A bad key stops a bundle before its calls are counted or traced.
		ctx, cancel := context.WithTimeout(ctx, b.timeout)
		defer cancel()
		return invoke(ctx, method, request, reply, conn, options...)
	}
	if call.err != nil {
		return call.err
	}
	return proto.Unmarshal(call.response, reply.(proto.Message))
}

// run sends bundles until the queue is closed and empty.
func (b *bundler) run(conn grpc.ClientConnInterface) {
	ctx := context.Background()
	var sending sync.WaitGroup
	defer sending.Wait()
	client := api.NewBundleServiceClient(conn)
	// Half of the callers are expected, while the others wait for their commit.
	for calls, _ := b.waiting.Take(ctx); calls != nil; calls, _ = b.waiting.Gather(ctx, int(b.open.Load())/2) {
		groups := map[bundleGroup][]*bundledCall{}
		for _, call := range calls {
			groups[call.group] = append(groups[call.group], call)
		}
		for group, calls := range groups {
			sending.Go(func() {
				authorized := metadata.AppendToOutgoingContext(ctx, headers.Authorization, group.authorization)
				err := b.send(b.router.withRoute(authorized, group.holder), client, calls)
				for _, call := range calls {
					if call != nil {
						call.err = err
						close(call.done)
					}
				}
			})
		}
	}
}

// send answers calls, and clears each one's place. What it returns is the answer for any that are left.
func (b *bundler) send(ctx context.Context, client api.BundleServiceClient, calls []*bundledCall) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	bundle := &api.CallRequest{Calls: make([]*api.BundledCall, len(calls))}
	for i, call := range calls {
		bundle.Calls[i] = &call.wire
	}
	stream, err := client.Call(ctx, bundle)
	for err == nil {
		var message *api.CallResponse
		message, err = stream.Recv()
		for _, answer := range message.GetAnswers() {
			call := calls[answer.GetIndex()]
			calls[answer.GetIndex()] = nil
			if call.response = answer.GetResponse(); answer.GetFailed() {
				refusal := &spb.Status{Code: int32(codes.Unknown)}
				_ = proto.UnmarshalOptions{Merge: true}.Unmarshal(call.response, refusal)
				call.err = status.ErrorProto(refusal)
			}
			if answer.Shard != nil {
				b.router.recordShard(call.team, int(answer.GetShard()))
			}
			close(call.done)
		}
	}
	return err
}
