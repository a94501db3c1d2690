package redact

import (
	"slices"
	"strings"
)

const (
	// minKnown: masking a shorter value would hide common words and tell what the value is.
	minKnown = 4
	// knownStart is how much of a known secret gives it away, when the rest is cut off or escaped.
	knownStart = 16
	// maxOverlap bounds how far two matches of one secret may overlap, so that repetitive text takes linear time.
	maxOverlap = 64
	// minOpaque is the length of 128 bits in hex.
	minOpaque = 32
	// minToken keeps words such as "sk-SK" and "Basic auth" readable.
	minToken = 12
)

var (
	secretNames    = []string{"key", "sig", "auth"}
	secretEndings  = []string{"token", "secret", "password", "apikey", "accesskey", "signature", "credential", "authorization"}
	responseNames  = []string{"cookie", "passwd", "privatekey", "secretkey", "signingkey", "credentials", "sessionid"}
	headerNames    = []string{"cookie2", "auth", "key", "session", "jwt", "authenticationinfo"}
	tokenPrefixes  = []string{"whsec_", "whsk_", "hwk_", "sk_", "sk-", "rk_", "ghp_", "gho_", "ghs_", "github_pat_", "xox", "AKIA", "eyJ"}
	publicPrefixes = []string{"evt_", "del_", "whe_", "req_", "op_"}
)

// IsSecretName reports whether a parameter of this name carries a credential.
func IsSecretName(name string) bool { return isSecretName(name, nil) }

func isSecretName(name string, moreEndings []string) bool {
	var room [32]byte
	folded := room[:0]
	for _, c := range []byte(strings.ToLower(name)) {
		if c != '-' && c != '_' {
			folded = append(folded, c)
		}
	}
	name = string(folded)
	endsIn := func(ending string) bool { return strings.HasSuffix(name, ending) }
	return slices.Contains(secretNames, name) || slices.ContainsFunc(secretEndings, endsIn) || slices.ContainsFunc(moreEndings, endsIn)
}

// appendKnown finds the secrets in text, with or without a prefix such as "whsec_" or "Bearer ".
func appendKnown(hidden []span, text string, secrets []string) []span {
	for _, secret := range secrets {
		hidden = appendOccurrences(hidden, text, secret)
		if bare := secret[strings.IndexAny(secret, "_ ")+1:]; len(bare) < len(secret) && len(bare) >= minToken {
			hidden = appendOccurrences(hidden, text, bare)
		}
	}
	return hidden
}

func appendOccurrences(hidden []span, text, secret string) []span {
	if len(secret) < minKnown {
		return hidden
	}
	start := secret[:min(len(secret), knownStart)]
	for from := 0; from < len(text); from++ {
		skip := strings.Index(text[from:], start)
		if skip < 0 {
			break
		}
		from += skip
		to := from + len(start)
		for to < len(text) && to-from < len(secret) && text[to] == secret[to-from] {
			to++
		}
		hidden = append(hidden, span{from, to})
		from = max(from, to-maxOverlap)
	}
	return hidden
}

// appendSuspects finds what looks like a secret, in one pass over the words. Regular expressions would cost more than
// the rest of a delivery.
func appendSuspects(hidden []span, text string) []span {
	for at := 0; at < min(len(text), MaxBytes); at++ {
		end := skipWhile(text, at, isWordByte)
		if end == at {
			continue
		}
		if looksLikeToken(text[at:end]) {
			hidden = append(hidden, span{at, skipWhile(text, end, isTokenByte)})
		}
		if value := secretAfter(text, text[at:end], end); value.to > value.from {
			if isProse(text, at, value) {
				hidden = appendGeneratedWords(hidden, text, value)
			} else {
				hidden = append(hidden, value)
				end = value.to - 1
			}
		}
		at = end
	}
	return hidden
}

func looksLikeToken(word string) bool {
	if len(word) < minToken {
		return false
	}
	startsWith := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
	if slices.ContainsFunc(tokenPrefixes, startsWith) {
		return true
	}
	// A UUID names a request far more often than it is a key.
	isUUID := len(word) == 36 && strings.Count(word, "-") == 4
	return len(word) >= minOpaque && !isUUID && !slices.ContainsFunc(publicPrefixes, startsWith) && isOpaque(word)
}

// isOpaque tells generated text, where digits and letters mix, from names and paths.
func isOpaque(word string) bool {
	changes := 0
	for i := 1; i < len(word); i++ {
		if a, b := word[i-1], word[i]; isDigit(a) && isLetter(b) || isLetter(a) && isDigit(b) {
			changes++
		}
	}
	return changes >= 3
}

// secretAfter returns what the word that ends at end announces as secret: the credentials of an authorization scheme,
// the userinfo of a URL, or the value of a secret name.
func secretAfter(text, word string, end int) span {
	rest := text[end:]
	switch {
	case strings.HasPrefix(rest, " ") && (strings.EqualFold(word, "bearer") || strings.EqualFold(word, "basic")):
		to := skipWhile(text, end+1, isTokenByte)
		if token := text[end+1 : to]; len(token) >= minToken && !isPlainWord(token) {
			return span{end + 1, to}
		}
		return span{}
	case strings.HasPrefix(rest, "://"):
		from := end + len("://")
		host := text[from:skipWhile(text, from, func(c byte) bool { return c > ' ' && c != '/' && c != '"' })]
		return span{from, from + max(strings.LastIndexByte(host, '@'), 0)}
	}
	separator := skipWhile(text, end, isPadding)
	if separator == len(text) || text[separator] != ':' && text[separator] != '=' || !isSecretName(word, responseNames) {
		return span{}
	}
	return valueAt(text, skipWhile(text, separator+1, func(c byte) bool { return c == ' ' || c == '>' || c == '[' || c == '\\' }))
}

// valueAt returns a quoted value without its quotes, or else all up to the end of the line or parameter.
func valueAt(text string, from int) span {
	if from == len(text) || text[from] != '"' && text[from] != '\'' {
		return span{from, skipWhile(text, from, func(c byte) bool { return strings.IndexByte("\r\n\"&<{}", c) < 0 })}
	}
	to := from + 1
	for ; to < len(text) && text[to] != text[from]; to++ {
		if text[to] == '\\' {
			to++
		}
	}
	return span{from + 1, min(to, len(text))}
}

func skipWhile(text string, at int, keep func(byte) bool) int {
	for at < len(text) && keep(text[at]) {
		at++
	}
	return at
}

func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isLetter(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isPadding(c byte) bool { return c == ' ' || c == '"' || c == '\'' || c == '\\' }

func isWordByte(c byte) bool {
	return isLetter(c) || isDigit(c) || c == '_' || c == '-' || c == '+' || c == '/'
}

func isTokenByte(c byte) bool { return isWordByte(c) || c == '=' || c == '.' || c == '%' || c == '~' }
