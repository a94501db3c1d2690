package standard

import (
	"time"

	"github.com/go-json-experiment/json"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const maxEventTypeCount = 256

func (rules) Policy() profile.TeamPolicy {
	return profile.TeamPolicy{Tunable: true, SecretOverlap: 24 * time.Hour}
}

func (rules) ValidateEventTypes(types []string) error {
	switch {
	case types != nil && len(types) == 0:
		return event.Invalid("event_types", "may not be empty: leave it out for every type, or disable the endpoint for none")
	case len(types) > maxEventTypeCount:
		return event.Invalid("event_types", "may hold at most %d entries; a pattern such as invoice.* covers many", maxEventTypeCount)
	}
	if err := CheckPatterns(types); err != nil {
		return event.Invalid("event_types", "%s", err)
	}
	return nil
}

func (rules) EncodeFilters(filters *hookwharfv1.EndpointFilters, limits profile.FilterLimits) ([]byte, error) {
	for _, list := range limits.MeasureLists(filters) {
		if list.Length > 0 {
			return nil, event.Invalid(list.Field, "is for chab endpoints; on this one use filters.expression")
		}
	}
	return json.Marshal(struct {
		Expression string `json:"expression,omitzero"`
	}{filters.GetExpression()})
}

// Authorize allows every event: a standard endpoint belongs to the team.
func (rules) Authorize(*delivery.Revision, *delivery.Authority, *delivery.Event) string { return "" }

func (rules) ExamplePayload(string) []byte { return []byte("{}") }
