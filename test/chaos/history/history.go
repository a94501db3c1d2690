// Package history is the record of a fault run, as its clients and its receiver saw it, and the checker that judges
// it. It knows nothing of how the record came about.
package history

import (
	"math"
	"time"
)

// Never ends the span of a call that got no answer: it may take effect at any later time.
const Never = time.Duration(math.MaxInt64)

// Span is when a call was first tried and when it was answered, since the start of the run.
type Span struct{ Began, Ended time.Duration }

// History is all that the checker goes by.
type History struct {
	Endpoints []Endpoint
	Emits     []Emit
	Requests  []Request
	// Endings are what the service has on record, read after it had time to finish.
	Endings []Ending
}

// Endpoint is a subscription through time.
type Endpoint struct {
	Team    string
	Profile string
	// Changes do not overlap. The first is the creation.
	Changes []Change
}

// Change sets what an endpoint subscribes to.
type Change struct {
	Span
	Topics   []string
	Disabled bool
	// Secret is the newest one after the change.
	Secret string
}

// Emit is one event, tried until it was acknowledged or given up on.
type Emit struct {
	Span
	Number uint64
	Team   string
	Topic  string
	// EventID is empty without an acknowledgement.
	EventID string
}

// Request is what the receiver got.
type Request struct {
	Endpoint int // an index into Endpoints
	Number   uint64
	EventID  string
	// Attempt is 0 where the profile does not send it.
	Attempt int
	// SignedWith is the secret under which the signature holds, or empty if there is none.
	SignedWith string
	// Altered: the body lacks the payload's exact bytes.
	Altered  bool
	Accepted bool
}

// The states in which a delivery has ended.
const (
	Delivered    = "delivered"
	DeadLettered = "dead_lettered"
	Blocked      = "blocked"
)

// Ending is the last known state of a delivery.
type Ending struct {
	Endpoint int
	EventID  string
	Status   string
	Attempts int
}
