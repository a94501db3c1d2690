package endpoints_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEndpointCredentials_Management(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"invalid input is refused with its cause":        testInvalidCredentials,
		"a secret is required again for a new address":   testSecretScope,
		"an update of tls keeps the parts that it omits": testPartialTLSUpdate,
		"chab endpoints have no such settings":           testChabRefusesCredentials,
		"an unknown setting is kept and refuses changes": testUnknownSetting,
		"at most ten secrets are live":                   testLiveSecretLimit,
	})
}

func mergeObjects(base, overrides object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, overrides)
	return merged
}

func insertUserinfo(address, userinfo string) string {
	return strings.Replace(address, "//", "//"+userinfo+"@", 1)
}

func testInvalidCredentials(t *testing.T, tm *team) {
	id, _ := tm.create(nil)
	basic := object{"type": "basic", "username": "user", "password": "MARKER"}
	oauth2 := object{"type": "oauth2", "token_url": tm.receiver.URL, "client_id": "client", "client_secret": "MARKER"}
	signature := object{"header": "X-Signature", "secret": "MARKER-secret"}
	withSignature := func(overrides object) object { return object{"custom_signature": mergeObjects(signature, overrides)} }
	for _, c := range []struct {
		request      object
		field, cause string
	}{
		{object{"content_type": "json"}, "content_type", "media type"},
		{object{"content_type": "text/plain\r\nX-A: 1"}, "content_type", "media type"},
		{object{"auth": object{}}, "auth.type", "basic, oauth2"},
		{object{"auth": object{"type": "basic", "username": "user"}}, "auth.password", "required"},
		{object{"auth": mergeObjects(basic, object{"username": "a:b"})}, "auth.username", "colon"},
		{object{"auth": mergeObjects(basic, object{"password": "MARKER\n"})}, "auth.password", "control character"},
		{object{"auth": mergeObjects(basic, object{"password": strings.Repeat("MARKER", 700)})}, "auth.password", "limit is 4096"},
		{object{"auth": mergeObjects(basic, object{"client_id": "c"})}, "auth.client_id", "for the type oauth2"},
		{object{"auth": mergeObjects(oauth2, object{"token_url": nil})}, "auth.token_url", "required"},
		{object{"auth": mergeObjects(oauth2, object{"token_url": "ftp://127.0.0.1/MARKER"})}, "auth.token_url", "http"},
		{object{"auth": mergeObjects(oauth2, object{"token_url": insertUserinfo(tm.receiver.URL, "a:MARKER")})}, "auth.token_url", "password"},
		{object{"auth": mergeObjects(oauth2, object{"client_id": ""})}, "auth.client_id", "required"},
		{object{"auth": mergeObjects(oauth2, object{"scopes": []string{`a"`}})}, "auth.scopes", "visible ASCII"},
		{object{"auth": basic, "headers": object{"authorization": "MARKER"}}, "auth", "also in headers"},
		{object{"auth": basic, "url": insertUserinfo(tm.receiver.URL, "a:MARKER")}, "url", "auth is given too"},
		{object{"tls": object{}}, "tls", "null removes it"},
		{object{"tls": object{"ca_certificate": "MARKER"}}, "tls.ca_certificate", "must be PEM"},
		{withSignature(object{"header": ""}), "custom_signature.header", "required"},
		{withSignature(object{"header": "Webhook-Signature"}), "custom_signature.header", "may not replace"},
		{withSignature(object{"secret": "MARKER"}), "custom_signature.secret", "8 to 256"},
		{withSignature(object{"algorithm": "md5"}), "custom_signature.algorithm", "sha256, sha512, sha1"},
		{withSignature(object{"encoding": "base32"}), "custom_signature.encoding", "hex, base64"},
		{withSignature(object{"content": "{body}{body}"}), "custom_signature.content", "exactly once"},
		{withSignature(object{"content": "{time}.{body}"}), "custom_signature.content", "holds {time}"},
		{withSignature(object{"value": "v1"}), "custom_signature.value", "{signature} exactly once"},
		{withSignature(object{"value": "{signature}\r\nX-A: 1"}), "custom_signature.value", "printable ASCII"},
		{object{"custom_signature": signature, "headers": object{"x-signature": "1"}}, "custom_signature.header", "also in headers"},
	} {
		for _, response := range []*harness.Response{tm.try(c.request), tm.patch(id, c.request)} {
			invalid(t, response, c.field, c.cause)
			require.NotContains(t, string(response.Body), "MARKER")
		}
	}
	require.Equal(t, 1, tm.Get(endpoints+"/"+id).Int("data.endpoint.revision"))

	tm.patch(id, object{"auth": basic}).OK()
	invalid(t, tm.patch(id, object{"headers": object{"Authorization": "Bearer 1"}}), "auth", "also in headers")
}

