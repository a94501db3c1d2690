package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The kinds of Error, for errors.Is.
var (
	ErrInvalid         = errors.New("invalid request")
	ErrUnauthenticated = errors.New("no valid key")
	ErrForbidden       = errors.New("the key lacks a right")
	ErrNotFound        = errors.New("not found")
	ErrConflict        = errors.New("the request conflicts with the present state")
	ErrRateLimited     = errors.New("rate limited")
	// ErrUnavailable means that there was no answer. The request may or may not have taken effect.
	ErrUnavailable = errors.New("service unavailable")
)

const reasonTooLarge = "payload_too_large"

// Error is a call that failed.
type Error struct {
	Code codes.Code
	// Reason is the stable code that REST shows too, such as "idempotency_key_conflict".
	Reason  string
	Message string
	// Fields holds what is wrong with each invalid field.
	Fields map[string][]string
	// RetryAfter is how long the service asked the caller to wait, or zero.
	RetryAfter time.Duration
	// FromTransport is true when gRPC made the error, and not Hookwharf.
	FromTransport bool

	status *status.Status
}

// ErrorOf reads a failed call's status.
func ErrorOf(failure *status.Status) *Error {
	e := &Error{Code: failure.Code(), Message: failure.Message(), status: failure}
	for _, detail := range failure.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			e.Reason = detail.GetReason()
		case *errdetails.RetryInfo:
			e.RetryAfter = detail.GetRetryDelay().AsDuration()
		case *errdetails.BadRequest:
			e.Fields = map[string][]string{}
			for _, violation := range detail.GetFieldViolations() {
				e.Fields[violation.GetField()] = append(e.Fields[violation.GetField()], violation.GetDescription())
			}
		}
	}
	if e.Reason == "" {
		e.Reason, e.FromTransport = transportReason(e.Code), true
		// grpc-go appends the body of a response that is not gRPC, such as a proxy's HTML page.
		e.Message, _, _ = strings.Cut(e.Message, "\ndata: ")
	}
	return e
}

func transportReason(code codes.Code) string {
	switch code {
	case codes.Unavailable, codes.DeadlineExceeded:
		return "service_unavailable"
	case codes.ResourceExhausted:
		return reasonTooLarge
	case codes.InvalidArgument:
		return "validation_failed"
	case codes.Canceled:
		return "cancelled"
	default:
		return "internal_error"
	}
}

func (e *Error) Error() string { return e.Message + " (" + e.Reason + ")" }

// GRPCStatus lets the status package read the error.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// Retryable reports whether the same request may succeed later.
func (e *Error) Retryable() bool {
	return e.Is(ErrUnavailable) || e.Is(ErrRateLimited) || e.Code == codes.Aborted
}

// Is matches the error's kind, and the context's error when that ended the call.
func (e *Error) Is(target error) bool {
	if e.Reason == reasonTooLarge {
		return target == ErrInvalid
	}
	switch e.Code {
	case codes.InvalidArgument, codes.OutOfRange:
		return target == ErrInvalid
	case codes.Unauthenticated:
		return target == ErrUnauthenticated
	case codes.PermissionDenied:
		return target == ErrForbidden
	case codes.NotFound:
		return target == ErrNotFound
	case codes.FailedPrecondition, codes.AlreadyExists, codes.Aborted:
		return target == ErrConflict
	case codes.ResourceExhausted:
		return target == ErrRateLimited
	case codes.Unavailable:
		return target == ErrUnavailable
	case codes.DeadlineExceeded:
		return target == ErrUnavailable || target == context.DeadlineExceeded
	case codes.Canceled:
		return target == context.Canceled
	default:
		return false
	}
}
