package restjson

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookwharf/hookwharf/pkg/event"
)

// Marshal returns a message as JSON.
func Marshal(message proto.Message) ([]byte, error) {
	var e encoder
	e.message(message.ProtoReflect())
	return e.out, e.err
}

// MarshalField returns one field of a message as JSON.
func MarshalField(message protoreflect.Message, field protoreflect.FieldDescriptor) ([]byte, error) {
	var e encoder
	e.field(message, field)
	return e.out, e.err
}

// Envelope returns a response as {"data": …, "meta": …}. Without a request id, meta has none.
func Envelope(response proto.Message, requestID string) ([]byte, error) {
	message := response.ProtoReflect()
	list, page := Paged(message.Descriptor())
	e := encoder{out: append(make([]byte, 0, 192), `{"data":`...)}
	if list != nil {
		e.field(message, list)
	} else {
		e.message(message)
	}
	e.raw(`,"meta":{`)
	if requestID != "" {
		e.name("request_id")
		e.text(requestID)
	}
	if page != nil {
		e.members(message.Get(page).Message())
	}
	e.raw("}}")
	return e.out, e.err
}

// encoder appends to a slice, because jsontext.Encoder would change the spacing of a payload. It keeps the first error.
type encoder struct {
	out []byte
	err error
}

func (e *encoder) raw(text string) { e.out = append(e.out, text...) }

func (e *encoder) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *encoder) text(text string) {
	var err error
	e.out, err = jsontext.AppendQuote(e.out, text)
	e.fail(err)
}

// comma separates what comes next from what is already in the open object or array.
func (e *encoder) comma() {
	if last := e.out[len(e.out)-1]; last != '{' && last != '[' {
		e.raw(",")
	}
}

func (e *encoder) name(name string) {
	e.comma()
	e.text(name)
	e.raw(":")
}

func (e *encoder) message(message protoreflect.Message) {
	if stamp, ok := message.Interface().(*timestamppb.Timestamp); ok {
		e.fail(stamp.CheckValid())
		e.text(stamp.AsTime().Format(time.RFC3339Nano))
		return
	}
	if bare := bareField(message.Descriptor()); bare != nil {
		e.field(message, bare)
		return
	}
	e.raw("{")
	e.members(message)
	e.raw("}")
}

func (e *encoder) members(message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); !isMask(field) && (!isOmittable(field) || message.Has(field)) {
			e.name(string(field.Name()))
			e.field(message, field)
		}
	}
}

func (e *encoder) field(message protoreflect.Message, field protoreflect.FieldDescriptor) {
	switch {
	case field.IsList():
		e.raw("[")
		list := message.Get(field).List()
		for i := range list.Len() {
			e.comma()
			e.value(field, list.Get(i))
		}
		e.raw("]")
	case field.IsMap():
		e.entries(message.Get(field).Map(), field.MapValue())
	case field.HasPresence() && !message.Has(field):
		e.raw("null")
	default:
		e.value(field, message.Get(field))
	}
}

func (e *encoder) entries(entries protoreflect.Map, field protoreflect.FieldDescriptor) {
	keys := make([]string, 0, entries.Len())
	for key := range entries.Range {
		keys = append(keys, key.String())
	}
	slices.Sort(keys)
	e.raw("{")
	for _, key := range keys {
		e.name(key)
		e.value(field, entries.Get(protoreflect.ValueOfString(key).MapKey()))
	}
	e.raw("}")
}

func (e *encoder) value(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch field.Kind() {
	case protoreflect.StringKind:
		e.text(value.String())
	case protoreflect.BoolKind:
		e.out = strconv.AppendBool(e.out, value.Bool())
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		e.out = strconv.AppendInt(e.out, value.Int(), 10)
	case protoreflect.DoubleKind:
		if n := value.Float(); math.IsInf(n, 0) || math.IsNaN(n) {
			e.fail(fmt.Errorf("%s is not a finite number", field.FullName()))
		}
		e.out = strconv.AppendFloat(e.out, value.Float(), 'f', -1, 64)
	case protoreflect.MessageKind:
		e.message(value.Message())
	case protoreflect.BytesKind:
		switch payload := value.Bytes(); {
		case len(payload) == 0:
			e.raw("null")
		case event.ValidJSON(payload):
			e.out = append(e.out, payload...)
		default:
			e.fail(fmt.Errorf("%s does not hold JSON", field.FullName()))
		}
	default:
		e.fail(errors.New(string(field.FullName()) + " is of a type that has no JSON form"))
	}
}
