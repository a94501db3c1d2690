package remote

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// fieldFlag is the flag for one field of a request, or of the object parent in it.
type fieldFlag struct {
	parent, field protoreflect.FieldDescriptor
	given         []string
}

// secretFields can be read from a file, which keeps them out of the shell's history and the process list.
var secretFields = []protoreflect.Name{"secret", "password", "client_secret"}

var pemFields = []protoreflect.Name{"client_certificate", "client_key", "ca_certificate"}

func (f *fieldFlag) getName() string {
	if f.parent == nil || isFilter(f.parent) {
		return flagName(f.field)
	}
	return flagName(f.parent) + "-" + flagName(f.field)
}

func (f *fieldFlag) String() string { return "" }

func (f *fieldFlag) Set(text string) error {
	if kind := f.Type(); f.given != nil && kind != "list" && kind != "name=value" {
		return errors.New("it is given twice")
	}
	f.given = append(f.given, text)
	return nil
}

// Type names the flag's value in help, and decides how it is read.
func (f *fieldFlag) Type() string {
	content := restjson.Content(f.field)
	switch {
	case content.IsMap():
		return "name=value"
	case !restjson.TakesText(f.field) || content.Kind() == protoreflect.BytesKind:
		return "json"
	case content.IsList():
		return "list"
	case content.Message() != nil:
		return "time"
	case content.Kind() == protoreflect.BoolKind:
		return "bool"
	case slices.Contains(secretFields, content.Name()):
		return "secret"
	case slices.Contains(pemFields, content.Name()):
		return "pem"
	case content.Kind() == protoreflect.StringKind:
		return "string"
	default:
		return "number"
	}
}

func (f *fieldFlag) hint() string {
	switch {
	case f.Type() == "json" || f.Type() == "secret" || f.Type() == "pem":
		return "@FILE reads it from a file."
	case f.Type() == "time" && f.looksAhead():
		return "A date, a time with its zone, or how long from now: 90m, 30d."
	case f.Type() == "time":
		return "A date, a time with its zone, or how long ago: 90m, 7d."
	default:
		return ""
	}
}

func (f *fieldFlag) looksAhead() bool { return f.field.Name() == "expires_at" }

// json spells what was given as the field's JSON value.
func (f *fieldFlag) json(stdin io.Reader) (string, error) {
	switch f.Type() {
	case "json":
		return readJSON(f.given[0], stdin)
	case "pem":
		// A comment around the blocks may be in any encoding, and the service reports a binary file as not PEM.
		text, err := readArgument(f.given[0], stdin)
		return quote(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?")), err
	case "secret":
		text, err := readArgument(f.given[0], stdin)
		// A password's spaces are part of it.
		if f.field.Name() != "password" {
			text = strings.TrimSpace(text)
		}
		return quote(text), err
	case "time":
		return quote(absoluteTime(f.given[0], f.looksAhead())), nil
	case "list":
		var items []string
		for item := range strings.SplitSeq(strings.Join(f.given, ","), ",") {
			if item = strings.TrimSpace(item); item != "" && item != "[]" {
				items = append(items, f.scalar(item))
			}
		}
		return "[" + strings.Join(items, ",") + "]", nil
	case "name=value":
		var members []string
		for _, pair := range f.given {
			name, value, ok := strings.Cut(pair, "=")
			if !ok {
				return "", errors.New("must be name=value")
			}
			members = append(members, member(name, quote(value)))
		}
		return object(members), nil
	default:
		return f.scalar(f.given[0]), nil
	}
}

// scalar quotes whatever is not a literal of the field's type, for restjson to take or to refuse by name.
func (f *fieldFlag) scalar(text string) string {
	if restjson.Content(f.field).Kind() != protoreflect.StringKind && event.ValidJSON([]byte(text)) {
		return text
	}
	return quote(text)
}

// absoluteTime turns a span such as 90m or 7d into the time that far from now, and leaves anything else as it is.
func absoluteTime(text string, ahead bool) string {
	span, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		span = time.Duration(count) * 24 * time.Hour //nolint:gosec // 16 bits
	}
	if err != nil || span < 0 {
		return text
	}
	if !ahead {
		span = -span
	}
	return time.Now().Add(span).UTC().Format(time.RFC3339Nano)
}

// quote spells text as a JSON string. What is not UTF-8 becomes a lone surrogate, which restjson refuses by name.
func quote(text string) string {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return `"\ud800"`
	}
	return string(quoted)
}

func member(name, value string) string { return quote(name) + ":" + value }

func object(members []string) string { return "{" + strings.Join(members, ",") + "}" }
