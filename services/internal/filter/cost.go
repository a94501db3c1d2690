package filter

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// cost is worst-case CPU time in nanoseconds. It is a float so that products cannot overflow.
type cost float64

// Worst-case costs on a 2 GHz core, rounded up. BenchmarkCostBound measures against them.
const (
	evaluationCost = 500
	nodeCost       = 250 // includes creating an error value
	copyByteCost   = 1
	// compareByteCost is set by a list of one-digit numbers, and formatByteCost by the same list in an error message.
	compareByteCost = 25
	formatByteCost  = 150
	regexpStepCost  = 20 // for one instruction and one byte
	// floatParseCost is strconv's slow path, which a number such as 5e-324 takes. floatModuloCost is 1e308 % 5e-324.
	floatParseCost  = 50_000
	floatModuloCost = 30_000
	conversionCost  = 2000
)

// The limits within which type checking and planning take a few milliseconds.
const (
	maxInProcessCallCount  = 200
	maxInProcessDepth      = 24
	maxInProcessRegexpSize = 500
)

// scalarSize is the size of a number, boolean, timestamp or type.
var scalarSize = sizeBound{fixedBytes: 8}

// sizeBound bounds the size of a value as JSON: fixedBytes + payloadFactor × the payload's size.
type sizeBound struct{ fixedBytes, payloadFactor cost }

func (s sizeBound) add(other sizeBound) sizeBound {
	return sizeBound{s.fixedBytes + other.fixedBytes, s.payloadFactor + other.payloadFactor}
}

func (s sizeBound) scale(factor cost) sizeBound {
	return sizeBound{s.fixedBytes * factor, s.payloadFactor * factor}
}

// selectSmaller returns whichever bound is smaller for large payloads.
func selectSmaller(a, b sizeBound) sizeBound {
	if a.payloadFactor < b.payloadFactor || a.payloadFactor == b.payloadFactor && a.fixedBytes < b.fixedBytes {
		return a
	}
	return b
}

// costBound bounds the cost of one evaluation, apart from decoding the payload. An element is one of the payload's
// largest array or object.
type costBound struct{ fixed, perByte, perElement, perElementByte cost }

func (c costBound) estimate(input *document) cost {
	byteCount := cost(len(input.payload))
	total := evaluationCost + c.fixed + c.perByte*byteCount
	if c.perElement > 0 {
		total += (c.perElement + c.perElementByte*byteCount) * cost(input.getMaxElementCount())
	}
	return total
}

// costAnalyzer derives a costBound from a parsed expression. It accepts only the syntax and functions that it lists.
type costAnalyzer struct {
	bound                 costBound
	isUnbounded           bool
	variables             []variable // innermost last
	depth                 int
	callCount, regexpSize int
}

type variable struct {
	name string
	size sizeBound
}

// deriveCostBound returns false if the expression must be compiled and evaluated in the sandbox.
func deriveCostBound(root ast.Expr) (costBound, bool) {
	a := costAnalyzer{variables: []variable{
		{typeVariable, sizeBound{fixedBytes: maxTypeLength}}, {dataVariable, sizeBound{payloadFactor: 1}},
	}}
	a.visitNode(root)
	return a.bound, !a.isUnbounded
}

func (a *costAnalyzer) markUnbounded() sizeBound {
	a.isUnbounded = true
	return sizeBound{}
}

func (a *costAnalyzer) chargeBytes(size sizeBound, byteCost cost) {
	a.bound.fixed += size.fixedBytes * byteCost
	a.bound.perByte += size.payloadFactor * byteCost
}

