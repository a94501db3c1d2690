// Package sentrequest rebuilds the request of a past attempt from what is stored, with its secret parts masked. It does
// no I/O.
package sentrequest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/redact"
	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

// Source is what a request is rebuilt from.
type Source struct {
	Profile profile.TeamProfile
	// Attempt has the revision that the request was rendered under, and the secrets that were live. The Value of a
	// secret is empty if it is destroyed or withheld, and the event's Payload is nil if it is erased or withheld.
	Attempt profile.Attempt
	// CustomSecret is the secret of the revision's custom signature, or empty as above.
	CustomSecret string
	// TraceContext is the event's, as stored.
	TraceContext string
	// ResponseHeaders are names and values, alternating.
	ResponseHeaders []string
}

// Rebuild returns the request as it was sent.
//
// A signature that cannot or may not be computed is found by rendering twice, with random values in place of the missing
// secrets: it is what differs. So no profile's header format is repeated here.
func Rebuild(source *Source) (*hookwharfv1.SentRequest, error) {
	request, isComplete, err := source.render()
	if err != nil {
		return nil, err
	}
	if !isComplete {
		second, _, err := source.render()
		if err != nil {
			return nil, err
		}
		for i, value := range request.Headers {
			request.Headers[i] = maskDifferences(value, second.Headers[i])
		}
	}
	revision := source.Attempt.Revision
	pairs := request.Headers
	for _, name := range revision.HeaderNames {
		pairs = append(pairs, name, redact.Mask)
	}
	if revision.Settings.Auth != nil {
		pairs = append(pairs, delivery.AuthorizationHeader, redact.Mask)
	}
	if source.Profile.Capabilities().Trace {
		pairs = telemetry.AppendTraceHeaders(telemetry.DecodeTraceContext(context.Background(), source.TraceContext), pairs)
	}
	sent := &hookwharfv1.SentRequest{
		Method: http.MethodPost, Url: revision.URL, Headers: collectHeaders(pairs), ResponseHeaders: collectHeaders(source.ResponseHeaders),
	}
	// With tracing on, the parent id was that of the attempt's own span, which is not stored.
	if fields := strings.Split(sent.GetHeaders()[headers.TraceParent], "-"); len(fields) == 4 && telemetry.Tracing() {
		fields[2] = redact.Mask
		sent.Headers[headers.TraceParent] = strings.Join(fields, "-")
	}
	if !slices.ContainsFunc(revision.HeaderNames, func(name string) bool { return strings.EqualFold(name, "Accept") }) {
		sent.Headers["Accept"] = "*/*" // added by the sender
	}
	if source.Attempt.Event.Payload != nil {
		sent.Body, sent.Headers["Content-Length"] = new(string(request.Body)), strconv.Itoa(len(request.Body))
	}
	return sent, nil
}

// render builds the request without custom headers. isComplete is false if a random secret signed it.
func (s *Source) render() (request profile.Request, isComplete bool, err error) {
	attempt, revision, e := s.Attempt, *s.Attempt.Revision, *s.Attempt.Event
	attempt.Revision, attempt.Event, attempt.Secrets = &revision, &e, slices.Clone(attempt.Secrets)
	// The attempt passed the profile's checks of authority and subscription when it was sent. They must not run on
	// today's state, and none of these fields is rendered.
	revision.Principal, revision.EventTypes, revision.Filters = delivery.Principal{Type: delivery.PrincipalTeam}, nil, nil
	e.Capability = cmp.Or(e.Capability, "unchecked")

	hasPayload := e.Payload != nil
	if !hasPayload {
		e.Payload = s.Profile.ExamplePayload(e.Type)
	}
	isComplete = true
	selectSecret := func(secret string, generate func() string) string {
		if secret == "" || !hasPayload {
			isComplete = false
			return generate()
		}
		return secret
	}
	generate := webhook.NewSecret
	if revision.Settings.Signature == delivery.SignatureEd25519 {
		generate = webhook.NewSigningKey
	}
	for i, secret := range attempt.Secrets {
		attempt.Secrets[i].Value = selectSecret(secret.Value, generate)
	}
	if revision.Settings.CustomSignature != nil {
		custom := *revision.Settings.CustomSignature
		custom.Secret = selectSecret(s.CustomSecret, webhook.NewSecret)
		revision.Settings.CustomSignature = &custom
	}
	request, blockedCode := profile.BuildRequest(s.Profile, &delivery.Endpoint{Revision: &revision}, &attempt)
	if blockedCode != "" {
		return request, false, fmt.Errorf("rebuild the request: the profile blocks it with %s", blockedCode)
	}
	return request, isComplete, nil
}

// digestPattern matches hex or base64 of the length of a SHA-1 digest or more.
var digestPattern = regexp.MustCompile(`[A-Za-z0-9+/]{27,}={0,2}`)

// maskDifferences masks each digest in value that differs from the one at the same offset in other.
func maskDifferences(value, other string) string {
	if len(value) != len(other) {
		return redact.Mask
	}
	for _, span := range slices.Backward(digestPattern.FindAllStringIndex(value, -1)) {
		if start, end := span[0], span[1]; value[start:end] != other[start:end] {
			value = value[:start] + redact.Mask + value[end:]
		}
	}
	return value
}

// collectHeaders joins the values of a repeated name with commas, and masks cookies.
func collectHeaders(pairs []string) map[string]string {
	collected := map[string]string{}
	for i := 0; i+1 < len(pairs); i += 2 {
		name, value := pairs[i], pairs[i+1]
		if strings.Contains(strings.ToLower(name), "cookie") {
			value = redact.Mask
		}
		if previous, ok := collected[name]; ok {
			value = previous + ", " + value
		}
		collected[name] = value
	}
	return collected
}
