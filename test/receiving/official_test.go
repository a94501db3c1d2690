// Package receiving_test covers what a receiver sees: signatures, the way the sender reaches it, `listen` and `demo`.
package receiving_test

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	official "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

const anEvent = `{"team_id":"demo","type":"invoice.paid","data":{"total": 1.10}}`

func TestSignaturesAgreeWithTheOfficialLibrary(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		secret, now := webhook.NewSecret(), time.Now()
		id, body := rapid.StringMatching(`\w{1,100}`).Draw(t, "id"), rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		reference, err := official.NewWebhook(secret)
		require.NoError(t, err)
		theirs, err := reference.Sign(id, now, body)
		require.NoError(t, err)
		ours, err := webhook.SignStandard(secret, id, now, body)
		require.NoError(t, err)
		require.Equal(t, theirs, ours)

		verifier, err := webhook.NewStandard(secret)
		require.NoError(t, err)
		_, err = verifier.Verify(http.Header{
			"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {theirs},
		}, body)
		require.NoError(t, err)
	})
}

func TestDeliveriesVerifyUnderTheIssuedKeys(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team, shared, asymmetric := h.Team("demo", "open"), h.Receiver(), h.Receiver()
	created := team.Post("/v1/webhooks/endpoints", map[string]any{"url": shared.URL}).OK()
	rotated := team.Post("/v1/webhooks/endpoints/"+created.String("data.endpoint.id")+"/rotate-secret", nil).OK()
	withPublicKey := team.Post("/v1/webhooks/endpoints", map[string]any{
		"url": asymmetric.URL, "signature": "ed25519", "header_prefixes": []string{"svix", "webhook"},
	}).OK()
	public, endpointID := withPublicKey.String("data.secret"), withPublicKey.String("data.endpoint.id")
	id := h.Admin.Post("/v1/events", anEvent).OK().String("data.event.id")

	got := shared.Wait(1)[0]
	for _, secret := range []string{created.String("data.secret"), rotated.String("data.secret")} {
		reference, err := official.NewWebhook(secret)
		require.NoError(t, err)
		require.NoError(t, reference.Verify(got.Body, got.Header))
	}
	verifier, err := webhook.NewStandard(public)
	require.NoError(t, err)
	got = asymmetric.Wait(1)[0]
	reference, err := official.NewWebhookAsymmetric(endpointID, []string{public})
	require.NoError(t, err)
	require.NoError(t, reference.Verify(got.Body, got.Header))
	got.Header.Del("Webhook-Signature") // leaves the svix- headers
	message, err := verifier.Verify(got.Header, got.Body)
	require.NoError(t, err)
	require.Equal(t, id, message.ID)
}

func TestV2a_AgreesWithOfficialLibrary(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOfN(rapid.Byte(), 32, 32).Draw(t, "seed")
		key, now, body := "whsk_"+base64.StdEncoding.EncodeToString(seed), time.Now(), rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		signer, err := official.NewWebhookAsymmetricSigner(key)
		require.NoError(t, err)
		expected, err := signer.Sign("whe_1", "evt_1", now, body)
		require.NoError(t, err)
		actual, err := webhook.SignForEndpoint(key, "whe_1", "evt_1", now, body)
		require.NoError(t, err)
		require.Equal(t, expected, strings.Fields(actual)[0])
	})
}

func TestOwnSecret_OfAnotherSenderVerifiesUnchanged(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team, receivers := h.Team("demo", "open"), map[string]*harness.Receiver{}
	for _, size := range []int{16, 17, 32, 75} {
		key, receiver := strings.Repeat("k", size), h.Receiver()
		receivers[key] = receiver
		team.Post("/v1/webhooks/endpoints", map[string]any{
			"url": receiver.URL, "secret": "whsec_" + base64.RawStdEncoding.EncodeToString([]byte(key)),
		}).OK()
	}
	h.Admin.Post("/v1/events", anEvent).OK()
	for key, receiver := range receivers {
		reference, err := official.NewWebhookRaw([]byte(key))
		require.NoError(t, err)
		request := receiver.Wait(1)[0]
		require.NoError(t, reference.Verify(request.Body, request.Header))
	}
}