// visitNode adds the cost of node to a.bound, and returns the size of its value.
func (a *costAnalyzer) visitNode(node ast.Expr) sizeBound {
	a.depth++
	defer func() { a.depth-- }()
	if a.isUnbounded || a.depth > maxInProcessDepth {
		return a.markUnbounded()
	}
	if node.Kind() == ast.LiteralKind {
		switch literal := node.AsLiteral().(type) {
		case types.String:
			return sizeBound{fixedBytes: cost(len(literal) + 2)}
		case types.Bytes:
			return sizeBound{fixedBytes: cost(len(literal) + 2)}
		}
		return scalarSize
	}
	a.bound.fixed += nodeCost
	switch node.Kind() {
	case ast.IdentKind:
		return a.visitIdentifier(node.AsIdent())
	case ast.SelectKind:
		a.bound.fixed += compareByteCost * cost(len(node.AsSelect().FieldName()))
		return a.visitNode(node.AsSelect().Operand())
	case ast.ListKind:
		return a.visitElements(node.AsList().Elements())
	case ast.MapKind:
		var elements []ast.Expr
		for _, entry := range node.AsMap().Entries() {
			// With any key, {a: a} would double the size of a type at each level.
			if entry.AsMapEntry().Key().Kind() != ast.LiteralKind {
				return a.markUnbounded()
			}
			elements = append(elements, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
			a.bound.fixed += nodeCost
		}
		return a.visitElements(elements)
	case ast.CallKind:
		return a.visitCall(node.AsCall())
	case ast.ComprehensionKind:
		return a.visitComprehension(node.AsComprehension())
	}
	return a.markUnbounded()
}

func (a *costAnalyzer) visitIdentifier(name string) sizeBound {
	for _, v := range slices.Backward(a.variables) {
		if v.name == name {
			return v.size
		}
	}
	if slices.Contains([]string{"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint"}, name) {
		return scalarSize
	}
	return a.markUnbounded()
}

func (a *costAnalyzer) visitElements(elements []ast.Expr) sizeBound {
	size := sizeBound{fixedBytes: 2}
	for _, element := range elements {
		a.bound.fixed += compareByteCost
		size = size.add(a.visitNode(element))
		if element.Kind() == ast.ListKind || element.Kind() == ast.MapKind {
			a.callCount++ // an empty one has a type parameter, as a call does
		}
	}
	a.isUnbounded = a.isUnbounded || a.callCount > maxInProcessCallCount
	return size
}

// visitComprehension accepts all, exists and exists_one, whose accumulator is a scalar. The list that map or filter
// accumulates can grow exponentially in a chain.
func (a *costAnalyzer) visitComprehension(loop ast.ComprehensionExpr) sizeBound {
	if loop.AccuInit().Kind() != ast.LiteralKind {
		return a.markUnbounded()
	}
	rangeSize := a.visitNode(loop.IterRange())
	outer, variableCount := a.bound, len(a.variables)
	a.variables = append(a.variables, variable{loop.AccuVar(), scalarSize}, variable{loop.IterVar(), rangeSize})
	a.bound = costBound{}
	a.visitNode(loop.LoopCondition())
	a.visitNode(loop.LoopStep())
	body := a.bound
	// The loop runs at most fixedIterations + iterationsPerElement × the element count times. An element has at least 2 bytes.
	fixedIterations, iterationsPerElement := rangeSize.fixedBytes/2, rangeSize.payloadFactor
	if loop.IterRange().Kind() == ast.ListKind {
		fixedIterations, iterationsPerElement = cost(loop.IterRange().AsList().Size()), 0
	}
	if body.perElement > 0 && iterationsPerElement > 0 {
		return a.markUnbounded() // quadratic in the element count
	}
	a.bound = costBound{
		fixed:          outer.fixed + body.fixed*fixedIterations,
		perByte:        outer.perByte + body.perByte*fixedIterations,
		perElement:     outer.perElement + body.perElement*fixedIterations + body.fixed*iterationsPerElement,
		perElementByte: outer.perElementByte + body.perElementByte*fixedIterations + body.perByte*iterationsPerElement,
	}
	a.visitNode(loop.Result())
	a.variables = a.variables[:variableCount]
	return scalarSize
}

func (a *costAnalyzer) visitCall(call ast.CallExpr) sizeBound {
	operands := listOperands(call)
	var sizes [3]sizeBound
	if a.callCount++; a.callCount > maxInProcessCallCount || len(operands) > len(sizes) {
		return a.markUnbounded()
	}
	for index, operand := range operands {
		sizes[index] = a.visitNode(operand)
	}
	first, second := sizes[0], sizes[1]
	switch call.FunctionName() {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.NotStrictlyFalse, operators.Negate,
		operators.Subtract, operators.Multiply, operators.Divide, overloads.TypeConvertType:
	case operators.Modulo:
		a.bound.fixed += floatModuloCost
	case operators.Conditional:
		return second.add(sizes[2])
	case overloads.TypeConvertDyn:
		return first
	case operators.Add:
		// Concatenated lists are views, so each level makes access to an element slower. Doubling the size covers that.
		a.chargeBytes(first.add(second), copyByteCost)
		return first.add(second).scale(2)
	case operators.Index:
		a.chargeBytes(second, formatByteCost)
		return first
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		overloads.StartsWith, overloads.EndsWith:
		a.chargeBytes(selectSmaller(first, second), compareByteCost)
	case operators.In:
		a.chargeBytes(first, copyByteCost)
		a.chargeBytes(second, compareByteCost)
	case overloads.Size:
		a.chargeBytes(first, 4*copyByteCost)
	case overloads.Contains:
		if first.payloadFactor > 0 && second.payloadFactor > 0 {
			return a.markUnbounded()
		}
		// Each position of one string can start a comparison with the other, at 16 bytes for each nanosecond.
		shorter := selectSmaller(first, second)
		a.chargeBytes(first.add(second), 2*copyByteCost+shorter.fixedBytes/16)
	case overloads.Matches:
		return a.visitMatches(operands, first)
	case overloads.TypeConvertDouble:
		a.bound.fixed += floatParseCost
		a.chargeBytes(first, compareByteCost)
	case overloads.TypeConvertBool, overloads.TypeConvertInt, overloads.TypeConvertUint, overloads.TypeConvertTimestamp, overloads.TypeConvertDuration:
		a.bound.fixed += conversionCost
		a.chargeBytes(first, formatByteCost)
	case overloads.TypeConvertString, overloads.TypeConvertBytes:
		const maxFormattedScalarBytes = 40
		a.bound.fixed += conversionCost
		a.chargeBytes(first, copyByteCost)
		return first.add(sizeBound{fixedBytes: maxFormattedScalarBytes})
	case overloads.TimeGetFullYear, overloads.TimeGetMonth, overloads.TimeGetDayOfYear, overloads.TimeGetDayOfMonth, overloads.TimeGetDate,
		overloads.TimeGetDayOfWeek, overloads.TimeGetHours, overloads.TimeGetMinutes, overloads.TimeGetSeconds, overloads.TimeGetMilliseconds:
		if len(operands) > 1 {
			return a.markUnbounded() // a time zone's name would be looked up in the file system
		}
	default:
		return a.markUnbounded()
	}
	return scalarSize
}

func (a *costAnalyzer) visitMatches(operands []ast.Expr, textSize sizeBound) sizeBound {
	if len(operands) != 2 {
		return a.markUnbounded()
	}
	pattern, isLiteral := getStringLiteral(operands[1])
	if !isLiteral || len(pattern) > maxInProcessRegexpSize || !parsesInLinearTime(pattern) {
		return a.markUnbounded()
	}
	size, _ := measureRegexp(pattern) // compileTree reports an invalid pattern
	if a.regexpSize += size.instructionCount; a.regexpSize > maxInProcessRegexpSize {
		return a.markUnbounded()
	}
	const implicitInstructionCount = 2
	a.chargeBytes(textSize, regexpStepCost*cost(size.instructionCount+implicitInstructionCount))
	return scalarSize
}

// listOperands returns the call's receiver, if it has one, and its arguments.
func listOperands(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}
