package rpc

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// intercept wraps every unary call. From the outside in: telemetry, the translation of errors, recovery, the deadline,
// authentication.
func (s *Server) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	started := time.Now()
	ctx, span := startSpan(ctx, info.FullMethod)
	callerDeadline, hasDeadline := ctx.Deadline()
	hasShortDeadline := hasDeadline && callerDeadline.Sub(started) < s.config.Timeout/2
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	defer func() {
		// Missing a deadline that the caller chose to be short is no failure of the service, and must raise no alert.
		if hasShortDeadline && isTimeout(err) && !time.Now().Before(callerDeadline) {
			err = apierror.New(codes.DeadlineExceeded, "deadline_exceeded", "the caller's deadline has passed")
		} else {
			err = s.answer(ctx, info.FullMethod, err, recover())
		}
		endSpan(span, err)
		s.meter.record(ctx, s.methods[info.FullMethod], info.FullMethod, started, err)
	}()
	return s.auth(ctx, request, info, handler)
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded
}

// interceptNetworkStream is interceptStream for messages that arrive encoded. A sender's results have no element limit,
// and health and reflection are decoded by anonymousStream.
func (s *Server) interceptNetworkStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod != api.DispatchService_Work_FullMethodName && !strings.HasPrefix(info.FullMethod, "/grpc.") {
		stream = boundedStream{stream}
	}
	return s.interceptStream(server, stream, info, handler)
}

func (s *Server) interceptStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	ctx := withRemoteParent(stream.Context())
	defer func() { err = s.answer(ctx, info.FullMethod, err, recover()) }()
	return s.authStream(server, tracedStream{stream, ctx}, info, func(server any, stream grpc.ServerStream) error {
		if strings.HasPrefix(info.FullMethod, "/grpc.") {
			stream = anonymousStream{stream, s.selectBudget(ctx, info.FullMethod)}
		}
		return checkStreamText(server, stream, info, handler)
	})
}

type tracedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s tracedStream) Context() context.Context { return s.ctx }

// answer turns a handler's error or panic into what the caller may see, and logs what it may not.
func (s *Server) answer(ctx context.Context, method string, err error, panicked any) error {
	if panicked != nil {
		err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
	}
	if err == nil {
		return nil
	}
	if status.Code(err) == codes.DeadlineExceeded {
		err = context.DeadlineExceeded
	}
	public, private := apierror.Translate(err)
	if private {
		s.logFailure(ctx, method, public.Code(), err)
	}
	return public.Err()
}

// While the database is away every call fails alike, and one line a second says so.
func (s *Server) logFailure(ctx context.Context, method string, code codes.Code, cause error) {
	const longestID = 128
	id := headers.First(ctx, headers.RequestID)
	fields := []any{"method", method, "request_id", id[:min(len(id), longestID)], "error", cause}
	if code != codes.Unavailable {
		s.config.Logger.ErrorContext(ctx, "a call failed", fields...)
		return
	}
	s.outageLog.Do(func() { s.config.Logger.WarnContext(ctx, "the database did not answer a call", fields...) })
}
