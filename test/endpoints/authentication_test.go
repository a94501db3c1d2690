package endpoints_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEndpointCredentials_Delivery(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"basic authentication and content type follow each change": testBasicDelivery,
		"oauth2 works over mutual TLS":                             testOAuth2OverMutualTLS,
	})
}

func testBasicDelivery(t *testing.T, tm *team) {
	id, _ := tm.create(object{"url": insertUserinfo(tm.receiver.URL, "ann:p%40ss") + "/hook"})
	require.Equal(t, tm.receiver.URL+"/hook", tm.Get(endpoints+"/"+id).String("data.endpoint.url"))
	requireHeaders := func(authorization, contentType string) {
		t.Helper()
		header := tm.receiver.Event(tm.emit("a.b", `1`)).Header
		require.Equal(t, authorization, header.Get("Authorization"))
		require.Equal(t, []string{contentType}, header.Values("Content-Type"))
	}
	requireHeaders("Basic YW5uOnBAc3M=", "application/json") // ann:p@ss

	tm.patch(id, object{"auth": object{"type": "basic", "username": "bob"}, "content_type": "application/cloudevents+json"}).OK()
	requireHeaders("Basic Ym9iOnBAc3M=", "application/cloudevents+json") // bob:p@ss
	tm.patch(id, object{"auth": object{"type": "basic", "username": "bob", "password": ""}}).OK()
	tm.Post(endpoints+"/"+id+"/rotate-secret", nil).OK()
	requireHeaders("Basic Ym9iOg==", "application/cloudevents+json") // bob:
	tm.patch(id, object{"auth": nil, "content_type": nil}).OK()
	requireHeaders("", "application/json")
}

func testOAuth2OverMutualTLS(t *testing.T, tm *team) {
	authority := testcert.NewAuthority(t)
	client, routes := authority.Issue(t, "client"), http.NewServeMux()
	routes.Handle("/hook", tm.receiver)
	routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		token := r.TLS.PeerCertificates[0].Subject.CommonName + "/" + id + "/" + secret + "/" + r.FormValue("scope") + "/" + r.FormValue("audience")
		harness.Reply(http.StatusOK, `{"token_type":"bearer","expires_in":3600,"access_token":"`+token+`"}`)(w, r)
	})
	server := httptest.NewUnstartedServer(routes)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{authority.Issue(t, "server").Certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: authority.NewPool(),
	}
	server.StartTLS()
	t.Cleanup(server.Close)

	auth := object{"type": "oauth2", "token_url": server.URL + "/token", "client_id": "id", "scopes": []string{"write"}, "audience": "api"}
	id, _ := tm.create(object{
		"url": server.URL + "/hook", "auth": mergeObjects(auth, object{"client_secret": "first"}),
		"tls": object{"client_certificate": client.CertPEM, "client_key": client.KeyPEM, "ca_certificate": authority.CertPEM},
	})
	require.Equal(t, "Bearer client/id/first/write/api", tm.receiver.Event(tm.emit("a.b", `1`)).Header.Get("Authorization"))

	renewed := authority.Issue(t, "renewed")
	tm.patch(id, object{
		"auth": mergeObjects(auth, object{"client_secret": "second"}), "tls": object{"client_certificate": renewed.CertPEM, "client_key": renewed.KeyPEM},
	}).OK()
	require.Equal(t, "Bearer renewed/id/second/write/api", tm.receiver.Event(tm.emit("a.b", `2`)).Header.Get("Authorization"))
}
