package restjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/jsonlines"
)

// ReasonMalformed is the reason of the refusal for input that is not one JSON object.
const ReasonMalformed = "malformed_request_body"

// maxShownName bounds how much of an unknown name an error repeats.
const maxShownName = 100

var (
	byteOrderMark = []byte("\uFEFF")
	// Payloads may repeat names and escape lone surrogates. The fields around them are checked for both as they are read.
	lenient  = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	decoders = sync.Pool{New: func() any { return new(decoder) }}
)

// Unmarshal reads one JSON object into an empty message; blank input is the empty object. The message's bytes fields
// share memory with data. The error is a *apierror.Error that names the field.
func Unmarshal(data []byte, into proto.Message) error { return unmarshal(data, into, false) }

// UnmarshalFileLine is Unmarshal for a line of an exported file, in which a number may be written as "7" or 7.0.
func UnmarshalFileLine(data []byte, into proto.Message) error { return unmarshal(data, into, true) }

func unmarshal(data []byte, into proto.Message, normalizesNumbers bool) error {
	data = bytes.TrimPrefix(data, byteOrderMark)
	if !utf8.Valid(data) {
		return malformed("it is not UTF-8")
	}
	d := decoders.Get().(*decoder)
	defer func() {
		d.open(nil)
		decoders.Put(d)
	}()
	d.open(data)
	d.normalizesNumbers = normalizesNumbers
	err := d.document(into.ProtoReflect())
	if err == nil {
		return nil
	}
	if bad, ok := errors.AsType[*fieldError](err); ok {
		// Broken JSON is the graver fault, wherever it is.
		d.open(data)
		if err = d.end(d.json.SkipValue()); err == nil {
			return apierror.Invalid(bad.path, "%s", bad.problem)
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return malformed(fmt.Sprintf("%v at byte %d", syntax.Err, syntax.ByteOffset))
	}
	return malformed(err.Error())
}

func malformed(why string) error {
	return apierror.New(codes.InvalidArgument, ReasonMalformed, "the input must be one JSON object: %s", why)
}

// fieldError is a fault in one value. Its path grows at the front as the error rises.
type fieldError struct{ path, problem string }

func (e *fieldError) Error() string { return e.path + " " + e.problem }

func refuse(problem string) error { return &fieldError{problem: problem} }

// within puts a name or an index in front of the path of a fieldError.
func within(step string, err error) error {
	if bad, ok := errors.AsType[*fieldError](err); ok {
		if bad.path != "" && bad.path[0] != '[' {
			step += "."
		}
		bad.path = step + bad.path
	}
	return err
}

// shown makes a caller's name safe to repeat: short, and quoted unless it is plain.
func shown(name string) string {
	quoted := fmt.Sprintf("%.*q", maxShownName, name)
	if name != "" && quoted[1:len(quoted)-1] == name {
		return name
	}
	return quoted
}

type decoder struct {
	json  jsontext.Decoder
	input bytes.Buffer // jsontext reads a bytes.Buffer in place
	text  []byte       // the last string read
	// skipsUnknown is set for responses, in which an unknown field is not an error.
	skipsUnknown      bool
	normalizesNumbers bool // see UnmarshalFileLine
	elementCount      int  // in all arrays so far
}

func (d *decoder) open(data []byte) {
	d.input, d.elementCount = *bytes.NewBuffer(data), 0
	d.json.Reset(&d.input, lenient...)
}

func (d *decoder) document(message protoreflect.Message) error {
	var mask *fieldmaskpb.FieldMask
	if field := message.Descriptor().Fields().ByName(maskField); field != nil && isMask(field) {
		mask = message.Mutable(field).Message().Interface().(*fieldmaskpb.FieldMask)
	}
	if d.json.PeekKind() == '{' {
		return d.end(d.object(message, mask, ""))
	}
	if _, err := d.json.ReadValue(); err != nil {
		return ignoreEOF(err)
	}
	return errors.New("it is another kind of value")
}

// end passes err on, or else checks that nothing follows the value just read.
func (d *decoder) end(err error) error {
	if err != nil {
		return err
	}
	if _, err = d.json.ReadToken(); err == nil {
		return errors.New("something follows it")
	}
	return ignoreEOF(err)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// object reads the fields of a message. With a mask, it adds the path of each field named, after prefix.
func (d *decoder) object(message protoreflect.Message, mask *fieldmaskpb.FieldMask, prefix string) error {
	fields := message.Descriptor().Fields()
	seen := make([]protoreflect.FieldNumber, 0, 16)
	return d.members(func(name []byte) error {
		field := fields.ByName(protoreflect.Name(name))
		switch {
		case field == nil && d.skipsUnknown:
			return d.json.SkipValue()
		case field == nil || isMask(field):
			return &fieldError{shown(string(name)), "is not a known field"}
		case slices.Contains(seen, field.Number()):
			return &fieldError{string(name), "is given twice"}
		}
		seen = append(seen, field.Number())
		if mask != nil {
			path := prefix + string(field.Name())
			mask.Paths = append(mask.Paths, path)
			if IsObject(field) && d.json.PeekKind() == '{' {
				return within(string(field.Name()), d.object(message.Mutable(field).Message(), mask, path+"."))
			}
		}
		return within(string(field.Name()), d.field(message, field))
	})
}

// members reads a JSON object, and calls read with each name to read its value. The name lasts until the next string.
func (d *decoder) members(read func(name []byte) error) error {
	if err := d.begin('{', "must be an object"); err != nil {
		return err
	}
	for d.json.PeekKind() != '}' {
		raw, err := d.json.ReadValue()
		if err != nil {
			return err
		}
		if d.text, err = jsontext.AppendUnquote(d.text[:0], raw); err != nil {
			return &fieldError{shown(string(d.text)), "is not a Unicode name"}
		}
		if err := read(d.text); err != nil {
			return err
		}
	}
	_, err := d.json.ReadToken()
	return err
}

func (d *decoder) begin(kind jsontext.Kind, problem string) error {
	token, err := d.json.ReadToken()
	if err == nil && token.Kind() != kind {
		return refuse(problem)
	}
	return err
}

func (d *decoder) field(message protoreflect.Message, field protoreflect.FieldDescriptor) error {
	if d.json.PeekKind() == 'n' && (field.Name() != payloadField || field.Kind() != protoreflect.BytesKind) {
		return d.json.SkipValue()
	}
	switch {
	case field.IsList():
		return d.list(message.Mutable(field).List(), field)
	case field.IsMap():
		return d.entries(message.Mutable(field).Map(), field.MapValue())
	}
	var blank protoreflect.Value
	if field.Message() != nil {
		blank = message.NewField(field)
	}
	value, err := d.value(field, blank)
	if err == nil {
		message.Set(field, value)
	}
	return err
}

func (d *decoder) list(list protoreflect.List, field protoreflect.FieldDescriptor) error {
	if err := d.begin('[', "must be an array"); err != nil {
		return err
	}
	for d.json.PeekKind() != ']' {
		if list.Len() == maxElements {
			return refuse(tooManyElements)
		}
		if err := d.countElement(); err != nil {
			return err
		}
		value, err := d.value(field, list.NewElement())
		if err != nil {
			return within("["+strconv.Itoa(list.Len())+"]", err)
		}
		list.Append(value)
	}
	_, err := d.json.ReadToken()
	return err
}

// countElement bounds the elements of all arrays in a request, since nested arrays multiply maxElements.
func (d *decoder) countElement() error {
	const maxTotalElements = 2 * maxElements
	if d.elementCount++; d.elementCount > maxTotalElements && !d.skipsUnknown {
		return refuse(fmt.Sprintf("exceeds the limit of %d values in all arrays of a request", maxTotalElements))
	}
	return nil
}

func (d *decoder) entries(entries protoreflect.Map, field protoreflect.FieldDescriptor) error {
	return d.members(func(name []byte) error {
		key := protoreflect.ValueOfString(string(name)).MapKey()
		if entries.Has(key) {
			return &fieldError{shown(key.String()), "is given twice"}
		}
		if entries.Len() == maxElements {
			return refuse(tooManyElements)
		}
		value, err := d.value(field, entries.NewValue())
		if err != nil {
			return within(shown(key.String()), err)
		}
		entries.Set(key, value)
		return nil
	})
}

// value reads one value of a field's type. For a message, blank is an empty one to fill.
func (d *decoder) value(field protoreflect.FieldDescriptor, blank protoreflect.Value) (protoreflect.Value, error) {
	if message := field.Message(); message != nil && message.FullName() != timestampType {
		if d.json.PeekKind() == 'n' {
			return blank, refuse("may not be null")
		}
		if bare := bareField(message); bare != nil {
			return blank, d.field(blank.Message(), bare)
		}
		return blank, d.object(blank.Message(), nil, "")
	}
	raw, err := d.json.ReadValue()
	if err != nil {
		return blank, err
	}
	if field.Kind() == protoreflect.BytesKind {
		return protoreflect.ValueOfBytes(slices.Clip(raw)), nil
	}
	if d.normalizesNumbers && (raw.Kind() != '"' || field.Kind() != protoreflect.StringKind) {
		raw = jsonlines.NormalizeNumber(raw)
	}
	if raw.Kind() != '"' && acceptsInteger(field) {
		id, ok := event.IDFromNumber(string(raw))
		if !ok {
			return blank, refuse("must be a string or an integer")
		}
		return protoreflect.ValueOfString(id), nil
	}
	isText := field.Kind() == protoreflect.StringKind || field.Message() != nil
	if isText != (raw.Kind() == '"') {
		return blank, mismatch(field)
	}
	if isText {
		if d.text, err = jsontext.AppendUnquote(d.text[:0], raw); err != nil {
			return blank, refuse("must be Unicode text")
		}
		raw = d.text
	}
	return parseScalar(field, string(raw))
}
