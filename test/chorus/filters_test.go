package chorus

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFiltersAndOptInsSelectTheirEvents(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	list := strings.Fields
	signals := func(filters object) object { return object{"filters": filters} }
	transitions := func(filters object) object { return object{"signals": false, "transition_filters": filters} }
	cases := []struct {
		fields object
		want   string
	}{
		{nil, "hot cold other bare"},
		{signals(object{}), "hot cold other bare"},
		{object{"active": false}, ""},
		{object{"signals": false}, ""},
		{signals(object{"rings": list("ops qa")}), "hot cold"},
		{signals(object{"types": list("alert")}), "hot other"},
		{signals(object{"min_urgency": 0.5}), "hot other"},
		{signals(object{"min_urgency": 0}), "hot cold other"},
		{signals(object{"rings": list("ops"), "types": list("alert note"), "min_urgency": 0.1}), "hot"},
		{object{"transition_filters": object{}}, "hot cold other bare done blocked failed acked expired"},
		{transitions(object{"resource_kinds": list("run checkout")}), "failed expired"},
		{transitions(object{"task_states": list("blocked")}), "blocked failed acked expired"},
		{transitions(object{"run_states": list("queued"), "delivery_states": list("failed"), "checkout_states": list("active")}), "done blocked"},
		{transitions(object{"transition_classes": list("failure blocked")}), "blocked failed expired"},
		{transitions(object{"resource_kinds": list("task"), "transition_classes": list("terminal")}), "done"},
		{object{"approval_events": list("denied")}, "hot cold other bare denied"},
		{object{"signals": false, "approval_events": list("approved execution_token_consumed")}, "consumed"},
	}
	for i, c := range cases {
		h.create(fmt.Sprintf("%s/%d", receiver.URL, i), c.fields)
	}
	h.emit("signal", `{"n":"hot","to_ring":"ops","signal_type":"alert","urgency":0.9}`)
	h.emit("signal", `{"n":"cold","to_ring":"ops","signal_type":"note","urgency":0}`)
	h.emit("signal", `{"n":"other","to_ring":"dev","signal_type":"alert","urgency":0.5}`)
	h.emit("signal", `{"n":"bare","to_ring":null,"nested":{"to_ring":"ops"}}`)
	for kind, states := range map[string]string{"task": "done blocked", "run": "failed", "delivery": "acked", "checkout": "expired"} {
		for _, state := range list(states) {
			h.emit("transition", fmt.Sprintf(`{"n":%q,"resource_kind":%q,"to_state":%[1]q}`, state, kind))
		}
	}
	h.emit("approval", `{"n":"denied","event_type":"denied"}`)
	h.emit("approval", `{"n":"consumed","event_type":"execution_token_consumed"}`)
	h.settle()

	name, received := regexp.MustCompile(`"n":"(\w+)"`), map[string][]string{}
	for _, r := range receiver.Requests() {
		received[r.Path] = append(received[r.Path], string(name.FindSubmatch(r.Body)[1]))
	}
	for i, c := range cases {
		require.ElementsMatch(t, list(c.want), received[fmt.Sprintf("/%d", i)], "%v", c.fields)
	}
}
