package sender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// heartbeatInterval is the maximum time between messages, each of which carries the sender's clock.
	heartbeatInterval = time.Second
	maxResponseSize   = 16 << 20
)

type workStream = grpc.BidiStreamingClient[api.WorkRequest, api.WorkResponse]

// maintainStream reconnects to one materializer until ctx ends or shouldReconnect returns false. It logs an error only
// when the status code changes.
func (s *Sender) maintainStream(ctx context.Context, conn grpc.ClientConnInterface, logger *slog.Logger, shouldReconnect func() bool) {
	delay, lastCode := minReconnectDelay, codes.OK
	for {
		err := s.runStream(ctx, conn, func() {
			delay, lastCode = minReconnectDelay, codes.OK
			logger.Debug("connected to a materializer")
		})
		if ctx.Err() != nil || !shouldReconnect() {
			return
		}
		if code := status.Code(err); errors.Is(err, io.EOF) {
			logger.Debug("a materializer ended its stream")
		} else if code != lastCode {
			lastCode = code
			logger.Warn("no stream to a materializer; retrying", "error", err)
		}
		if !wait.Sleep(ctx, delay) {
			return
		}
		delay = min(2*delay, maxReconnectDelay)
	}
}

// runStream runs one stream until it fails. Its requests continue, and their results are sent on another stream.
func (s *Sender) runStream(ctx context.Context, conn grpc.ClientConnInterface, onAccepted func()) error {
	streamCtx, cancel := context.WithCancel(ctx)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()

	stream, err := s.openStream(streamCtx, conn)
	if err != nil {
		return err
	}
	onAccepted()
	state := s.tracker.addStream()
	defer s.tracker.removeStream(state)
	writer.Go(func() { s.writeMessages(streamCtx, stream, state) })
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		s.tracker.recordMessage(state, message)
		for _, request := range message.GetRequests() {
			s.workers.Go(func() { s.sendRequest(ctx, state, request) })
		}
	}
}

// openStream announces zero capacity and waits for the reply, so that no slots are allocated to a materializer that
// rejects the credential.
func (s *Sender) openStream(ctx context.Context, conn grpc.ClientConnInterface) (workStream, error) {
	stream, err := api.NewDispatchServiceClient(conn).Work(ctx, grpc.MaxCallRecvMsgSize(maxResponseSize))
	if err != nil {
		return nil, fmt.Errorf("open a stream: %w", err)
	}
	// Recv returns the cause of a failed Send.
	_ = stream.Send(&api.WorkRequest{SenderId: s.id, ClockNanos: s.readClock(), Capacity: &api.Capacity{}, DestinationTypes: s.destinationTypes})
	for {
		message, err := stream.Recv()
		if err != nil {
			return nil, fmt.Errorf("open a stream: %w", err)
		}
		if message.GetStopped() {
			return stream, nil
		}
	}
}

// writeMessages sends capacity changes, results and heartbeats until ctx ends or the stream fails.
func (s *Sender) writeMessages(ctx context.Context, stream workStream, state *streamState) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		isHeartbeatDue := false
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			isHeartbeatDue = true
		case <-state.wake:
			// Send only queues, so results would not accumulate behind it. Yielding lets runnable workers add theirs.
			runtime.Gosched()
		}
		capacity, results := s.tracker.takeOutgoing(state)
		if !isHeartbeatDue && capacity == nil && len(results) == 0 {
			continue
		}
		if stream.Send(&api.WorkRequest{ClockNanos: s.readClock(), Capacity: capacity, Results: results}) != nil {
			return
		}
	}
}

func (s *Sender) readClock() int64 { return int64(time.Since(s.epoch)) }
