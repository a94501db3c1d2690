package chorus_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
)

type object = map[string]any

// classes restates the documented table of states, apart from the product's.
var classes = map[string]string{
	"task open": "active", "task claimed": "active", "task in_progress": "active", "task blocked": "blocked",
	"task done": "success terminal", "task cancelled": "terminal",
	"run queued": "active", "run running": "active", "run succeeded": "success terminal",
	"run failed": "failure terminal", "run timed_out": "failure terminal", "run cancelled": "terminal",
	"delivery pending": "active", "delivery leased": "active", "delivery acked": "success terminal",
	"delivery failed": "failure", "delivery dead_letter": "failure terminal",
	"checkout active": "active", "checkout released": "success terminal", "checkout expired": "failure terminal",
}

// reference is the documented rule, written for reading.
func reference(webhook object, kind string, e object) bool {
	listed := func(filters object, name string, value any) bool {
		list, set := filters[name].([]string)
		text, has := value.(string)
		return !set || has && slices.Contains(list, text)
	}
	switch kind {
	case "approval":
		return webhook["approval_events"] != nil && listed(webhook, "approval_events", e["event_type"])
	case "transition":
		f, optedIn := webhook["transition_filters"].(object)
		inClass := false
		for class := range strings.FieldsSeq(classes[fmt.Sprint(e["resource_kind"], " ", e["to_state"])]) {
			inClass = inClass || listed(f, "transition_classes", class)
		}
		return optedIn && inClass && listed(f, "resource_kinds", e["resource_kind"]) &&
			listed(f, fmt.Sprint(e["resource_kind"], "_states"), e["to_state"])
	}
	f, _ := webhook["filters"].(object)
	least, bounded := f["min_urgency"].(float64)
	urgency, has := e["urgency"].(float64)
	return webhook["no_signals"] == nil && listed(f, "rings", e["to_ring"]) && listed(f, "types", e["signal_type"]) &&
		(!bounded || has && urgency >= least)
}

// some makes objects that have any of the fields.
func some(fields ...any) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) object {
		o := object{}
		for pair := range slices.Chunk(fields, 2) {
			if name := pair[0].(string); rapid.Bool().Draw(t, "has "+name) {
				o[name] = pair[1].(*rapid.Generator[any]).Draw(t, name)
			}
		}
		return o
	}).AsAny()
}

func listOf(values []string) *rapid.Generator[any] {
	return rapid.SliceOfN(rapid.SampledFrom(values), 1, 3).AsAny()
}

func encode(t require.TestingT, value any) []byte {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}

func TestTheMatcherAndExplainAgreeWithAPlainPredicate(t *testing.T) {
	t.Parallel()
	names := []string{"a", "A", "b", "é\"", "signal"}
	name, urgency := rapid.SampledFrom(names).AsAny(), rapid.SampledFrom([]float64{0, 0.1, 0.5, 0.5000000001, 1}).AsAny()
	webhooks := some(
		"no_signals", rapid.Just(true).AsAny(),
		"filters", some("rings", listOf(names), "types", listOf(names), "min_urgency", urgency),
		"approval_events", listOf(event.ApprovalTypes()),
		"transition_filters", some(
			"resource_kinds", listOf(event.ResourceKinds()), "transition_classes", listOf(event.TransitionClasses()),
			"task_states", listOf(event.States("task")), "run_states", listOf(event.States("run")),
			"delivery_states", listOf(event.States("delivery")), "checkout_states", listOf(event.States("checkout"))))
	p := chorus.New(0)

	property.Check(t, func(t *rapid.T) {
		stored := rapid.SliceOfN(webhooks, 0, 40).Draw(t, "webhooks")
		var revisions []*delivery.Revision
		for i, w := range stored {
			revisions = append(revisions, &delivery.Revision{EndpointID: int64(i), Filters: encode(t, w)})
		}
		matcher := p.NewMatcher(revisions)
		check := func(kind string, fields object) {
			e := &delivery.Event{Type: kind, Payload: encode(t, fields)}
			var want, got []int64
			for i, r := range revisions {
				matches := reference(stored[i].(object), kind, fields)
				require.Equal(t, matches, p.Explain(r, e) == nil, "%s against %s", e.Payload, r.Filters)
				if matches {
					want = append(want, r.EndpointID)
				}
			}
			for _, r := range matcher.Match(e, nil) {
				got = append(got, r.EndpointID)
			}
			require.ElementsMatch(t, want, got, "%s", e.Payload)
		}
		for _, signal := range rapid.SliceOfN(some("to_ring", name, "signal_type", name, "urgency", urgency), 20, 20).Draw(t, "signals") {
			check("signal", signal.(object))
		}
		for row := range classes {
			kind, state, _ := strings.Cut(row, " ")
			check("transition", object{"resource_kind": kind, "to_state": state})
		}
		for _, approval := range event.ApprovalTypes() {
			check("approval", object{"event_type": approval})
		}
	})
}

func BenchmarkOneMatchAmong(b *testing.B) {
	for _, count := range []int{1, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var revisions []*delivery.Revision
			for i := range count {
				revisions = append(revisions, &delivery.Revision{Filters: fmt.Appendf(nil, `{"filters":{"rings":["ring-%d"],"types":["alert"]}}`, i)})
			}
			matcher := chorus.New(0).NewMatcher(revisions)
			e := &delivery.Event{Type: "signal", Payload: fmt.Appendf(nil, `{"to_ring":"ring-0","signal_type":"alert","text":"%01000d"}`, 0)}
			var matched []*delivery.Revision
			for b.Loop() {
				matched = matcher.Match(e, matched[:0])
			}
			require.Len(b, matched, 1)
		})
	}
}
