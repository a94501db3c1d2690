package http

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

func withCertificate(certificate *testcert.Certificate) func(*httptest.Server) {
	return func(s *httptest.Server) { s.TLS.Certificates = []tls.Certificate{certificate.Certificate} }
}

func TestTLS_ErrorDetailNamesCause(t *testing.T) {
	t.Parallel()
	for detail, newCertificate := range map[string]func(authority *testcert.Certificate) *testcert.Certificate{
		"certificate expired on 2020-05-01": func(authority *testcert.Certificate) *testcert.Certificate {
			return authority.Issue(t, "example.com", func(c *x509.Certificate) {
				c.NotBefore, c.NotAfter = time.Unix(0, 0), time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC)
			})
		},
		"certificate is not valid for this host name, but for other.test": func(authority *testcert.Certificate) *testcert.Certificate {
			return authority.Issue(t, "other.test")
		},
		"no subject alternative name": func(authority *testcert.Certificate) *testcert.Certificate {
			return authority.Issue(t, "example.com", func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil })
		},
		"does not send its intermediate certificate": func(authority *testcert.Certificate) *testcert.Certificate {
			return authority.Issue(t, "intermediate", testcert.AsAuthority).Issue(t, "example.com")
		},
		"self-signed": func(*testcert.Certificate) *testcert.Certificate {
			return (*testcert.Certificate)(nil).Issue(t, "example.com")
		},
	} {
		f := newFixture(t)
		result := f.serveHTTP(protocolTLS, respondOK, withCertificate(newCertificate(f.authority))).postJSON(protocolTLS.origin)
		require.Equal(t, transport.CodeTLSFailure, result.ErrorCode)
		require.Contains(t, result.ErrorDetail, detail)
	}

	result := newFixture(t).serveHTTP(protocolPlain, respondOK).postJSON(protocolTLS.origin)
	require.Equal(t, "the receiver does not use TLS on this port", result.ErrorDetail)
	onlyTLS11 := func(s *httptest.Server) { s.TLS.MinVersion, s.TLS.MaxVersion = tls.VersionTLS10, tls.VersionTLS11 }
	result = newFixture(t).serveHTTP(protocolTLS, respondOK, onlyTLS11).postJSON(protocolTLS.origin)
	require.Equal(t, "the receiver supports neither TLS 1.2 nor TLS 1.3", result.ErrorDetail)
}

func newClientDestination(endpointID int64, certificate *testcert.Certificate) *api.Destination {
	return &api.Destination{Url: protocolTLS.origin, EndpointId: endpointID, Tls: &api.TLS{ClientCertificate: certificate.CertPEM, ClientKey: certificate.KeyPEM}}
}

func TestTLS_ErrorDetailNamesRejectedClientCertificate(t *testing.T) {
	t.Parallel()
	for _, p := range []protocol{protocolTLS, protocolHTTP2} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			f := newFixture(t)
			f.serveHTTP(p, respondOK, func(s *httptest.Server) {
				s.TLS.ClientAuth, s.TLS.ClientCAs, s.TLS.MaxVersion = tls.RequireAndVerifyClientCert, f.authority.NewPool(), version
			})
			untrusted := newClientDestination(1, testcert.NewAuthority(t).Issue(t, "client"))
			for _, result := range []transport.Result{f.postJSON(p.origin), f.postBody(waitTimeout, p.origin, make([]byte, 1<<20)), f.postTo(untrusted)} {
				require.Contains(t, result.ErrorDetail, "client certificate", "%s %x", p.name, version)
				require.Equal(t, transport.CodeTLSFailure, result.ErrorCode)
			}
			require.Equal(t, http.StatusOK, f.postTo(newClientDestination(1, f.authority.Issue(t, "client"))).Status)
		}
	}
}

func TestTLS_IdentitiesShareNoConnectionOrSession(t *testing.T) {
	t.Parallel()
	for _, p := range []protocol{protocolTLS, protocolHTTP2} {
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			name := "anonymous"
			if len(r.TLS.PeerCertificates) > 0 {
				name = r.TLS.PeerCertificates[0].Subject.CommonName
			}
			writeText(w, fmt.Sprint(name, " ", r.TLS.DidResume))
		}, func(s *httptest.Server) { s.TLS.ClientAuth = tls.RequestClientCert })
		destinations := map[string]*api.Destination{
			"anonymous": {Url: p.origin},
			"first":     newClientDestination(1, f.authority.Issue(t, "first")),
			"rotated":   newClientDestination(1, f.authority.Issue(t, "rotated")),
			"second":    newClientDestination(2, f.authority.Issue(t, "second")),
		}
		for _, didResume := range []bool{false, true} {
			for name, destination := range destinations {
				for range 2 {
					require.Equal(t, fmt.Sprint(name, " ", didResume), string(f.postTo(destination).Body), p.name)
				}
			}
			require.EqualValues(t, len(destinations), f.ConnectionCount())
			for _, host := range f.hosts.hosts {
				host.pool.CloseIdleConnections()
			}
		}
	}
}

func TestTLS_CACertificateAppliesOnlyToItsEndpoint(t *testing.T) {
	t.Parallel()
	private := testcert.NewAuthority(t)
	f := newFixture(t).serveHTTP(protocolTLS, respondOK, withCertificate(private.Issue(t, "example.com")))
	require.Equal(t, http.StatusOK, f.postTo(&api.Destination{Url: protocolTLS.origin, EndpointId: 1, Tls: &api.TLS{CaCertificate: private.CertPEM}}).Status)
	for _, settings := range []*api.TLS{nil, {CaCertificate: testcert.NewAuthority(t).CertPEM}, {CaCertificate: "text"}, {ClientKey: "text"}} {
		require.Equal(t, transport.CodeTLSFailure, f.postTo(&api.Destination{Url: protocolTLS.origin, EndpointId: 2, Tls: settings}).ErrorCode)
	}
}