func testSecretScope(t *testing.T, tm *team) {
	otherURL := harness.NewReceiver(t).URL
	basic := object{"type": "basic", "username": "user"}
	id, _ := tm.create(object{"auth": mergeObjects(basic, object{"password": "password"})})
	tm.patch(id, object{"url": tm.receiver.URL, "auth": basic}).OK()
	invalid(t, tm.patch(id, object{"url": otherURL}), "auth.password", "given again")
	invalid(t, tm.patch(id, object{"url": tm.receiver.URL + "/other", "auth": basic}), "auth.password", "given again")
	tm.patch(id, object{"url": insertUserinfo(otherURL, "user:new")}).OK()

	oauth2 := object{"type": "oauth2", "token_url": tm.receiver.URL + "/token", "client_id": "client"}
	invalid(t, tm.patch(id, object{"auth": oauth2}), "auth.client_secret", "required")
	tm.patch(id, object{"auth": mergeObjects(oauth2, object{"client_secret": "secret"})}).OK()
	tm.patch(id, object{"url": otherURL + "/path", "auth": mergeObjects(oauth2, object{"scopes": []string{"a b"}})}).OK()
	invalid(t, tm.patch(id, object{"auth": mergeObjects(oauth2, object{"token_url": otherURL})}), "auth.client_secret", "given again")
	invalid(t, tm.patch(id, object{"url": tm.receiver.URL}), "auth.client_secret", "given again")
	invalid(t, tm.patch(id, object{"auth": mergeObjects(oauth2, object{"client_secret": nil})}), "auth.client_secret", "required")

	// A rotation writes a revision without reading the encrypted settings.
	rotated := tm.Post(endpoints+"/"+id+"/rotate-secret", nil).OK()
	require.JSONEq(t, `["a","b"]`, rotated.Raw("data.endpoint.auth.scopes"))
	require.Equal(t, "null", tm.patch(id, object{"url": tm.receiver.URL, "auth": nil}).OK().Raw("data.endpoint.auth"))
	require.Zero(t, tm.h.Count(t, "endpoints WHERE public_id = $1 AND sealed_settings IS NOT NULL", id))
}

func testPartialTLSUpdate(t *testing.T, tm *team) {
	authority := testcert.NewAuthority(t)
	client, renewed := authority.Issue(t, "client"), authority.Issue(t, "renewed")
	id, _ := tm.create(object{"tls": object{"client_certificate": client.CertPEM, "client_key": client.KeyPEM}})
	updated := tm.patch(id, object{"tls": object{"ca_certificate": authority.CertPEM}}).OK()
	require.Equal(t, object{
		"client_certificate_subject": "CN=client", "client_certificate_expires_at": client.Leaf.NotAfter.Format(time.RFC3339),
		"ca_certificate_subject": authority.Leaf.Subject.String(), "ca_certificate_expires_at": authority.Leaf.NotAfter.Format(time.RFC3339),
	}, updated.Value("data.endpoint.tls"))

	invalid(t, tm.patch(id, object{"tls": object{"client_certificate": renewed.CertPEM}}), "tls.client_key", "not the private key")
	updated = tm.patch(id, object{"tls": object{"client_certificate": renewed.KeyPEM + renewed.CertPEM, "ca_certificate": nil}}).OK()
	require.Equal(t, "CN=renewed", updated.String("data.endpoint.tls.client_certificate_subject"))
	require.Equal(t, "null", updated.Raw("data.endpoint.tls.ca_certificate_subject"))
	require.Equal(t, 3, updated.Int("data.endpoint.revision"))
}

func testChabRefusesCredentials(t *testing.T, tm *team) {
	chab, subscription := newTeam(t, tm.h, "chab-pro"), object{"event_types": []string{"credit.low"}}
	invalid(t, chab.try(mergeObjects(subscription, object{"url": insertUserinfo(chab.receiver.URL, "a:b")})), "url", "user name")
	for field, value := range (object{"auth": object{}, "tls": object{}, "custom_signature": object{}, "content_type": "text/plain"}) {
		invalid(t, chab.try(mergeObjects(subscription, object{field: value})), field, "standard endpoints")
	}
	require.Equal(t, "null", chab.try(subscription).OK().Raw("data.endpoint.content_type"))
}

func testUnknownSetting(t *testing.T, tm *team) {
	for cause, update := range map[string]string{
		"/batch": `UPDATE hookwharf.revisions SET settings = settings || '{"batch":{}}'
			WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`,
		"later": `UPDATE hookwharf.endpoints SET profile = 'later' WHERE public_id = $1`,
	} {
		id, _ := tm.create(object{"max_concurrency": 3})
		_, err := tm.h.DB.Exec(t.Context(), update, id)
		require.NoError(t, err)
		require.Equal(t, 3, tm.Get(endpoints+"/"+id).OK().Int("data.endpoint.max_concurrency"))
		for _, response := range []*harness.Response{
			tm.patch(id, object{"description": "new"}), tm.Post(endpoints+"/"+id+"/rotate-secret", nil),
			tm.Post(endpoints+"/"+id+"/test", object{"type": "a.b"}), tm.Post(replays, object{"endpoint_id": id}),
		} {
			require.Contains(t, response.Refused(http.StatusConflict, "configuration_unreadable").String("error.message"), cause)
		}
		tm.Delete(endpoints + "/" + id).OK()
	}
}

func testLiveSecretLimit(t *testing.T, tm *team) {
	id, _ := tm.create(nil)
	rotate := endpoints + "/" + id + "/rotate-secret"
	for range 9 {
		tm.Post(rotate, nil).OK()
	}
	require.Contains(t, tm.Post(rotate, nil).Refused(http.StatusConflict, "too_many_secrets").String("error.message"), "at most 10")
	require.Equal(t, 11, tm.Post(rotate, object{"overlap_seconds": 0}).OK().Int("data.endpoint.secret_generation"))
}
