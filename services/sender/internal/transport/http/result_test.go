package http

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// requireValidResult checks what protobuf and the size limit of a stream's message require.
func requireValidResult(t *testing.T, result transport.Result) {
	t.Helper()
	for _, text := range append(slices.Clone(result.ResponseHeaders), result.ErrorDetail) {
		require.True(t, utf8.ValidString(text), "%q", text)
		require.NotContains(t, text, "\x00")
	}
	require.LessOrEqual(t, len(strings.Join(result.ResponseHeaders, "")), maxResultHeaderBytes)
	require.LessOrEqual(t, len(result.ResponseHeaders), 2*maxResultHeaderCount)
	require.LessOrEqual(t, len(result.Body), maxResultBodyBytes)
	require.Less(t, len(result.ErrorDetail), 1024)
}

func newSecretRequest(t *testing.T) *outgoingRequest {
	t.Helper()
	request, err := newOutgoingRequest("https://example.com/hook/PathMarker?t=QueryMarker",
		[]string{"X-Custom", "HeaderMarker", "Content-Type", "application/json"}, nil, time.Time{})
	require.NoError(t, err)
	return &request
}

func TestNewResult_ClassifiesStatus(t *testing.T) {
	t.Parallel()
	for class, statuses := range map[api.OutcomeClass][]int{
		api.OutcomeClass_OUTCOME_CLASS_SUCCESS:   {200, 204, 299},
		api.OutcomeClass_OUTCOME_CLASS_RETRYABLE: {408, 425, 500, 502, 503, 504},
		api.OutcomeClass_OUTCOME_CLASS_THROTTLED: {429},
		api.OutcomeClass_OUTCOME_CLASS_PERMANENT: {101, 301, 400, 407, 410, 999},
	} {
		for _, status := range statuses {
			result := newResult(newSecretRequest(t), response{status: status})
			require.Equal(t, class, result.Class, status)
			require.Equal(t, status == 429 || status == 502 || status == 504, result.IsOverloaded, status)
			require.Equal(t, status/100 != 2, result.ErrorCode == CodeHTTPError && result.ErrorDetail != "", status)
		}
	}
}

func TestNewResult_DescribesRedirectWithoutSecrets(t *testing.T) {
	t.Parallel()
	for location, expected := range map[string]string{
		"https://u:p@www.example.com/new?session=1":             "https://www.example.com/new",
		"https://www.example.com/hook/PathMarker?t=QueryMarker": "https://www.example.com/[redacted]",
		"/hook/":                        "/[redacted]",
		"/login?next=%2Fhook":           "/login",
		"//PathMarker.example.com":      "https://[redacted].example.com",
		"http://10.0.0.1:8080/":         "a private address",
		"http://[fd00::1]/":             "a private address",
		"?t=1":                          "the same path",
		"https://\xff/":                 "an invalid URL",
		"/" + strings.Repeat("x", 5000): "/[redacted]",
	} {
		result := newResult(newSecretRequest(t), response{status: 301, headers: []string{"location", location}})
		require.Equal(t, "redirect to "+expected+" is not followed", result.ErrorDetail)
		require.NotContains(t, strings.Join(result.ResponseHeaders, ""), "Marker")
		requireValidResult(t, result)
	}
}

func TestNewResult_MasksAndBoundsResponseHeaders(t *testing.T) {
	t.Parallel()
	headers := []string{
		"Content-Type", "application/json", "Set-Cookie", "a=b", "X-Echo", "got HeaderMarker", "Link", "</?next=%2Fhook%2FPathMarker>", "X-Note", "\xff",
	}
	result := newResult(newSecretRequest(t), response{status: 500, headers: append(headers, slices.Repeat([]string{"X-Padding", strings.Repeat("é", 900)}, 100)...)})
	require.Equal(t, []string{
		"Content-Type", "application/json", "Set-Cookie", "[redacted]", "X-Echo", "got [redacted]", "Link", "</?next=%2Fhook%2F[redacted]>", "X-Note", "\ufffd",
	}, result.ResponseHeaders[:len(headers)])
	requireValidResult(t, result)
}
