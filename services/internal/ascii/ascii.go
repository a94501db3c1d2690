// Package ascii tells which text can travel in an HTTP header or as gRPC metadata.
package ascii

import "strings"

// Printable reports whether text is made of the characters from space to ~.
func Printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// Visible is Printable without the space.
func Visible(text string) bool { return Printable(text) && !strings.Contains(text, " ") }
