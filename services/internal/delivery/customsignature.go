package delivery

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // HMAC-SHA1 is what some receivers verify
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
)

const (
	minCustomSecretLength = 8
	maxCustomSecretLength = 256

	bodyPlaceholder      = "{body}"
	signaturePlaceholder = "{signature}"
	idPlaceholder        = "{id}"
	timestampPlaceholder = "{timestamp}"
)

var (
	placeholderPattern = regexp.MustCompile(`\{\w+\}`)
	hashByAlgorithm    = map[string]func() hash.Hash{"sha256": sha256.New, "sha512": sha512.New, "sha1": sha1.New}
)

// CustomSignature is an additional HMAC header, in the format of another sender.
type CustomSignature struct {
	Header    string `json:"header"`
	Secret    string `json:"secret,omitzero" encrypted:"write-only"`
	Algorithm string `json:"algorithm" default:"sha256" choices:"sha256,sha512,sha1"`
	Encoding  string `json:"encoding" default:"hex" choices:"hex,base64"`
	// Content is the template of the signed bytes, and Value that of the header's value.
	Content string `json:"content" default:"{body}" maxlength:"256"`
	Value   string `json:"value" default:"{signature}" maxlength:"256"`
}

// Normalize implements Normalizer.
func (c *CustomSignature) Normalize() *event.FieldError {
	c.Header, c.Value = strings.TrimSpace(c.Header), strings.TrimSpace(c.Value)
	if c.Header == "" {
		return event.Invalid("header", "is required")
	}
	if invalid := ValidateHeaderName("header", c.Header); invalid != nil {
		return invalid
	}
	if length := utf8.RuneCountInString(c.Secret); length < minCustomSecretLength || length > maxCustomSecretLength {
		return event.Invalid("secret", "is required, and must be %d to %d characters", minCustomSecretLength, maxCustomSecretLength)
	}
	if !ascii.Printable(c.Value) {
		return event.Invalid("value", "must be printable ASCII")
	}
	if invalid := validateTemplate("content", c.Content, bodyPlaceholder); invalid != nil {
		return invalid
	}
	return validateTemplate("value", c.Value, signaturePlaceholder)
}

// validateTemplate requires exactly one occurrence of required, which for {body} also bounds the cost of signing.
func validateTemplate(field, template, required string) *event.FieldError {
	for _, placeholder := range placeholderPattern.FindAllString(template, -1) {
		if placeholder != required && placeholder != idPlaceholder && placeholder != timestampPlaceholder {
			return event.Invalid(field, "holds %s; its placeholders are %s, %s and %s", placeholder, required, idPlaceholder, timestampPlaceholder)
		}
	}
	if strings.Count(template, required) != 1 {
		return event.Invalid(field, "must hold %s exactly once", required)
	}
	return nil
}

// Sign returns the header's value. The HMAC key is the secret's own characters.
func (c *CustomSignature) Sign(id, timestamp string, body []byte) string {
	expand := func(template string) string {
		return strings.ReplaceAll(strings.ReplaceAll(template, idPlaceholder, id), timestampPlaceholder, timestamp)
	}
	prefix, suffix, _ := strings.Cut(c.Content, bodyPlaceholder)
	mac := hmac.New(hashByAlgorithm[c.Algorithm], []byte(c.Secret))
	mac.Write([]byte(expand(prefix)))
	mac.Write(body)
	mac.Write([]byte(expand(suffix)))
	encode := hex.EncodeToString
	if c.Encoding == "base64" {
		encode = base64.StdEncoding.EncodeToString
	}
	return strings.Replace(expand(c.Value), signaturePlaceholder, encode(mac.Sum(nil)), 1)
}
