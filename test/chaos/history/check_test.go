package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// sound is a history without fault: one endpoint that takes "paid" until it changes to "sent" between 100 and 110, and
// one event that is delivered at the second attempt.
func sound() *History {
	return &History{
		Endpoints: []Endpoint{{Team: "acme", Profile: "chab", Changes: []Change{
			{Span: Span{0, 10}, Topics: []string{"paid"}, Secret: "old"},
			{Span: Span{100, 110}, Topics: []string{"sent"}, Secret: "new"},
		}}},
		Emits: []Emit{{Span: Span{20, 30}, Number: 1, Team: "acme", Topic: "paid", EventID: "a"}},
		Requests: []Request{
			{Number: 1, EventID: "a", Attempt: 1, SignedWith: "old"},
			{Number: 1, EventID: "a", Attempt: 2, SignedWith: "old", Accepted: true},
		},
		Endings: []Ending{{EventID: "a", Status: Delivered, Attempts: 2}},
	}
}

func unsent(h *History) { h.Requests, h.Endings = nil, nil }

func endedAs(h *History, status string, attempts int) {
	h.Requests, h.Endings[0].Status, h.Endings[0].Attempts = nil, status, attempts
}

func TestCheckerCatchesEachViolation(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*History)
		want  Kind
	}{
		"never fanned out":        {unsent, Lost},
		"delivered only on paper": {func(h *History) { h.Requests = h.Requests[:1] }, Lost},
		"given up early":          {func(h *History) { endedAs(h, DeadLettered, 4) }, Lost},
		"blocked while enabled":   {func(h *History) { endedAs(h, Blocked, 1) }, Lost},
		"blocked by Chorus": {func(h *History) {
			endedAs(h, Blocked, 1)
			h.Endpoints[0].Profile, h.Endpoints[0].Changes[1].Disabled = "chorus", true
		}, Lost},
		"another team's event":      {func(h *History) { h.Emits[0].Team = "other" }, Unmatched},
		"a topic subscribed later":  {func(h *History) { h.Emits[0].Topic = "sent" }, Unmatched},
		"a topic given up earlier":  {func(h *History) { h.Emits[0].Span = Span{111, 120}; h.Endpoints[0].Changes[1].Secret = "old" }, Unmatched},
		"while disabled":            {func(h *History) { h.Endpoints[0].Changes[0].Disabled = true }, Unmatched},
		"never emitted":             {func(h *History) { h.Requests[0].Number = 2 }, Invented},
		"committed twice":           {func(h *History) { h.Requests[0].EventID = "b" }, TwoIDs},
		"signed with no secret":     {func(h *History) { h.Requests[0].SignedWith = "" }, BadSignature},
		"Chorus with a later key":   {func(h *History) { h.Endpoints[0].Profile, h.Requests[0].SignedWith = "chorus", "new" }, BadSignature},
		"payload re-encoded":        {func(h *History) { h.Requests[1].Altered = true }, AlteredPayload},
		"the same attempt number":   {func(h *History) { h.Requests[1].Attempt = 1 }, AttemptRepeated},
		"more requests than leases": {func(h *History) { h.Endings[0].Attempts = 1 }, AttemptRepeated},
		"still queued":              {func(h *History) { h.Endings[0].Status = "pending" }, Unfinished},
		"sent and forgotten":        {func(h *History) { h.Endings = nil }, Unfinished},
	} {
		t.Run(name, func(t *testing.T) {
			h := sound()
			c.spoil(h)
			violations := Check(h).Violations
			require.NotEmpty(t, violations)
			for _, violation := range violations {
				require.Equal(t, c.want, violation.Kind, violation.Detail)
			}
		})
	}
}

func TestCheckerAllowsWhatTheContractDoes(t *testing.T) {
	t.Parallel()
	for name, vary := range map[string]func(*History){
		"a retry":                          func(*History) {},
		"an unanswered emit that arrives":  func(h *History) { h.Emits[0].EventID, h.Emits[0].Ended = "", Never },
		"an unanswered emit that does not": func(h *History) { unsent(h); h.Emits[0].EventID, h.Emits[0].Ended = "", Never },
		"a race with a change, sent":       func(h *History) { h.Emits[0].Span = Span{105, 120} },
		"a race with a change, not sent":   func(h *History) { unsent(h); h.Emits[0].Span = Span{90, 105} },
		"a race with the creation":         func(h *History) { unsent(h); h.Emits[0].Span = Span{5, 20} },
		"a later secret":                   func(h *History) { h.Requests[1].SignedWith = "new" },
		"a spent budget":                   func(h *History) { endedAs(h, DeadLettered, 5) },
		"blocked by a later disable":       func(h *History) { endedAs(h, Blocked, 1); h.Endpoints[0].Changes[1].Disabled = true },
	} {
		t.Run(name, func(t *testing.T) {
			h := sound()
			vary(h)
			require.Empty(t, Check(h).Violations)
		})
	}
}

func TestDuplicatesAreCountedAndAllowed(t *testing.T) {
	t.Parallel()
	h := sound()
	h.Requests[0].Accepted = true
	require.Equal(t, Verdict{Acknowledged: 1, Delivered: 1, Duplicates: 1}, Check(h))
}
