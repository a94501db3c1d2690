package delivery

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
)

// ParseSettings decodes stored JSON. If it holds a setting or a choice that this build does not know, ParseSettings
// returns the known settings and an error, which names the setting and quotes no value.
func ParseSettings(stored []byte) (settings Settings, err error) {
	if string(stored) == "{}" {
		return settings, nil
	}
	if err = json.Unmarshal(stored, &settings, json.RejectUnknownMembers(true)); err == nil {
		return settings, findUnknownChoice(Declarations, &settings, "")
	}
	_ = json.Unmarshal(stored, &settings) // decodes what is known; err describes the rest
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return settings, fmt.Errorf("the stored setting %.100q is unknown, or has an unknown type", semantic.JSONPointer)
	}
	return settings, errors.New("the stored settings are not valid JSON")
}

func findUnknownChoice(declarations []Declaration, parent any, pointer string) error {
	for i := range declarations {
		d := &declarations[i]
		switch value := d.Value(parent); {
		case value.IsZero():
		case !d.isChoice(value):
			return fmt.Errorf("the stored setting %q has an unknown value", pointer+"/"+d.Name)
		case d.Fields != nil:
			if err := findUnknownChoice(d.Fields, value.Interface(), pointer+"/"+d.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// WithDefaults returns s with the default of each setting that is not set. It uses reflection: code that runs for each
// delivery reads DefaultSettings instead.
func (s Settings) WithDefaults() Settings {
	for i := range Declarations {
		Declarations[i].applyDefault(&s)
	}
	return s
}

// WithoutEncrypted returns the part of s that a revision stores.
func (s Settings) WithoutEncrypted() Settings {
	return s.withoutFields(func(field *Declaration) bool { return field.Encrypted })
}

// WithoutWriteOnly returns the part of s that the API reads back.
func (s Settings) WithoutWriteOnly() Settings {
	return s.withoutFields(func(field *Declaration) bool { return field.WriteOnly })
}

// withoutFields copies each object before it clears fields, since s shares its objects with the caller.
func (s Settings) withoutFields(shouldClear func(field *Declaration) bool) Settings {
	for i := range Declarations {
		d := &Declarations[i]
		object := d.Value(&s)
		if d.Fields == nil || object.IsNil() {
			continue
		}
		clone := reflect.New(object.Type().Elem())
		clone.Elem().Set(object.Elem())
		for j := range d.Fields {
			if shouldClear(&d.Fields[j]) {
				d.Fields[j].Value(clone.Interface()).SetZero()
			}
		}
		object.Set(clone)
	}
	return s
}

// SelectEncrypted returns the settings of s that have an encrypted field, each of them whole.
func (s Settings) SelectEncrypted() Settings { return Settings{}.WithEncrypted(s) }

// WithEncrypted is the inverse of WithoutEncrypted, given the result of SelectEncrypted.
func (s Settings) WithEncrypted(encrypted Settings) Settings {
	for i := range Declarations {
		d := &Declarations[i]
		if slices.ContainsFunc(d.Fields, func(field Declaration) bool { return field.Encrypted }) && !d.Value(&encrypted).IsNil() {
			d.Value(&s).Set(d.Value(&encrypted))
		}
	}
	return s
}
