package transport

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/hookwharf/hookwharf/services/internal/api"
)

// endpointSessionCount is the size of one endpoint's TLS session cache.
const endpointSessionCount = 4

// TLSIdentity is what the peer of a TLS connection is shown and verified against. It is comparable: connections may be
// shared only between requests with equal identities.
type TLSIdentity struct {
	installation *tls.Config
	// The other fields are zero unless the endpoint has TLS settings of its own.
	endpointID                                  int64
	clientCertificate, clientKey, caCertificate string
}

// GetTLSIdentity returns the current identity for connections to destination.
func (d *Dialer) GetTLSIdentity(destination *api.Destination) TLSIdentity {
	identity := TLSIdentity{installation: d.GetTLSConfig()}
	if settings := destination.GetTls(); settings != nil {
		identity.endpointID = destination.GetEndpointId()
		identity.clientCertificate, identity.clientKey = settings.GetClientCertificate(), settings.GetClientKey()
		identity.caCertificate = settings.GetCaCertificate()
	}
	return identity
}

// EstimateBytes returns the approximate memory that the identity and the result of NewConfig retain.
func (i TLSIdentity) EstimateBytes() int {
	const rootPoolBytes = 32 << 10 // a copy of the index of about 150 system roots
	size := 3 * (len(i.clientCertificate) + len(i.clientKey) + len(i.caCertificate))
	if i.caCertificate != "" {
		size += rootPoolBytes
	}
	return size
}

// NewConfig returns the configuration for Dialer.DialTLS. With an endpoint's settings it has a new session cache.
func (i TLSIdentity) NewConfig() (*tls.Config, error) {
	config := i.installation.Clone()
	if i == (TLSIdentity{installation: i.installation}) {
		return config, nil
	}
	config.ClientSessionCache = tls.NewLRUClientSessionCache(endpointSessionCount)
	if i.clientCertificate != "" || i.clientKey != "" {
		pair, err := tls.X509KeyPair([]byte(i.clientCertificate), []byte(i.clientKey))
		if err != nil {
			return nil, &Error{Code: CodeTLSFailure, Detail: "tls.client_certificate and tls.client_key are not a valid PEM key pair"}
		}
		// With Certificates, crypto/tls would send none if the server does not list the issuer.
		config.Certificates = nil
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if i.caCertificate != "" {
		roots := x509.NewCertPool()
		if config.RootCAs != nil {
			roots = config.RootCAs.Clone()
		}
		if !roots.AppendCertsFromPEM([]byte(i.caCertificate)) {
			return nil, &Error{Code: CodeTLSFailure, Detail: "tls.ca_certificate contains no valid PEM certificate"}
		}
		config.RootCAs = roots
	}
	return config, nil
}
