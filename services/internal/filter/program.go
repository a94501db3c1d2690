package filter

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
)

const (
	// Upper bounds of the memory that a compiled program retains. TestProgram_SizeIsAnUpperBound checks them.
	programBaseBytes = 1024
	programNodeBytes = 256
	maxDetailLength  = 200
)

// program is the immutable result of compiling one expression.
type program struct {
	// At most one of plan and invalid is set. In the parent process, neither is unless runsInProcess is true.
	plan    cel.Program
	invalid *InvalidError
	// runsInProcess is true if cost is an upper bound of one evaluation.
	runsInProcess bool
	cost          costBound
	sizeBytes     int
}

type compiler struct {
	environment *cel.Env
	parser      *parser.Parser
}

// getCompiler panics only if the constant declarations are invalid.
var getCompiler = sync.OnceValue(func() compiler {
	// CEL's own `type` is a function and a type name; the variable shadows the latter.
	environment, err := cel.NewEnv(append(declareMixedArithmetic(),
		cel.Variable(typeVariable, cel.StringType), cel.Variable(dataVariable, cel.DynType),
		cel.CrossTypeNumericComparisons(true), cel.EagerlyValidateDeclarations(true),
	)...)
	if err != nil {
		panic(fmt.Sprintf("create CEL environment: %v", err))
	}
	// The Pratt parser takes linear time. The default, ANTLR, backtracks and fills a global cache without a bound.
	prattParser, err := parser.NewParser(parser.EnablePrattParser(true),
		parser.Macros(environment.Macros()...), parser.ExpressionSizeCodePointLimit(maxExpressionLength))
	if err != nil {
		panic(fmt.Sprintf("create CEL parser: %v", err))
	}
	return compiler{environment, prattParser}
})

// compileInProcess compiles text only if compiling and evaluating it have bounded costs. Otherwise it returns a
// program whose runsInProcess is false.
func compileInProcess(text string) *program {
	tree, invalid := parseExpression(text)
	if invalid != nil {
		return &program{invalid: invalid, runsInProcess: true, sizeBytes: programBaseBytes}
	}
	bound, isBounded := deriveCostBound(tree.Expr())
	if !isBounded {
		return &program{sizeBytes: programBaseBytes}
	}
	p := compileTree(text, tree)
	p.runsInProcess, p.cost = true, bound
	return p
}

// compileUnbounded compiles any text. Only a sandbox process may call it: type checking can take exponential time.
func compileUnbounded(text string) *program {
	tree, invalid := parseExpression(text)
	if invalid != nil {
		return &program{invalid: invalid, sizeBytes: programBaseBytes}
	}
	return compileTree(text, tree)
}

func parseExpression(text string) (*ast.AST, *InvalidError) {
	const maxRuneBytes = 4
	if len(text) > maxRuneBytes*maxExpressionLength || len([]rune(text)) > maxExpressionLength {
		return nil, &InvalidError{Reason: fmt.Sprintf("may be at most %d characters long", maxExpressionLength)}
	}
	tree, issues := getCompiler().parser.Parse(common.NewTextSource(text))
	if errs := issues.GetErrors(); len(errs) > 0 {
		return nil, newSyntaxError(errs[0].Location, errs[0].Message)
	}
	return tree, nil
}

func newSyntaxError(location common.Location, message string) *InvalidError {
	return &InvalidError{Reason: fmt.Sprintf("is not valid CEL at column %d: %s", max(location.Column(), 0)+1, truncateMessage(message))}
}

func compileTree(text string, tree *ast.AST) *program {
	regexpBytes, invalid := checkRegexpLiterals(tree)
	if invalid != nil {
		return &program{invalid: invalid, sizeBytes: programBaseBytes}
	}
	plan, invalid := planTree(text, tree)
	if invalid != nil {
		return &program{invalid: invalid, sizeBytes: programBaseBytes}
	}
	return &program{plan: plan, sizeBytes: programBaseBytes + programNodeBytes*ast.NodeCount(tree) + len(text) + regexpBytes}
}

func planTree(text string, tree *ast.AST) (cel.Program, *InvalidError) {
	// cel.Env accepts the tree of another parser only in its protobuf form.
	message, err := ast.ToProto(tree)
	if err != nil {
		return nil, newSyntaxError(common.NoLocation, err.Error())
	}
	parsed := cel.ParsedExprToAstWithSource(&exprpb.ParsedExpr{Expr: message.GetExpr(), SourceInfo: message.GetSourceInfo()}, common.NewTextSource(text))
	environment := getCompiler().environment
	checked, issues := environment.Check(parsed)
	if errs := issues.Errors(); len(errs) > 0 {
		return nil, newSyntaxError(errs[0].Location, errs[0].Message)
	}
	if outputType := checked.OutputType(); !outputType.IsExactType(cel.BoolType) && !outputType.IsExactType(cel.DynType) {
		return nil, &InvalidError{Reason: "must give true or false, but gives a " + truncateMessage(outputType.String())}
	}
	plan, err := environment.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(decorateArithmetic))
	if err != nil {
		return nil, &InvalidError{Reason: "is not valid CEL: " + truncateMessage(err.Error())}
	}
	return plan, nil
}

// evaluate runs the program. The result is meaningless if input.isOverBudget afterwards.
func (p *program) evaluate(input *document) Result {
	if p.invalid != nil {
		result := Result{Detail: "the expression " + p.invalid.Reason}
		if p.invalid.exceedsLimit {
			result.Status = LimitExceeded
		}
		return result
	}
	input.readError = nil
	value, _, err := p.plan.Eval(input)
	if input.readError != nil {
		err = input.readError
	}
	switch {
	case err != nil:
		return Result{Detail: "the expression failed: " + truncateMessage(err.Error())}
	case value == types.True:
		return Result{Status: Match}
	case value == types.False:
		return Result{Detail: "the expression is false"}
	}
	return Result{Detail: "the expression gave neither true nor false"}
}

// truncateMessage returns at most maxDetailLength bytes of valid UTF-8 without NUL, which PostgreSQL cannot store.
func truncateMessage(message string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(message[:min(len(message), maxDetailLength)], ""), "\x00", "")
}
