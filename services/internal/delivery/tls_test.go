package delivery_test

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

func encodePEM(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func TestTLS_NormalizesPEMAsSaved(t *testing.T) {
	authority := testcert.NewAuthority(t)
	client := authority.Issue(t, "client")
	chain := client.CertPEM + authority.CertPEM
	expected := delivery.TLS{
		ClientCertificate: chain, ClientKey: client.KeyPEM, CACertificate: authority.CertPEM,
		ClientSubject: "CN=client", ClientExpiresAt: client.Leaf.NotAfter,
		CASubject: authority.Leaf.Subject.String(), CAExpiresAt: authority.Leaf.NotAfter,
	}
	sec1, err := x509.MarshalECPrivateKey(client.PrivateKey.(*ecdsa.PrivateKey))
	require.NoError(t, err)
	inputs := map[string]delivery.TLS{
		"reversed chain": {ClientCertificate: authority.CertPEM + client.CertPEM, ClientKey: client.KeyPEM, CACertificate: authority.CertPEM},
		"one file":       {ClientCertificate: client.KeyPEM + chain, CACertificate: authority.CertPEM + authority.KeyPEM},
		"OpenSSL's formats": {
			ClientCertificate: chain + chain,
			ClientKey:         encodePEM("EC PARAMETERS", []byte{5, 0}) + encodePEM("EC PRIVATE KEY", sec1),
			CACertificate:     encodePEM("TRUSTED CERTIFICATE", slices.Concat(authority.Leaf.Raw, []byte{0x30, 0})),
		},
	}
	for name, rewrite := range map[string]func(string) string{
		"CRLF":                strings.NewReplacer("\n", "\r\n").Replace,
		"CR":                  strings.NewReplacer("\n", "\r").Replace,
		"escaped line breaks": strings.NewReplacer("\n", `\r\n`).Replace,
		"one line":            strings.NewReplacer("\n", " ").Replace,
		"no line breaks":      strings.NewReplacer("\n", "").Replace,
		"indented":            strings.NewReplacer("\n", "\n    ").Replace,
		"no-break spaces":     strings.NewReplacer(" ", "\u00a0").Replace,
		"byte order mark":     func(text string) string { return "\ufeff" + text },
		"surrounding text":    func(text string) string { return "Bag Attributes\n  friendlyName: a\n" + text + "# end" },
	} {
		inputs[name] = delivery.TLS{ClientCertificate: rewrite(chain), ClientKey: rewrite(client.KeyPEM), CACertificate: rewrite(authority.CertPEM)}
	}
	for name, input := range inputs {
		require.Nil(t, input.Normalize(), name)
		require.Equal(t, expected, input, name)
	}
}

func TestTLS_NamesCauseOfInvalidInput(t *testing.T) {
	client, other := testcert.NewAuthority(t).Issue(t, "client"), testcert.NewAuthority(t).Issue(t, "other")
	shortKey, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	var bundle strings.Builder
	for range 11 {
		bundle.WriteString(testcert.NewAuthority(t).CertPEM)
	}
	withKey := func(key string) delivery.TLS {
		return delivery.TLS{ClientCertificate: client.CertPEM, ClientKey: key}
	}
	for _, c := range []struct {
		input    delivery.TLS
		expected string
	}{
		{delivery.TLS{}, "null removes it"},
		{delivery.TLS{ClientKey: client.KeyPEM}, "client_certificate is required"},
		{delivery.TLS{ClientCertificate: client.KeyPEM, ClientKey: client.CertPEM}, "client_certificate must be PEM"},
		{withKey(""), "client_key is required"},
		{withKey(other.KeyPEM), "client_key is not the private key"},
		{withKey(strings.ReplaceAll(client.KeyPEM, "PRIVATE", "ENCRYPTED PRIVATE")), "client_key is protected by a passphrase"},
		{withKey(strings.Replace(client.KeyPEM, "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-256-CBC,00\n\n", 1)), "passphrase"},
		{withKey(encodePEM("OPENSSH PRIVATE KEY", []byte("openssh-key-v1"))), "client_key is damaged, or is not"},
		{withKey(encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(shortKey))), "2048 to 8192 bits"},
		{delivery.TLS{CACertificate: "/etc/ssl/ca.pem"}, "ca_certificate must be PEM"},
		{delivery.TLS{CACertificate: client.CertPEM + other.CertPEM[:200]}, "ca_certificate is incomplete"},
		{delivery.TLS{CACertificate: strings.Replace(client.CertPEM, "\nMII", "\n*II", 1)}, "damaged base64"},
		{delivery.TLS{CACertificate: bundle.String()}, "at most 10 certificates"},
	} {
		invalid := c.input.Normalize()
		require.NotNil(t, invalid, c.expected)
		require.ErrorContains(t, invalid, c.expected)
	}
}

func TestTLS_SubjectIsPrintable(t *testing.T) {
	settings := delivery.TLS{CACertificate: testcert.NewAuthority(t).Issue(t, "a\x1b[2J\x00é"+strings.Repeat("x", 300), func(c *x509.Certificate) { c.DNSNames = nil }).CertPEM}
	require.Nil(t, settings.Normalize())
	require.Regexp(t, `^CN=a[^\x00-\x1f]+éx+$`, settings.CASubject)
	require.Len(t, []rune(settings.CASubject), 255)
}
