// Package fieldmask reads the update mask of a PUT or PATCH request. A field that is named and not set is cleared.
package fieldmask

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// Request is a message with an update mask.
type Request interface {
	proto.Message
	GetUpdateMask() *fieldmaskpb.FieldMask
}

// Mask is the set of fields that a request sets or clears.
type Mask struct {
	// Fields are the top-level ones, in the order of their declaration, without id and update_mask.
	Fields []string

	paths []string
}

// Read returns the fields in the request's mask or, if the mask is absent or empty, the fields that are set. A path
// such as filters.projects names its top-level field too. Read sorts the request's paths, so that a retry which orders
// its fields differently has the same fingerprint.
func Read(request Request) (Mask, error) {
	mask := Mask{paths: request.GetUpdateMask().GetPaths()}
	slices.Sort(mask.paths)
	message := request.ProtoReflect()
	fields := message.Descriptor().Fields()
	named := map[protoreflect.Name]bool{}
	for _, path := range mask.paths {
		name, _, _ := strings.Cut(path, ".")
		if fields.ByName(protoreflect.Name(name)) == nil {
			return Mask{}, apierror.Invalid("update_mask", "names %.100q, which is not a field of this request", path)
		}
		named[protoreflect.Name(name)] = true
	}
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() != "id" && field.Name() != "update_mask" && (named[field.Name()] || len(mask.paths) == 0 && message.Has(field)) {
			mask.Fields = append(mask.Fields, string(field.Name()))
		}
	}
	return mask, nil
}

// Has reports whether the mask names path, which is a top-level field or a dotted path.
func (m Mask) Has(path string) bool {
	return slices.Contains(m.Fields, path) || slices.Contains(m.paths, path)
}

// With returns the mask with further top-level fields.
func (m Mask) With(fields ...string) Mask {
	m.Fields = slices.Concat(m.Fields, slices.DeleteFunc(slices.Clone(fields), m.Has))
	return m
}

// ClearUnnamed clears each top-level field of message that the mask does not name.
func (m Mask) ClearUnnamed(message proto.Message) {
	fields := message.ProtoReflect()
	for field := range fields.Range {
		if !slices.Contains(m.Fields, string(field.Name())) {
			fields.Clear(field)
		}
	}
}
