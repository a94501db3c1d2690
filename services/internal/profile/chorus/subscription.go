package chorus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// MaxFilterValues bounds a list of rings or of signal types.
const MaxFilterValues = 64

// Subscription is what a webhook receives, as stored in its revision's filters. The zero value is a legacy catch-all:
// every signal, and nothing else. Throughout, a nil list is an absent one.
type Subscription struct {
	NoSignals   bool               `json:"no_signals,omitzero"`
	Signals     *SignalFilters     `json:"filters,omitzero"`
	Transitions *TransitionFilters `json:"transition_filters,omitzero"`
	Approvals   []string           `json:"approval_events,omitempty"`
}

// SignalFilters are ANDed.
type SignalFilters struct {
	Rings      []string `json:"rings,omitzero"`
	Types      []string `json:"types,omitzero"`
	MinUrgency *float64 `json:"min_urgency,omitzero"`
}

// TransitionFilters are ANDed. A list of states constrains its own kind alone.
type TransitionFilters struct {
	ResourceKinds  []string `json:"resource_kinds,omitzero"`
	TaskStates     []string `json:"task_states,omitzero"`
	RunStates      []string `json:"run_states,omitzero"`
	DeliveryStates []string `json:"delivery_states,omitzero"`
	CheckoutStates []string `json:"checkout_states,omitzero"`
	Classes        []string `json:"transition_classes,omitzero"`
}

func (f *TransitionFilters) states(kind string) []string {
	switch kind {
	case "task":
		return f.TaskStates
	case "run":
		return f.RunStates
	case "delivery":
		return f.DeliveryStates
	default:
		return f.CheckoutStates
	}
}

// ParseSubscription reads a revision's filters. An unknown name is an error: ignoring it would widen the subscription.
func ParseSubscription(stored []byte) (Subscription, error) {
	var s Subscription
	if err := json.Unmarshal(stored, &s, json.RejectUnknownMembers(true)); err != nil {
		return Subscription{}, fmt.Errorf("read filters: %w", err)
	}
	return s, nil
}

// Encode is the inverse of ParseSubscription.
func (s *Subscription) Encode() ([]byte, error) {
	stored, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode the filters: %w", err)
	}
	return stored, nil
}

// Check returns the first bound that the subscription breaks, or nil. The error quotes no value.
func (s *Subscription) Check() *event.FieldError {
	var problems []*event.FieldError
	if f := s.Signals; f != nil {
		problems = append(problems, checkNames("filters.rings", f.Rings), checkNames("filters.types", f.Types))
		if u := f.MinUrgency; u != nil && !(*u >= 0 && *u <= 1) {
			problems = append(problems, event.Invalid("filters.min_urgency", "must be a number from 0 to 1"))
		}
	}
	if f := s.Transitions; f != nil {
		problems = append(problems,
			checkTransitionList("resource_kinds", f.ResourceKinds, event.ResourceKinds()),
			checkTransitionList("transition_classes", f.Classes, event.TransitionClasses()))
		for _, kind := range event.ResourceKinds() {
			problems = append(problems, checkTransitionList(kind+"_states", f.states(kind), event.States(kind)))
		}
	}
	return cmp.Or(append(problems, checkCanonical("approval_events", s.Approvals, event.ApprovalTypes()))...)
}

func checkNames(field string, values []string) *event.FieldError {
	if values != nil && len(values) == 0 {
		return event.Invalid(field, `may not be empty: leave it out to match every signal, or set "signals": false to receive none`)
	}
	if len(values) > MaxFilterValues {
		return event.Invalid(field, "has %d values; the limit is %d", len(values), MaxFilterValues)
	}
	for i, value := range values {
		if value == "" || utf8.RuneCountInString(value) > event.MaxChorusName || strings.ContainsRune(value, 0) {
			return event.Invalid(field, "must hold values of 1 to %d characters, without NUL; the one at index %d is not",
				event.MaxChorusName, i)
		}
	}
	return nil
}

func checkTransitionList(name string, values, canonical []string) *event.FieldError {
	field := "transition_filters." + name
	if values != nil && len(values) == 0 {
		return event.Invalid(field, "may not be empty: leave it out to restrict nothing, or leave transition_filters out to receive no transitions")
	}
	return checkCanonical(field, values, canonical)
}

func checkCanonical(field string, values, canonical []string) *event.FieldError {
	if len(values) > len(canonical) {
		return event.Invalid(field, "has %d values; the limit is %d", len(values), len(canonical))
	}
	for _, value := range values {
		if !slices.Contains(canonical, value) {
			return event.Invalid(field, "may hold only %s", strings.Join(canonical, ", "))
		}
	}
	return nil
}

// Explain names the filter that leaves the event out.
func (*Profile) Explain(r *delivery.Revision, e *delivery.Event) *profile.Mismatch {
	s, err := ParseSubscription(r.Filters)
	if err != nil {
		return &profile.Mismatch{Filter: "filters", Detail: "the stored filters cannot be read"}
	}
	fields, bad := event.ParseChorus(e.Type, e.Payload)
	if bad != nil {
		return &profile.Mismatch{Filter: e.Type, Detail: bad.Error()}
	}
	if filter := s.excluding(e.Type, fields); filter != "" {
		return &profile.Mismatch{Filter: filter, Detail: "does not admit this " + e.Type}
	}
	return nil
}

// excluding returns the first filter that leaves the event out, or "".
func (s *Subscription) excluding(kind string, e *event.Chorus) string {
	switch {
	case kind == event.Transition:
		return s.Transitions.excluding(e.ResourceKind, e.State)
	case kind == event.Approval && !slices.Contains(s.Approvals, e.ApprovalType):
		return "approval_events"
	case kind == event.Approval:
		return ""
	case s.NoSignals:
		return "signals"
	}
	return s.Signals.excluding(e)
}

func (f *SignalFilters) excluding(e *event.Chorus) string {
	switch {
	case f == nil:
		return ""
	case !admits(f.Rings, e.Ring):
		return "filters.rings"
	case !admits(f.Types, e.SignalType):
		return "filters.types"
	case rank(f.MinUrgency) > rank(e.Urgency):
		return "filters.min_urgency"
	}
	return ""
}

func (f *TransitionFilters) excluding(kind, state string) string {
	switch {
	case f == nil:
		return "transition_filters"
	case !admits(f.ResourceKinds, kind):
		return "transition_filters.resource_kinds"
	case !admits(f.states(kind), state):
		return "transition_filters." + kind + "_states"
	case !slices.ContainsFunc(event.Classes(kind, state), func(class string) bool { return admits(f.Classes, class) }):
		return "transition_filters.transition_classes"
	}
	return ""
}

func admits(list []string, value string) bool { return list == nil || slices.Contains(list, value) }

// rank puts an absent urgency below all others: an absent threshold admits all, and an absent urgency meets no other.
func rank(urgency *float64) float64 {
	if urgency == nil {
		return -1
	}
	return *urgency
}
