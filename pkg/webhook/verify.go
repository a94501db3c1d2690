package webhook

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Defaults of a Verifier.
const (
	DefaultTolerance = 5 * time.Minute
	// DefaultMaxBody is the largest body that any profile sends.
	DefaultMaxBody = 1 << 20
)

// The limits bound the work that one request can ask for. Later signatures are ignored.
const (
	// maxLiveSecrets is the most secrets that an endpoint can sign with at once.
	maxLiveSecrets = 64
	// maxSignatures allows for v2a and v1a under each.
	maxSignatures = 2 * maxLiveSecrets
)

// Why a request is refused. Test for them with errors.Is.
var (
	ErrMalformed = errors.New("malformed webhook")
	ErrSignature = errors.New("no signature matches a key")
	ErrTimestamp = errors.New("the timestamp is outside the tolerance")
)

var errNoKey = errors.New("a verifier needs at least one key, and none may be empty")

// Message is a webhook whose signature holds. Every field is covered by that signature.
type Message struct {
	// ID is the same on every retry and replay: deduplicate by it.
	ID string
	// SignedAt is the time of this attempt. It is zero for chorus, which signs once for all attempts.
	SignedAt time.Time
	Body     []byte
}

// Verifier checks one profile's requests against one or more keys: hold the old and the new during a rotation. Set its
// fields before its first use; from then on it is safe for concurrent use.
type Verifier struct {
	// Tolerance is how far a signed timestamp may be from Now, either way.
	Tolerance time.Duration
	// MaxBody bounds what VerifyRequest and Middleware read, in bytes.
	MaxBody int64
	Now     func() time.Time

	check func(header http.Header, body []byte) (Message, error)
}

func newVerifier(keys []string, check func(http.Header, []byte) (Message, error)) (*Verifier, error) {
	if len(keys) == 0 || slices.Contains(keys, "") {
		return nil, errNoKey
	}
	return &Verifier{Tolerance: DefaultTolerance, MaxBody: DefaultMaxBody, Now: time.Now, check: check}, nil
}

// Verify checks a request's headers against its body, which must be the bytes as they came. Signatures are compared in
// constant time.
func (v *Verifier) Verify(header http.Header, body []byte) (Message, error) {
	message, err := v.check(header, body)
	if err != nil {
		return Message{}, err
	}
	if skew := v.Now().Sub(message.SignedAt).Abs(); !message.SignedAt.IsZero() && skew > v.Tolerance {
		return Message{}, fmt.Errorf("%w: it is %s from this clock", ErrTimestamp, skew.Round(time.Second))
	}
	message.Body = body
	return message, nil
}

// NewStandard verifies the standard profile with whsec_ secrets and whpk_ public keys. It reads the webhook- headers,
// or else the svix- ones. With a public key it checks v1a; NewStandardForEndpoint checks v2a.
func NewStandard(keys ...string) (*Verifier, error) { return newStandard("", keys) }

// NewStandardForEndpoint is NewStandard for a receiver that knows its endpoint's id. With a public key it checks v2a
// alone, so a request that the same key signed for another endpoint is refused.
func NewStandardForEndpoint(endpointID string, keys ...string) (*Verifier, error) {
	if endpointID == "" || strings.Contains(endpointID, ".") {
		return nil, errors.New("endpointID may not be empty or contain a dot")
	}
	return newStandard(endpointID, keys)
}

func newStandard(endpointID string, keys []string) (*Verifier, error) {
	parsed := standardKeys{endpointID: endpointID}
	verifier, err := newVerifier(keys, parsed.check)
	for i := 0; err == nil && i < len(keys); i++ {
		if err = parsed.add(keys[i]); err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
	}
	return verifier, err
}

type standardKeys struct {
	endpointID string // empty for v1a
	secrets    [][]byte
	public     []ed25519.PublicKey
}

func (k *standardKeys) add(text string) error {
	if strings.HasPrefix(text, PublicKeyPrefix) {
		key, err := parsePublicKey(text)
		k.public = append(k.public, key)
		return err
	}
	key, err := parseSecret(text)
	k.secrets = append(k.secrets, key)
	return err
}

