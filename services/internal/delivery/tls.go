package delivery

import (
	"crypto"
	"crypto/x509"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/pemtext"
)

const maxSubjectLength = 255

// TLS is an endpoint's own client identity and certificate authorities, as PEM. Normalize derives the readable fields.
type TLS struct {
	ClientCertificate string `json:"client_certificate,omitzero" encrypted:"write-only" maxlength:"65536"`
	ClientKey         string `json:"client_key,omitzero" encrypted:"write-only" maxlength:"65536"`
	CACertificate     string `json:"ca_certificate,omitzero" encrypted:"write-only" maxlength:"65536"`

	ClientSubject   string    `json:"client_certificate_subject,omitzero" encrypted:"readable"`
	ClientExpiresAt time.Time `json:"client_certificate_expires_at,omitzero" encrypted:"readable"`
	CASubject       string    `json:"ca_certificate_subject,omitzero" encrypted:"readable"`
	CAExpiresAt     time.Time `json:"ca_certificate_expires_at,omitzero" encrypted:"readable"`
}

// Normalize implements Normalizer. It leaves each field with canonical PEM of the blocks that belong in it.
func (t *TLS) Normalize() *event.FieldError {
	if t.ClientCertificate == "" && t.ClientKey == "" && t.CACertificate == "" {
		return event.Invalid("", "must have client_certificate and client_key, or ca_certificate; null removes it")
	}
	if t.ClientCertificate != "" || t.ClientKey != "" {
		if invalid := t.normalizeClient(); invalid != nil {
			return invalid
		}
	}
	if t.CACertificate == "" {
		return nil
	}
	authorities, err := pemtext.ParseCertificates(t.CACertificate)
	if err != nil {
		return event.Invalid("ca_certificate", "%s", err)
	}
	earliest := slices.MinFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	t.CACertificate, t.CASubject, t.CAExpiresAt = pemtext.EncodeCertificates(authorities), formatSubject(earliest), earliest.NotAfter
	return nil
}

// normalizeClient accepts a chain in any order, and a key that is in the same file as its certificate.
func (t *TLS) normalizeClient() *event.FieldError {
	if t.ClientCertificate == "" {
		return event.Invalid("client_certificate", "is required with client_key")
	}
	chain, err := pemtext.ParseCertificates(t.ClientCertificate)
	if err != nil {
		return event.Invalid("client_certificate", "%s", err)
	}
	key, err := pemtext.ParsePrivateKey(t.ClientCertificate)
	if err != nil && t.ClientKey == "" {
		return event.Invalid("client_key", "is required with client_certificate")
	}
	if err != nil {
		if key, err = pemtext.ParsePrivateKey(t.ClientKey); err != nil {
			return event.Invalid("client_key", "%s", err)
		}
	}
	leafIndex := slices.IndexFunc(chain, func(certificate *x509.Certificate) bool {
		public, ok := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	})
	if leafIndex < 0 {
		return event.Invalid("client_key", "is not the private key of client_certificate")
	}
	leaf := chain[leafIndex]
	t.ClientCertificate = pemtext.EncodeCertificates(slices.Insert(slices.Delete(chain, leafIndex, leafIndex+1), 0, leaf))
	t.ClientSubject, t.ClientExpiresAt = formatSubject(leaf), leaf.NotAfter
	if t.ClientKey, err = pemtext.EncodePrivateKey(key); err != nil {
		return event.Invalid("client_key", "%s", err)
	}
	return nil
}

// formatSubject returns the subject as one line of printable UTF-8.
func formatSubject(certificate *x509.Certificate) string {
	subject := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, certificate.Subject.String()))
	return string(subject[:min(len(subject), maxSubjectLength)])
}
