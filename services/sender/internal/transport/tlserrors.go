package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"time"
)

const maxListedNames = 3

var dnsNamePattern = regexp.MustCompile(`^[\w*.-]{1,64}$`)

// alertDetails is keyed by the text of crypto/tls's alert type, which is not exported.
var alertDetails = map[string]string{
	"tls: certificate required":           "the receiver requires a client certificate from an issuer that it trusts",
	"tls: bad certificate":                "the receiver rejected the client certificate, or requires one",
	"tls: unsupported certificate":        "the receiver does not support the client certificate's type",
	"tls: revoked certificate":            "the receiver rejected the client certificate as revoked",
	"tls: expired certificate":            "the receiver rejected the client certificate as expired",
	"tls: unknown certificate":            "the receiver rejected the client certificate",
	"tls: unknown certificate authority":  "the receiver does not trust the issuer of the client certificate",
	"tls: protocol version not supported": "the receiver supports neither TLS 1.2 nor TLS 1.3",
	"tls: unrecognized name":              "the receiver has no certificate for this host name",
	"tls: handshake failure":              "the receiver refused the TLS handshake: it requires a client certificate or supports no secure cipher suite",
}

// GetTLSAlert returns the text of the peer's TLS alert in err's chain, such as "tls: bad certificate", or "".
func GetTLSAlert(err error) string {
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "remote error" {
		return operation.Err.Error()
	}
	return ""
}

// describeTLSAlert reports whether err is a TLS alert from the peer, and describes it.
func describeTLSAlert(err error) (detail string, ok bool) {
	alert := GetTLSAlert(err)
	if alert == "" {
		return "", false
	}
	if detail, ok := alertDetails[alert]; ok {
		return detail, true
	}
	return `the receiver sent the TLS alert "` + strings.TrimPrefix(alert, "tls: ") + `"`, true
}

func classifyHandshakeError(err error) *Error {
	if isTimeout(err) {
		return &Error{Code: CodeTimeout, Detail: "the TLS handshake did not complete before the timeout", Cause: err}
	}
	return &Error{Code: CodeTLSFailure, Detail: describeHandshakeError(err), Cause: err}
}

func describeHandshakeError(err error) string {
	if detail, ok := describeTLSAlert(err); ok {
		return detail
	}
	if verification, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return describeVerificationError(verification)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the receiver does not use TLS on this port"
	}
	// crypto/tls has no error type for this.
	if strings.Contains(err.Error(), "unsupported protocol version") {
		return alertDetails["tls: protocol version not supported"]
	}
	return "the connection failed during the TLS handshake"
}

func describeVerificationError(err *tls.CertificateVerificationError) string {
	chain := err.UnverifiedCertificates
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return describeNameMismatch(mismatch.Certificate)
	}
	for index, certificate := range chain {
		subject := "certificate"
		if index > 0 {
			subject = "intermediate certificate"
		}
		if time.Now().After(certificate.NotAfter) {
			return subject + " expired on " + certificate.NotAfter.UTC().Format(time.DateOnly)
		}
		if time.Now().Before(certificate.NotBefore) {
			return subject + " is not valid before " + certificate.NotBefore.UTC().Format(time.DateOnly)
		}
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); !ok {
		return "certificate is not valid for a TLS server"
	}
	switch {
	case bytes.Equal(chain[0].RawIssuer, chain[0].RawSubject):
		return "certificate is self-signed, and its issuer is not a trusted authority"
	case len(chain) == 1:
		return "certificate is signed by an unknown authority, or the receiver does not send its intermediate certificate"
	}
	return "certificate chain ends at an unknown authority, or lacks an intermediate certificate"
}

// describeNameMismatch lists DNS names only, since an IP address may be private.
func describeNameMismatch(certificate *x509.Certificate) string {
	if len(certificate.DNSNames)+len(certificate.IPAddresses) == 0 {
		return "certificate has no subject alternative name, so it is valid for no host name"
	}
	var names []string
	for _, name := range certificate.DNSNames {
		if _, err := netip.ParseAddr(name); err != nil && dnsNamePattern.MatchString(name) && len(names) < maxListedNames {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "certificate is not valid for this host name"
	}
	return "certificate is not valid for this host name, but for " + strings.Join(names, ", ")
}
