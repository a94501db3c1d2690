package webhook_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
)

func TestVerifier_ReadsBothSignaturesOfTheLastOf64Keys(t *testing.T) {
	t.Parallel()
	var entries []string
	var lastKey string
	for range 64 {
		lastKey = webhook.NewSigningKey()
		entry, err := webhook.SignForEndpoint(lastKey, "whe_1", "evt_1", moment, body)
		require.NoError(t, err)
		entries = append(entries, entry)
	}
	header := headers("webhook-id", "evt_1", "webhook-timestamp", unix(moment), "webhook-signature", strings.Join(entries, " "))
	publicKey, err := webhook.PublicKey(lastKey)
	require.NoError(t, err)
	verifyFor := func(endpointID string, content []byte) error {
		construct := func(keys ...string) (*webhook.Verifier, error) {
			return webhook.NewStandardForEndpoint(endpointID, keys...)
		}
		_, err := verifier(t, construct, publicKey).Verify(header, content)
		return err
	}
	require.NoError(t, verifyFor("whe_1", body))
	require.ErrorIs(t, verifyFor("whe_2", body), webhook.ErrSignature)
	require.ErrorIs(t, verifyFor("whe_1", body[1:]), webhook.ErrSignature)
	_, err = verifier(t, webhook.NewStandard, publicKey).Verify(header, body)
	require.NoError(t, err)
	_, err = webhook.NewStandardForEndpoint("", publicKey)
	require.Error(t, err)
}

func TestSecret_PaddingIsOptional(t *testing.T) {
	t.Parallel()
	padded := webhook.NewSecret()
	unpadded := strings.TrimRight(padded, "=")
	require.NoError(t, webhook.CheckSecret(unpadded))
	_, err := verifier(t, webhook.NewStandard, unpadded).Verify(standardHeaders(t, moment, padded), body)
	require.NoError(t, err)
}
