package delivery_test

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

func TestParseSettings_ReadsFirstReleaseUnchanged(t *testing.T) {
	for stored, expected := range map[string]delivery.Settings{
		`{}`:                    {},
		`{"retry_schedule":[]}`: {RetrySchedule: []int{}},
		`{"max_concurrency":7,"rate_limit":0.5,"ordered":true,"paused":true,"retry_schedule":[1,2],"timeout_seconds":3,` +
			`"body":"raw","signature":"ed25519","header_prefixes":["svix","webhook"]}`: {
			MaxConcurrency: 7, RateLimit: 0.5, Ordered: true, Paused: true, RetrySchedule: []int{1, 2}, TimeoutSeconds: 3,
			Body: "raw", Signature: "ed25519", HeaderPrefixes: []string{"svix", "webhook"},
		},
	} {
		settings, err := delivery.ParseSettings([]byte(stored))
		require.NoError(t, err)
		require.Equal(t, expected, settings)
		encoded, err := json.Marshal(settings)
		require.NoError(t, err)
		require.JSONEq(t, stored, string(encoded))
	}
}

func TestParseSettings_ReportsUnknownSettingWithoutItsValue(t *testing.T) {
	for member, pointer := range map[string]string{
		`"batch":{"max_size":"MARKER"}`:             "/batch",
		`"body":"MARKER"`:                           "/body",
		`"header_prefixes":["svix","MARKER"]`:       "/header_prefixes",
		`"auth":{"type":"MARKER"}`:                  "/auth/type",
		`"auth":{"type":"basic","region":"MARKER"}`: "/auth/region",
		`"timeout_seconds":"MARKER"`:                "/timeout_seconds",
	} {
		settings, err := delivery.ParseSettings([]byte(`{"ordered":true,` + member + `}`))
		require.ErrorContains(t, err, `"`+pointer+`"`)
		require.NotContains(t, err.Error(), "MARKER")
		require.True(t, settings.Ordered)
	}
}

func TestMaxConcurrency_ConstantsMatchDeclaration(t *testing.T) {
	require.Equal(t, delivery.DefaultMaxConcurrency, delivery.DefaultSettings.MaxConcurrency)
	declaration := delivery.Declarations[0]
	require.Nil(t, declaration.Normalize(&delivery.Settings{MaxConcurrency: delivery.MaxConcurrencyLimit}))
	require.NotNil(t, declaration.Normalize(&delivery.Settings{MaxConcurrency: delivery.MaxConcurrencyLimit + 1}))
}

func TestSplitURL_LeavesOnlyOriginInPrefix(t *testing.T) {
	for text, expected := range map[string]string{
		"https://example.com":             "https://example.com",
		"https://example.com:8443/a?b#c":  "https://example.com:8443",
		"https://[::1]?token=1":           "https://[::1]",
		"https://example.com#fragment":    "https://example.com",
		"https://user:secret@example.com": "",
		"example.com/secret?to=https://a": "",
		"secret":                          "",
	} {
		origin, remainder := delivery.SplitURL(text)
		require.Equal(t, expected, origin)
		require.Equal(t, text, origin+remainder)
	}
}

func TestCustomSignature_MatchesPublishedVectors(t *testing.T) {
	github := delivery.CustomSignature{
		Secret: "It's a Secret to Everybody", Algorithm: "sha256", Encoding: "hex", Content: "{body}", Value: "sha256={signature}",
	}
	require.Equal(t, "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", github.Sign("", "", []byte("Hello, World!")))

	// Test case 2 of RFC 2202 and RFC 4231 signs "what do ya want for nothing?".
	for _, c := range []struct{ algorithm, encoding, expected string }{
		{"sha1", "hex", "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"},
		{"sha256", "base64", "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM="},
		{"sha512", "hex", "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"},
	} {
		custom := delivery.CustomSignature{
			Secret: "Jefe", Algorithm: c.algorithm, Encoding: c.encoding, Content: "{id} do {body} for {timestamp}?", Value: "{timestamp},{id},{signature}",
		}
		require.Equal(t, "nothing,what,"+c.expected, custom.Sign("what", "nothing", []byte("ya want")))
	}
}

func TestCustomSignature_DoesNotExpandPlaceholdersInBody(t *testing.T) {
	custom := delivery.CustomSignature{Secret: "12345678", Algorithm: "sha256", Encoding: "hex", Content: "{body}", Value: "{signature}"}
	require.Equal(t, custom.Sign("a", "1", []byte("{id}{timestamp}")), custom.Sign("b", "2", []byte("{id}{timestamp}")))
}
