package profile

import (
	"maps"
	"slices"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

// TeamProfile is a Profile that a plan can select for its teams' endpoints. Registration takes from it all that
// differs between such profiles. Its errors are of type *event.FieldError.
type TeamProfile interface {
	Profile
	Policy() TeamPolicy
	// ValidateEventTypes checks the distinct types of a subscription. Nil means that none were given.
	ValidateEventTypes(types []string) error
	// EncodeFilters checks a subscription's filters and returns them as Revision.Filters. If it accepts
	// filters.expression, it stores it under the key "expression", and the caller compiles it.
	EncodeFilters(filters *hookwharfv1.EndpointFilters, limits FilterLimits) ([]byte, error)
	// Authorize returns the code under which r's principal may not receive e, or "".
	Authorize(r *delivery.Revision, authority *delivery.Authority, e *delivery.Event) (blockedCode string)
	// ExamplePayload returns the data of a test event for which the catalogue has none.
	ExamplePayload(eventType string) []byte
}

// TeamPolicy is what registration must know of a TeamProfile.
type TeamPolicy struct {
	// Bound: an endpoint belongs to one key or user, is hidden from other keys, and receives only what Authorize allows.
	Bound bool
	// Tunable: the owner may set the tunable settings, its own secret, and a rotation's overlap.
	Tunable bool
	// RequiresPassword: a dashboard session needs a password for a change, even if it has just signed in by a link.
	RequiresPassword bool
	// SecretOverlap is how long a rotated secret goes on signing, by default.
	SecretOverlap time.Duration
	// ReplaysDelivered: by default, a window replay also takes the events that were delivered.
	ReplaysDelivered bool
	// DestinationType selects the transport of new endpoints. Empty is delivery.DestinationHTTP.
	DestinationType string
}

// FilterLimits are a plan's limits on the length of each filter list. Nil is no limit.
type FilterLimits struct {
	PlanID                            string
	Projects, OperationKeys, Families *int
}

// FilterList is the length of one filter list in a request, and its limit.
type FilterList struct {
	Field  string
	Length int
	Limit  *int
}

// MeasureLists returns each list of filters with its limit.
func (l FilterLimits) MeasureLists(filters *hookwharfv1.EndpointFilters) []FilterList {
	return []FilterList{
		{"filters.projects", len(filters.GetProjects()), l.Projects},
		{"filters.operation_keys", len(filters.GetOperationKeys()), l.OperationKeys},
		{"filters.families", len(filters.GetFamilies()), l.Families},
	}
}

// ListTeamProfiles returns the sorted names of the TeamProfiles whose policy satisfies predicate.
func (s Set) ListTeamProfiles(predicate func(TeamPolicy) bool) []string {
	names := []string{}
	for name, p := range s {
		if team, ok := p.(TeamProfile); ok && predicate(team.Policy()) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ListPausable returns the sorted names of the profiles with Capabilities.Pausable.
func (s Set) ListPausable() []string {
	names := []string{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name].Capabilities().Pausable {
			names = append(names, name)
		}
	}
	return names
}
