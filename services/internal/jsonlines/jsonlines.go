// Package jsonlines splits a file of JSON objects into its lines.
package jsonlines

import (
	"bufio"
	"bytes"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewScanner returns a scanner of lines of at most maxLineBytes. The input is UTF-8, or UTF-16 with a byte order mark.
// Lines end in LF, CRLF or CR.
func NewScanner(input io.Reader, maxLineBytes int) *bufio.Scanner {
	scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, 256<<10), maxLineBytes)
	scanner.Split(splitLine)
	return scanner
}

// splitLine takes a lone CR for a line end only between two objects, because elsewhere it is a payload's whitespace.
func splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance > 0 {
		data = data[:advance]
	}
	if index := bytes.Index(data, []byte("}\r{")); index >= 0 {
		return index + len("}\r"), data[:index+len("}")], nil
	}
	return advance, line, err
}

var exportedNumberPattern = regexp.MustCompile(`^(?:(-?\d+)\.0+|"(-?\d+)(?:\.0+)?"|"(-?\d+\.\d+)")$`)

// NormalizeNumber returns a JSON value without the quotes or the zero fraction that exports add to a number: 7 for "7"
// and for 7.0. It returns any other value unchanged.
func NormalizeNumber(value []byte) []byte {
	return exportedNumberPattern.ReplaceAll(value, []byte("${1}${2}${3}"))
}
