package webhook_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
)

var (
	moment = time.Unix(1782561600, 0)
	body   = []byte(`{"id":"evt_1","delivery_id":"webhook_delivery:1","s":"a\u0000b"}`)
)

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func unix(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

func standardHeaders(t testing.TB, at time.Time, keys ...string) http.Header {
	t.Helper()
	var signatures []string
	for _, key := range keys {
		signature, err := webhook.SignStandard(key, "evt_1", at, body)
		require.NoError(t, err)
		signatures = append(signatures, signature)
	}
	return headers("webhook-id", "evt_1", "webhook-timestamp", unix(at), "webhook-signature", strings.Join(signatures, " "))
}

func verifier(t testing.TB, construct func(...string) (*webhook.Verifier, error), keys ...string) *webhook.Verifier {
	t.Helper()
	v, err := construct(keys...)
	require.NoError(t, err)
	v.Now = func() time.Time { return moment }
	return v
}

// The digests are from `openssl dgst -sha256 -hmac`.
func TestKnownSignatures(t *testing.T) {
	t.Parallel()
	const key = "0123456789abcdef01234567"
	standard, err := webhook.SignStandard("whsec_"+base64.StdEncoding.EncodeToString([]byte(key)), "evt_1", moment, []byte("{}"))
	require.NoError(t, err)
	require.Equal(t, "v1,0e58kK9Rz2RU/YMPrEk7gsUJPLuvsB33cXN6ac9yghU=", standard)
	require.Equal(t, "sha256=0857335700863caa243538554050cd91942d5bd213816ddcf5d8e221067af89b", webhook.SignChorus(key, []byte("{}")))
	require.Equal(t, "280ea354d3586662a35b12ff55aba6df6a6e69e7f753603804b4f99e74bfd60f", webhook.SignChab(key, moment, []byte("{}")))
}

func TestEachProfileAcceptsItsOwnAndNothingAltered(t *testing.T) {
	t.Parallel()
	secret, other, signing := webhook.NewSecret(), webhook.NewSecret(), webhook.NewSigningKey()
	public, err := webhook.PublicKey(signing)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		construct func(...string) (*webhook.Verifier, error)
		key, id   string
		header    http.Header
	}{
		"hmac":    {webhook.NewStandard, secret, "evt_1", standardHeaders(t, moment, webhook.NewSecret(), secret)},
		"ed25519": {webhook.NewStandard, public, "evt_1", standardHeaders(t, moment, secret, signing)},
		"chorus":  {webhook.NewChorus, secret, "webhook_delivery:1", headers("X-Hub-Signature-256", webhook.SignChorus(secret, body))},
		"chab": {
			webhook.NewChab, secret, "evt_1",
			headers("Chab-Timestamp", unix(moment), "Chab-Signature", "v1="+webhook.SignChab(secret, moment, body)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := verifier(t, c.construct, other, c.key)
			message, err := v.Verify(c.header, body)
			require.NoError(t, err)
			require.Equal(t, c.id, message.ID)
			require.Equal(t, body, message.Body)

			_, err = v.Verify(c.header, append(bytes.Clone(body), ' '))
			require.ErrorIs(t, err, webhook.ErrSignature)
			_, err = verifier(t, c.construct, other).Verify(c.header, body)
			require.ErrorIs(t, err, webhook.ErrSignature)
			for field := range c.header {
				altered := c.header.Clone()
				altered.Set(field, c.header.Get(field)+"1")
				_, err = v.Verify(altered, body)
				require.ErrorIs(t, err, webhook.ErrSignature, field)
				altered.Del(field)
				_, err = v.Verify(altered, body)
				require.ErrorIs(t, err, webhook.ErrMalformed, field)
			}
		})
	}
}

func TestTimestampsHoldWithinTheToleranceEitherWay(t *testing.T) {
	t.Parallel()
	secret := webhook.NewSecret()
	v := verifier(t, webhook.NewStandard, secret)
	for _, sign := range []int64{1, -1} {
		_, err := v.Verify(standardHeaders(t, time.Unix(moment.Unix()+sign*300, 0), secret), body)
		require.NoError(t, err)
		_, err = v.Verify(standardHeaders(t, time.Unix(moment.Unix()+sign*301, 0), secret), body)
		require.ErrorIs(t, err, webhook.ErrTimestamp)
	}
	_, err := v.Verify(standardHeaders(t, time.Time{}, secret), body)
	require.ErrorIs(t, err, webhook.ErrMalformed)
}

func TestSvixHeadersServeToo(t *testing.T) {
	t.Parallel()
	secret, renamed := webhook.NewSecret(), http.Header{}
	for name, values := range standardHeaders(t, moment, secret) {
		renamed[strings.Replace(name, "Webhook", "Svix", 1)] = values
	}
	_, err := verifier(t, webhook.NewStandard, secret).Verify(renamed, body)
	require.NoError(t, err)
}

