package chab

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// Filters narrow an endpoint's operation events; they are what Revision.Filters holds. Each list that is not empty
// must contain the event's value. Credit events pass them all.
type Filters struct {
	Projects      []int64  `json:"projects,omitempty"`
	OperationKeys []string `json:"operation_keys,omitempty"`
	Families      []string `json:"families,omitempty"`
}

// NeedsPayload reports whether the filters read an event's data.
func (f *Filters) NeedsPayload() bool { return len(f.OperationKeys)+len(f.Families) > 0 }

var (
	unreadable    = &profile.Mismatch{Filter: "filters", Detail: "the stored filters cannot be read"}
	otherType     = &profile.Mismatch{Filter: "event_types", Detail: "the event's type is not subscribed to"}
	otherOwner    = &profile.Mismatch{Filter: "principal", Detail: "the operation was not started by the endpoint's key"}
	otherCallback = &profile.Mismatch{Filter: "operation_id", Detail: "the callback is for another operation"}
	otherProject  = &profile.Mismatch{Filter: "filters.projects", Detail: "the event's project is not listed"}
	otherKey      = &profile.Mismatch{Filter: "filters.operation_keys", Detail: "the operation's key is not listed"}
	otherFamily   = &profile.Mismatch{Filter: "filters.families", Detail: "the operation's family is not listed"}
)

type subscription struct {
	*delivery.Revision
	filters Filters
}

func compile(r *delivery.Revision) (subscription, bool) {
	s := subscription{Revision: r}
	return s, len(r.Filters) == 0 || json.Unmarshal(r.Filters, &s.filters) == nil
}

// candidate is an event whose payload is parsed at most once, however many subscriptions look at it.
type candidate struct {
	*delivery.Event
	parsed *operationNames
}

type operationNames struct {
	Key    string `json:"operation_key"`
	Family string `json:"family"`
}

func (c *candidate) names() *operationNames {
	if c.parsed == nil {
		var data struct {
			Operation operationNames `json:"operation"`
		}
		if json.Unmarshal(c.Payload, &data, jsontext.AllowInvalidUTF8(true)) != nil {
			data.Operation = operationNames{}
		}
		c.parsed = &data.Operation
	}
	return c.parsed
}

func (s *subscription) explain(e *candidate) *profile.Mismatch {
	f, types := &s.filters, s.EventTypes
	if types == nil {
		types = EventTypes
	}
	switch {
	case !slices.Contains(types, e.Type):
		return otherType
	case s.OperationID != "" && s.OperationID != e.OperationID:
		return otherCallback
	case s.OperationID != "" || isCredit(e.Type):
		return nil
	case s.Principal.Type == delivery.PrincipalToken && s.Principal.ID != e.OwnerKeyID:
		return otherOwner
	case len(f.Projects) > 0 && (e.ProjectID == nil || !slices.Contains(f.Projects, *e.ProjectID)):
		return otherProject
	case len(f.OperationKeys) > 0 && !slices.Contains(f.OperationKeys, e.names().Key):
		return otherKey
	case len(f.Families) > 0 && !slices.Contains(f.Families, e.names().Family):
		return otherFamily
	}
	return nil
}

// Explain implements profile.Profile.
func (Profile) Explain(r *delivery.Revision, e *delivery.Event) *profile.Mismatch {
	s, ok := compile(r)
	if !ok {
		return unreadable
	}
	return s.explain(&candidate{Event: e})
}

// A plan allows few endpoints, so the matcher is a list.
type matcher []subscription

// NewMatcher implements profile.Profile.
func (Profile) NewMatcher(revisions []*delivery.Revision) profile.Matcher {
	var m matcher
	for _, r := range revisions {
		if s, ok := compile(r); ok {
			m = append(m, s)
		}
	}
	return m
}

func (m matcher) NeedsPayload() bool {
	return slices.ContainsFunc(m, func(s subscription) bool { return s.filters.NeedsPayload() })
}

func (m matcher) Match(e *delivery.Event, into []*delivery.Revision) []*delivery.Revision {
	c := candidate{Event: e}
	for i := range m {
		if m[i].explain(&c) == nil {
			into = append(into, m[i].Revision)
		}
	}
	return into
}
