package listen_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/listen"
)

func receive(t *testing.T, body string, header http.Header, secrets ...string) (arrival listen.Arrival) {
	t.Helper()
	request, recorder := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header = header
	listen.Handler(secrets, http.StatusAccepted, func(a listen.Arrival) { arrival = a })(recorder, request)
	require.Equal(t, recorder.Code, arrival.Status)
	require.Equal(t, body, arrival.Body)
	return arrival
}

func TestEachProfileIsRecognisedAndVerified(t *testing.T) {
	t.Parallel()
	const body = `{"id":"evt_1", "delivery_id":"webhook_delivery:1", "total":1.10}`
	secret, now := webhook.NewSecret(), time.Now()
	seconds := strconv.FormatInt(now.Unix(), 10)
	standard, err := webhook.SignStandard(secret, "evt_1", now, []byte(body))
	require.NoError(t, err)
	for profile, header := range map[string]http.Header{
		"standard": {"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {seconds}, "Webhook-Signature": {standard}},
		"chorus":   {"X-Hub-Signature-256": {webhook.SignChorus(secret, []byte(body))}},
		"chab":     {"Chab-Timestamp": {seconds}, "Chab-Signature": {"v1=" + webhook.SignChab(secret, now, []byte(body))}},
	} {
		got := receive(t, body, header, secret)
		require.Equal(t, []any{profile, true, http.StatusAccepted}, []any{got.Profile, got.Verified, got.Status})
		got = receive(t, body, header)
		require.Equal(t, []any{false, http.StatusAccepted}, []any{got.Verified, got.Status})
		got = receive(t, body, header, webhook.NewSecret())
		require.Equal(t, []any{false, http.StatusUnauthorized}, []any{got.Verified, got.Status})
		require.Equal(t, webhook.ErrSignature.Error(), got.Refusal)
	}
}
