package restjson

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/apidoc"
)

// Schema is a JSON Schema, or any other object of a description.
type Schema = map[string]any

// Describer makes the schemas of what Unmarshal takes and Envelope gives.
type Describer struct {
	// Components, if set, collects each message under its name, and the dialect is that of OpenAPI 3.0. Otherwise
	// schemas are self-contained JSON Schema 2020-12.
	Components map[string]Schema
}

// Request describes a request.
func (d Describer) Request(message protoreflect.MessageDescriptor) Schema {
	return d.object(message, true)
}

// Parameter describes what SetText takes for a field.
func (d Describer) Parameter(field protoreflect.FieldDescriptor) Schema { return d.shape(field, true) }

// Envelope describes the envelope of a response, with or without a request id.
func (d Describer) Envelope(response protoreflect.MessageDescriptor, hasRequestID bool) Schema {
	var data Schema
	meta := Schema{}
	if list, page := Paged(response); list != nil {
		data, meta = d.field(list, false), d.object(page.Message(), false)["properties"].(Schema)
	} else {
		data = d.message(response, false)
	}
	if hasRequestID {
		meta["request_id"] = Schema{"type": "string"}
	}
	return Closed(Schema{"data": data, "meta": Closed(meta)})
}

// Closed describes an object that has these properties and no other. All but the optional ones are required.
func Closed(properties Schema, optional ...string) Schema {
	schema := Schema{"type": "object", "properties": properties, "additionalProperties": false}
	required := slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(name string) bool {
		return slices.Contains(optional, name)
	})
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func (d Describer) object(message protoreflect.MessageDescriptor, isInput bool) Schema {
	properties := Schema{}
	var optional []string
	for _, field := range Fields(message) {
		properties[string(field.Name())] = d.field(field, isInput)
		if isInput || isOmittable(field) {
			optional = append(optional, string(field.Name()))
		}
	}
	return described(Closed(properties, optional...), message)
}

func (d Describer) message(message protoreflect.MessageDescriptor, isInput bool) Schema {
	if d.Components == nil {
		return d.object(message, isInput)
	}
	// What is required differs between the two directions, so a message that goes both ways has two schemas.
	name := string(message.Name())
	if isInput && !strings.HasSuffix(name, "Request") {
		name += "Input"
	}
	if d.Components[name] == nil {
		d.Components[name] = d.object(message, isInput)
	}
	return Schema{"$ref": "#/components/schemas/" + name}
}

func (d Describer) field(field protoreflect.FieldDescriptor, isInput bool) Schema {
	schema := d.shape(field, isInput)
	if schema["$ref"] != nil {
		// OpenAPI 3.0 ignores whatever stands beside a reference.
		schema = Schema{"type": "object", "allOf": []Schema{schema}}
	}
	if isInput && acceptsInteger(field) && d.Components != nil {
		schema = Schema{"anyOf": []Schema{{"type": "string", "nullable": true}, {"type": "integer"}}}
	}
	// A request may hold null anywhere. A model is told so only where it means something.
	isNullable := field.HasPresence() && !isOmittable(field) || field.Kind() == protoreflect.BytesKind ||
		isInput && (d.Components != nil || field.Cardinality() == protoreflect.Repeated)
	switch {
	case isNullable && d.Components != nil:
		schema["nullable"] = true
	case isNullable && schema["type"] != nil:
		schema["type"] = []any{schema["type"], "null"}
	}
	return described(schema, field)
}

func (d Describer) shape(field protoreflect.FieldDescriptor, isInput bool) Schema {
	switch {
	case field.IsList():
		return Schema{"type": "array", "items": d.value(field, isInput)}
	case field.IsMap():
		return Schema{"type": "object", "additionalProperties": d.value(field.MapValue(), isInput)}
	default:
		return d.value(field, isInput)
	}
}

func (d Describer) value(field protoreflect.FieldDescriptor, isInput bool) Schema {
	if message := field.Message(); message != nil && message.FullName() != timestampType {
		if bare := bareField(message); bare != nil {
			return d.shape(bare, isInput)
		}
		return d.message(message, isInput)
	}
	scalar := scalars[field.Kind()]
	if scalar.jsonType == "" {
		return Schema{"description": "Any JSON value."}
	}
	schema := Schema{"type": scalar.jsonType}
	if scalar.format != "" {
		schema["format"] = scalar.format
	}
	return schema
}

func described(schema Schema, of protoreflect.Descriptor) Schema {
	if comment := apidoc.Comment(of); comment != "" {
		schema["description"] = comment
	}
	return schema
}
