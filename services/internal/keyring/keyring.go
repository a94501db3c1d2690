// Package keyring encrypts what is secret at rest, under keys that can be rotated.
package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const (
	keySize = 32
	idSize  = 4
)

// ErrUnknownKey means that a value was sealed under a key that the ring lacks.
var ErrUnknownKey = errors.New("the database holds secrets that were encrypted under another key; add that key to HOOKWHARF_ENCRYPTION_KEYS")

// Ring seals under its first key and opens under any. A sealed value is the key's id, then AES-256-GCM output.
type Ring struct{ keys []key }

type key struct {
	id   []byte
	aead cipher.AEAD
}

// NewKey returns a fresh key in the form that Parse reads.
func NewKey() string {
	raw := make([]byte, keySize)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// Parse reads a comma-separated list of keys, each 32 bytes in base64.
func Parse(list string) (*Ring, error) {
	ring := &Ring{}
	for i, text := range strings.Split(list, ",") {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil || len(raw) != keySize {
			return nil, fmt.Errorf("encryption key %d is not %d bytes in base64", i+1, keySize)
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256(raw)
		ring.keys = append(ring.keys, key{digest[:idSize], aead})
	}
	return ring, nil
}

// CurrentID is the prefix of every value that Seal returns.
func (r *Ring) CurrentID() []byte { return r.keys[0].id }

// Seal encrypts plain. The label names the value's place, so that it cannot be opened in another.
func (r *Ring) Seal(label string, plain []byte) []byte {
	current := r.keys[0]
	return current.aead.Seal(bytes.Clone(current.id), nil, plain, []byte(label)) //nolint:gosec // this AEAD draws its own nonce, and takes none
}

// Open is the inverse of Seal.
func (r *Ring) Open(label string, sealed []byte) ([]byte, error) {
	for _, k := range r.keys {
		if text, ok := bytes.CutPrefix(sealed, k.id); ok {
			plain, err := k.aead.Open(nil, nil, text, []byte(label))
			if err != nil {
				return nil, fmt.Errorf("decrypt %s: %w", label, err)
			}
			return plain, nil
		}
	}
	return nil, ErrUnknownKey
}

// SecretLabel is the label of a signing secret.
func SecretLabel(endpoint int64, version int) string {
	return fmt.Sprintf("secret/%d/%d", endpoint, version)
}

// HeadersLabel is the label of an endpoint's custom headers.
func HeadersLabel(endpoint int64) string { return fmt.Sprintf("headers/%d", endpoint) }

// URLLabel is the label of the path and query of an endpoint's URL, in any of its revisions.
func URLLabel(endpoint int64) string { return fmt.Sprintf("url/%d", endpoint) }

// SettingsLabel is the label of an endpoint's encrypted settings.
func SettingsLabel(endpoint int64) string { return fmt.Sprintf("settings/%d", endpoint) }

// ReceiptLabel is the label of a command's receipt.
func ReceiptLabel(actor, command, key string) string {
	return "receipt/" + actor + "/" + command + "/" + key
}

// CheckLabel is the label of installation.sealed_key_check.
const CheckLabel = "key_check"
