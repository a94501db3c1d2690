package delivery

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/hookwharf/hookwharf/pkg/event"
)

// Normalizer is the type of a setting that has validation beyond its tags.
type Normalizer interface {
	// Normalize validates the value and rewrites it in canonical form. The error's Field is relative to the setting.
	Normalize() *event.FieldError
}

// SecretScoper is the type of a setting whose write-only fields are sent to an address. Their stored values are
// discarded when the scope changes, so that an update cannot redirect a secret that its caller does not know.
type SecretScoper interface {
	SecretScope(endpointURL string) string
}

// Declaration is the parsed form of a field of Settings, or of a field of a setting's object.
type Declaration struct {
	Name                          string
	Tunable, Encrypted, WriteOnly bool
	// Fields are those of an object.
	Fields []Declaration

	index        int
	defaultValue reflect.Value // the zero Value if there is no default
	bounds       []float64     // minimum and maximum, or nil
	choices      []string
	maxLength    int
}

// Declarations lists the fields of Settings in order. It is read-only.
var Declarations = parseDeclarations(reflect.TypeFor[Settings]())

// parseDeclarations panics on a malformed tag, which therefore fails every test.
func parseDeclarations(structType reflect.Type) []Declaration {
	declarations := make([]Declaration, structType.NumField())
	for i := range declarations {
		field, d := structType.Field(i), &declarations[i]
		parseTag := func(text string, into any) {
			if err := json.Unmarshal([]byte(text), into); err != nil {
				panic(fmt.Sprintf("malformed tag on %s.%s: %v", structType.Name(), field.Name, err))
			}
		}
		d.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		d.index, d.Tunable = i, field.Tag.Get("tunable") == "true"
		d.Encrypted, d.WriteOnly = field.Tag.Get("encrypted") != "", field.Tag.Get("encrypted") == "write-only"
		if text, ok := field.Tag.Lookup("default"); ok {
			if field.Type.Kind() == reflect.String {
				text = strconv.Quote(text)
			}
			d.defaultValue = reflect.New(field.Type).Elem()
			parseTag(text, d.defaultValue.Addr().Interface())
		}
		if text, ok := field.Tag.Lookup("range"); ok {
			parseTag("["+text+"]", &d.bounds)
		}
		if text, ok := field.Tag.Lookup("maxlength"); ok {
			parseTag(text, &d.maxLength)
		}
		if text, ok := field.Tag.Lookup("choices"); ok {
			d.choices = strings.Split(text, ",")
		}
		if field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct {
			d.Fields = parseDeclarations(field.Type.Elem())
		}
	}
	return declarations
}

// Value returns the declared field of parent, which is a pointer to Settings or to a setting's object.
func (d *Declaration) Value(parent any) reflect.Value {
	return reflect.ValueOf(parent).Elem().Field(d.index)
}

// Normalize validates the declared field of parent as a value that a caller has given, and rewrites it in canonical form.
func (d *Declaration) Normalize(parent any) *event.FieldError {
	value := d.Value(parent)
	if problem := d.findProblem(value); problem != "" {
		return event.Invalid(d.Name, "%s", problem)
	}
	if list, ok := value.Addr().Interface().(*[]string); ok && d.choices != nil {
		*list = Distinct(*list)
	}
	invalid := d.normalizeFields(value)
	if value.Kind() != reflect.Pointer {
		value = value.Addr()
	}
	if normalizer, ok := value.Interface().(Normalizer); ok && invalid == nil {
		invalid = normalizer.Normalize()
	}
	if invalid != nil {
		return event.Invalid(strings.TrimSuffix(d.Name+"."+invalid.Field, "."), "%s", invalid.Problem)
	}
	return nil
}

// normalizeFields stores the defaults of an object's fields explicitly, so that a later release cannot change them.
func (d *Declaration) normalizeFields(object reflect.Value) *event.FieldError {
	for i := range d.Fields {
		d.Fields[i].applyDefault(object.Interface())
		if invalid := d.Fields[i].Normalize(object.Interface()); invalid != nil {
			return invalid
		}
	}
	return nil
}

func (d *Declaration) applyDefault(parent any) {
	if value := d.Value(parent); value.IsZero() && d.defaultValue.IsValid() {
		value.Set(d.defaultValue)
	}
}

// findProblem returns the first tag that value violates, as text that follows the field's name, or "".
func (d *Declaration) findProblem(value reflect.Value) string {
	if value.Kind() == reflect.Pointer && !value.IsNil() {
		value = value.Elem()
	}
	isList, choices := value.Kind() == reflect.Slice, strings.Join(d.choices, ", ")
	switch {
	case d.maxLength > 0 && isList && value.Len() > d.maxLength:
		return fmt.Sprintf("holds %d entries; the limit is %d", value.Len(), d.maxLength)
	case d.maxLength > 0 && value.Kind() == reflect.String && value.Len() > d.maxLength:
		return fmt.Sprintf("is %d bytes; the limit is %d", value.Len(), d.maxLength)
	case isList && d.choices != nil && (value.Len() == 0 || !d.isChoice(value)):
		return "must list one or more of " + choices
	case !d.isChoice(value):
		return "must be one of " + choices
	case isList:
		for i := range value.Len() {
			if !d.isInRange(value.Index(i)) {
				return fmt.Sprintf("has %v at index %d; each entry must be %s", value.Index(i), i, d.formatRange())
			}
		}
	case !d.isInRange(value) && d.defaultValue.IsValid():
		return "must be " + d.formatRange()
	case !d.isInRange(value):
		return "must be " + d.formatRange() + ", or null for no limit"
	}
	return ""
}

// isChoice reports whether value, or each element of it, is allowed by the choices tag.
func (d *Declaration) isChoice(value reflect.Value) bool {
	if d.choices == nil || value.Kind() != reflect.Slice {
		return d.choices == nil || slices.Contains(d.choices, value.String())
	}
	for _, element := range value.Seq2() {
		if !d.isChoice(element) {
			return false
		}
	}
	return true
}

func (d *Declaration) isInRange(value reflect.Value) bool {
	if d.bounds == nil {
		return true
	}
	number := value.Convert(reflect.TypeFor[float64]()).Float()
	return number >= d.bounds[0] && number <= d.bounds[1]
}

func (d *Declaration) formatRange() string {
	return strconv.FormatFloat(d.bounds[0], 'f', -1, 64) + " to " + strconv.FormatFloat(d.bounds[1], 'f', -1, 64)
}

// Distinct returns values in their order, without repeats.
func Distinct[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool {
		isRepeat := seen[value]
		seen[value] = true
		return isRepeat
	})
}
