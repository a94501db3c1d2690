package dashboard_test

import (
	"html"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEndpointForm_SetsKeepsAndRemovesCredentials(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team, receiver := h.Team("acme", "open"), h.Receiver()
	admin, identity := addUser(t, h, "ann", "admin"), testcert.NewAuthority(t).Issue(t, "<b>client</b>")
	form := url.Values{
		"url": {receiver.URL}, "max_concurrency": {"128"}, "timeout_seconds": {"15"}, "body": {"envelope"}, "content_type": {"text/plain"},
		"retry_schedule": {"none"}, "auth.type": {"basic"}, "auth.username": {"ann"}, "auth.client_id": {"of the other type"},
		"custom_signature.header": {"X-Signature"}, "custom_signature.algorithm": {"sha512"}, "custom_signature.encoding": {"hex"},
		"custom_signature.content": {"{body}"}, "custom_signature.value": {"{signature}"},
	}
	submit := func(path string, inputs url.Values) page {
		submitted := maps.Clone(form)
		maps.Copy(submitted, inputs)
		return admin.post(acmePath+path, submitted)
	}
	created := submit("/endpoints/new", url.Values{
		"auth.password": {"MARKER-1"}, "custom_signature.secret": {"MARKER-2"}, "tls.ca_certificate": {identity.CertPEM},
		"tls.client_certificate": {strings.ReplaceAll(identity.CertPEM, "\n", "\r\n")}, "tls.client_key": {identity.KeyPEM},
	})
	require.Equal(t, http.StatusOK, created.StatusCode, created.text)
	delete(form, "auth.client_id")
	id := team.Get("/v1/webhooks/endpoints").List("data")[0].String("id")
	readEndpoint := func(field string) string {
		return team.Get("/v1/webhooks/endpoints/" + id).Raw("data.endpoint." + field)
	}
	require.Equal(t, `"text/plain"`, readEndpoint("content_type"))
	require.Equal(t, `"sha512"`, readEndpoint("custom_signature.algorithm"))

	edit := "/endpoints/" + id + "/edit"
	for _, path := range []string{"/endpoints/" + id, edit} {
		text := admin.get(acmePath + path).text
		require.Contains(t, html.UnescapeString(text), `CN=\<b\>client\</b\>, valid until`)
		require.Contains(t, text, identity.Leaf.NotAfter.Format("2 January 2006"))
		require.Contains(t, text, "X-Signature")
		require.NotRegexp(t, `MARKER|PRIVATE KEY|<b\\?>client`, text)
	}

	require.Equal(t, http.StatusSeeOther, submit(edit, nil).StatusCode)
	require.Equal(t, "1", readEndpoint("revision"), "an unchanged form changes nothing")

	refused := submit(edit, url.Values{"url": {receiver.URL + "/moved"}})
	require.Equal(t, http.StatusUnprocessableEntity, refused.StatusCode)
	require.Contains(t, refused.text, `id="credentials" open`)
	require.Contains(t, refused.text, `id="auth.password-help">Password is required`)

	require.Equal(t, http.StatusSeeOther, submit(edit, url.Values{"auth.username": {"bob"}, "remove_client_certificate": {"true"}}).StatusCode)
	require.Equal(t, `"bob"`, readEndpoint("auth.username"))
	require.Equal(t, "null", readEndpoint("tls.client_certificate_subject"))
	require.NotEqual(t, "null", readEndpoint("tls.ca_certificate_subject"))

	removal := url.Values{"auth.type": {""}, "remove_ca_certificate": {"true"}, "custom_signature.header": {""}}
	require.Equal(t, http.StatusSeeOther, submit(edit, removal).StatusCode)
	for _, field := range []string{"auth", "tls", "custom_signature"} {
		require.Equal(t, "null", readEndpoint(field))
	}
}