func (k *standardKeys) check(header http.Header, body []byte) (Message, error) {
	prefix := "webhook-"
	if header.Get("Webhook-Signature") == "" && header.Get("Svix-Signature") != "" {
		prefix = "svix-"
	}
	id, idErr := required(header, prefix+"id")
	signedAt, timeErr := timestamp(header, prefix+"timestamp")
	list, listErr := required(header, prefix+"signature")
	if err := cmp.Or(idErr, timeErr, listErr); err != nil {
		return Message{}, err
	}
	given := entries(list)
	for _, key := range k.secrets {
		if anyEqual(given, hmacVersion+base64.StdEncoding.EncodeToString(digest(key, standardPreamble(id, signedAt), body))) {
			return Message{ID: id, SignedAt: signedAt}, nil
		}
	}
	if len(k.public) > 0 && k.verifyAsymmetric(given, id, signedAt, body) {
		return Message{ID: id, SignedAt: signedAt}, nil
	}
	return Message{}, ErrSignature
}

func (k *standardKeys) verifyAsymmetric(given []string, id string, signedAt time.Time, body []byte) bool {
	version, content := endpointVersion, []byte(nil)
	if k.endpointID == "" {
		version, content = ed25519Version, append(standardPreamble(id, signedAt), body...)
	} else {
		content = hashForEndpoint(k.endpointID, id, signedAt, body)
	}
	given = slices.DeleteFunc(given, func(entry string) bool { return !strings.HasPrefix(entry, version) })
	for _, entry := range given[:min(len(given), maxLiveSecrets)] {
		signature := decodeKey(version, entry)
		if slices.ContainsFunc(k.public, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, content, signature) }) {
			return true
		}
	}
	return false
}

// NewChorus verifies the chorus profile. Its signature has no timestamp, so only deduplication stops a copied request.
func NewChorus(secrets ...string) (*Verifier, error) {
	secrets = slices.Clone(secrets)
	return newVerifier(secrets, func(header http.Header, body []byte) (Message, error) {
		given, err := required(header, "X-Hub-Signature-256")
		if err != nil {
			return Message{}, err
		}
		if !slices.ContainsFunc(secrets, func(secret string) bool { return anyEqual([]string{given}, SignChorus(secret, body)) }) {
			return Message{}, ErrSignature
		}
		id, err := bodyField(body, "delivery_id")
		return Message{ID: id}, err
	})
}

// NewChab verifies the chab profile. During a rotation either secret is enough, since the other's signature comes in
// Chab-Signature-Overlap.
func NewChab(secrets ...string) (*Verifier, error) {
	secrets = slices.Clone(secrets)
	return newVerifier(secrets, func(header http.Header, body []byte) (Message, error) {
		signedAt, timeErr := timestamp(header, "Chab-Timestamp")
		signature, signatureErr := required(header, "Chab-Signature")
		if err := cmp.Or(timeErr, signatureErr); err != nil {
			return Message{}, err
		}
		given := entries(strings.ReplaceAll(signature+" "+strings.Join(header.Values("Chab-Signature-Overlap"), " "), ",", " "))
		for i, entry := range given {
			_, given[i], _ = strings.Cut(entry, "=")
		}
		if !slices.ContainsFunc(secrets, func(secret string) bool { return anyEqual(given, SignChab(secret, signedAt, body)) }) {
			return Message{}, ErrSignature
		}
		id, err := bodyField(body, "id")
		return Message{ID: id, SignedAt: signedAt}, err
	})
}

func required(header http.Header, name string) (string, error) {
	value := header.Get(name)
	if value == "" {
		return "", fmt.Errorf("%w: it has no %s header", ErrMalformed, name)
	}
	return value, nil
}

func timestamp(header http.Header, name string) (time.Time, error) {
	text, err := required(header, name)
	if err != nil {
		return time.Time{}, err
	}
	seconds, err := strconv.ParseUint(text, 10, 40)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w: its %s header is not a count of seconds", ErrMalformed, name)
	}
	return time.Unix(int64(seconds), 0), nil
}

func entries(list string) []string {
	var found []string
	for entry := range strings.FieldsSeq(list) {
		if found = append(found, entry); len(found) == maxSignatures {
			break
		}
	}
	return found
}

func anyEqual(given []string, expected string) bool {
	return slices.ContainsFunc(given, func(entry string) bool { return hmac.Equal([]byte(entry), []byte(expected)) })
}

// bodyField reads an id from the body, since the header that repeats it is not signed.
func bodyField(body []byte, name string) (string, error) {
	var (
		fields map[string]json.RawMessage
		value  string
	)
	if json.Unmarshal(body, &fields) != nil || json.Unmarshal(fields[name], &value) != nil || value == "" {
		return "", fmt.Errorf("%w: its body has no %s", ErrMalformed, name)
	}
	return value, nil
}
