// Package settings copies endpoint settings between API messages and delivery.Settings. It names no setting: each is
// found through its declaration, and has the same JSON form in the API and in storage.
package settings

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
)

// Change is a request to change settings.
type Change struct {
	// Request is any message with fields that are named like settings.
	Request proto.Message
	// Mask names the settings, and the write-only fields, to clear unless Request sets them.
	Mask  fieldmask.Mask
	Rules *rules.Rules
	// PreviousURL and URL are the endpoint's before and after the change. They decide which stored secrets stay valid.
	PreviousURL, URL string
}

// Apply returns previous with the change, validated. An object is replaced whole, except that a write-only field which
// the request omits keeps its value. A validation error is of type *apierror.Error.
func (c Change) Apply(previous delivery.Settings) (delivery.Settings, error) {
	next, request := previous, c.Request.ProtoReflect()
	for i := range delivery.Declarations {
		d := &delivery.Declarations[i]
		var err error
		switch field := request.Descriptor().Fields().ByName(protoreflect.Name(d.Name)); {
		case field != nil && request.Has(field):
			err = c.setValue(d, field, &previous, &next)
		case c.Mask.Has(d.Name):
			d.Value(&next).SetZero()
		case !c.keepsSecretScope(d, &previous, &next):
			withoutSecrets := previous.WithoutWriteOnly()
			d.Value(&next).Set(d.Value(&withoutSecrets))
			err = normalize(d, &next)
		}
		if err != nil {
			return previous, err
		}
	}
	return next, nil
}

func (c Change) setValue(d *delivery.Declaration, field protoreflect.FieldDescriptor, previous, next *delivery.Settings) error {
	request, value := c.Request.ProtoReflect(), d.Value(next)
	text, err := restjson.MarshalField(request, field)
	if err != nil {
		return apierror.Invalid(d.Name, "must be a finite number") // the only value of a request that has no JSON form
	}
	value.SetZero()
	if json.Unmarshal(text, value.Addr().Interface(), json.RejectUnknownMembers(true)) != nil { // the error could quote a secret
		return fmt.Errorf("the declaration of the setting %s does not match %s", d.Name, field.FullName())
	}
	if err := c.Rules.RequireTunable(d.Name, d.Tunable && !value.IsZero()); err != nil {
		return err
	}
	if d.Fields != nil && !d.Value(previous).IsNil() && c.keepsSecretScope(d, previous, next) {
		object := request.Get(field).Message()
		for _, part := range d.Fields {
			if part.WriteOnly && !c.Mask.Has(d.Name+"."+part.Name) && !object.Has(field.Message().Fields().ByName(protoreflect.Name(part.Name))) {
				part.Value(value.Interface()).Set(part.Value(d.Value(previous).Interface()))
			}
		}
	}
	return normalize(d, next)
}

// keepsSecretScope reports false if the setting's stored secrets would be sent to another address after the change.
func (c Change) keepsSecretScope(d *delivery.Declaration, previous, next *delivery.Settings) bool {
	before, isScoped := d.Value(previous).Interface().(delivery.SecretScoper)
	after, _ := d.Value(next).Interface().(delivery.SecretScoper)
	return !isScoped || d.Value(previous).IsZero() || before.SecretScope(c.PreviousURL) == after.SecretScope(c.URL)
}

func normalize(d *delivery.Declaration, settings *delivery.Settings) error {
	if invalid := d.Normalize(settings); invalid != nil {
		return apierror.OfField("", invalid)
	}
	return nil
}

// Show sets the fields of message, which has one for each setting, to the values in force. It leaves out write-only
// fields and, unless tunable is true, the tunable settings.
func Show(message proto.Message, stored delivery.Settings, tunable bool) error {
	visible := stored.WithDefaults().WithoutWriteOnly()
	for i := range delivery.Declarations {
		if d := &delivery.Declarations[i]; d.Tunable && !tunable {
			d.Value(&visible).SetZero()
		}
	}
	text, err := json.Marshal(visible)
	if err != nil {
		return fmt.Errorf("encode the settings: %w", err)
	}
	shown := message.ProtoReflect().New().Interface()
	if err := restjson.Unmarshal(text, shown); err != nil {
		return fmt.Errorf("the declarations of the settings do not match the API's message: %s", err.Error())
	}
	proto.Merge(message, shown)
	return nil
}
