//go:build deploy

package deploy_test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// secret is a Kubernetes Secret's data.
type secret map[string]string

// authority issues what cert-manager would.
type authority struct {
	t           *testing.T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	a := &authority{t: t}
	a.certificate, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

func (a *authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(a.certificate, template), key.Public(), cmp.Or(a.key, key))
	require.NoError(a.t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(a.t, err)
	return certificate, key
}

func (a *authority) issue(usage x509.ExtKeyUsage, names ...string) secret {
	certificate, key := a.sign(&x509.Certificate{Subject: pkix.Name{CommonName: "test"}, DNSNames: names, ExtKeyUsage: []x509.ExtKeyUsage{usage}})
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return secret{"tls.crt": encode("CERTIFICATE", certificate.Raw), "tls.key": encode("PRIVATE KEY", private), "ca.crt": encode("CERTIFICATE", a.certificate.Raw)}
}

// client trusts the authority's servers, and shows the certificate if there is one.
func (a *authority) client(serverName string, shown secret) *tls.Config {
	config := &tls.Config{ServerName: serverName, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.certificate)
	if shown != nil {
		pair, err := tls.X509KeyPair([]byte(shown["tls.crt"]), []byte(shown["tls.key"]))
		require.NoError(a.t, err)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config
}

func (s secret) write(t *testing.T, dir string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o700))
	for name, content := range s {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}
