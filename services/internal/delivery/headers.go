package delivery

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
)

const (
	maxHeaderCount      = 20
	maxHeaderNameLength = 128
	maxHeaderBytes      = 8 << 10

	// AuthorizationHeader carries the credentials of Settings.Auth.
	AuthorizationHeader = "Authorization"
)

// An entry that ends in a hyphen is a prefix.
var (
	// reservedHeaders are sent by the profiles and the engine.
	reservedHeaders = []string{
		"user-agent", "traceparent", "tracestate", "chab-", "hookwharf-",
		"webhook-id", "webhook-timestamp", "webhook-signature", "svix-id", "svix-timestamp", "svix-signature",
	}
	// transportHeaders frame the message or are hop-by-hop.
	transportHeaders = []string{
		"host", "content-length", "content-encoding", "expect",
		"connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade",
	}
)

// ValidateHeaders refuses custom headers that cannot be sent as given. It quotes no value.
func ValidateHeaders(headers map[string]string) *event.FieldError {
	if len(headers) > maxHeaderCount {
		return event.Invalid("headers", "holds %d headers; the limit is %d", len(headers), maxHeaderCount)
	}
	seen, size := map[string]bool{}, 0
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if invalid := ValidateHeaderName("headers", name); invalid != nil {
			return invalid
		}
		value, lower := headers[name], strings.ToLower(name)
		switch {
		case seen[lower]:
			return event.Invalid("headers", "names %s twice, in different case", name)
		case value != strings.TrimSpace(value) || !ascii.Printable(value):
			return event.Invalid("headers", "has a value for %s that is not printable ASCII, or begins or ends with a space", name)
		}
		seen[lower], size = true, size+len(name)+len(value)
	}
	if size > maxHeaderBytes {
		return event.Invalid("headers", "take %d bytes; the limit is %d", size, maxHeaderBytes)
	}
	return nil
}

// ValidateHeaderName refuses a name that an endpoint may not set. It does not quote a malformed name, which is often a
// whole header.
func ValidateHeaderName(field, name string) *event.FieldError {
	switch lower := strings.ToLower(name); {
	case len(name) > maxHeaderNameLength || !httpguts.ValidHeaderFieldName(name):
		return event.Invalid(field, "has a name that is not an HTTP header name of at most %d characters", maxHeaderNameLength)
	case lower == "content-type":
		return event.Invalid(field, "may not replace %s; on a standard endpoint, set content_type", name)
	case matchesHeader(reservedHeaders, lower):
		return event.Invalid(field, "may not replace %s, which Hookwharf sends itself", name)
	case matchesHeader(transportHeaders, lower):
		return event.Invalid(field, "may not set %s, which belongs to the HTTP connection", name)
	}
	return nil
}

func matchesHeader(patterns []string, lower string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == lower || strings.HasSuffix(pattern, "-") && strings.HasPrefix(lower, pattern)
	})
}

// ValidateHeaderSources refuses a revision in which two of headers, auth and custom_signature set the same header.
func (r *Revision) ValidateHeaderSources() *event.FieldError {
	isCustom := func(name string) bool {
		return slices.ContainsFunc(r.HeaderNames, func(custom string) bool { return strings.EqualFold(custom, name) })
	}
	switch auth, signature := r.Settings.Auth, r.Settings.CustomSignature; {
	case auth != nil && isCustom(AuthorizationHeader):
		return event.Invalid("auth", "sets the Authorization header, which is also in headers; remove one of them")
	case signature != nil && isCustom(signature.Header):
		return event.Invalid("custom_signature.header", "is %s, which is also in headers; remove one of them", signature.Header)
	case signature != nil && auth != nil && strings.EqualFold(signature.Header, AuthorizationHeader):
		return event.Invalid("custom_signature.header", "is %s, which auth also sets; remove one of them", signature.Header)
	}
	return nil
}
