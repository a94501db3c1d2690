package rpc

import (
	"context"
	"net"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/fair"
)

const (
	// MaxTeamRequestBytes bounds a request that is made for a team or without a credential. The largest valid one is a
	// test event of 1 MiB.
	MaxTeamRequestBytes = 2 << 20

	maxWaitingRequests = 256
	// minChargedResponse is above the size from which gRPC reports that it has freed a buffer.
	minChargedResponse = 2 << 10
)

// requestBudget bounds the memory that requests from the network hold. gRPC does not reveal a message's size before it
// has arrived, so a call first takes one of a few slots, then receives, and keeps the slot until it has its bytes.
// Until then its stream buffers at most serverStreamWindow.
type requestBudget struct {
	slots, bytes *fair.Semaphore[any]
	// Requests of up to freeBytes are not charged, and those over maxBytes are refused.
	freeBytes, maxBytes int
}

// newUntrustedBudget returns a budget for teams or for anonymous callers.
func newUntrustedBudget(slotsPerKey int, maxWait time.Duration) *requestBudget {
	return &requestBudget{
		slots: fair.NewSemaphore[any](fair.Limits{Capacity: 8, PerKey: slotsPerKey, Reserved: 2, MaxWaiters: maxWaitingRequests, MaxWait: maxWait}),
		bytes: fair.NewSemaphore[any](fair.Limits{Capacity: 32 << 20, PerKey: 2 * MaxTeamRequestBytes, Reserved: 16 << 20, MaxWait: maxWait}),

		freeBytes: 4 << 10, maxBytes: MaxTeamRequestBytes,
	}
}

// newRoleBudget returns the budget of keys with a role for one method, so that batches never delay single emits.
func newRoleBudget(method string, maxWait time.Duration) *requestBudget {
	slotCount := 64
	if method == hookwharfv1.EmitService_EmitBatch_FullMethodName {
		slotCount = 12
	}
	return &requestBudget{
		slots: fair.NewSemaphore[any](fair.Limits{Capacity: slotCount, PerKey: slotCount / 2, MaxWait: maxWait}),
		bytes: fair.NewSemaphore[any](fair.Limits{Capacity: 48 << 20, PerKey: 32 << 20, MaxWait: maxWait}),

		freeBytes: 128 << 10, maxBytes: maxRequestBytes,
	}
}

// charge is a request's part of a budget.
type charge struct {
	budget *requestBudget
	// slotKey and bytesKey name the shares of the budget's two semaphores.
	slotKey, bytesKey any
	byteCount         int
}

// selectBudget returns an empty charge on the budget of the caller of method.
func (s *Server) selectBudget(ctx context.Context, method string) charge {
	var address net.Addr
	if client, ok := peer.FromContext(ctx); ok {
		address = client.Addr
	}
	switch caller := auth.CallerFrom(ctx); {
	case caller == nil:
		host, _, _ := net.SplitHostPort(address.String())
		key := host + method
		return charge{budget: s.anonymousBudget, slotKey: key, bytesKey: key}
	case caller.Team != "":
		return charge{budget: s.teamBudget, slotKey: caller.Team, bytesKey: caller.Team}
	default:
		// Slots are by connection, so that one stalled client does not block others that share its key.
		return charge{budget: s.methods[method].roleBudget, slotKey: address, bytesKey: caller.KeyID}
	}
}

// receive reads one message with receiveMessage, and decodes it if the budget allows. Call release afterwards.
func (c *charge) receive(ctx context.Context, receiveMessage func(any) error, into any) error {
	if err := c.budget.slots.Acquire(ctx, c.slotKey, 1); err != nil {
		return err
	}
	defer c.budget.slots.Release(c.slotKey, 1)
	var raw rawRequest
	defer func() { raw.data.Free() }()
	if err := receiveMessage(&raw); err != nil {
		return err
	}
	size := raw.data.Len()
	if size > c.budget.maxBytes {
		return apierror.TooLarge("request", "may be at most %d bytes", c.budget.maxBytes)
	}
	if size > c.budget.freeBytes {
		if err := c.budget.bytes.Acquire(ctx, c.bytesKey, size); err != nil {
			return err
		}
		c.byteCount = size
	}
	return decodeBuffers(raw.data, into.(proto.Message))
}

func (c *charge) release() {
	if c.byteCount > 0 {
		c.budget.bytes.Release(c.bytesKey, c.byteCount)
	}
}

// callFromNetwork runs a unary method within the budgets for requests and responses.
func (s *Server) callFromNetwork(ctx context.Context, method string, receiveMessage func(any) error) (any, error) {
	var request charge
	var batch *hookwharfv1.EmitBatchRequest
	defer func() { request.release() }()
	response, err := s.call(ctx, method, func(ctx context.Context, empty any) (any, error) {
		request = s.selectBudget(ctx, method)
		batch, _ = empty.(*hookwharfv1.EmitBatchRequest)
		return empty, request.receive(ctx, receiveMessage, empty)
	})
	if batch != nil && err == nil {
		s.setRoutingTrailer(ctx, getFirstTeam(batch))
	}
	if err != nil || request.budget != s.teamBudget || !isReadOnly(method) {
		return response, err
	}
	return s.chargeResponse(request.bytesKey, response.(proto.Message))
}

// isReadOnly reports whether a method changes nothing, so that its response can still be refused.
func isReadOnly(method string) bool {
	name := path.Base(method)
	return strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List") || strings.HasPrefix(name, "Explain")
}

// chargeResponse bounds the responses that a team has requested and does not read.
func (s *Server) chargeResponse(team any, response proto.Message) (any, error) {
	size := proto.Size(response)
	if size < minChargedResponse {
		return response, nil
	}
	if !s.responseBytes.TryAcquire(team, size) {
		public, _ := apierror.Translate(fair.ErrBusy)
		return nil, public.Err()
	}
	return &chargedResponse{response, func() { s.responseBytes.Release(team, size) }}, nil
}

// boundedStream decodes each message within maxRequestElements.
type boundedStream struct{ grpc.ServerStream }

func (s boundedStream) RecvMsg(message any) error {
	var raw rawRequest
	defer func() { raw.data.Free() }()
	if err := s.ServerStream.RecvMsg(&raw); err != nil {
		return err
	}
	return decodeBuffers(raw.data, message.(proto.Message))
}

// anonymousStream is a stream of health or reflection, whose messages are received within the anonymous budget.
type anonymousStream struct {
	grpc.ServerStream

	emptyCharge charge
}

func (s anonymousStream) RecvMsg(message any) error {
	request := s.emptyCharge
	defer request.release()
	return request.receive(s.Context(), s.ServerStream.RecvMsg, message)
}
