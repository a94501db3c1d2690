package filter

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/event"
)

// In a template, each $ is a subexpression. The last $ of a macro can use the variable x.
var (
	booleanTemplates = []string{
		`$ == $`, `$ != $`, `$ < $`, `$ >= $`, `$ in $`, `dyn($).startsWith($)`, `dyn($).contains($)`, `has(dyn($).a)`, `size($) > 1`,
		`dyn($).matches("^a+$$")`, `dyn($).exists(x, x == $)`, `dyn($).all(x, x != $)`, `dyn($).exists_one(x, x in $)`, `type($) == map`,
		`!($ == $)`, `$ == $ && $ != $`, `$ == $ || $ > $`,
	}
	valueTemplates = []string{
		`dyn($).a`, `dyn($).b`, `dyn($)[0]`, `dyn($)["b"]`, `dyn($)[$]`, `dyn([$, $])`, `dyn({"a": $})`, `dyn(size($))`, `dyn(string($))`,
		`dyn(double($))`, `dyn($ == $ ? $ : $)`, `dyn($ == $)`,
	}
	leaves = []string{`data`, `data.a`, `data.b`, `data.a`, `data.b`, `dyn(type)`, `dyn(1)`, `dyn(2.5)`, `dyn("a")`, `dyn(null)`, `dyn([1, "a"])`}

	// These can make a value or a cost grow. Their results can also depend on a map's order or on mixed arithmetic.
	expensiveTemplates = []string{
		`dyn($ + $)`, `dyn($ * $)`, `dyn($ % $)`, `dyn([$].map(x, dyn(x + x))[0])`, `dyn([$].map(x, [x, x])[0])`, `dyn(dyn($).map(x, $))`,
		`dyn(dyn($).filter(x, x != $))`, `dyn(dyn($).matches($))`, `dyn(dyn($).matches("(?:.?){999}!"))`, `dyn(data.a.all(x, data.a.all(y, x == y || $ == y)))`,
		`dyn([$]` + strings.Repeat(`.map(x,dyn(x+x))`, 12) + `[0])`, `dyn([$]` + strings.Repeat(`.map(x,{x:x})`, 10) + `)`,
		`dyn(google.protobuf.Value{list_value: $})`, `dyn(timestamp(0).getHours($))`,
	}
)

func drawExpression(t *rapid.T, templates []string, maxDepth int) string {
	var expand func(template string, depth int) string
	expand = func(template string, depth int) string {
		parts := strings.Split(strings.ReplaceAll(template, "$$", "\x00"), "$")
		text := parts[0]
		for _, part := range parts[1:] {
			if depth >= maxDepth || rapid.IntRange(0, 2).Draw(t, "leaf") == 0 {
				text += rapid.SampledFrom(leaves).Draw(t, "leaf") + part
			} else {
				text += expand(rapid.SampledFrom(templates).Draw(t, "template"), depth+1) + part
			}
		}
		return text
	}
	return strings.ReplaceAll(expand(rapid.SampledFrom(booleanTemplates).Draw(t, "root"), 0), "\x00", "$")
}

func drawValue(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case kind == 0 && depth > 0:
		return "[ " + drawValue(t, depth-1) + " , " + drawValue(t, depth-1) + "]"
	case kind == 1 && depth > 0:
		return `{"a" : ` + drawValue(t, depth-1) + rapid.SampledFrom([]string{`,"b":`, `,"\u0062":`}).Draw(t, "name") + drawValue(t, depth-1) + " }"
	}
	return rapid.SampledFrom([]string{
		`1`, `1.0`, `2.5`, `-0`, `1e2`, `1e999`, `9007199254740993`, `99999999999999999999`, `"a"`, `"aa"`, `"\u0061\n"`, `"\ud800"`, `""`,
		`true`, `null`, `[]`, `{}`, `[1,"a"]`, `{"a":1}`,
	}).Draw(t, "scalar")
}

