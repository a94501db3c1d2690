// Package testcert issues certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is a certificate with its private key.
type Certificate struct {
	tls.Certificate

	CertPEM, KeyPEM string
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(t testing.TB) *Certificate {
	t.Helper()
	return (*Certificate)(nil).Issue(t, "authority "+rand.Text(), AsAuthority)
}

// AsAuthority is an option of Issue for an intermediate certificate.
func AsAuthority(template *x509.Certificate) {
	template.IsCA, template.KeyUsage, template.DNSNames, template.IPAddresses = true, x509.KeyUsageCertSign, nil, nil
}

// Issue returns a server and client certificate for name and 127.0.0.1, signed by c. If c is nil it is self-signed.
func (c *Certificate) Issue(t testing.TB, name string, options ...func(*x509.Certificate)) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour), BasicConstraintsValid: true,
	}
	for _, option := range options {
		option(template)
	}
	parent, signer := template, any(key)
	if c != nil {
		parent, signer = c.Leaf, c.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	return &Certificate{Certificate: pair, CertPEM: string(certPEM), KeyPEM: string(keyPEM)}
}

// NewPool returns a pool that trusts only c.
func (c *Certificate) NewPool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.Leaf)
	return pool
}
