// Package profile is the seam between the engine and the three wire formats. A profile is pure rules: it matches,
// renders, signs and judges, and does no I/O. The engine asks it, and never looks at its name.
package profile

import (
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// The profiles' names, as stored and shown.
const (
	Standard = "standard"
	Chorus   = "chorus"
	Chab     = "chab"
)

// Profile is a wire format and its delivery policy. Its methods are safe for concurrent use.
type Profile interface {
	Capabilities() Capabilities
	// ValidateEvent checks that an event which passed event.Validate can be sent in this format. It is asked about every
	// team event before the team's plan is known, so refusing a foreign type must be cheap.
	ValidateEvent(e *delivery.Event) *event.FieldError
	// NewMatcher compiles enabled revisions. It cannot fail: a revision that it cannot read matches nothing.
	NewMatcher(revisions []*delivery.Revision) Matcher
	// Explain names the part of the subscription that leaves the event out, or returns nil if it matches. The event
	// has its payload.
	Explain(r *delivery.Revision, e *delivery.Event) *Mismatch
	// Prepare renders and signs one attempt, or gives the code under which it is blocked.
	Prepare(a *Attempt) (request Request, blockedCode string)
	// DecideRetry decides what follows an attempt.
	DecideRetry(p delivery.Progress, o delivery.Outcome) delivery.RetryDecision
}

// Prerenderer is a Profile that fixes its request at fan-out. Its attempts get what Prerender returned and the revision of
// the event's time, and no secrets.
type Prerenderer interface {
	Prerender(d ids.Delivery, r *delivery.Revision, e *delivery.Event, secret string) []byte
}

// Capabilities are what the engine must know of a profile.
type Capabilities struct {
	Name string
	// Authority: Attempt.Authority is read again before each attempt.
	Authority bool
	// Pausable: a pause of the endpoint, its team or the installation holds its deliveries.
	Pausable bool
	// Breaker: a failing receiver gets only probes, and is disabled in the end.
	Breaker bool
	// Preview: the start of the response, the error's detail and a failure's response headers are stored, redacted.
	Preview bool
	// Trace: traceparent is passed on to the receiver.
	Trace bool
	// Totals: exact totals of the retained history are kept in hookwharf.tallies.
	Totals bool
	// RetainsAfterLastAttempt: the plan's retention period starts again when an event's last attempt ends.
	RetainsAfterLastAttempt bool
	// DeadLetterRetention is how long a dead letter stays replayable after its event has expired, counted from its
	// last attempt. The plan's retention period caps it.
	DeadLetterRetention time.Duration

	// ReservedTeam is set for a profile whose endpoints belong to the installation. That team gets the events whose
	// payload is in one of PayloadFields of an EmitRequest, and the field's name is their type.
	ReservedTeam  string
	PayloadFields []string
	// EventPrefix replaces ids.EventPrefix when set. With DeliveryPrefix, public ids name deliveries, not attempts.
	EventPrefix, DeliveryPrefix string
}

// Set holds the profiles by name.
type Set map[string]Profile

// NewSet gathers profiles.
func NewSet(profiles ...Profile) Set {
	set := Set{}
	for _, p := range profiles {
		set[p.Capabilities().Name] = p
	}
	return set
}

// Matcher selects the revisions that an event goes to.
type Matcher interface {
	// NeedsPayload reports whether Match, or a Prerender after it, reads the payload.
	NeedsPayload() bool
	// Match appends each matching revision to into, once.
	Match(e *delivery.Event, into []*delivery.Revision) []*delivery.Revision
}

// Mismatch is why a subscription leaves an event out.
type Mismatch struct {
	Filter string // the field, such as "event_types" or "filters.expression"
	Detail string
}

// Attempt is all that a request is made from.
type Attempt struct {
	Delivery ids.Delivery
	Number   int
	Replay   bool
	Now      time.Time
	Event    *delivery.Event
	// Revision is the endpoint's current one, except for a Prerenderer.
	Revision *delivery.Revision
	// Secrets are those that live at Now, newest first. There is at least one, except for a Prerenderer.
	Secrets []delivery.Secret
	// SecretVersion is the one of the event's time.
	SecretVersion int
	Prerendered   []byte
	Authority     *delivery.Authority
}

// Request is a POST. The engine adds Content-Type, User-Agent and the endpoint's custom headers.
type Request struct {
	Headers []string // names and values, alternating
	Body    []byte
	Timeout time.Duration
}

// HeaderRoom is a capacity for Request.Headers that lets the engine add its own without copying.
const HeaderRoom = 20
