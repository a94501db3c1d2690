package receiving_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"hash"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	// Later major versions verify the same way, and take several times as long to compile.
	stripewebhook "github.com/stripe/stripe-go/v72/webhook"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

func computeHMAC(newHash func() hash.Hash, secret, content string) []byte {
	mac := hmac.New(newHash, []byte(secret))
	mac.Write([]byte(content))
	return mac.Sum(nil)
}

// recipeVerifiers check a request as the receivers of each sender do, by the recipe's heading.
var recipeVerifiers = map[string]func(t *testing.T, request harness.Request, secret string){
	"GitHub style": func(t *testing.T, r harness.Request, secret string) {
		require.Equal(t, "sha256="+hex.EncodeToString(computeHMAC(sha256.New, secret, string(r.Body))), r.Header.Get("X-Hub-Signature-256"))
	},
	"Stripe style": func(t *testing.T, r harness.Request, secret string) {
		require.NoError(t, stripewebhook.ValidatePayload(r.Body, r.Header.Get("Stripe-Signature"), secret))
		require.ErrorIs(t, stripewebhook.ValidatePayload(r.Body, r.Header.Get("Stripe-Signature"), secret+"x"), stripewebhook.ErrNoValidSignature)
	},
	"Hookdeck": func(t *testing.T, r harness.Request, secret string) {
		require.Equal(t, base64.StdEncoding.EncodeToString(computeHMAC(sha256.New, secret, string(r.Body))), r.Header.Get("X-Hookdeck-Signature"))
	},
	"Convoy": func(t *testing.T, r harness.Request, secret string) {
		require.Equal(t, hex.EncodeToString(computeHMAC(sha256.New, secret, string(r.Body))), r.Header.Get("X-Convoy-Signature"))
	},
	"Convoy with advanced signatures": func(t *testing.T, r harness.Request, secret string) {
		timestamp := r.Header.Get("Webhook-Timestamp")
		signature := hex.EncodeToString(computeHMAC(sha256.New, secret, timestamp+","+string(r.Body)))
		require.Equal(t, "t="+timestamp+",v1="+signature, r.Header.Get("X-Convoy-Signature"))
	},
	"Your own sender": func(t *testing.T, r harness.Request, secret string) {
		id, signature, _ := strings.Cut(r.Header.Get("X-Acme-Signature"), " ")
		require.Equal(t, r.Header.Get("Webhook-Id"), id)
		require.Equal(t, base64.StdEncoding.EncodeToString(computeHMAC(sha512.New, secret, id+":"+string(r.Body))), signature)
	},
}

func TestCustomSignature_DocumentedRecipesVerify(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "migrating.md"))
	require.NoError(t, err)
	recipes := regexp.MustCompile("(?s)\n### ([^\n]+).*?```json\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, recipes, len(recipeVerifiers))

	h := harness.Start(t)
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) {
			teamID, receiver := strings.ReplaceAll(recipe[1], " ", "-"), harness.NewReceiver(t)
			var fields map[string]any
			require.NoError(t, json.Unmarshal([]byte(recipe[2]), &fields))
			fields["url"] = receiver.URL
			standardSecret := h.Team(teamID, "open").For(t).Post("/v1/webhooks/endpoints", fields).OK().String("data.secret")

			const data = `{"total":1.10,"note":"{id} é"}`
			request := receiver.Event(h.Admin.For(t).Emit(teamID, "invoice.paid", data))
			require.Equal(t, data, string(request.Body)) //nolint:testifylint // the bytes must be equal
			recipeVerifiers[recipe[1]](t, request, fields["custom_signature"].(map[string]any)["secret"].(string))

			verifier, err := webhook.NewStandard(standardSecret)
			require.NoError(t, err)
			_, err = verifier.Verify(request.Header, request.Body)
			require.NoError(t, err)
		})
	}
}
