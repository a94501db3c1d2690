package restjson

import (
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/timetext"
)

// maxElements is above every list that the API takes. Without it, a few megabytes of `{},` would become a gigabyte of
// messages before any service saw them.
const (
	maxElements     = 10_000
	tooManyElements = "may hold at most 10000 values"
)

// SetText sets the named field from text, as a query parameter or a flag gives it. A list takes each value; any other
// field takes one. The error is a *apierror.Error.
func SetText(into proto.Message, name string, values ...string) error {
	message := into.ProtoReflect()
	field := message.Descriptor().Fields().ByName(protoreflect.Name(name))
	if field == nil || !TakesText(field) {
		return apierror.Invalid(shown(name), "is not a known parameter")
	}
	if content := Content(field); content != field {
		message, field = message.Mutable(field).Message(), content
	}
	if !field.IsList() && len(values) > 1 {
		return apierror.Invalid(name, "is given twice")
	}
	for _, text := range values {
		value, err := parseScalar(field, text)
		switch {
		case err != nil:
			return apierror.Invalid(name, "%s", err.(*fieldError).problem) //nolint:errorlint // never wrapped
		case field.IsList():
			message.Mutable(field).List().Append(value)
		default:
			message.Set(field, value)
		}
	}
	return nil
}

// TakesText reports whether SetText can set a field: a scalar, a time, or a list of them.
func TakesText(field protoreflect.FieldDescriptor) bool {
	message := Content(field).Message()
	return message == nil || message.FullName() == timestampType
}

func parseScalar(field protoreflect.FieldDescriptor, text string) (protoreflect.Value, error) {
	var value protoreflect.Value
	ok := false
	switch field.Kind() {
	case protoreflect.StringKind:
		value, ok = protoreflect.ValueOfString(text), utf8.ValidString(text)
	case protoreflect.BytesKind:
		value, ok = protoreflect.ValueOfBytes([]byte(text)), event.ValidJSON([]byte(text))
	case protoreflect.BoolKind:
		value, ok = protoreflect.ValueOfBool(text == "true"), text == "true" || text == "false"
	case protoreflect.Int32Kind:
		n, err := strconv.ParseInt(text, 10, 32)
		value, ok = protoreflect.ValueOfInt32(int32(n)), err == nil
	case protoreflect.Int64Kind:
		n, err := strconv.ParseInt(text, 10, 64)
		value, ok = protoreflect.ValueOfInt64(n), err == nil
	case protoreflect.DoubleKind:
		n, err := strconv.ParseFloat(text, 64)
		value, ok = protoreflect.ValueOfFloat64(n), err == nil && !math.IsInf(n, 0) && !math.IsNaN(n)
	case protoreflect.MessageKind:
		at, err := timetext.Parse(text)
		if err != nil {
			return value, refuse(err.Error())
		}
		stamp := timestamppb.New(at)
		value, ok = protoreflect.ValueOfMessage(stamp.ProtoReflect()), stamp.IsValid()
	}
	if !ok {
		return value, mismatch(field)
	}
	return value, nil
}

func mismatch(field protoreflect.FieldDescriptor) error { return refuse(scalars[field.Kind()].problem) }

// scalars are the kinds of value that the API may use. The one message among them is Timestamp.
var scalars = map[protoreflect.Kind]struct{ jsonType, format, problem string }{
	protoreflect.StringKind:  {"string", "", "must be a string of Unicode text"},
	protoreflect.BytesKind:   {"", "", "must be one JSON value in UTF-8"},
	protoreflect.BoolKind:    {"boolean", "", "must be true or false"},
	protoreflect.Int32Kind:   {"integer", "int32", "must be a whole number that fits 32 bits"},
	protoreflect.Int64Kind:   {"integer", "int64", "must be a whole number that fits 64 bits"},
	protoreflect.DoubleKind:  {"number", "double", "must be a number"},
	protoreflect.MessageKind: {"string", "date-time", timetext.ErrSyntax.Error()},
}
