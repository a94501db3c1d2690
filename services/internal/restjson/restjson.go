// Package restjson is the JSON form of the API's messages, under the rules at the top of common.proto. REST, MCP and the
// command line all read and write with it, and their schemas come from it.
//
// protojson does not serve: it spells bytes in base64, quotes 64-bit integers and cannot tell null from absent.
package restjson

import (
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	timestampType protoreflect.FullName = "google.protobuf.Timestamp"
	fieldMaskType protoreflect.FullName = "google.protobuf.FieldMask"
	pageType      protoreflect.FullName = "hookwharf.v1.Page"

	maskField protoreflect.Name = "update_mask"
	// payloadField is the one field in which null is a value, and not the lack of one.
	payloadField protoreflect.Name = "data"
)

// bareField returns the list or map that stands for the whole of a message such as StringList, or nil.
func bareField(message protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	if fields := message.Fields(); fields.Len() == 1 {
		if only := fields.Get(0); only.Name() == "values" && only.Cardinality() == protoreflect.Repeated {
			return only
		}
	}
	return nil
}

// IsObject reports whether a field is one message that appears as a JSON object with its own fields.
func IsObject(field protoreflect.FieldDescriptor) bool {
	message := field.Message()
	return message != nil && field.Cardinality() != protoreflect.Repeated &&
		message.FullName() != timestampType && bareField(message) == nil
}

// isMask reports whether a field is the update mask, which JSON never names.
func isMask(field protoreflect.FieldDescriptor) bool {
	return field.Name() == maskField && field.Message() != nil && field.Message().FullName() == fieldMaskType
}

// isOmittable reports whether a field is left out when it is unset, where any other is null. Chorus requires it of one.
func isOmittable(field protoreflect.FieldDescriptor) bool {
	return field.FullName() == "hookwharf.v1.Briefing.recent_dead_letters"
}

// acceptsInteger reports whether a string field holds a host application's id, which a request may give as an integer.
func acceptsInteger(field protoreflect.FieldDescriptor) bool {
	switch field.Name() {
	case "team_id", "connection_id", "user_id":
		return field.Kind() == protoreflect.StringKind
	case "id":
		message := field.Parent().Name()
		return message == "ConnectionGrant" || message == "PutConnectionRequest"
	}
	return false
}

// Content returns the list or map that a field such as a StringList stands for, or else the field itself.
func Content(field protoreflect.FieldDescriptor) protoreflect.FieldDescriptor {
	if message := field.Message(); message != nil && field.Cardinality() != protoreflect.Repeated && bareField(message) != nil {
		return bareField(message)
	}
	return field
}

// Paged returns the list and the page of a list's response. Both are nil for any other message.
func Paged(message protoreflect.MessageDescriptor) (list, page protoreflect.FieldDescriptor) {
	fields := message.Fields()
	page = fields.ByName("page")
	if page == nil || page.Message() == nil || page.Message().FullName() != pageType {
		return nil, nil
	}
	for i := range fields.Len() {
		if fields.Get(i).IsList() {
			return fields.Get(i), page
		}
	}
	return nil, nil
}

// Fields returns the fields of a message that JSON may name.
func Fields(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	var named []protoreflect.FieldDescriptor
	for i := range message.Fields().Len() {
		if field := message.Fields().Get(i); !isMask(field) {
			named = append(named, field)
		}
	}
	return named
}
