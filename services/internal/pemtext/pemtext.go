// Package pemtext parses certificates and private keys from PEM that has been through editors, shells and forms.
// encoding/pem skips a block that is indented, follows a byte order mark, or has lost or escaped its line breaks.
//
// An error follows the name of a field in a sentence, and quotes none of the input.
package pemtext

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The limits bound the cost of a TLS handshake, and the size of what accompanies each request to a sender.
const (
	maxCertificateCount = 10
	maxCertificateBytes = 24 << 10 // DER, in total
	minRSABits          = 2048
	maxRSABits          = 8192
	maxKeyBytes         = 5 << 10 // DER of an RSA key of maxRSABits
)

var (
	blockPattern   = regexp.MustCompile(`(?s)-----BEGIN[\s\pZ]([A-Z0-9\s\pZ]+)-----(.*?)-----END[\s\pZ]`)
	lineEndEscapes = strings.NewReplacer(`\r`, "", `\n`, "")

	errRSASize = fmt.Errorf("must have %d to %d bits if it is an RSA key", minRSABits, maxRSABits)
)

type block struct{ label, body string }

func findBlocks(text string) []block {
	var blocks []block
	for _, match := range blockPattern.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{label: strings.Join(strings.Fields(match[1]), " "), body: match[2]})
	}
	return blocks
}

// decode returns the first ASN.1 value of the body. OpenSSL appends trust settings to that of a TRUSTED CERTIFICATE.
func (b block) decode() ([]byte, error) {
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(lineEndEscapes.Replace(b.body)), ""))
	if err != nil {
		return nil, err
	}
	var value asn1.RawValue
	_, err = asn1.Unmarshal(der, &value)
	return value.FullBytes, err
}

// ParseCertificates returns the distinct certificates in text, of which there must be at least one.
func ParseCertificates(text string) ([]*x509.Certificate, error) {
	blocks := findBlocks(text)
	if len(blocks) != strings.Count(text, "-----BEGIN") {
		return nil, errors.New("is incomplete: it has a BEGIN line without an END line")
	}
	var certificates []*x509.Certificate
	totalBytes := 0
	for _, b := range blocks {
		if !strings.HasSuffix(b.label, "CERTIFICATE") {
			continue
		}
		der, err := b.decode()
		if err != nil {
			return nil, fmt.Errorf("has damaged base64 or ASN.1 in certificate %d", len(certificates)+1)
		}
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("has invalid X.509 in certificate %d", len(certificates)+1)
		}
		if !slices.ContainsFunc(certificates, certificate.Equal) {
			certificates, totalBytes = append(certificates, certificate), totalBytes+len(der)
		}
		if len(certificates) > maxCertificateCount || totalBytes > maxCertificateBytes {
			return nil, fmt.Errorf("may hold at most %d certificates, of %d bytes in all", maxCertificateCount, maxCertificateBytes)
		}
	}
	if certificates == nil {
		return nil, errors.New("must be PEM, from -----BEGIN CERTIFICATE----- to -----END CERTIFICATE-----")
	}
	return certificates, nil
}

// ParsePrivateKey returns the first private key in text: RSA, ECDSA or Ed25519, as PKCS #8, PKCS #1 or SEC 1.
func ParsePrivateKey(text string) (crypto.Signer, error) {
	blocks := findBlocks(text)
	index := slices.IndexFunc(blocks, func(b block) bool { return strings.HasSuffix(b.label, "PRIVATE KEY") })
	if index < 0 {
		return nil, errors.New("must be PEM, from -----BEGIN PRIVATE KEY----- to -----END PRIVATE KEY-----")
	}
	if b := blocks[index]; b.label == "ENCRYPTED PRIVATE KEY" || strings.Contains(b.body, "DEK-Info:") {
		return nil, errors.New("is protected by a passphrase; remove it with: openssl pkey -in key.pem -out plain.pem")
	}
	der, _ := blocks[index].decode() // parseKey refuses nil
	if len(der) > maxKeyBytes {
		return nil, errRSASize
	}
	signer, ok := parseKey(der).(crypto.Signer)
	if !ok {
		return nil, errors.New("is damaged, or is not an RSA, ECDSA or Ed25519 key in PKCS #8, PKCS #1 or SEC 1 format")
	}
	if key, ok := signer.(*rsa.PrivateKey); ok && (key.N.BitLen() < minRSABits || key.N.BitLen() > maxRSABits) {
		return nil, errRSASize
	}
	return signer, nil
}

func parseKey(der []byte) any {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key
	}
	return nil
}

// EncodeCertificates returns canonical PEM.
func EncodeCertificates(certificates []*x509.Certificate) string {
	var text strings.Builder
	for _, certificate := range certificates {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	return text.String()
}

// EncodePrivateKey returns canonical PEM of PKCS #8.
func EncodePrivateKey(key crypto.Signer) (string, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", errors.New("cannot be encoded as PKCS #8")
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), nil
}
