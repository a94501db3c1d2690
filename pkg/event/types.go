package event

import "strings"

// TypeRule states ValidType in words. It follows a field's name in an error message.
const TypeRule = "must be a dotted name such as invoice.paid or orders/create, of at most 255 of A-Z a-z 0-9 _ - . / :"

// ValidType reports whether name is an event type: at most MaxText bytes that match
//
//	^[A-Za-z0-9_-]+(([.]|[/:]+)[A-Za-z0-9_-]+)*$
//
// That is, words joined by one dot or by a run of slashes and colons: invoice.paid, orders/create, jira:issue_updated,
// Billing::Paid, https://example.com/events/created.
func ValidType(name string) bool {
	if name == "" || len(name) > MaxText || !isWordByte(name[0]) || !isWordByte(name[len(name)-1]) {
		return false
	}
	for i := 1; i < len(name)-1; i++ {
		switch c := name[i]; {
		case c == '.' && (!isWordByte(name[i-1]) || !isWordByte(name[i+1])):
			return false
		case !isWordByte(c) && !IsTypeSeparator(c):
			return false
		}
	}
	return true
}

// ValidPattern reports whether pattern is an event type, "*", or the prefix of a type up to a separator followed by
// "*": invoice.*, orders/*, jira:*.
func ValidPattern(pattern string) bool {
	prefix, hasWildcard := strings.CutSuffix(pattern, "*")
	if !hasWildcard {
		return ValidType(pattern)
	}
	stem := strings.TrimRight(prefix, "/:")
	if stem == prefix {
		stem = strings.TrimSuffix(prefix, ".")
	}
	return prefix == "" || stem != prefix && len(prefix) <= MaxText+1 && ValidType(stem)
}

// IsTypeSeparator reports whether c separates the words of an event type.
func IsTypeSeparator(c byte) bool { return c == '.' || c == '/' || c == ':' }

func isWordByte(c byte) bool { return c != '.' && isNameRune(rune(c)) }

// IDFromNumber returns the team_id or connection_id that a JSON number stands for: its own text, provided that it
// matches ^-?[0-9]+$. A fraction or an exponent is refused. The id then passes the same checks as one given as a string.
func IDFromNumber(number string) (id string, ok bool) {
	digits := strings.TrimPrefix(number, "-")
	return number, digits != "" && strings.Trim(digits, "0123456789") == ""
}
