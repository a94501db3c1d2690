package sender

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/pemtext"
)

const (
	certificateReloadInterval = time.Second
	// tlsSessionCount is the number of hosts whose TLS sessions can be resumed.
	tlsSessionCount = 1024
)

// installationTLS holds the TLS configuration for endpoints that have none of their own.
type installationTLS struct {
	roots             *x509.CertPool
	certFile, keyFile string

	current         atomic.Pointer[tls.Config]
	certPEM, keyPEM []byte // of current
}

// loadConfig must succeed before the first request.
func (i *installationTLS) loadConfig(ctx context.Context) (err error) {
	if i.roots == nil {
		// crypto/x509 would load them at the first handshake, and cache the error if no descriptor were free.
		if i.roots, err = x509.SystemCertPool(); err != nil {
			return fmt.Errorf("load the system's certificate authorities: %w", err)
		}
	}
	if i.certFile == "" {
		i.storeConfig()
		return nil
	}
	_, err = i.reloadCertificate(ctx)
	return err
}

// reloadCertificate is a stage.Step. If the files are not a valid pair, the previous certificate stays in use.
func (i *installationTLS) reloadCertificate(context.Context) (time.Duration, error) {
	certPEM, certErr := pemtext.ReadFile(i.certFile)
	keyPEM, keyErr := pemtext.ReadFile(i.keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return 0, fmt.Errorf("load the certificate %s: %w", i.certFile, err)
	}
	if i.current.Load() != nil && bytes.Equal(certPEM, i.certPEM) && bytes.Equal(keyPEM, i.keyPEM) {
		return certificateReloadInterval, nil
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return 0, fmt.Errorf("load the certificate %s: %w", i.certFile, err)
	}
	i.certPEM, i.keyPEM = certPEM, keyPEM
	i.storeConfig(pair)
	return certificateReloadInterval, nil
}

// storeConfig changes every transport.TLSIdentity, so no connection or session of the previous certificate is reused.
func (i *installationTLS) storeConfig(certificates ...tls.Certificate) {
	i.current.Store(&tls.Config{
		RootCAs: i.roots, Certificates: certificates, MinVersion: tls.VersionTLS12,
		ClientSessionCache: tls.NewLRUClientSessionCache(tlsSessionCount),
		// IIS and Azure API Management renegotiate to request a client certificate.
		Renegotiation: tls.RenegotiateOnceAsClient,
		// Dynamic sizing would split a request into several writes.
		DynamicRecordSizingDisabled: true,
	})
}
