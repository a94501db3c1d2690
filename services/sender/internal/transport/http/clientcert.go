package http

import (
	"crypto/tls"
	"errors"
	"io"
	"sync/atomic"
	"syscall"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// observeCertificateRequest modifies config to set the returned flag when the server requests a client certificate.
func observeCertificateRequest(config *tls.Config) *atomic.Bool {
	wasRequested, getCertificate := new(atomic.Bool), config.GetClientCertificate
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		wasRequested.Store(true)
		if getCertificate != nil {
			return getCertificate(request)
		}
		if len(config.Certificates) > 0 && request.SupportsCertificate(&config.Certificates[0]) == nil {
			return &config.Certificates[0], nil
		}
		return &tls.Certificate{}, nil
	}
	return wasRequested
}

// addCertificateHint extends the detail of a new connection's failure. Some servers, such as Node.js, reject a client
// certificate by closing the connection without a TLS alert. wasRequested may be nil.
func addCertificateHint(err error, wasRequested *atomic.Bool) error {
	if !isConnectionClosed(err) || wasRequested == nil || !wasRequested.Load() {
		return err
	}
	failure := *transport.ClassifyError(err)
	failure.Detail = "the receiver closed the connection after it requested a client certificate, which it may have rejected"
	return &failure
}

func isConnectionClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
