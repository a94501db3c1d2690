package callbacks

import (
	"net/url"
	"slices"
	"strings"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
	"github.com/hookwharf/hookwharf/services/internal/redact"
)

const maxSecret = 1024

var urlRules = egress.Rules{MaxLength: 2048, HTTPS: true, MustResolve: true}

// checkRequest refuses all that can be known without the database or DNS.
func checkRequest(r *hookwharfv1.CreateCallbackRequest) error {
	if err := checkNotPromotional(r); err != nil {
		return err
	}
	for _, text := range []struct {
		field, value string
		required     bool
	}{
		{"operation_id", r.GetOperationId(), true},
		{"owner_key_id", r.GetOwnerKeyId(), true},
		{"connection_id", r.GetConnectionId(), r.GetCapability() != ""},
		{"capability", r.GetCapability(), false},
	} {
		if text.required && text.value == "" {
			return apierror.Invalid(text.field, "is required")
		}
		if bad := event.CheckText(text.field, text.value); bad != nil {
			return bad
		}
	}
	switch {
	case r.GetCallbackUrl() == "":
		return apierror.Invalid("callback_url", "is required")
	case strings.TrimSpace(r.GetCallbackSecret()) == "":
		return apierror.Invalid("callback_secret", "is required with callback_url")
	case len(r.GetCallbackSecret()) > maxSecret:
		return apierror.Invalid("callback_secret", "may be at most %d bytes", maxSecret)
	case hasSecretParameter(r.GetCallbackUrl()):
		return apierror.Invalid("callback_url", "may not have a query parameter that carries a secret, such as key, sig, auth, "+
			"token or password; verify the signature instead")
	}
	return checkEvents(r)
}

// checkNotPromotional names every callback field that a promotional operation gives, even an empty or false one.
func checkNotPromotional(r *hookwharfv1.CreateCallbackRequest) error {
	if !r.GetPromotional() {
		return nil
	}
	var refusal *apierror.Error
	message := r.ProtoReflect()
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		name := string(fields.Get(i).Name())
		if !strings.HasPrefix(name, "callback_") || !message.Has(fields.Get(i)) {
			continue
		}
		next := apierror.Invalid(name, "is not allowed on a free promotional operation; leave the callback fields out and poll its status")
		if refusal == nil {
			refusal = next
		} else {
			refusal.Violations = append(refusal.Violations, next.Violations...)
		}
	}
	if refusal == nil {
		return nil
	}
	return refusal
}

// hasSecretParameter reads the query as loosely as any receiver might: url.ParseQuery would skip a pair with a
// semicolon or a bad escape. A name such as "auth[token]" is judged by each of its parts.
func hasSecretParameter(address string) bool {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(pair, "=")
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		parts := strings.FieldsFunc(strings.TrimSpace(name), func(r rune) bool { return r == '[' || r == ']' })
		if slices.ContainsFunc(parts, redact.IsSecretName) {
			return true
		}
	}
	return false
}

func checkEvents(r *hookwharfv1.CreateCallbackRequest) error {
	if r.GetCallbackEvents() != nil && len(r.GetCallbackEvents().GetValues()) == 0 {
		return apierror.Invalid("callback_events", "may not be empty; leave it out for %s", strings.Join(chab.OutcomeTypes, ", "))
	}
	for _, name := range r.GetCallbackEvents().GetValues() {
		switch {
		case name == chab.OperationExpired && !r.GetCallbackNotifyOnExpiration():
			return apierror.Invalid("callback_events", "may hold %s only when callback_notify_on_expiration is true", name)
		case name != chab.OperationExpired && !slices.Contains(chab.OutcomeTypes, name):
			return apierror.Invalid("callback_events", "may hold only %s", strings.Join(chab.OutcomeTypes, ", "))
		}
	}
	return nil
}

// eventTypes is the subscription of a checked request, in one fixed order.
func eventTypes(r *hookwharfv1.CreateCallbackRequest) []string {
	types := slices.DeleteFunc(slices.Clone(chab.OutcomeTypes), func(name string) bool {
		return r.GetCallbackEvents() != nil && !slices.Contains(r.GetCallbackEvents().GetValues(), name)
	})
	if r.GetCallbackNotifyOnExpiration() {
		types = append(types, chab.OperationExpired)
	}
	return types
}
