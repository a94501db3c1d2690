package filter

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

const (
	// Upper bounds of the memory that a compiled regular expression retains. The one-pass matcher copies the ranges of
	// a character class for each instruction.
	regexpBaseBytes        = 1024
	regexpInstructionBytes = 256
	regexpClassRuneBytes   = 16
)

// regexpSize is an upper bound of the size of a regular expression after its repetitions are expanded.
type regexpSize struct{ instructionCount, classRuneCount int }

// checkRegexpLiterals parses each literal pattern in tree without compiling it, and returns the memory that all will need.
func checkRegexpLiterals(tree *ast.AST) (sizeBytes int, invalid *InvalidError) {
	instructionCount := 0
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if invalid != nil || node.Kind() != ast.CallKind || node.AsCall().FunctionName() != overloads.Matches {
			return
		}
		operands := listOperands(node.AsCall())
		if len(operands) != 2 {
			return
		}
		pattern, isLiteral := getStringLiteral(operands[1])
		if !isLiteral {
			return
		}
		size, err := measureRegexp(pattern)
		if err != nil {
			invalid = newSyntaxError(tree.SourceInfo().GetStartLocation(operands[1].ID()), err.Error())
			return
		}
		instructionCount += size.instructionCount
		sizeBytes += regexpBaseBytes + size.instructionCount*regexpInstructionBytes + size.classRuneCount*regexpClassRuneBytes
	}))
	if invalid == nil && instructionCount > maxRegexpSize {
		invalid = &InvalidError{exceedsLimit: true, Reason: fmt.Sprintf(
			"has regular expressions that expand to %d instructions; the limit is %d, so use smaller repeat counts", instructionCount, maxRegexpSize)}
	}
	return sizeBytes, invalid
}

func getStringLiteral(node ast.Expr) (string, bool) {
	if node.Kind() != ast.LiteralKind {
		return "", false
	}
	text, isString := node.AsLiteral().(types.String)
	return string(text), isString
}

// parsesInLinearTime is false for a pattern that can name a large Unicode range. Case folding visits each of its code
// points, which takes milliseconds for one range.
func parsesInLinearTime(pattern string) bool {
	return !strings.ContainsFunc(pattern, func(r rune) bool { return r > unicode.MaxASCII }) &&
		!strings.Contains(pattern, `\p`) && !strings.Contains(pattern, `\P`) && !strings.Contains(pattern, `\x{`)
}

func measureRegexp(pattern string) (regexpSize, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return regexpSize{}, err
	}
	return measureRegexpNode(parsed), nil
}

// measureRegexpNode cannot overflow: syntax.Parse rejects nested repeat counts whose product exceeds 1000.
func measureRegexpNode(node *syntax.Regexp) regexpSize {
	size := regexpSize{instructionCount: 1}
	switch node.Op {
	case syntax.OpLiteral:
		size.instructionCount = len(node.Rune)
	case syntax.OpCharClass:
		size.classRuneCount = len(node.Rune)
	case syntax.OpCapture, syntax.OpStar:
		size.instructionCount = 2
	case syntax.OpAlternate:
		size.instructionCount = len(node.Sub)
	}
	for _, child := range node.Sub {
		childSize := measureRegexpNode(child)
		size.instructionCount += childSize.instructionCount
		size.classRuneCount += childSize.classRuneCount
	}
	if node.Op == syntax.OpRepeat {
		repeatCount := max(node.Min, node.Max, 1)
		size.instructionCount *= repeatCount
		size.classRuneCount *= repeatCount
	}
	return size
}
