package redact

import (
	"regexp"
	"slices"
	"strings"
)

// minGeneratedWord is the length from which a word of a message that is not plain text is treated as a credential.
const minGeneratedWord = 6

var (
	// diagnosticWords occur in error messages about a credential, and rarely in a passphrase.
	diagnosticWords = strings.Fields(`absent bad blank cannot denied does empty error expected expired failed failure
		forbidden found incorrect invalid malformed match matching mismatch missing must no not old required revoked
		unable unauthorized unknown unsupported valid verification wrong`)
	authorizationSchemes = strings.Fields("apikey basic bearer digest key negotiate ntlm oauth token")

	plainWordPattern = regexp.MustCompile(`^(?:\p{Lu}?[\p{Ll}\p{Lo}']{1,19}(?:[-_]\p{Ll}{1,19}){0,3}|\p{Lu}{1,6})$`)
	// technicalTermPattern matches numbers, dates and names such as X-Hub-Signature-256 or HMAC-SHA256.
	technicalTermPattern = regexp.MustCompile(
		`^(?:[-.\d]+(?:T\d+|[Zs]|ms)?|(?:(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,6})[-_.])*(?:(?i:sha|base|ed|hs|rs)?\d{1,5}|[A-Z]?[a-z]{1,14}|[A-Z]{1,6}))$`)
)

// isPlainWord reports whether word, without its punctuation, has the form of a word in a sentence.
func isPlainWord(word string) bool { return plainWordPattern.MatchString(trimPunctuation(word)) }

func trimPunctuation(word string) string { return strings.Trim(word, `.,;:!?()[]'\`) }

// isProse reports whether value, which follows the secret name at text[nameStart], is a message about the credential and
// not the credential, as in "Invalid signature: timestamp too old".
func isProse(text string, nameStart int, value span) bool {
	separator := text[nameStart:value.from]
	if !strings.Contains(separator, ":") || strings.HasSuffix(separator, "://") {
		return false
	}
	words := strings.Fields(text[value.from:value.to])
	if len(words) == 0 || !isPlainWord(words[0]) {
		return false
	}
	isDiagnostic := func(word string) bool {
		return slices.ContainsFunc(strings.Split(strings.ToLower(trimPunctuation(word)), "_"), func(part string) bool {
			return slices.Contains(diagnosticWords, part)
		})
	}
	if slices.Contains(authorizationSchemes, strings.ToLower(words[0])) {
		return len(words) > 2 && isPlainWord(words[1]) && slices.ContainsFunc(words, isDiagnostic) || len(words) == 2 && isDiagnostic(words[1])
	}
	followsWord := nameStart >= 2 && text[nameStart-1] == ' ' && isLetter(text[nameStart-2])
	return slices.ContainsFunc(words, isDiagnostic) || followsWord && len(words) > 2 && isPlainWord(words[1])
}

// appendGeneratedWords finds the words of a message that may be the credential, as in "expected 9f86d081".
func appendGeneratedWords(hidden []span, text string, message span) []span {
	text = text[:message.to]
	for start := message.from; start < len(text); start++ {
		end := skipWhile(text, start, isTokenByte)
		word := strings.TrimRight(text[start:end], ".")
		if len(word) >= minGeneratedWord && !isPlainWord(word) && !technicalTermPattern.MatchString(word) {
			hidden = append(hidden, span{start, start + len(word)})
		}
		start = end
	}
	return hidden
}
