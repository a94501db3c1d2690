package chab

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const maxFilterNameLength = 255

var _ profile.TeamProfile = Profile{}

// Policy implements profile.TeamProfile.
func (Profile) Policy() profile.TeamPolicy {
	return profile.TeamPolicy{Bound: true, RequiresPassword: true, SecretOverlap: Overlap, ReplaysDelivered: true}
}

// ValidateEventTypes implements profile.TeamProfile.
func (Profile) ValidateEventTypes(types []string) error {
	if len(types) == 0 || slices.ContainsFunc(types, func(name string) bool { return !slices.Contains(EventTypes, name) }) {
		return event.Invalid("event_types", "must list one or more of %s", strings.Join(EventTypes, ", "))
	}
	return nil
}

// EncodeFilters implements profile.TeamProfile.
func (Profile) EncodeFilters(filters *hookwharfv1.EndpointFilters, limits profile.FilterLimits) ([]byte, error) {
	if filters.GetExpression() != "" {
		return nil, event.Invalid("filters.expression", "is for standard endpoints; on this one use projects, operation_keys and families")
	}
	for _, list := range limits.MeasureLists(filters) {
		if list.Limit != nil && list.Length > *list.Limit {
			return nil, event.Invalid(list.Field, "holds %d entries; the plan %s allows %d", list.Length, limits.PlanID, *list.Limit)
		}
	}
	stored := Filters{
		Projects:      delivery.Distinct(filters.GetProjects()),
		OperationKeys: delivery.Distinct(filters.GetOperationKeys()),
		Families:      delivery.Distinct(filters.GetFamilies()),
	}
	if err := cmp.Or(validateNames("filters.operation_keys", stored.OperationKeys), validateNames("filters.families", stored.Families)); err != nil {
		return nil, err
	}
	return json.Marshal(stored)
}

func validateNames(field string, names []string) error {
	for _, name := range names {
		if name == "" {
			return event.Invalid(field, "may not hold an empty string")
		}
		if utf8.RuneCountInString(name) > maxFilterNameLength || strings.ContainsFunc(name, unicode.IsControl) {
			return event.Invalid(field, "may be at most %d characters, none of them a control character", maxFilterNameLength)
		}
	}
	return nil
}

// Authorize implements profile.TeamProfile.
func (Profile) Authorize(r *delivery.Revision, authority *delivery.Authority, e *delivery.Event) string {
	return Authorize(r, authority, e)
}

// ExamplePayload implements profile.TeamProfile.
func (Profile) ExamplePayload(eventType string) []byte { return Example(eventType) }
