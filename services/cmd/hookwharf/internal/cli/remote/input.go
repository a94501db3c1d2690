package remote

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hookwharf/hookwharf/pkg/event"
)

const (
	byteOrderMark = "\uFEFF"
	// maxLine is the largest event, with room for its other fields.
	maxLine = event.MaxData + 64<<10
)

// readArgument returns text, or for @FILE the file's content without its last line end. @- is standard input.
func readArgument(text string, stdin io.Reader) (string, error) {
	path, ok := strings.CutPrefix(text, "@")
	if !ok {
		return text, nil
	}
	file, err := open(path, stdin)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(decodeText(file), maxLine+1))
	if len(content) > maxLine {
		return "", fmt.Errorf("%s is larger than %d bytes", path, maxLine)
	}
	return strings.TrimRight(string(content), "\r\n"), err
}

func readJSON(argument string, stdin io.Reader) (string, error) {
	text, err := readArgument(argument, stdin)
	if err != nil || event.ValidJSON([]byte(text)) {
		return text, err
	}
	path, isFile := strings.CutPrefix(argument, "@")
	if !isFile {
		return "", errors.New("must be one JSON value in UTF-8, or @FILE")
	}
	broken := 0
	err = json.Unmarshal([]byte(text), new(jsontext.Value), jsontext.AllowDuplicateNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		broken = int(syntax.ByteOffset)
	}
	return "", fmt.Errorf("%s is not one JSON value in UTF-8: it breaks at line %d", path, 1+strings.Count(text[:broken], "\n"))
}

// decodeText converts input to UTF-8 by its byte order mark, if it has one. Windows PowerShell writes UTF-16.
func decodeText(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// open reads a file that the user named; - is standard input.
func open(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}
