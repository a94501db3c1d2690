package chorus

import (
	"cmp"
	"slices"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// matcher finds an event's webhooks by look-up, so that those which do not match cost next to nothing.
type matcher struct {
	// Transitions and approvals have closed vocabularies, so every answer is worked out beforehand.
	transitions map[[2]string][]*delivery.Revision
	approvals   map[string][]*delivery.Revision

	// listeners receive signals, lowest threshold first. The lists below hold rising positions in it, each under the
	// filters that the listener has: none, rings alone, types alone, or both.
	listeners            []listener
	unfiltered           []int
	ringOnly, typeOnly   postings
	bothRings, bothTypes postings
}

type listener struct {
	revision  *delivery.Revision
	filters   SignalFilters
	threshold float64
}

type postings map[string][]int

func (p postings) add(values []string, position int) {
	for _, value := range values {
		if list := p[value]; len(list) == 0 || list[len(list)-1] != position {
			p[value] = append(list, position)
		}
	}
}

// NewMatcher indexes the revisions.
func (*Profile) NewMatcher(revisions []*delivery.Revision) profile.Matcher {
	m := &matcher{
		transitions: map[[2]string][]*delivery.Revision{}, approvals: map[string][]*delivery.Revision{},
		ringOnly: postings{}, typeOnly: postings{}, bothRings: postings{}, bothTypes: postings{},
	}
	for _, r := range revisions {
		if s, err := ParseSubscription(r.Filters); err == nil {
			m.add(r, &s)
		}
	}
	slices.SortStableFunc(m.listeners, func(a, b listener) int { return cmp.Compare(a.threshold, b.threshold) })
	for i, l := range m.listeners {
		switch rings, types := l.filters.Rings, l.filters.Types; {
		case rings == nil && types == nil:
			m.unfiltered = append(m.unfiltered, i)
		case types == nil:
			m.ringOnly.add(rings, i)
		case rings == nil:
			m.typeOnly.add(types, i)
		default:
			m.bothRings.add(rings, i)
			m.bothTypes.add(types, i)
		}
	}
	return m
}

func (m *matcher) add(r *delivery.Revision, s *Subscription) {
	if !s.NoSignals {
		filters := cmp.Or(s.Signals, &SignalFilters{})
		m.listeners = append(m.listeners, listener{r, *filters, rank(filters.MinUrgency)})
	}
	for _, name := range event.ApprovalTypes() {
		if slices.Contains(s.Approvals, name) {
			m.approvals[name] = append(m.approvals[name], r)
		}
	}
	if s.Transitions == nil {
		return
	}
	for _, kind := range event.ResourceKinds() {
		for _, state := range event.States(kind) {
			if key := [2]string{kind, state}; s.Transitions.excluding(kind, state) == "" {
				m.transitions[key] = append(m.transitions[key], r)
			}
		}
	}
}

func (*matcher) NeedsPayload() bool { return true }

func (m *matcher) Match(e *delivery.Event, into []*delivery.Revision) []*delivery.Revision {
	fields, bad := event.ParseChorus(e.Type, e.Payload)
	switch {
	case bad != nil:
		return into
	case e.Type == event.Transition:
		return append(into, m.transitions[[2]string{fields.ResourceKind, fields.State}]...)
	case e.Type == event.Approval:
		return append(into, m.approvals[fields.ApprovalType]...)
	}
	urgency := rank(fields.Urgency)
	both := intersect(m.bothRings[fields.Ring], m.bothTypes[fields.SignalType])
	for _, positions := range [...][]int{m.unfiltered, m.ringOnly[fields.Ring], m.typeOnly[fields.SignalType], both} {
		for _, i := range positions {
			if m.listeners[i].threshold > urgency {
				break
			}
			into = append(into, m.listeners[i].revision)
		}
	}
	return into
}

// intersect takes two sorted lists, and walks only the shorter.
func intersect(a, b []int) (common []int) {
	if len(a) > len(b) {
		a, b = b, a
	}
	for _, position := range a {
		at, found := slices.BinarySearch(b, position)
		if b = b[at:]; found {
			common = append(common, position)
		}
	}
	return common
}
