// Package nullable carries a value that may be absent between a row and an API message.
package nullable

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// Text is nil for the empty string.
func Text(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// Time turns a request's time into a statement's argument.
func Time(moment *timestamppb.Timestamp) *time.Time {
	if moment == nil {
		return nil
	}
	return new(moment.AsTime())
}

// Stamp is the inverse of Time.
func Stamp(moment *time.Time) *timestamppb.Timestamp {
	if moment == nil {
		return nil
	}
	return timestamppb.New(*moment)
}

// Strings keeps an empty list apart from an absent one, which is nil.
func Strings(list *hookwharfv1.StringList) []string {
	if list == nil {
		return nil
	}
	return append([]string{}, list.GetValues()...)
}

// List is the inverse of Strings.
func List(values []string) *hookwharfv1.StringList {
	if values == nil {
		return nil
	}
	return &hookwharfv1.StringList{Values: values}
}
