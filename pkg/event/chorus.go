package event

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxChorusName bounds a signal type, a filter's value and an id that diagnostics show, in characters.
const MaxChorusName = 256

// Chorus holds the fields of a signal, transition or approval that routing and diagnostics read. A field that the
// payload lacks, or gives as null, is zero.
type Chorus struct {
	// ID is the signal's or approval's id, or the transition's resource_id, if that is a string within MaxChorusName.
	ID string

	SignalType string
	Ring       string
	Urgency    *float64

	ResourceKind string
	State        string // to_state

	ApprovalType string
}

// chorusNames are the members that are read from each kind of payload. The id comes first.
var chorusNames = map[string][]string{
	Signal:     {"id", "signal_type", "to_ring", "urgency"},
	Transition: {"resource_id", "resource_kind", "to_state"},
	Approval:   {"id", "event_type"},
}

// members holds the raw values of one kind's chorusNames, in that order; nil where there is none.
type members [4]jsontext.Value

// ParseChorus reads a payload of the given kind. A member that it reads may appear only once, since a receiver might
// believe the other copy. The rest of the payload is the producer's business.
func ParseChorus(kind string, payload []byte) (*Chorus, *FieldError) {
	found, bad := pickMembers(kind, payload)
	if bad != nil {
		return nil, bad
	}
	var c Chorus
	if id, ok := unquote(found[0]); ok && utf8.RuneCountInString(id) <= MaxChorusName {
		c.ID = id
	}
	switch kind {
	case Signal:
		bad = c.readSignal(found[1], found[2], found[3])
	case Transition:
		if c.ResourceKind, bad = oneOf("transition.resource_kind", found[1], ResourceKinds()); bad == nil {
			c.State, bad = oneOf("transition.to_state", found[2], States(c.ResourceKind))
		}
	default:
		c.ApprovalType, bad = oneOf("approval.event_type", found[1], ApprovalTypes())
	}
	if bad != nil {
		return nil, bad
	}
	return &c, nil
}

func (c *Chorus) readSignal(signalType, ring, urgency jsontext.Value) *FieldError {
	var ok bool
	if present(signalType) {
		if c.SignalType, ok = unquote(signalType); !ok || !ValidSignalType(c.SignalType) {
			return Invalid("signal.signal_type",
				"must be a string of 1 to %d characters, with no control character and no space at either end", MaxChorusName)
		}
	}
	if present(ring) {
		if c.Ring, ok = unquote(ring); !ok {
			return Invalid("signal.to_ring", "must be a string of Unicode text")
		}
	}
	if present(urgency) {
		number, err := strconv.ParseFloat(string(urgency), 64)
		if err != nil || number < 0 || number > 1 {
			return Invalid("signal.urgency", "must be a number from 0 to 1")
		}
		c.Urgency = &number
	}
	return nil
}

// ValidSignalType reports whether name can be a signal's type, which travels unchanged as a header's value.
func ValidSignalType(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= MaxChorusName &&
		!strings.ContainsFunc(name, unicode.IsControl) && strings.Trim(name, " ") == name
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func pickMembers(kind string, payload []byte) (found members, bad *FieldError) {
	decoder := decoders.Get().(*jsontext.Decoder) //nolint:forcetypeassert // the pool holds nothing else
	defer decoders.Put(decoder)
	// A bytes.Buffer is read in place.
	decoder.Reset(bytes.NewBuffer(payload), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	names := chorusNames[kind]
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() != '{' || names == nil {
		return found, Invalid(kind, "must be a JSON object")
	}
	for decoder.PeekKind() != '}' {
		if token, err = decoder.ReadToken(); err != nil {
			return found, Invalid(kind, "must be a JSON object")
		}
		i := slices.Index(names, token.String())
		value, err := decoder.ReadValue()
		switch {
		case err != nil:
			return found, Invalid(kind, "must be a JSON object")
		case i >= 0 && found[i] != nil:
			return found, Invalid(kind+"."+names[i], "may appear only once")
		case i >= 0:
			found[i] = value.Clone()
		}
	}
	return found, nil
}

func present(value jsontext.Value) bool { return value != nil && value.Kind() != 'n' }

func unquote(value jsontext.Value) (string, bool) {
	if value.Kind() != '"' {
		return "", false
	}
	text, err := jsontext.AppendUnquote(nil, value)
	return string(text), err == nil
}

func oneOf(field string, value jsontext.Value, allowed []string) (string, *FieldError) {
	if text, ok := unquote(value); ok && slices.Contains(allowed, text) {
		return text, nil
	}
	return "", Invalid(field, "must be one of %s", strings.Join(allowed, ", "))
}
