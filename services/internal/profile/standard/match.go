package standard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const everyType = "*"

// CheckPatterns reports the first entry that is not an event type, a prefix such as invoice.*, or *.
func CheckPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !event.ValidPattern(pattern) {
			return fmt.Errorf("holds %.64q, which is not an event type such as invoice.paid, a prefix such as invoice.* or orders/*, or *", pattern)
		}
	}
	return nil
}

// matcher finds revisions by exact type, and by prefix: "invoice." for invoice.* and "" for *.
type matcher struct {
	exact, prefixed map[string][]*delivery.Revision
}

func (rules) NewMatcher(revisions []*delivery.Revision) profile.Matcher {
	m := &matcher{exact: map[string][]*delivery.Revision{}, prefixed: map[string][]*delivery.Revision{}}
	for _, r := range revisions {
		patterns := patternsOf(r)
		for _, pattern := range patterns {
			// What another of its patterns covers is left out, so that no event finds a revision twice.
			if slices.ContainsFunc(patterns, func(other string) bool { return other != pattern && Covers(other, pattern) }) {
				continue
			}
			if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
				m.prefixed[prefix] = append(m.prefixed[prefix], r)
			} else {
				m.exact[pattern] = append(m.exact[pattern], r)
			}
		}
	}
	return m
}

// NeedsPayload is false: callers evaluate Revision.Expression with the filter package.
func (*matcher) NeedsPayload() bool { return false }

func (m *matcher) Match(e *delivery.Event, into []*delivery.Revision) []*delivery.Revision {
	into = append(into, m.exact[e.Type]...)
	into = append(into, m.prefixed[""]...)
	for i := range len(e.Type) {
		if event.IsTypeSeparator(e.Type[i]) {
			into = append(into, m.prefixed[e.Type[:i+1]]...)
		}
	}
	return into
}

func (rules) Explain(r *delivery.Revision, e *delivery.Event) *profile.Mismatch {
	if !slices.ContainsFunc(patternsOf(r), func(pattern string) bool { return Covers(pattern, e.Type) }) {
		return &profile.Mismatch{Filter: "event_types", Detail: "the endpoint does not subscribe to " + e.Type}
	}
	return nil
}

func patternsOf(r *delivery.Revision) []string {
	if r.EventTypes == nil {
		return []string{everyType}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.EventTypes)))
}

// Covers reports whether a pattern takes in a type, or all that another pattern does.
func Covers(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == name || wild && strings.HasPrefix(name, prefix)
}
