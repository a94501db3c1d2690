package upgrade_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// The paths of the receiver that the comparison treats specially.
const (
	orderedPath = "/standard/ordered"
	// Its events get their ids when the relay forwards them, after the dump.
	relayedPath = "/standard/relayed"
)

// webhookRequest is the part of a request that depends neither on the build nor on when it is sent.
type webhookRequest struct {
	Path   string            `json:"path"`
	Header map[string]string `json:"header"`
	Body   string            `json:"body"`
}

var (
	comparedHeaderPattern = regexp.MustCompile(`^(Content-Type|Webhook-Id|X-.*|Chab-(Event.*|Signature-Key-Version))$`)
	// Chab's meta has the time and the id of the attempt.
	chabMetaPattern = regexp.MustCompile(`"meta":\{[^}]*\}`)
)

// normalizeRequests sorts requests by path and content. Those to the ordered endpoint stay in order of arrival.
func normalizeRequests(requests []harness.Request) (normalized []webhookRequest) {
	for _, request := range requests {
		header := map[string]string{}
		for name := range request.Header {
			if comparedHeaderPattern.MatchString(name) && request.Path != relayedPath {
				header[name] = request.Header.Get(name)
			}
		}
		normalized = append(normalized, webhookRequest{
			Path: request.Path, Header: header, Body: chabMetaPattern.ReplaceAllString(string(request.Body), `"meta":{}`),
		})
	}
	slices.SortStableFunc(normalized, func(a, b webhookRequest) int {
		if a.Path == orderedPath && b.Path == orderedPath {
			return 0
		}
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return normalized
}

// requireValidSignature verifies request under secrets: a standard one under each, any other under one.
func requireValidSignature(t *testing.T, request harness.Request, secrets []string) {
	t.Helper()
	require.NotEmpty(t, secrets, request.Path)
	var expected []string
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, []byte(secret))
		switch {
		case strings.HasPrefix(request.Path, "/standard/"):
			verifier, err := standardwebhooks.NewWebhook(secret)
			require.NoError(t, err)
			require.NoError(t, verifier.VerifyIgnoringTimestamp(request.Body, request.Header), request.Path)
		case strings.HasPrefix(request.Path, "/chab/"):
			fmt.Fprintf(mac, "%s.%s", request.Header.Get("Chab-Timestamp"), request.Body)
			expected = append(expected, fmt.Sprintf("v1=%x", mac.Sum(nil)))
		default:
			mac.Write(request.Body)
			expected = append(expected, fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		}
	}
	if expected != nil {
		require.Contains(t, expected, request.Header.Get("Chab-Signature")+request.Header.Get("X-Chorus-Signature"), request.Path)
	}
}
