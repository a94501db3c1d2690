// Package transport defines how the sender delivers a request to one type of destination. It also has the Dialer,
// through which every transport opens its connections.
package transport

import (
	"context"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
)

// Transport delivers requests to one type of destination. It must be safe for concurrent use.
type Transport interface {
	// Send delivers request and returns by request.Deadline. It never resends a request that the destination may have
	// processed.
	Send(ctx context.Context, request *Request) Result
	// Run does background work, such as closing idle connections, until ctx ends. It then releases all resources.
	Run(ctx context.Context)
}

// Factory creates a Transport that opens all its connections through dialer. The sender calls it once for each egress
// allow list, so the lists share no connection.
type Factory func(dialer *Dialer) Transport

// Request is one rendered and signed message. Its fields are shared with other requests and must not be modified.
type Request struct {
	Destination *api.Destination
	// Headers are names and values, alternating.
	Headers []string
	Body    []byte
	// Deadline covers the whole exchange, from name resolution to the end of the response.
	Deadline time.Time
}

// Result is the outcome of a Request. api.Result documents the fields that it shares with it.
type Result struct {
	Class           api.OutcomeClass
	IsOverloaded    bool
	Status          int
	ErrorCode       string
	ErrorDetail     string
	Body            []byte
	RetryAfter      []byte
	ResponseHeaders []string
	// LocalFault is set when Class is OUTCOME_CLASS_LOCAL_FAULT.
	LocalFault LocalFault
	// Cause is for the operator's log. It may name addresses, and must not contain any other part of the request.
	Cause error
}
