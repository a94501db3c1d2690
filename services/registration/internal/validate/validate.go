// Package validate holds the checks on single fields that many requests share. Each returns a fault that names the field.
package validate

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

const maxName = 255

// Name refuses text that is not one short line.
func Name(field, text string) error {
	if utf8.RuneCountInString(text) > maxName || strings.ContainsFunc(text, unicode.IsControl) {
		return apierror.Invalid(field, "may be at most %d characters, none of them a control character", maxName)
	}
	return nil
}

// Choice refuses a value that is not one of the choices.
func Choice(field, value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return apierror.Invalid(field, "must be one of %s", strings.Join(choices, ", "))
	}
	return nil
}

// Filter is Choice for a value that may be left out.
func Filter(field, value string, choices ...string) error {
	if value == "" {
		return nil
	}
	return Choice(field, value, choices...)
}

// Range refuses a number that is set and out of bounds.
func Range[N int32 | int64](field string, value *N, least, most N) error {
	if value != nil && (*value < least || *value > most) {
		return apierror.Invalid(field, "must be %d to %d", least, most)
	}
	return nil
}

// Time refuses a time that is set and not a sensible one.
func Time(field string, moment *timestamppb.Timestamp) error {
	if year := moment.AsTime().Year(); moment != nil && (!moment.IsValid() || year < 1970 || year > 9000) {
		return apierror.Invalid(field, "must be a time in the years 1970 to 9000")
	}
	return nil
}

// Bounded is a request with a time window.
type Bounded interface {
	GetCreatedAfter() *timestamppb.Timestamp
	GetCreatedBefore() *timestamppb.Timestamp
}

// Window returns a request's bounds, each nil when absent.
func Window(request Bounded) (after, before *time.Time, err error) {
	if err := Time("created_after", request.GetCreatedAfter()); err != nil {
		return nil, nil, err
	}
	if err := Time("created_before", request.GetCreatedBefore()); err != nil {
		return nil, nil, err
	}
	after, before = nullable.Time(request.GetCreatedAfter()), nullable.Time(request.GetCreatedBefore())
	if after != nil && before != nil && before.Before(*after) {
		return nil, nil, apierror.Invalid("created_before", "may not be earlier than created_after")
	}
	return after, before, nil
}
