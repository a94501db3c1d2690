package restjson

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
)

// MarshalRequest returns the body from which Unmarshal restores a request: the fields that are set or, if it has an
// update mask, those that the mask names.
func MarshalRequest(request proto.Message) ([]byte, error) {
	var maskPaths []string
	if update, ok := request.(interface{ GetUpdateMask() *fieldmaskpb.FieldMask }); ok {
		maskPaths = update.GetUpdateMask().GetPaths()
	}
	var e encoder
	e.appendRequestObject(request.ProtoReflect(), maskPaths, "")
	return e.out, e.err
}

// appendRequestObject writes message, whose fields have the mask paths that begin with prefix.
func (e *encoder) appendRequestObject(message protoreflect.Message, maskPaths []string, prefix string) {
	e.raw("{")
	for _, field := range Fields(message.Descriptor()) {
		path := prefix + string(field.Name())
		if !slices.Contains(maskPaths, path) && (!message.Has(field) || prefix == "" && len(maskPaths) > 0) {
			continue
		}
		e.name(string(field.Name()))
		switch value := message.Get(field); {
		case IsObject(field) && message.Has(field):
			e.appendRequestObject(value.Message(), maskPaths, path+".")
		case field.IsList() && !TakesText(field):
			e.raw("[")
			for i := range value.List().Len() {
				e.comma()
				e.appendRequestObject(value.List().Get(i).Message(), nil, "")
			}
			e.raw("]")
		default:
			e.field(message, field)
		}
	}
	e.raw("}")
}

// UnmarshalEnvelope is the inverse of Envelope. It skips unknown fields, which a newer service may send.
func UnmarshalEnvelope(body []byte, response proto.Message) error {
	var envelope struct {
		Data jsontext.Value `json:"data"`
		Meta jsontext.Value `json:"meta"`
	}
	if err := json.Unmarshal(body, &envelope, lenient...); err != nil {
		return err
	}
	if envelope.Data == nil || envelope.Meta == nil {
		return errors.New("the envelope lacks data or meta")
	}
	message, d := response.ProtoReflect(), &decoder{skipsUnknown: true}
	d.open(envelope.Data)
	list, page := Paged(message.Descriptor())
	if list == nil {
		return d.object(message, nil, "")
	}
	if err := d.field(message, list); err != nil {
		return err
	}
	d.open(envelope.Meta)
	return d.field(message, page)
}
