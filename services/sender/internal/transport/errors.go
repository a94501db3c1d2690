package transport

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/hookwharf/hookwharf/services/internal/api"
)

// The public error codes of an attempt that got no status. They apply to every transport.
const (
	CodeTimeout           = "timeout"
	CodeDNSFailure        = "dns_failure"
	CodeConnectionRefused = "connection_refused"
	CodeConnectionFailed  = "connection_failed"
	CodeTLSFailure        = "tls_failure"
	CodeProxyFailure      = "proxy_failure"
	CodeDestinationDenied = "destination_denied"
	CodeInvalidRequest    = "invalid_request"
	// CodeLocalFault accompanies OUTCOME_CLASS_LOCAL_FAULT, for which no attempt is recorded.
	CodeLocalFault = "local_fault"
)

// LocalFault names the resource of this installation that failed. It is the `cause` label of a metric.
type LocalFault string

// The local faults.
const (
	FaultFileDescriptors LocalFault = "file_descriptors"
	FaultProxy           LocalFault = "proxy"
	FaultResolver        LocalFault = "resolver"
)

// Error is a classified failure. The Dialer returns no other type of error.
type Error struct {
	Code string
	// Detail is shown to the endpoint's owner: one sentence with no secret, private address, URL path or query.
	Detail     string
	LocalFault LocalFault
	// Cause is optional, and is for the operator's log. See Result.Cause.
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Detail
	}
	return e.Detail + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// NewErrorResult returns the Result of a request that got no status because of err.
func NewErrorResult(err error) Result {
	classified := ClassifyError(err)
	result := Result{
		Class: api.OutcomeClass_OUTCOME_CLASS_RETRYABLE, IsOverloaded: classified.Code == CodeTimeout,
		ErrorCode: classified.Code, ErrorDetail: classified.Detail, LocalFault: classified.LocalFault, Cause: classified.Cause,
	}
	if classified.LocalFault != "" {
		result.Class = api.OutcomeClass_OUTCOME_CLASS_LOCAL_FAULT
	}
	return result
}

// ClassifyError returns the *Error in err's chain, or else classifies err as an I/O error of an open connection. It
// then keeps none of err's text, which may quote the request or the response.
func ClassifyError(err error) *Error {
	if classified, ok := errors.AsType[*Error](err); ok {
		return classified
	}
	// In TLS 1.3 a server rejects a client certificate after the client has completed the handshake.
	if detail, ok := describeTLSAlert(err); ok {
		return &Error{Code: CodeTLSFailure, Detail: detail}
	}
	switch {
	case isTimeout(err):
		return &Error{Code: CodeTimeout, Detail: "the receiver did not respond before the timeout"}
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return &Error{Code: CodeConnectionFailed, Detail: "the receiver reset the connection without a response"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Code: CodeConnectionFailed, Detail: "the receiver closed the connection without a response"}
	}
	return &Error{Code: CodeConnectionFailed, Detail: "the connection failed before a response arrived"}
}

// classifyDialError classifies the failure of a direct TCP connection to a destination.
func classifyDialError(err error) *Error {
	switch {
	case isOutOfDescriptors(err):
		return newLocalFaultError(FaultFileDescriptors, err)
	case isTimeout(err):
		return &Error{Code: CodeTimeout, Detail: "the connection was not established before the timeout", Cause: err}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Error{Code: CodeConnectionRefused, Detail: "the host refused the connection on this port", Cause: err}
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return &Error{Code: CodeConnectionFailed, Detail: "there is no route to the host", Cause: err}
	}
	return &Error{Code: CodeConnectionFailed, Detail: "the connection could not be established", Cause: err}
}

func newLocalFaultError(fault LocalFault, cause error) *Error {
	if isOutOfDescriptors(cause) {
		fault = FaultFileDescriptors
	}
	return &Error{Code: CodeLocalFault, Detail: "local fault of the sender: " + string(fault), LocalFault: fault, Cause: cause}
}

func isTimeout(err error) bool {
	networkError, ok := errors.AsType[net.Error](err)
	return ok && networkError.Timeout()
}

func isOutOfDescriptors(err error) bool {
	// A DNSError keeps only the text of its cause. ENFILE's text begins with EMFILE's.
	if dnsError, ok := errors.AsType[*net.DNSError](err); ok {
		return strings.Contains(dnsError.Err, syscall.EMFILE.Error())
	}
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
