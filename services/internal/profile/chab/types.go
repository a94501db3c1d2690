package chab

import (
	"slices"
	"strings"

	"github.com/hookwharf/hookwharf/pkg/event"
)

// The event types.
const (
	OperationSucceeded = "operation.succeeded"
	OperationFailed    = "operation.failed"
	OperationCancelled = "operation.cancelled"
	OperationTimedOut  = "operation.timed_out"
	OperationExpired   = "operation.expired"
	CreditLow          = "credit.low"
	CreditExhausted    = "credit.exhausted"
)

var (
	// OutcomeTypes are the ways in which an operation ends, and a callback's default subscription.
	OutcomeTypes = []string{OperationSucceeded, OperationFailed, OperationCancelled, OperationTimedOut}
	// EventTypes are all that an endpoint can subscribe to.
	EventTypes = slices.Concat(OutcomeTypes, []string{OperationExpired, CreditLow, CreditExhausted})

	errForeignType = event.Invalid("type", "must be one of %s on a Chab plan", strings.Join(EventTypes, ", "))
)

func isOperation(eventType string) bool {
	return eventType == OperationExpired || slices.Contains(OutcomeTypes, eventType)
}

func isCredit(eventType string) bool { return eventType == CreditLow || eventType == CreditExhausted }

// Example returns data that ValidateEvent accepts for a test event of the type, or nil if it is not one of EventTypes.
func Example(eventType string) []byte {
	_, name, _ := strings.Cut(eventType, ".")
	switch {
	case isCredit(eventType):
		return []byte(`{"threshold":"` + name + `","crossed_at":"2026-08-16T12:00:00+00:00"}`)
	case !isOperation(eventType):
		return nil
	}
	result := `false,"result_url":null`
	if eventType == OperationSucceeded {
		result = `true,"result_url":"/v1/operations/op_example/result"`
	}
	return []byte(`{"operation":{"id":"op_example","status":"` + name + `","operation_key":"examples.echo",` +
		`"family":"examples","result_available":` + result +
		`,"public_error_code":null,"warnings":[],"diagnostic_reference":null},"settlement":null}`)
}
