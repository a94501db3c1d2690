// Package filter evaluates teams' CEL filter expressions within limits of CPU time and memory.
//
// cel-go cannot interrupt a call or bound memory, so an expression runs in this process only if its cost has a proven
// upper bound: cost.go derives the bound of the expression from its syntax tree, and document.go meters the decoding of
// the payload. Every other expression is compiled and evaluated in a sandbox process. The result is the same in both.
package filter

import (
	"context"
	"log/slog"
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/sandbox"
)

// CodeFailed is the error code of the blocked attempt that LimitExceeded becomes.
const CodeFailed = "filter_failed"

// Field is the name of an endpoint's expression in the API.
const Field = "filters.expression"

// The limits that docs/controls.md states.
const (
	maxExpressionLength = 2048
	maxRegexpSize       = 10_000
	cpuTimeLimit        = 50 * time.Millisecond
	memoryLimitBytes    = 32 << 20
)

// The worst-case costs that are accepted in this process.
const (
	// inlineBudget is for a whole call of EvaluateInline.
	inlineBudget = cost(time.Millisecond)
	// turnBudget is for one expression in Evaluate, and turnDecodeBudget for the payload in one turn. It lets the largest
	// payload be scanned once. Their sum is below cpuTimeLimit.
	turnBudget       = cost(5 * time.Millisecond)
	turnDecodeBudget = cost(20 * time.Millisecond)

	cacheCapacityBytes = 16 << 20
	maxTypeLength      = event.MaxText
)

// Status is the outcome of one evaluation.
type Status uint8

const (
	// NoMatch means that the expression is false, or failed for a reason other than a limit.
	NoMatch Status = iota
	// Match means that the expression is true.
	Match
	// LimitExceeded means that the evaluation was stopped at a limit. It becomes a blocked attempt with CodeFailed.
	LimitExceeded
)

// Result is the result of one expression for one event.
type Result struct {
	Status Status
	// Detail gives the cause of any status but Match. For NoMatch it can quote the payload, so it must not be logged.
	Detail string
}

// InvalidError is the reason why Validate rejects an expression. Its text continues a sentence that starts with Field.
type InvalidError struct {
	Reason string
	// exceedsLimit is set if the expression is valid CEL that cannot be compiled within the limits.
	exceedsLimit bool
}

func (e *InvalidError) Error() string { return e.Reason }

// Evaluator compiles and evaluates expressions. A process has one. Its methods are safe for concurrent use.
type Evaluator struct {
	pool     *sandbox.Pool
	programs *programCache
	counters evaluationCounters
}

// NewEvaluator returns an Evaluator. It starts no process.
func NewEvaluator(logger *slog.Logger) *Evaluator {
	return &Evaluator{pool: sandbox.NewPool(sandboxProgram, logger), programs: newProgramCache(cacheCapacityBytes)}
}

// Run owns the sandbox processes, and blocks until ctx ends.
func (e *Evaluator) Run(ctx context.Context) error {
	registration, err := e.counters.registerMetric()
	if err != nil {
		return err
	}
	defer func() { _ = registration.Unregister() }()
	return e.pool.Run(ctx)
}

// EvaluateInline returns one Result for each expression. It never blocks and never compiles: it returns false unless
// every expression is already compiled and the whole call is provably cheap for this payload.
func (e *Evaluator) EvaluateInline(event *delivery.Event, expressions []string) ([]Result, bool) {
	programs, isCached := e.programs.appendAll(make([]*program, 0, 8), expressions)
	if !isCached {
		return nil, false
	}
	input := newDocument(event.Type, event.Payload, inlineBudget)
	defer input.release()
	for _, p := range programs {
		if !p.runsInProcess || !input.charge(p.cost.estimate(input)) {
			return nil, false
		}
	}
	results := make([]Result, len(programs))
	for index, p := range programs {
		if results[index] = p.evaluate(input); input.isOverBudget() {
			return nil, false
		}
	}
	e.counters.add(modeInline, results...)
	return results, true
}

// Evaluate waits for the team's turn and returns one Result for each expression. An error is a local fault or the
// error of ctx, never the expression's: the caller retries.
func (e *Evaluator) Evaluate(ctx context.Context, teamID int64, event *delivery.Event, expressions []string) ([]Result, error) {
	resultByText := make(map[string]Result, len(expressions))
	var pending, sandboxed []string
	for _, text := range expressions {
		if _, isDuplicate := resultByText[text]; isDuplicate {
			continue
		}
		resultByText[text] = Result{}
		if p := e.programs.get(text); p != nil && !p.runsInProcess {
			sandboxed = append(sandboxed, text)
		} else {
			pending = append(pending, text)
		}
	}

	for len(pending) > 0 {
		err := e.pool.RunInProcess(ctx, teamID, func() {
			input := newDocument(event.Type, event.Payload, turnDecodeBudget)
			defer input.release()
			for startedAt := time.Now(); len(pending) > 0 && time.Since(startedAt) < sandbox.Quantum; pending = pending[1:] {
				if result, ok := e.evaluateInProcess(teamID, pending[0], input); ok {
					resultByText[pending[0]] = result
				} else {
					sandboxed = append(sandboxed, pending[0])
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	sandboxResults, err := e.evaluateInSandbox(ctx, teamID, event, sandboxed)
	if err != nil {
		return nil, err
	}
	for index, text := range sandboxed {
		resultByText[text] = sandboxResults[index]
	}

	results := make([]Result, len(expressions))
	for index, text := range expressions {
		results[index] = resultByText[text]
	}
	return results, nil
}

// Validate returns an *InvalidError if expression cannot be a filter. Any other error is as for Evaluate.
func (e *Evaluator) Validate(ctx context.Context, teamID int64, expression string) error {
	var p *program
	if err := e.pool.RunInProcess(ctx, teamID, func() { p = e.loadProgram(teamID, expression) }); err != nil {
		return err
	}
	switch {
	case !p.runsInProcess:
		return e.validateInSandbox(ctx, teamID, expression)
	case p.invalid != nil:
		return p.invalid
	}
	return nil
}

// evaluateInProcess returns false if the expression needs the sandbox for this input.
func (e *Evaluator) evaluateInProcess(teamID int64, text string, input *document) (Result, bool) {
	p := e.loadProgram(teamID, text)
	if !p.runsInProcess || p.cost.estimate(input) > turnBudget {
		return Result{}, false
	}
	result := p.evaluate(input)
	if input.isOverBudget() {
		return Result{}, false
	}
	e.counters.add(modeInProcess, result)
	return result, true
}

// loadProgram must be called during the team's turn, since it can compile.
func (e *Evaluator) loadProgram(teamID int64, text string) *program {
	p := e.programs.get(text)
	if p == nil {
		p = compileInProcess(text)
		e.programs.add(teamID, text, p)
	}
	return p
}
