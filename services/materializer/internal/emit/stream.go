package emit

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/batch"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/stage"
)

type emitStream = grpc.BidiStreamingServer[hookwharfv1.EmitRequest, hookwharfv1.EmitResponse]

const (
	// maxStreamBytes is how much of a stream is read ahead, and committed at once.
	maxStreamBytes = event.MaxBatchBytes / 2
	// maxStreamEvents are committed at once: few enough that one endpoint can take them all without queueing.
	maxStreamEvents = 256
)

// A stream's caller does not wait for each answer, so its commits can accumulate for longer, until they are full.
var streamPacing = stage.Pacing{PerItem: 80 * time.Microsecond, Max: 12 * time.Millisecond}

// EmitStream commits whatever has arrived while the last commit ran, in order.
func (s *Service) EmitStream(stream emitStream) error {
	if headers.First(stream.Context(), headers.IdempotencyKey) != "" {
		return apierror.Invalid(headers.IdempotencyKey, "cannot key a stream; give each event its idempotency_key")
	}
	received := batch.New(batch.Limits{Items: maxStreamEvents, Bytes: maxStreamBytes, Capacity: maxStreamBytes},
		func(request *hookwharfv1.EmitRequest) int { return getPayloadSize(request) + eventOverhead })
	ctx, stop := context.WithCancelCause(stream.Context())
	defer stop(nil)
	go func() {
		select {
		case <-s.committer.stopping:
			stop(errStopping)
		case <-ctx.Done():
		}
	}()

	// Only the handler's return interrupts Recv, so this goroutine cannot be waited for.
	ended := make(chan error, 1)
	go func() {
		defer received.Close()
		ended <- receiveRequests(ctx, stream, received)
	}()
	for requests, isFull := received.Take(ctx); requests != nil; requests, isFull = received.Take(ctx) {
		if err := s.emitInOrder(stream, requests); err != nil {
			return err
		}
		if !isFull {
			streamPacing.Sleep(len(requests))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return <-ended
}

func receiveRequests(ctx context.Context, stream emitStream, received *batch.Queue[*hookwharfv1.EmitRequest]) error {
	for {
		request, err := stream.Recv()
		if err == nil {
			err = received.Put(ctx, request)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// emitInOrder commits and answers the requests up to the first that is refused, and returns that refusal.
func (s *Service) emitInOrder(stream emitStream, requests []*hookwharfv1.EmitRequest) error {
	accepted, failedIndex, refusal := s.emit(stream.Context(), requests, formatNoPath)
	if refusal != nil && failedIndex > 0 {
		if err := s.emitInOrder(stream, requests[:failedIndex]); err != nil {
			return err
		}
	}
	for _, e := range accepted {
		if err := stream.Send(&hookwharfv1.EmitResponse{Event: e}); err != nil {
			return err
		}
	}
	return refusal
}
