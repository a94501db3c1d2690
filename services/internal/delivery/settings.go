package delivery

import (
	"cmp"
	"mime"
	"strings"
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
)

// Settings declares the endpoint settings. Each field is the whole declaration of one: its validation, storage, API
// field and default follow from its type and its tags. A zero value is not stored, and selects the default.
//
//	json       the name in the stored JSON, and of the field in each API message that has the setting
//	tunable    "true" if only a profile with TeamPolicy.Tunable has the setting
//	default    the default, as JSON or as a bare string
//	range      "min,max" of a number, or of each element of a list
//	choices    the allowed values of a string, or of the elements of a non-empty list
//	maxlength  the maximum number of elements of a list, or of bytes of a string
//	encrypted  on a field of an object: "readable" or "write-only". It is stored apart from the revision, encrypted
//
// A type that needs more validation implements Normalizer.
type Settings struct {
	MaxConcurrency int     `json:"max_concurrency,omitzero" default:"128" range:"1,10000"`
	RateLimit      float64 `json:"rate_limit,omitzero" range:"0.001,1000000"` // requests a second
	Ordered        bool    `json:"ordered,omitzero"`
	Paused         bool    `json:"paused,omitzero" tunable:"true"`

	// RetrySchedule is in seconds; empty but not nil is no retries. The default is the one of Standard Webhooks.
	RetrySchedule  []int    `json:"retry_schedule,omitzero" tunable:"true" default:"[5,300,1800,7200,18000,36000,50400,72000,86400]" maxlength:"30" range:"1,604800"`
	TimeoutSeconds int      `json:"timeout_seconds,omitzero" tunable:"true" default:"15" range:"1,60"`
	Body           string   `json:"body,omitzero" tunable:"true" default:"envelope" choices:"envelope,raw"`
	Signature      string   `json:"signature,omitzero" tunable:"true" default:"hmac" choices:"hmac,ed25519"`
	HeaderPrefixes []string `json:"header_prefixes,omitzero" tunable:"true" default:"[\"webhook\"]" choices:"webhook,svix"`

	ContentType     MediaType        `json:"content_type,omitzero" tunable:"true" default:"application/json" maxlength:"255"`
	Auth            *Auth            `json:"auth,omitzero" tunable:"true"`
	TLS             *TLS             `json:"tls,omitzero" tunable:"true"`
	CustomSignature *CustomSignature `json:"custom_signature,omitzero" tunable:"true"`
}

// The default and the maximum of Settings.MaxConcurrency, for code that needs them as constants.
const (
	DefaultMaxConcurrency = 128
	MaxConcurrencyLimit   = 10_000
)

// The values of Settings.Signature.
const (
	SignatureHMAC    = "hmac"
	SignatureEd25519 = "ed25519"
)

// DefaultSettings holds the default of each setting. It is read-only.
var DefaultSettings = Settings{}.WithDefaults()

// Timeout is the time limit of a standard request. No other profile's is longer, so leases are sized by it.
func (s *Settings) Timeout() time.Duration {
	return time.Duration(cmp.Or(s.TimeoutSeconds, DefaultSettings.TimeoutSeconds)) * time.Second
}

// MediaType is the value of a Content-Type header.
type MediaType string

// Normalize implements Normalizer.
func (m *MediaType) Normalize() *event.FieldError {
	text := strings.TrimSpace(string(*m))
	if name, _, err := mime.ParseMediaType(text); err != nil || !strings.Contains(name, "/") || !ascii.Printable(text) {
		return event.Invalid("", "must be a media type in printable ASCII, such as application/json; charset=utf-8")
	}
	*m = MediaType(text)
	return nil
}