// drawLargeValue returns a value of up to half the largest payload.
func drawLargeValue(t *rapid.T) string {
	sizeBytes := rapid.SampledFrom([]int{64, 1 << 10, 32 << 10, event.MaxData/2 - 64}).Draw(t, "size")
	element := drawValue(t, 1)
	switch rapid.IntRange(0, 3).Draw(t, "shape") {
	case 0:
		return `"` + strings.Repeat("a", sizeBytes) + `"`
	case 1:
		return newObject(sizeBytes/(len(element)+11)+1, element)
	case 2:
		depth := min(sizeBytes/6, 9000)
		return strings.Repeat(`{"a":`, depth) + element + strings.Repeat("}", depth)
	}
	return newArray(element, sizeBytes/(len(element)+1)+1)
}

// TestEvaluate_StaysWithinLimits checks that every evaluation gives a result, and that this process allocates little for
// it. The sandbox package tests that a child cannot exceed its limits.
func TestEvaluate_StaysWithinLimits(t *testing.T) {
	evaluator := startEvaluator(t)
	templates := append(append([]string{}, expensiveTemplates...), valueTemplates...)
	property.Check(t, func(t *rapid.T) {
		expression := drawExpression(t, templates, 4)
		input := newEvent(`{"a":` + drawLargeValue(t) + `,"b":` + drawLargeValue(t) + `}`)
		require.LessOrEqual(t, len(input.Payload), event.MaxData)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		results, err := evaluator.Evaluate(t.Context(), teamID, input, []string{expression})
		runtime.ReadMemStats(&after)
		require.NoError(t, err, expression)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(memoryLimitBytes), expression)
		require.LessOrEqual(t, evaluator.programs.sizeBytes, cacheCapacityBytes)

		if inlineResults, isInline := evaluator.EvaluateInline(input, []string{expression}); isInline {
			require.Equal(t, results, inlineResults, expression)
		}
	})
	for _, counter := range []*atomic.Int64{
		&evaluator.counters[modeInline][NoMatch], &evaluator.counters[modeSandbox][Match], &evaluator.counters[modeSandbox][LimitExceeded],
	} {
		require.Positive(t, counter.Load(), "the generator covers each path")
	}
}

// TestEvaluate_AgreesWithPlainCEL compares with cel-go's default parser on a payload that is decoded in full.
func TestEvaluate_AgreesWithPlainCEL(t *testing.T) {
	environment, err := cel.NewEnv(cel.Variable("type", cel.StringType), cel.Variable("data", cel.DynType), cel.CrossTypeNumericComparisons(true))
	require.NoError(t, err)
	matchCount := 0
	property.Check(t, func(t *rapid.T) {
		for range 5 {
			expression := drawExpression(t, valueTemplates, 2)
			tree, issues := environment.Compile(expression)
			require.NoError(t, issues.Err())
			reference, referenceErr := environment.Program(tree, cel.EvalOptions(cel.OptOptimize))
			p := compileUnbounded(expression)
			require.Equal(t, referenceErr != nil, p.invalid != nil, expression)
			for index := 0; index < 10 && referenceErr == nil; index++ {
				payload := fmt.Sprintf(`{"a":%s,"b":%s}`, drawValue(t, 2), drawValue(t, 2))
				var data any
				require.NoError(t, json.Unmarshal([]byte(payload), &data, exactIntegers, jsontext.AllowInvalidUTF8(true)))
				expected, _, _ := reference.Eval(map[string]any{"type": "a", "data": data})

				input := newDocument("a", []byte(payload), unlimitedBudget)
				actual := p.evaluate(input)
				require.Equal(t, expected == types.True, actual.Status == Match, "%s on %s: %v", expression, payload, actual)
				require.Equal(t, expected == types.False, actual.Detail == "the expression is false", "%s on %s: %v", expression, payload, actual)
				require.Equal(t, payload, string(input.payload), "the payload is not modified")
				if actual.Status == Match {
					matchCount++
				}
			}
		}
	})
	require.Greater(t, matchCount, 100)
}

var exactIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := decoder.ReadValue()
	if integer, parseErr := strconv.ParseInt(string(text), 10, 64); parseErr == nil && !bytes.ContainsAny(text, ".eE") {
		*into = integer
	} else {
		*into, _ = strconv.ParseFloat(string(text), 64)
	}
	return err
}))
