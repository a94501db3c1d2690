// Package apierror is the one place where errors become answers. A handler returns an *Error for what the caller did
// wrong and any other error for the rest; Translate decides what the caller may see.
package apierror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// Reasons that more than one package gives. They are public, and lower-case; /admin routes show them in upper case.
const (
	ReasonValidation  = "validation_failed"
	ReasonNotFound    = "not_found"
	ReasonTooLarge    = "payload_too_large"
	ReasonRateLimited = "rate_limited"
	ReasonUnavailable = "service_unavailable"
	ReasonInternal    = "internal_error"
	ReasonKeyInvalid  = "idempotency_key_invalid"
	ReasonKeyConflict = "idempotency_key_conflict"
)

// Error is a refusal that the caller may read in full.
type Error struct {
	Code       codes.Code
	Reason     string
	Message    string
	Violations []Violation
	RetryAfter time.Duration
}

// Violation says what is wrong with one field of a request.
type Violation struct{ Field, Message string }

func (e *Error) Error() string { return e.Message }

// GRPCStatus carries the reason, the violations and the delay as standard error details.
func (e *Error) GRPCStatus() *status.Status {
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Reason: e.Reason, Domain: "hookwharf"}}
	if len(e.Violations) > 0 {
		bad := &errdetails.BadRequest{}
		for _, v := range e.Violations {
			bad.FieldViolations = append(bad.FieldViolations,
				&errdetails.BadRequest_FieldViolation{Field: v.Field, Description: v.Message})
		}
		details = append(details, bad)
	}
	if e.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	plain := status.New(e.Code, e.Message)
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed
	}
	return plain
}

// New makes a refusal with any code and reason.
func New(code codes.Code, reason, format string, args ...any) *Error {
	return &Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses one field. The message follows the field's name: Invalid("url", "must be HTTPS").
func Invalid(field, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{
		Code: codes.InvalidArgument, Reason: ReasonValidation, Message: field + " " + message,
		Violations: []Violation{{field, message}},
	}
}

// TooLarge refuses a field for its size; REST answers 413.
func TooLarge(field, format string, args ...any) *Error {
	err := Invalid(field, format, args...)
	err.Reason = ReasonTooLarge
	return err
}

// InvalidIdempotencyKey refuses a malformed Idempotency-Key header; REST answers 400.
func InvalidIdempotencyKey(format string, args ...any) *Error {
	err := Invalid("Idempotency-Key", format, args...)
	err.Reason = ReasonKeyInvalid
	return err
}

// NotFound is also the answer for someone else's object.
func NotFound(what string) *Error {
	return New(codes.NotFound, ReasonNotFound, "%s not found", what)
}

// Conflict refuses a request that does not fit the present state; REST answers 409.
func Conflict(reason, format string, args ...any) *Error {
	return New(codes.FailedPrecondition, reason, format, args...)
}

// Forbidden refuses a known caller that lacks a right; REST answers 403.
func Forbidden(reason, format string, args ...any) *Error {
	return New(codes.PermissionDenied, reason, format, args...)
}

// RateLimited asks the caller to come back later; REST answers 429 with Retry-After.
func RateLimited(after time.Duration, format string, args ...any) *Error {
	err := New(codes.ResourceExhausted, ReasonRateLimited, format, args...)
	err.RetryAfter = after
	return err
}

// OfField turns a fault in an event into a refusal; prefix goes before the field's name.
func OfField(prefix string, bad *event.FieldError) *Error {
	if bad.TooLarge {
		return TooLarge(prefix+bad.Field, "%s", bad.Problem)
	}
	return Invalid(prefix+bad.Field, "%s", bad.Problem)
}

// Translate returns what the caller may see of err. When private is true, that hides the cause, which should be logged.
func Translate(err error) (public *status.Status, private bool) {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.GRPCStatus(), false
	}
	if bad, ok := errors.AsType[*event.FieldError](err); ok {
		return OfField("", bad).GRPCStatus(), false
	}
	if known, ok := status.FromError(err); ok {
		return known, false
	}
	switch {
	case errors.Is(err, fair.ErrBusy):
		return RateLimited(time.Second, "too many requests of this team or caller are in progress; send fewer at once").GRPCStatus(), false
	case errors.Is(err, context.Canceled):
		return status.FromContextError(context.Canceled), false
	case postgres.Unavailable(err):
		away := New(codes.Unavailable, ReasonUnavailable,
			"the database did not answer; the request may or may not have taken effect, so retry it with the same idempotency key")
		away.RetryAfter = time.Second
		return away.GRPCStatus(), true
	default:
		return New(codes.Internal, ReasonInternal, "internal error; the service's log has the cause").GRPCStatus(), true
	}
}
