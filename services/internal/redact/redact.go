// Package redact turns the start of a receiver's response into text that is safe to store and to show.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxBytes bounds a preview.
const MaxBytes = 2048

// Mask stands where a secret was.
const Mask = "[redacted]"

// span is the part text[from:to] of a response.
type span struct{ from, to int }

// Redact returns at most MaxBytes of valid UTF-8 from the start of body. The given secrets and whatever looks like
// one are masked, and control characters become spaces. Pass more than MaxBytes of a long body, so that a secret which
// lies across the cut is recognized.
func Redact(body []byte, secrets []string) string {
	if len(body) == 0 {
		return ""
	}
	text := string(body)
	hidden := appendSuspects(appendKnown(nil, text, secrets), text)
	return cut(printable(mask(cut(text), hidden)))
}

// MaskSecrets masks the given secrets in text, and changes nothing else.
func MaskSecrets(text string, secrets []string) string {
	return mask(text, appendKnown(nil, text, secrets))
}

// RedactHeader is Redact for the value of the response header name. A cookie or a credential is masked entirely.
func RedactHeader(name, value string, secrets []string) string {
	if isSecretName(name, responseNames) || isSecretName(name, headerNames) {
		return Mask
	}
	// A request or trace id looks like a generated secret, and the receiver's owner needs it to find the request.
	if lower := strings.ToLower(name); strings.HasSuffix(lower, "id") || lower == "traceparent" {
		return cut(printable(MaskSecrets(value, secrets)))
	}
	return Redact([]byte(value), secrets)
}

func mask(text string, hidden []span) string {
	if len(hidden) == 0 {
		return text
	}
	slices.SortFunc(hidden, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for i, s := range hidden {
		if s.from >= len(text) {
			break
		}
		if i == 0 || s.from > done {
			out.WriteString(text[done:s.from])
			out.WriteString(Mask)
		}
		done = min(max(done, s.to), len(text))
	}
	out.WriteString(text[done:])
	return out.String()
}

// printable replaces and never drops, since dropping could join the pieces of a secret. Map also replaces bad UTF-8.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
}

// cut shortens text to MaxBytes without splitting a character.
func cut(text string) string {
	if len(text) <= MaxBytes {
		return text
	}
	end := MaxBytes
	for end > MaxBytes-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
