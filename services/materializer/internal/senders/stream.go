package senders

import (
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// A sender writes at least every second. After heartbeatTimeout without a message it gets no more requests.
	heartbeatTimeout = 3 * time.Second
	// maxMessageBytes is the size past which a new message begins.
	maxMessageBytes = 512 << 10
)

type workStream = grpc.BidiStreamingServer[api.WorkRequest, api.WorkResponse]

type usage struct{ slots, bytes int }

// Stream is one sender's connection. The pool's lock guards it.
type Stream struct {
	senderID         string
	destinationTypes []string
	capacity, used   usage
	// The sender's clock showed clockNanos, or more, at lastHeartbeatAt.
	clockNanos      int64
	lastHeartbeatAt time.Time

	// outgoing waits to be written. The capacity bounds it.
	outgoing         []*api.WorkResponse
	lastMessageBytes int
	hasOutgoing      wait.Signal
}

func (s *Stream) isUnresponsive(now time.Time) bool {
	return now.Sub(s.lastHeartbeatAt) > heartbeatTimeout
}

func (s *Stream) getFree() usage {
	return usage{s.capacity.slots - s.used.slots, s.capacity.bytes - s.used.bytes}
}

// reserveMessage returns the outgoing message to which size more bytes may be added.
func (s *Stream) reserveMessage(size int) *api.WorkResponse {
	if len(s.outgoing) == 0 || s.lastMessageBytes >= maxMessageBytes {
		s.outgoing, s.lastMessageBytes = append(s.outgoing, &api.WorkResponse{}), 0
	}
	s.lastMessageBytes += size
	return s.outgoing[len(s.outgoing)-1]
}

// Work serves one sender until it disconnects or the pool stops.
func (p *Pool) Work(conn workStream) error {
	s := &Stream{hasOutgoing: wait.NewSignal()}
	p.mu.Lock()
	p.streams = append(p.streams, s)
	p.mu.Unlock()
	// Its leases stay outstanding: the sender may be alive, and report them elsewhere.
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.streams = slices.DeleteFunc(p.streams, func(other *Stream) bool { return other == s })
	}()

	// Only the handler's return interrupts Recv, so this goroutine cannot be waited for.
	ended := make(chan error, 1)
	go func() { ended <- p.receiveMessages(conn, s) }()
	for {
		select {
		case <-s.hasOutgoing:
			if err := p.writeOutgoing(conn, s); err != nil {
				return err
			}
		case err := <-ended:
			return err
		case <-p.stopped:
			if err := p.writeOutgoing(conn, s); err != nil {
				return err
			}
			return apierror.New(codes.Unavailable, apierror.ReasonUnavailable, "this materializer is stopping")
		}
	}
}

func (p *Pool) writeOutgoing(conn workStream, s *Stream) error {
	p.mu.Lock()
	messages := s.outgoing
	s.outgoing = nil
	p.mu.Unlock()
	for i, message := range messages {
		messages[i] = nil // its bodies can be collected as soon as it is written
		if err := conn.Send(message); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pool) receiveMessages(conn workStream, s *Stream) error {
	for {
		message, err := conn.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		p.recordHeartbeat(s, message)
		p.Handler(conn.Context(), s, message.GetResults())
	}
}

func (p *Pool) recordHeartbeat(s *Stream, message *api.WorkRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.lastHeartbeatAt.IsZero() {
		s.senderID, s.destinationTypes = message.GetSenderId(), message.GetDestinationTypes()
	}
	s.clockNanos, s.lastHeartbeatAt = message.GetClockNanos(), time.Now()
	if capacity := message.GetCapacity(); capacity != nil {
		s.capacity = usage{int(capacity.GetSlots()), int(capacity.GetBytes())}
		if s.capacity.slots <= 0 {
			s.reserveMessage(0).Stopped = true
			s.hasOutgoing.Notify()
		}
	}
}
