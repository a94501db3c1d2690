package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// credentialInputs names the inputs of the endpoint form's authentication section, by the field of an update. An input
// is named like the API's path, so that a validation error appears beside it. A blank secret keeps the stored one.
var credentialInputs = map[string][]string{
	"auth": {"auth.type", "auth.username", "auth.password", "auth.token_url", "auth.client_id", "auth.client_secret", "auth.scopes", "auth.audience"},
	"tls":  {"tls.client_certificate", "tls.client_key", "tls.ca_certificate", "remove_client_certificate", "remove_ca_certificate"},
	"custom_signature": {
		"custom_signature.header", "custom_signature.secret", "custom_signature.algorithm", "custom_signature.encoding",
		"custom_signature.content", "custom_signature.value",
	},
}

// listChangedCredentials returns the fields of credentialInputs with a submitted input that differs from before.
func listChangedCredentials(before, after url.Values) (fields []string) {
	for field, inputs := range credentialInputs {
		if slices.ContainsFunc(inputs, func(input string) bool { return after.Has(input) && differs(input, before, after) }) {
			fields = append(fields, field)
		}
	}
	return fields
}

// HasCredentialProblem reports whether the form was refused for an input of the authentication section.
func (v *visit) HasCredentialProblem() bool {
	if v.Problem == nil {
		return false
	}
	for path := range v.Problem.Fields {
		if field, _, _ := strings.Cut(path, "."); credentialInputs[field] != nil {
			return true
		}
	}
	return false
}

// getOptional returns nil for a blank input.
func (v *visit) getOptional(name string) *string {
	if v.text(name) == "" {
		return nil
	}
	return new(v.text(name))
}

// getVerbatim is getOptional for an input whose surrounding spaces are significant.
func (v *visit) getVerbatim(name string) *string {
	if v.Form.Get(name) == "" {
		return nil
	}
	return new(strings.ReplaceAll(v.Form.Get(name), "\r\n", "\n"))
}

// readAuth ignores the inputs of the type that is not selected. stored is nil for a new endpoint.
func (v *visit) readAuth(stored *hookwharfv1.EndpointAuthSummary) *hookwharfv1.EndpointAuth {
	auth := &hookwharfv1.EndpointAuth{Type: v.text("auth.type")}
	switch auth.GetType() {
	case "":
		return nil
	case "basic":
		auth.Username, auth.Password = v.getOptional("auth.username"), v.getVerbatim("auth.password")
		if stored.GetType() != auth.GetType() {
			auth.Password = cmp.Or(auth.Password, new(""))
		}
	default:
		auth.TokenUrl, auth.ClientId = v.getOptional("auth.token_url"), v.getOptional("auth.client_id")
		auth.ClientSecret, auth.Audience = v.getOptional("auth.client_secret"), v.getOptional("auth.audience")
		auth.Scopes = strings.Fields(v.text("auth.scopes"))
	}
	return auth
}

// readTLS returns nil if neither a client certificate nor an authority remains.
func (v *visit) readTLS(stored *hookwharfv1.EndpointTlsSummary) *hookwharfv1.EndpointTls {
	tls := &hookwharfv1.EndpointTls{
		ClientCertificate: v.getOptional("tls.client_certificate"), ClientKey: v.getOptional("tls.client_key"),
		CaCertificate: v.getOptional("tls.ca_certificate"),
	}
	keepsClient := stored.GetClientCertificateExpiresAt() != nil && !v.Form.Has("remove_client_certificate")
	keepsCA := stored.GetCaCertificateExpiresAt() != nil && !v.Form.Has("remove_ca_certificate")
	if !keepsClient && !keepsCA && cmp.Or(tls.ClientCertificate, tls.ClientKey, tls.CaCertificate) == nil {
		return nil
	}
	if !keepsClient {
		tls.ClientCertificate, tls.ClientKey = new(tls.GetClientCertificate()), new(tls.GetClientKey())
	}
	if !keepsCA {
		tls.CaCertificate = new(tls.GetCaCertificate())
	}
	return tls
}

func (v *visit) readCustomSignature() *hookwharfv1.CustomSignature {
	if v.text("custom_signature.header") == "" && v.text("custom_signature.secret") == "" {
		return nil
	}
	return &hookwharfv1.CustomSignature{
		Header: v.text("custom_signature.header"), Secret: v.getOptional("custom_signature.secret"),
		Algorithm: v.getOptional("custom_signature.algorithm"), Encoding: v.getOptional("custom_signature.encoding"),
		Content: v.getVerbatim("custom_signature.content"), Value: v.getOptional("custom_signature.value"),
	}
}

// fillCredentialInputs sets the inputs of the authentication section to what can be read back of an endpoint.
func fillCredentialInputs(form url.Values, e *hookwharfv1.Endpoint) {
	auth, signature := e.GetAuth(), e.GetCustomSignature()
	for name, value := range map[string]string{
		"auth.type": auth.GetType(), "auth.username": auth.GetUsername(), "auth.token_url": auth.GetTokenUrl(),
		"auth.client_id": auth.GetClientId(), "auth.scopes": strings.Join(auth.GetScopes(), " "), "auth.audience": auth.GetAudience(),
		"custom_signature.header": signature.GetHeader(), "custom_signature.content": signature.GetContent(),
		"custom_signature.value":     signature.GetValue(),
		"custom_signature.algorithm": cmp.Or(signature.GetAlgorithm(), "sha256"),
		"custom_signature.encoding":  cmp.Or(signature.GetEncoding(), "hex"),
	} {
		form.Set(name, value)
	}
}
