// Package chab is the profile of Chab's team endpoints and one-off operation callbacks: seven event types with
// allowlisted data, a versioned envelope, five attempts, and authority that is checked again before each of them.
package chab

import (
	"strconv"
	"strings"
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const (
	// Overlap is how long a secret goes on signing after it is rotated.
	Overlap = 15 * time.Minute
	timeout = 10 * time.Second
)

// Why an attempt is blocked, beside the codes of Authorize.
const (
	// CodePayloadNotAllowed: the event was admitted under another plan, and does not fit the allowlist or the envelope.
	CodePayloadNotAllowed = "payload_not_allowed"
	// CodeSubscriptionChanged: the endpoint's current types or filters leave out an event that is replayed.
	CodeSubscriptionChanged = "subscription_changed"
)

// Profile implements profile.Profile.
type Profile struct{}

// New returns the profile.
func New() Profile { return Profile{} }

// Capabilities implements profile.Profile.
func (Profile) Capabilities() profile.Capabilities {
	return profile.Capabilities{Name: profile.Chab, Authority: true, Preview: true}
}

// ValidateEvent implements profile.Profile.
func (Profile) ValidateEvent(e *delivery.Event) *event.FieldError {
	check := checkOperation
	switch {
	case isCredit(e.Type):
		check = checkCredit
	case !isOperation(e.Type):
		return errForeignType
	}
	// With an operation_id, the operation's callback may supply the capability: Authorize decides at the attempt.
	if e.ConnectionID != "" && e.Capability == "" && e.OperationID == "" {
		return event.Invalid("capability", "is required with connection_id on a Chab plan, unless the callback of operation_id has one")
	}
	if limit := maxData(&e.Context); len(e.Payload) > limit {
		return event.Oversized("data", len(e.Payload), limit)
	}
	return check(e.Payload)
}

// Prepare implements profile.Profile.
func (p Profile) Prepare(a *profile.Attempt) (profile.Request, string) {
	e := a.Event
	if code := Authorize(a.Revision, a.Authority, e); code != "" {
		return profile.Request{}, code
	}
	if p.ValidateEvent(e) != nil {
		return profile.Request{}, CodePayloadNotAllowed
	}
	if a.Replay && !e.Test && p.Explain(a.Revision, e) != nil {
		return profile.Request{}, CodeSubscriptionChanged
	}
	eventID := ids.FormatEvent(ids.EventPrefix, e.ID)
	body := envelope(eventID, a)
	headers := appendSignatures(append(make([]string, 0, profile.HeaderRoom),
		"Chab-Event-Id", eventID,
		"Chab-Delivery-Id", a.Delivery.FormatAttempt(a.Number),
		"Chab-Timestamp", strconv.FormatInt(a.Now.Unix(), 10),
	), a, body)
	if e.Test {
		headers = append(headers, "Hookwharf-Test", "true")
	}
	return profile.Request{Headers: headers, Body: body, Timeout: timeout}, ""
}

// appendSignatures signs under the secret of the event's time while it lives, else the newest. Receivers compare
// Chab-Signature as one value, so the other live secrets sign in a header of their own.
func appendSignatures(headers []string, a *profile.Attempt, body []byte) []string {
	main := a.Secrets[0]
	for _, secret := range a.Secrets {
		if secret.Version == a.SecretVersion {
			main = secret
		}
	}
	headers = append(headers,
		"Chab-Signature", "v1="+webhook.SignChab(main.Value, a.Now, body),
		"Chab-Signature-Key-Version", strconv.Itoa(main.Version))
	var others []string
	for _, secret := range a.Secrets {
		if secret.Version != main.Version {
			others = append(others, strconv.Itoa(secret.Version)+"="+webhook.SignChab(secret.Value, a.Now, body))
		}
	}
	if others != nil {
		headers = append(headers, "Chab-Signature-Overlap", strings.Join(others, ","))
	}
	return headers
}
