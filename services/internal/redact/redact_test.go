package redact_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/services/internal/redact"
)

func TestDiagnosticsStayReadable(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		"",
		"ok",
		`{"error":"unknown order 17","größe":"日本語"}`,
		"Basic authentication required: invalid token",
		"event evt_0306f1c2a9b8d7e6f5a4b3c2d1e0f9a8 failed in request 3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c",
		"at /srv/app/node_modules/express/lib/router/index.js:280 see https://example.com/a@b",
	} {
		require.Equal(t, body, redact.Redact([]byte(body), []string{"", "1", "a secret of the endpoint"}))
	}
}

func TestSecretsAreMasked(t *testing.T) {
	t.Parallel()
	known := []string{"correct horse battery staple", "whsec_plainlettersonlyhere"}
	for body, want := range map[string]string{
		"want correct horse battery staple!":               "want [redacted]!",
		"key was plainlettersonlyhere":                     "key was [redacted]",
		`{"access_token": "a\"b c", "n": 1}`:               `{"access_token": "[redacted]", "n": 1}`,
		`{"X-Api-Key":["abc"]}`:                            `{"X-Api-Key":["[redacted]"]}`,
		"Authorization: Digest a, b\nHost: h":              "Authorization: [redacted] Host: h",
		"Set-Cookie: a=b; c=d\r\nok":                       "Set-Cookie: [redacted]  ok",
		"/hook?password=hunter2&page=1":                    "/hook?password=[redacted]&page=1",
		"got Bearer abcDEF.ghi-jkl here":                   "got Bearer [redacted] here",
		"postgres://app:p@ss@db:5432/app":                  "postgres://[redacted]@db:5432/app",
		"bad hwk_abcdefghijkl and eyJhbGciOiJub25l.e30.c2": "bad [redacted] and [redacted]",
		"expected v1=" + strings.Repeat("9f86d081", 8):     "expected v1=[redacted]",
	} {
		require.Equal(t, want, redact.Redact([]byte(body), known))
	}
}

func TestBinaryBecomesText(t *testing.T) {
	t.Parallel()
	require.Equal(t, " \ufffd \ufffd [2J ", redact.Redact([]byte("\x1f\x8b\x00\xff\x1b[2J\u202e"), nil))
}

func TestPreviewIsBoundedTextWithoutTheSecret(t *testing.T) {
	t.Parallel()
	const secret = "QQQQ QQQQ QQQQ QQQQ QQQQ"
	pieces := rapid.SampledFrom([]string{
		secret, "token", "=", ":", `"`, `\`, " ", "://", "@", "Bearer", "é", "\xff", "\x00", "\n", "sk_abcdefghijkl",
		strings.Repeat("x", 509), strings.Repeat("\x80", 700),
	})
	property.Check(t, func(t *rapid.T) {
		body := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "pieces"), "")
		got := redact.Redact([]byte(body[:min(len(body), 4096)]), []string{secret})
		require.LessOrEqual(t, len(got), redact.MaxBytes)
		require.True(t, utf8.ValidString(got))
		require.False(t, strings.ContainsFunc(got, unicode.IsControl))
		require.NotContains(t, got, "Q")
	})
}

func TestSecretAcrossTheCutIsMasked(t *testing.T) {
	t.Parallel()
	secret := strings.Repeat("Q", 3000)
	body := (strings.Repeat(".", redact.MaxBytes-5) + secret)[:4096]
	require.NotContains(t, redact.Redact([]byte(body), []string{secret}), "Q")
}

func BenchmarkCleanBody(b *testing.B) {
	body, secrets := []byte(`{"received":true,"status":"ok"}`), []string{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"}
	for b.Loop() {
		redact.Redact(body, secrets)
	}
}

func TestRedact_KeepsMessagesAboutCredentials(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		`{"detail":"Invalid webhook signature: Message timestamp too old"}`,
		`{"errors":{"signature":["The signature field is required."]}}`,
		`{"token":"expired"}`,
		`{"error":"invalid token: token_expired"}`,
		"Webhook signature: No signatures found matching the expected signature for payload",
		"Bad signature: the X-Hub-Signature-256 header must use HMAC-SHA256",
		"Invalid token: it was issued on 2026-05-01 for another audience",
		"Ungültige signature: Zeitstempel ist zu alt",
		"Authorization: Bearer token is missing",
		"Basic Authentication required.",
	} {
		require.Equal(t, body, redact.Redact([]byte(body), nil))
	}
}

func TestRedact_MasksCredentialsInsideMessages(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]string{
		"Invalid signature: expected 9f86d081, got v1,K5oZfzN9=": "Invalid signature: expected [redacted], got v1,[redacted]",
		"Invalid token: hunter2 is not valid":                    "Invalid token: [redacted]",
		"Invalid password: swordfish":                            "Invalid password: [redacted]",
		`{"password":"correct horse battery staple"}`:            `{"password":"[redacted]"}`,
		"got Authorization: Bearer opaque":                       "got Authorization: [redacted]",
		"bad token: not valid, password=swordfish":               "bad token: not valid, [redacted]",
		"postgres://no:wrong@db/app":                             "postgres://[redacted]@db/app",
	} {
		require.Equal(t, expected, redact.Redact([]byte(body), nil))
	}
}

func TestRedactHeader_MasksCredentialsAndKeepsRequestIDs(t *testing.T) {
	t.Parallel()
	const hex = "9f86d0819f86d0819f86d0819f86d081"
	for name, expected := range map[string]string{
		"Set-Cookie": redact.Mask, "X-Auth": redact.Mask, "X-Session-Id": redact.Mask, "X-Debug": redact.Mask, "X-Request-Id": hex,
	} {
		require.Equal(t, expected, redact.RedactHeader(name, hex, nil), name)
	}
	require.Equal(t, "a [redacted] \ufffd", redact.RedactHeader("X-Trace-Id", "a marker\x00\xff", []string{"marker"}))
}
