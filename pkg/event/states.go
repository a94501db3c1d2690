package event

import "slices"

// The classes of a transition, by the state that it reaches.
const (
	active   = "active"
	blocked  = "blocked"
	success  = "success"
	failure  = "failure"
	terminal = "terminal"
)

// stateTable is Chorus's vocabulary of execution states. Task and delivery states are Chorus's own; run and checkout
// states, and the classes of all four, are Hookwharf's choice.
var stateTable = []struct {
	kind    string
	states  []string
	classes []string
}{
	{"task", []string{"open", "claimed", "in_progress"}, []string{active}},
	{"task", []string{"blocked"}, []string{blocked}},
	{"task", []string{"done"}, []string{success, terminal}},
	{"task", []string{"cancelled"}, []string{terminal}},

	{"run", []string{"queued", "running"}, []string{active}},
	{"run", []string{"succeeded"}, []string{success, terminal}},
	{"run", []string{"failed", "timed_out"}, []string{failure, terminal}},
	{"run", []string{"cancelled"}, []string{terminal}},

	{"delivery", []string{"pending", "leased"}, []string{active}},
	{"delivery", []string{"acked"}, []string{success, terminal}},
	{"delivery", []string{"failed"}, []string{failure}},
	{"delivery", []string{"dead_letter"}, []string{failure, terminal}},

	{"checkout", []string{"active"}, []string{active}},
	{"checkout", []string{"released"}, []string{success, terminal}},
	{"checkout", []string{"expired"}, []string{failure, terminal}},
}

// ResourceKinds lists what a transition can be about.
func ResourceKinds() []string { return []string{"task", "run", "delivery", "checkout"} }

// TransitionClasses lists the classes of all states.
func TransitionClasses() []string { return []string{success, failure, terminal, active, blocked} }

// ApprovalTypes lists the canonical approval event types.
func ApprovalTypes() []string {
	return []string{
		"requested", "approved", "denied", "expired", "cancelled", "execution_token_issued", "execution_token_consumed",
	}
}

// States lists the states of one kind of resource.
func States(kind string) []string {
	var states []string
	for _, row := range stateTable {
		if row.kind == kind {
			states = append(states, row.states...)
		}
	}
	return states
}

// Classes lists the classes of a transition into a state.
func Classes(kind, state string) []string {
	for _, row := range stateTable {
		if row.kind == kind && slices.Contains(row.states, state) {
			return slices.Clone(row.classes)
		}
	}
	return nil
}
