package filter

import (
	"context"
	"encoding/binary"
	"fmt"
	_ "time/tzdata" // a sandbox process cannot open files, and the container image has no time zones

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/sandbox"
)

// childCacheCapacityBytes counts against memoryLimitBytes.
const childCacheCapacityBytes = 4 << 20

// The sandbox's input is a header, the event type and the payload. A task is an expression. An output is a Status byte
// and the Detail; for a validation, Match means valid and the Detail is InvalidError.Reason.
var sandboxProgram = sandbox.Program{
	Name: "filter", CPUTimeLimit: cpuTimeLimit, MemoryLimitBytes: memoryLimitBytes, NewHandler: newSandboxHandler,
}

func init() { sandboxProgram.ServeIfChild() }

type inputHeader struct {
	TeamID       int64
	TypeLength   uint32
	IsValidation bool
}

var limitDescriptions = map[sandbox.Limit]string{
	sandbox.CPUTimeLimit: fmt.Sprintf("the limit of %d ms of processor time", cpuTimeLimit.Milliseconds()),
	sandbox.MemoryLimit:  fmt.Sprintf("the limit of %d MiB of memory", memoryLimitBytes>>20),
}

func encodeInput(header inputHeader, eventType string, payload []byte) []byte {
	header.TypeLength = uint32(len(eventType))
	input := make([]byte, 0, binary.Size(header)+len(eventType)+len(payload))
	input, _ = binary.Append(input, binary.LittleEndian, header) // fails only for a type without a fixed size
	return append(append(input, eventType...), payload...)
}

func (e *Evaluator) evaluateInSandbox(ctx context.Context, teamID int64, event *delivery.Event, expressions []string) ([]Result, error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	tasks := make([][]byte, len(expressions))
	for index, text := range expressions {
		tasks[index] = []byte(text)
	}
	outputs, err := e.pool.Execute(ctx, teamID, encodeInput(inputHeader{TeamID: teamID}, event.Type, event.Payload), tasks)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(outputs))
	for index, output := range outputs {
		if output.ExceededLimit != "" {
			results[index] = Result{Status: LimitExceeded, Detail: "the expression exceeded " + limitDescriptions[output.ExceededLimit]}
		} else {
			results[index] = decodeResult(output.Output)
		}
	}
	e.counters.add(modeSandbox, results...)
	return results, nil
}

func (e *Evaluator) validateInSandbox(ctx context.Context, teamID int64, expression string) error {
	input := encodeInput(inputHeader{TeamID: teamID, IsValidation: true}, "", nil)
	outputs, err := e.pool.Execute(ctx, teamID, input, [][]byte{[]byte(expression)})
	if err != nil {
		return err
	}
	if limit := outputs[0].ExceededLimit; limit != "" {
		return &InvalidError{Reason: "cannot be compiled within " + limitDescriptions[limit]}
	}
	if result := decodeResult(outputs[0].Output); result.Status != Match {
		return &InvalidError{Reason: result.Detail}
	}
	return nil
}

func encodeResult(result Result) []byte { return append([]byte{byte(result.Status)}, result.Detail...) }

func decodeResult(output []byte) Result {
	return Result{Status: Status(output[0]), Detail: string(output[1:])}
}

// newSandboxHandler runs in the child process.
func newSandboxHandler() sandbox.Handler {
	compileUnbounded(`data.exists(x, x.matches("a"))`).evaluate(newDocument("", []byte(`["a"]`), unlimitedBudget)) // initializes cel-go
	programs := newProgramCache(childCacheCapacityBytes)
	return func(input []byte) func([]byte) []byte {
		var header inputHeader
		headerLength, _ := binary.Decode(input, binary.LittleEndian, &header) // written by encodeInput
		input = input[headerLength:]
		event := newDocument(string(input[:header.TypeLength]), input[header.TypeLength:], unlimitedBudget)
		return func(task []byte) []byte {
			text := string(task)
			p := programs.get(text)
			if p == nil {
				p = compileUnbounded(text)
				programs.add(header.TeamID, text, p)
			}
			switch {
			case !header.IsValidation:
				defer event.release()
				return encodeResult(p.evaluate(event))
			case p.invalid != nil:
				return encodeResult(Result{Detail: p.invalid.Reason})
			}
			return encodeResult(Result{Status: Match})
		}
	}
}
