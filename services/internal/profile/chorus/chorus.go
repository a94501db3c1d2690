// Package chorus is the profile of the installation's admin webhooks: a request that is fixed at fan-out and sent
// unchanged, to the destination of the event's time, until it is delivered or a dead letter.
package chorus

import (
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const (
	// DefaultMaxAttempts is how many sends a delivery gets, and gets again with each replay.
	DefaultMaxAttempts = 3
	// MostAttempts is the highest cap. With the sends that are lost and the history that a replay keeps, it holds a
	// delivery under 100 stored attempts.
	MostAttempts = 50

	timeout       = 10 * time.Second
	maxRetryAfter = 5 * time.Minute
)

// delays follow the first, the second and each later failure.
var delays = [...]time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute}

// Profile is a profile.Profile and a profile.Prerenderer.
type Profile struct{ maxAttempts int }

// New returns the profile with a cap on sends; 0 is DefaultMaxAttempts.
func New(maxAttempts int) *Profile {
	if maxAttempts == 0 {
		maxAttempts = DefaultMaxAttempts
	}
	return &Profile{maxAttempts}
}

// Capabilities implements profile.Profile. Only the retry schedule delays a delivery, and nothing of a response is stored.
func (*Profile) Capabilities() profile.Capabilities {
	return profile.Capabilities{
		Name: profile.Chorus, Totals: true, RetainsAfterLastAttempt: true,
		ReservedTeam: "_chorus", PayloadFields: []string{event.Signal, event.Transition, event.Approval},
		EventPrefix: ids.ChorusEventPrefix, DeliveryPrefix: ids.ChorusDeliveryPrefix,
	}
}

var errForeignType = event.Invalid("type", "must be signal, transition or approval")

// ValidateEvent takes the three kinds. event.Validate has checked their content.
func (*Profile) ValidateEvent(e *delivery.Event) *event.FieldError {
	if e.Type != event.Signal && e.Type != event.Transition && e.Type != event.Approval {
		return errForeignType
	}
	return nil
}

// DecideRetry retries what may pass, within the cap. Retry-After can lengthen a delay and never shortens one.
func (c *Profile) DecideRetry(p delivery.Progress, o delivery.Outcome) delivery.RetryDecision {
	switch {
	case o.Succeeded():
		return delivery.RetryDecision{Status: delivery.Delivered}
	case o.Lost():
		return delivery.DecideLostRetry(p)
	case o.Class == delivery.Permanent || p.Failures+1 >= c.maxAttempts:
		return delivery.RetryDecision{Status: delivery.DeadLettered}
	}
	delay := delays[min(p.Failures, len(delays)-1)]
	return delivery.RetryDecision{Status: delivery.Failed, Delay: max(delay, o.Wait(p.Now, maxRetryAfter))}
}