func TestChabAcceptsTheOverlapAndTakesTheIDFromTheBody(t *testing.T) {
	t.Parallel()
	sign := func(secret string) string { return webhook.SignChab(secret, moment, body) }
	header := headers("Chab-Timestamp", unix(moment), "Chab-Event-Id", "evt_forged",
		"Chab-Signature", "v1="+sign("one"), "Chab-Signature-Overlap", "3="+sign("three")+",2="+sign("two"))
	for _, secret := range []string{"one", "two", "three"} {
		message, err := verifier(t, webhook.NewChab, secret).Verify(header, body)
		require.NoError(t, err)
		require.Equal(t, "evt_1", message.ID)
	}
}

func TestUnfitKeysAreRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	encode := func(prefix string, size int) string {
		return prefix + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("SECRET"), size)[:size])
	}
	for _, fit := range []string{webhook.NewSecret(), webhook.NewSigningKey(), encode("whsec_", 24), encode("whsec_", 64), encode("whsk_", 32)} {
		require.NoError(t, webhook.CheckSecret(fit))
	}
	for _, unfit := range []string{
		"", "whsec_", encode("", 24), encode("whsec_", 15), encode("whsec_", 76), encode("whsec_", 24) + "\n",
		encode("whsk_", 33), encode("whsk_", 64), encode("whpk_", 32),
	} {
		err := webhook.CheckSecret(unfit)
		require.Error(t, err, unfit)
		require.NotContains(t, err.Error(), encode("", 6))
	}
	for _, construct := range []func(...string) (*webhook.Verifier, error){webhook.NewStandard, webhook.NewChorus, webhook.NewChab} {
		_, err := construct()
		require.Error(t, err)
		_, err = construct(webhook.NewSecret(), "")
		require.Error(t, err)
	}
	_, err := webhook.NewStandard(webhook.NewSecret(), encode("whpk_", 31))
	require.ErrorContains(t, err, "key 2")
}

func TestMiddlewarePassesOnlyVerifiedPosts(t *testing.T) {
	t.Parallel()
	secret := webhook.NewSecret()
	handler := verifier(t, webhook.NewStandard, secret).Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := webhook.FromContext(r.Context())
		_, _ = io.WriteString(w, message.ID)
		_, _ = io.Copy(w, r.Body)
	}))
	serve := func(method string, header http.Header, sent []byte) *httptest.ResponseRecorder {
		request, recorder := httptest.NewRequestWithContext(t.Context(), method, "/", bytes.NewReader(sent)), httptest.NewRecorder()
		request.Header = header
		handler.ServeHTTP(recorder, request)
		return recorder
	}
	good := standardHeaders(t, moment, secret)
	require.Equal(t, "evt_1"+string(body), serve(http.MethodPost, good, body).Body.String())
	require.Equal(t, http.StatusUnauthorized, serve(http.MethodPost, good, []byte("{}")).Code)
	require.Equal(t, http.StatusBadRequest, serve(http.MethodPost, http.Header{}, body).Code)
	require.Equal(t, http.StatusRequestEntityTooLarge, serve(http.MethodPost, good, make([]byte, webhook.DefaultMaxBody+1)).Code)
	require.Equal(t, http.StatusMethodNotAllowed, serve(http.MethodGet, good, body).Code)
}

func FuzzNothingVerifiesWithoutTheKey(f *testing.F) {
	public, err := webhook.PublicKey(webhook.NewSigningKey())
	require.NoError(f, err)
	verifiers := []*webhook.Verifier{
		verifier(f, webhook.NewStandard, webhook.NewSecret(), public),
		verifier(f, webhook.NewChorus, webhook.NewSecret()), verifier(f, webhook.NewChab, webhook.NewSecret()),
	}
	for _, signature := range []string{"", "v1,", "v1a,AAAA v1,AAAA", "sha256=", "v1=,2=", "="} {
		f.Add(unix(moment), signature, body)
	}
	f.Fuzz(func(t *testing.T, timestamp, signature string, body []byte) {
		header := headers("Webhook-Id", "evt_1", "Webhook-Timestamp", timestamp, "Chab-Timestamp", timestamp,
			"Webhook-Signature", signature, "X-Hub-Signature-256", signature, "Chab-Signature", signature)
		for _, v := range verifiers {
			_, err := v.Verify(header, body)
			require.Error(t, err)
		}
	})
}

func FuzzAFitSecretSignsWhatVerifies(f *testing.F) {
	for _, seed := range []string{webhook.NewSecret(), webhook.NewSigningKey(), "whsec_====", "whsk_"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		if webhook.CheckSecret(secret) != nil {
			return
		}
		key := secret
		if public, err := webhook.PublicKey(secret); err == nil {
			key = public
		}
		_, err := verifier(t, webhook.NewStandard, key).Verify(standardHeaders(t, moment, secret), body)
		require.NoError(t, err)
	})
}
