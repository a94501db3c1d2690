package clients_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEndpointCredentials_SameOnEverySurface(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team, address, authority := h.Team("acme", "open"), h.Receiver().URL, testcert.NewAuthority(t)
	client := authority.Issue(t, "client")
	newFields := func() object {
		return object{
			"url": address, "content_type": "text/plain",
			"auth":             object{"type": "oauth2", "token_url": address, "client_id": "id", "client_secret": "MARKER", "scopes": []any{"a", "b"}},
			"tls":              object{"client_certificate": client.CertPEM, "client_key": client.KeyPEM},
			"custom_signature": object{"header": "X-Signature", "secret": "MARKER-2", "encoding": "base64"},
		}
	}
	writeFile := func(content string) string {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return "@" + path
	}
	runCLI := func(args ...string) object {
		out := output(t, h.Command(append(args, "--team", "acme", "--json")...))
		return decode[object](t, out)["data"].(object)["endpoint"].(object)
	}
	viaREST := team.Post("/v1/webhooks/endpoints", newFields()).OK().Value("data.endpoint").(object)
	viaCLI := runCLI(append(strings.Fields(`endpoints create --content-type text/plain --auth-type oauth2 --auth-client-id id --auth-scopes a,b
		--custom-signature-header X-Signature --custom-signature-secret MARKER-2 --custom-signature-encoding base64`),
		"--url", address, "--auth-token-url", address, "--auth-client-secret", writeFile("MARKER\n"),
		"--tls-client-certificate", writeFile(client.CertPEM), "--tls-client-key", writeFile(client.KeyPEM))...)
	arguments := newFields()
	arguments["team"] = "acme"
	viaMCP := overMCP(connectMCP(t, mcpOverHTTP(h, h.AdminKey)))(t, operation{tool: "endpoint_create"}, arguments).(object)["endpoint"].(object)
	created, err := hookwharfv1.NewEndpointServiceClient(h.Conn).CreateEndpoint(h.Context(h.AdminKey, "hookwharf-team", "acme"),
		&hookwharfv1.CreateEndpointRequest{
			Url: address, ContentType: new("text/plain"),
			Auth:            &hookwharfv1.EndpointAuth{Type: "oauth2", TokenUrl: &address, ClientId: new("id"), ClientSecret: new("MARKER"), Scopes: []string{"a", "b"}},
			Tls:             &hookwharfv1.EndpointTls{ClientCertificate: &client.CertPEM, ClientKey: &client.KeyPEM},
			CustomSignature: &hookwharfv1.CustomSignature{Header: "X-Signature", Secret: new("MARKER-2"), Encoding: new("base64")},
		})
	require.NoError(t, err)
	viaGRPC := team.Get("/v1/webhooks/endpoints/" + created.GetEndpoint().GetId()).Value("data.endpoint").(object)

	require.Equal(t, "CN=client", viaREST["tls"].(object)["client_certificate_subject"])
	for surface, endpoint := range map[string]object{"CLI": viaCLI, "MCP": viaMCP, "gRPC": viaGRPC} {
		for field := range newFields() {
			require.Equal(t, viaREST[field], endpoint[field], "%s by %s", field, surface)
		}
	}

	id := viaCLI["id"].(string)
	updated := runCLI("endpoints", "update", id, "--tls-ca-certificate", writeFile(authority.CertPEM), "--clear", "auth")
	require.Equal(t, "CN=client", updated["tls"].(object)["client_certificate_subject"])
	require.Equal(t, authority.Leaf.Subject.String(), updated["tls"].(object)["ca_certificate_subject"])
	require.Nil(t, updated["auth"])
	require.Nil(t, runCLI("endpoints", "update", id, "--tls-ca-certificate", "")["tls"].(object)["ca_certificate_subject"])
}
