package filter

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const teamID = 1

func startEvaluator(t testing.TB) *Evaluator {
	evaluator := NewEvaluator(slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- evaluator.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		require.NoError(t, <-stopped)
	})
	return evaluator
}

func newEvent(payload string) *delivery.Event {
	return &delivery.Event{Type: "invoice.paid", Payload: []byte(payload)}
}

func evaluateOne(t testing.TB, evaluator *Evaluator, expression, payload string) Result {
	t.Helper()
	results, err := evaluator.Evaluate(t.Context(), teamID, newEvent(payload), []string{expression})
	require.NoError(t, err)
	return results[0]
}

func repeatJoined(element string, count int, separator string) string {
	return strings.Repeat(element+separator, count-1) + element
}

func newArray(element string, count int) string { return "[" + repeatJoined(element, count, ",") + "]" }

// newObject returns an object with the members k0, k1 and so on.
func newObject(memberCount int, value string) string {
	members := make([]string, memberCount)
	for index := range members {
		members[index] = fmt.Sprintf(`"k%d":%s`, index, value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// ordinaryPayload is about 1 KiB.
var ordinaryPayload = `{"id":"inv_17","currency":"EUR","total":120.5,"customer":{"email":"anna@example.com","tier":"gold"},` +
	`"tags":["a","b"],"lines":` + newArray(`{"sku":"x","quantity":2,"name":"An item of an order"}`, 16) + `}`

func TestEvaluator_GivesSameResultInProcessAndInSandbox(t *testing.T) {
	evaluator := startEvaluator(t)
	largeDuplicate := strings.Replace(newObject(40, "1"), "k39", "k0", 1)
	// An empty expectedDetail means Match.
	for _, c := range []struct{ expression, payload, expectedDetail string }{
		{`type == "invoice.paid" && data.total > 100`, `{"total":100.5}`, ""},
		{`type.startsWith("order.")`, `{}`, "is false"},
		{`data.id == 9007199254740993`, `{"id":9007199254740993}`, ""},
		{`data.id == 9007199254740993`, `{"id":9007199254740992}`, "is false"},
		{`data.lines.exists(l, l.sku == "x" && l.n >= 2.0)`, `{"lines":[{"sku":"x","n":2}]}`, ""},
		{`has(data.note) && data.note == null`, `{"note":null}`, ""},
		{`data.total > 100`, `{}`, "no such key"},
		{`data.total`, `{"total":1}`, "neither"},
		{`data > 0`, " 5\n", ""},
		{`data.a == "é\n"`, `{ "\u0061" : "\u00e9\n" }`, ""},
		{`data.map(name, name) == ["z", "a", "m"]`, `{"z":1,"a":1,"m":1}`, ""},
		{`timestamp(data.at).getHours("Europe/Berlin") == 13`, `{"at":"2027-01-02T12:00:00Z"}`, ""},
		{`data.name.matches("^\\p{Lu}")`, `{"name":"Émile"}`, ""},
		{`data.a > 0`, ``, "not JSON"},
		{`data.total >`, `{}`, "column 13"},

		{`data.total > 100`, `{"total":1,"total":200}`, "duplicate"},
		{`data.total > 100`, `{"total":200,"\u0074otal":200}`, "duplicate"},
		{`data.total > 100`, `{"total":200,"lines":[],"total":1}`, "duplicate"},
		{`data.total > 100`, `{"total":200,"lines":[],"\u0074otal":1}`, "duplicate"},
		{`data.total > 100`, `{"total":200,"total":[]}`, "duplicate"},
		{`data.a == 1 && data.b == 1`, `{"a":1,"b":1,"lines":[],"b":1}`, "duplicate"},
		{`data.a == 1 && size(data) == 3`, `{"a":1,"lines":[],"b":1}`, ""},
		{`data.a == 1 && !has(data.c) && data.b == 2 && data.lines == []`, `{"a":1,"lines":[],"b":2}`, ""},
		{`data.k0 == 1`, largeDuplicate, "duplicate"},
		{`has(data.a.b)`, `{"a":{"b":1,"b":1}}`, "duplicate"},
		{`!("a" in data)`, `{"a":1,"a":1}`, "duplicate"},
		{`size(data) >= 0`, `{"a":1,"a":1}`, "duplicate"},
		{`data != [{"a": 1}]`, `[{"a":1,"a":2}]`, "duplicate"},
		{`data.total > 100`, `{"total":200,"unread":1,"unread":2}`, ""},
		{`data.k1 == 1`, largeDuplicate, ""},

		{`data.price * 100 > 400`, `{"price":5}`, ""},
		{`data.price * 100 > 400`, `{"price":5.5}`, ""},
		{`data.price * 1.5 == 7.5 && 1 + data.price - 0.5 == 5.5`, `{"price":5}`, ""},
		{`data.a / data.b == 2.5 && data.b % data.a == 2 && data.a + 1u == 6`, `{"a":5.0,"b":2}`, ""},
		{`size(data) * 0.5 == 1.0 && int(data[0] * 2) == 3`, `[1.5,2]`, ""},
		{`data.a / 2 == 2`, `{"a":5}`, ""},
		{`data.a + 1 > 0`, `{"a":9223372036854775807}`, "overflow"},
		{`data.a + 1 > 0`, `{"a":"1"}`, "no such overload"},
		{`data.a * 2 > 0`, `{"a":null}`, "no such overload"},
	} {
		result := evaluateOne(t, evaluator, c.expression, c.payload)
		require.Equal(t, c.expectedDetail == "", result.Status == Match, "%s: %v", c.expression, result)
		require.NotEqual(t, LimitExceeded, result.Status, c.expression)
		require.Contains(t, result.Detail, c.expectedDetail, c.expression)

		sandboxResults, err := evaluator.evaluateInSandbox(t.Context(), teamID, newEvent(c.payload), []string{c.expression})
		require.NoError(t, err)
		require.Equal(t, result, sandboxResults[0], c.expression)
	}
}

func TestEvaluateInline_AcceptsOrdinaryExpressionsOnceCompiled(t *testing.T) {
	evaluator := startEvaluator(t)
	for _, expression := range []string{
		`data.currency == "EUR" && data.total > 100`,
		`type.startsWith("invoice.") || type.endsWith(".paid")`,
		`has(data.customer.tier) && data.customer["tier"] in ["gold", "silver"] && "a" in data.tags`,
		`data.total * 100 + 1 > 400 && size(data.lines) > 1`,
		`data.lines.exists(line, line.sku == "x")`,
		`data.customer.email.contains("@") && data.customer.email.matches("@example\\.com$")`,
		`["an ordinary tag", "another ordinary tag", "a"].exists(tag, tag in data.tags)`,
		`data.id in ` + newArray(`"inv_17"`, 200),
		repeatJoined(`data.id == "inv_17"`, 80, " && "),
	} {
		_, isInline := evaluator.EvaluateInline(newEvent(ordinaryPayload), []string{expression})
		require.False(t, isInline, "not compiled yet")
		require.Equal(t, Result{Status: Match}, evaluateOne(t, evaluator, expression, ordinaryPayload))
		results, isInline := evaluator.EvaluateInline(newEvent(ordinaryPayload), []string{expression})
		require.True(t, isInline, expression)
		require.Equal(t, []Result{{Status: Match}}, results)
	}
	require.Zero(t, evaluator.counters[modeSandbox][Match].Load())
}

func TestEvaluateInline_BoundsWholeCall(t *testing.T) {
	evaluator := startEvaluator(t)
	largePayload := `{"total":200,"text":"` + strings.Repeat("a", event.MaxData-100) + `"}`
	for _, c := range []struct {
		expression, payload string
		endpointCount       int
		expectedInline      bool
	}{
		{`data.total > 100`, ordinaryPayload, 100, true},
		{`type != ""`, largePayload, 100, true},
		{`data.total > 100`, largePayload, 1, false},
		{`data.lines.exists(line, line.sku == "x")`, ordinaryPayload, 100, false},
		{`data.lines.map(line, line.sku) != []`, ordinaryPayload, 1, false},
		{`size(data) > 0`, newArray("5e-324", 100), 1, false},
	} {
		require.Equal(t, Match, evaluateOne(t, evaluator, c.expression, c.payload).Status, c.expression)
		expressions := strings.Split(repeatJoined(c.expression, c.endpointCount, "\n"), "\n")
		_, isInline := evaluator.EvaluateInline(newEvent(c.payload), expressions)
		require.Equal(t, c.expectedInline, isInline, c.expression)
	}
	require.EqualValues(t, 1, evaluator.counters[modeSandbox][Match].Load(), "only the expression with map needs a child process")
}

var doublingExpression = `[dyn(type)]` + strings.Repeat(`.map(a,dyn(a+a))`, 27) + `[0] != ''`

func TestEvaluate_StopsExpensiveExpressionAndContinues(t *testing.T) {
	evaluator := startEvaluator(t)
	text := `{"text":"` + strings.Repeat("a", 500_000) + `","pattern":"` + strings.Repeat("(?:.?){1000}", 1000) + `"}`
	for name, c := range map[string]struct{ expression, payload string }{
		"string doubling":       {doublingExpression, `{}`},
		"list doubling":         {`1 in [dyn([2])]` + strings.Repeat(`.map(a,dyn(a+a))`, 40) + `[0]`, `{}`},
		"type doubling":         {`[1]` + strings.Repeat(`.map(a,{a:a})`, 40) + ` != []`, `{}`},
		"shared subtrees":       {`[dyn(1)]` + strings.Repeat(`.map(a,dyn([a,a]))`, 50) + `.all(a, a == a)`, `{}`},
		"large regexp":          {`data.text.matches('` + strings.Repeat(`(?:.?){1000}`, 100) + `!')`, text},
		"long literal repeated": {`type.matches('(?:N` + strings.Repeat("ab", 1000) + `){1000}')`, `{}`},
		"slow regexp":           {`data.text.matches('(?:.?){1000}!')`, text},
		"regexp from payload":   {`type.matches(data.pattern)`, text},
		"case folding":          {`data.all(a, type.matches(a) || true)`, newArray(`"(?i)[B-\\x{1E942}]"`, 5000)},
		"nested loops":          {`data.all(a, data.all(b, data.all(c, a == c)))`, newArray("1", 1000)},
		"nested literal loops":  {strings.Repeat(newArray("1", 20)+`.all(a,`, 8) + `true` + strings.Repeat(")", 8), `{}`},
		"nested objects":        {`data == data`, strings.Repeat(`{"a":`, 9000) + newArray("1", 400_000) + strings.Repeat("}", 9000)},
		"subnormal numbers":     {`size(data) > 0`, newArray("4.9e-324", 110_000)},
	} {
		t.Run(name, func(t *testing.T) {
			expressions := []string{`[type].map(a, a) != []`, c.expression, `type == ""`, c.expression}
			results, err := evaluator.Evaluate(t.Context(), teamID, newEvent(c.payload), expressions)
			require.NoError(t, err)
			for index, expected := range []Status{Match, LimitExceeded, NoMatch, LimitExceeded} {
				require.Equal(t, expected, results[index].Status, results[index].Detail)
			}
			require.Contains(t, results[1].Detail, "limit")
		})
	}
}

func TestValidate_NamesCause(t *testing.T) {
	evaluator := startEvaluator(t)
	require.NoError(t, evaluator.Validate(t.Context(), teamID, `data.total > 1`))
	require.NoError(t, evaluator.Validate(t.Context(), teamID, `data.lines.filter(l, l.sku.matches("^.{1,1000}$")).size() > 1`))
	for expression, expected := range map[string]string{
		`data.total >`:            "column 13",
		`tpye == "a"`:             "tpye",
		`type`:                    "true or false",
		`type + 1 == 2`:           "no matching overload",
		`type.matches("(")`:       "missing closing )",
		`int("x") == 1`:           "conversion",
		strings.Repeat("(", 2049): "at most 2048 characters",
		`type.matches('(?:N` + strings.Repeat("ab", 1000) + `){1000}')`: "the limit is 10000",
		`[1]` + strings.Repeat(`.map(a,{a:a})`, 40) + ` != []`:          "cannot be compiled within the limit",
	} {
		var invalid *InvalidError
		require.ErrorAs(t, evaluator.Validate(t.Context(), teamID, expression), &invalid, expression)
		require.Contains(t, invalid.Reason, expected)
	}
}

func TestEvaluate_ReturnsContextError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := startEvaluator(t).Evaluate(ctx, teamID, newEvent(`{}`), []string{`true`})
	require.ErrorIs(t, err, context.Canceled)
}

func BenchmarkEvaluateInline(b *testing.B) {
	evaluator, input := startEvaluator(b), newEvent(ordinaryPayload)
	expressions := []string{`data.currency == "EUR" && data.total > 100`}
	evaluateOne(b, evaluator, expressions[0], ordinaryPayload)
	b.ReportAllocs()
	for b.Loop() {
		if _, isInline := evaluator.EvaluateInline(input, expressions); !isInline {
			b.Fatal("EvaluateInline returned false")
		}
	}
}

func BenchmarkEvaluateInSandbox(b *testing.B) {
	evaluator := startEvaluator(b)
	for b.Loop() {
		evaluateOne(b, evaluator, `data.tags.filter(tag, tag == "a").size() == 1`, ordinaryPayload)
	}
}
