package webhook

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// Prefixes of Standard Webhooks keys. Base64 follows each.
const (
	SecretPrefix     = "whsec_" // an HMAC secret, shared with the receiver
	SigningKeyPrefix = "whsk_"  // an Ed25519 private key
	PublicKeyPrefix  = "whpk_"  // the Ed25519 key that the receiver holds
)

// The lengths of an HMAC secret, in bytes. Standard Webhooks asks for 24 to 64; other senders issue 16 to 75.
const (
	minSecretBytes = 16
	maxSecretBytes = 75
	newSecretBytes = 32
)

// No error quotes a key.
var (
	errNotSecret     = errors.New("a secret is " + SecretPrefix + " followed by base64")
	errNotSigningKey = errors.New("a signing key is " + SigningKeyPrefix + " followed by the base64 of an Ed25519 seed (32 bytes) or key pair (64 bytes)")
	errNotPublicKey  = errors.New("a public key is " + PublicKeyPrefix + " followed by the base64 of 32 bytes")
)

// NewSecret makes a random HMAC secret. It serves every profile.
func NewSecret() string {
	return SecretPrefix + base64.StdEncoding.EncodeToString(random(newSecretBytes))
}

// NewSigningKey makes a random Ed25519 signing key. PublicKey gives its other half.
func NewSigningKey() string {
	return SigningKeyPrefix + base64.StdEncoding.EncodeToString(ed25519.NewKeyFromSeed(random(ed25519.SeedSize)))
}

// PublicKey returns the whpk_ key that verifies what a whsk_ key signs.
func PublicKey(signingKey string) (string, error) {
	key, err := parseSigningKey(signingKey)
	if err != nil {
		return "", err
	}
	return PublicKeyPrefix + base64.StdEncoding.EncodeToString(key[ed25519.SeedSize:]), nil
}

// CheckSecret says why a whsec_ secret or whsk_ key that was made elsewhere is not fit to sign with.
func CheckSecret(secret string) error {
	if strings.HasPrefix(secret, SigningKeyPrefix) {
		key, err := parseSigningKey(secret)
		if err == nil && !key.Equal(ed25519.NewKeyFromSeed(key.Seed())) {
			return errors.New("the signing key's public half does not belong to its seed")
		}
		return err
	}
	key, err := parseSecret(secret)
	if err == nil && (len(key) < minSecretBytes || len(key) > maxSecretBytes) {
		return fmt.Errorf("a secret holds %d to %d bytes, and this one holds %d", minSecretBytes, maxSecretBytes, len(key))
	}
	return err
}

func parseSecret(text string) ([]byte, error) {
	key := decodeKey(SecretPrefix, text)
	if len(key) == 0 {
		return nil, errNotSecret
	}
	return key, nil
}

func parseSigningKey(text string) (ed25519.PrivateKey, error) {
	switch key := decodeKey(SigningKeyPrefix, text); len(key) {
	case ed25519.SeedSize:
		return ed25519.NewKeyFromSeed(key), nil
	case ed25519.PrivateKeySize:
		return key, nil
	}
	return nil, errNotSigningKey
}

func parsePublicKey(text string) (ed25519.PublicKey, error) {
	key := decodeKey(PublicKeyPrefix, text)
	if len(key) != ed25519.PublicKeySize {
		return nil, errNotPublicKey
	}
	return key, nil
}

// decodeKey returns nil for anything but prefix and base64, whose padding is optional. The decoder alone would skip
// line breaks.
func decodeKey(prefix, text string) []byte {
	encoded, found := strings.CutPrefix(text, prefix)
	encoded = strings.TrimSuffix(strings.TrimSuffix(encoded, "="), "=")
	key, err := base64.RawStdEncoding.DecodeString(encoded)
	if !found || err != nil || base64.RawStdEncoding.EncodedLen(len(key)) != len(encoded) {
		return nil
	}
	return key
}

func random(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b) // it never fails
	return b
}
