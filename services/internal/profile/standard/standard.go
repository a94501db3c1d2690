// Package standard is the profile for Standard Webhooks 1.0.
package standard

import (
	"math/rand/v2"
	"net/http"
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
	maxRetryAfter = time.Hour
	// jitter spreads the retries of deliveries that failed together.
	jitter          = 0.1
	timestampLayout = "2006-01-02T15:04:05.000000Z"
	// CodeSecretInvalid blocks an attempt whose stored secret cannot sign.
	CodeSecretInvalid = "secret_invalid"
)

type rules struct{}

// New returns the profile.
func New() profile.TeamProfile { return rules{} }

func (rules) Capabilities() profile.Capabilities {
	return profile.Capabilities{
		Name: profile.Standard, Pausable: true, Breaker: true, Preview: true, Trace: true, DeadLetterRetention: 7 * 24 * time.Hour,
	}
}

// ValidateEvent takes any well-formed team event: event.MaxData already leaves room for the envelope.
func (rules) ValidateEvent(*delivery.Event) *event.FieldError { return nil }

func (rules) Prepare(a *profile.Attempt) (profile.Request, string) {
	settings := &a.Revision.Settings
	body := a.Event.Payload
	if settings.Body != "raw" {
		body = envelope(a.Event)
	}
	id := ids.FormatEvent(ids.EventPrefix, a.Event.ID)
	signatures := make([]string, len(a.Secrets))
	for i, secret := range a.Secrets {
		var err error
		if signatures[i], err = webhook.SignForEndpoint(secret.Value, a.Revision.PublicID, id, a.Now, body); err != nil {
			return profile.Request{}, CodeSecretInvalid
		}
	}
	timestamp, signature := strconv.FormatInt(a.Now.Unix(), 10), strings.Join(signatures, " ")

	headers := make([]string, 0, profile.HeaderRoom)
	prefixes := settings.HeaderPrefixes
	if len(prefixes) == 0 {
		prefixes = delivery.DefaultSettings.HeaderPrefixes
	}
	for _, prefix := range prefixes {
		headers = append(headers, prefix+"-id", id, prefix+"-timestamp", timestamp, prefix+"-signature", signature)
	}
	if a.Event.Test {
		headers = append(headers, "Hookwharf-Test", "true")
	}
	return profile.Request{Headers: headers, Body: body, Timeout: settings.Timeout()}, ""
}

// envelope splices the payload in untouched. A type holds no character that JSON escapes.
func envelope(e *delivery.Event) []byte {
	body := make([]byte, 0, len(`{"type":"","timestamp":"","data":}`)+len(e.Type)+len(timestampLayout)+len(e.Payload))
	body = append(append(body, `{"type":"`...), e.Type...)
	body = e.CreatedAt.UTC().AppendFormat(append(body, `","timestamp":"`...), timestampLayout)
	body = append(append(body, `","data":`...), e.Payload...)
	return append(body, '}')
}

func (rules) DecideRetry(p delivery.Progress, o delivery.Outcome) delivery.RetryDecision {
	schedule := p.Settings.RetrySchedule
	if schedule == nil {
		schedule = delivery.DefaultSettings.RetrySchedule
	}
	switch {
	case o.Succeeded():
		return delivery.RetryDecision{Status: delivery.Delivered}
	case o.Lost():
		return delivery.DecideLostRetry(p)
	case o.Status == http.StatusGone:
		return delivery.RetryDecision{Status: delivery.DeadLettered, Gone: true}
	case p.Failures >= len(schedule):
		return delivery.RetryDecision{Status: delivery.DeadLettered}
	}
	factor := 1 + jitter*(2*rand.Float64()-1) //nolint:gosec // jitter needs no secrecy
	delay := time.Duration(float64(schedule[p.Failures]) * factor * float64(time.Second))
	return delivery.RetryDecision{Status: delivery.Failed, Delay: max(delay, o.Wait(p.Now, maxRetryAfter))}
}
