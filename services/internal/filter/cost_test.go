package filter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDeriveCostBound_RejectsWhatItCannotBound(t *testing.T) {
	for _, expression := range []string{
		`data.map(a, a) == []`,
		`data.all(a, data.all(b, a == b))`,
		`data.all(a, [1].all(b, a.all(c, c)))`,
		`data.a.contains(data.b)`,
		`type.matches(data.pattern)`,
		`type.matches("a{1000}")`,
		`type.matches("(?i)[B-\\x{1E942}]")`,
		`type.matches("(?i)[B-𞥂]")`,
		`[1].all(a, {a: a} == {})`,
		`timestamp(0).getHours("Europe/Berlin") == 1`,
		`google.protobuf.Value{list_value: data} == []`,
		`unknown(type)`,
		strings.Repeat("type(", 100) + "1" + strings.Repeat(")", 100) + " == int",
		repeatJoined("1<2", 300, "||"),
	} {
		p := compileInProcess(expression)
		require.False(t, p.runsInProcess, expression)
		require.Nil(t, p.plan, expression)
	}
}

// BenchmarkCostBound reports the measured time as a fraction of the bound, which must stay near or below 1. Run it after
// an upgrade of cel-go or of the JSON library.
func BenchmarkCostBound(b *testing.B) {
	digits, text := newArray("1", 2000), `"`+strings.Repeat("a", 4000)+`"`
	for _, c := range []struct{ name, expression, payload string }{
		{"skip digits", `data.b == 1`, `{"a":` + digits + `}`},
		{"skip nesting", `data.b == 1`, `{"a":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`},
		{"members", `size(data) == 1`, newObject(500, "1")},
		{"small objects", `data == data`, newArray(`{"":1}`, 500)},
		{"nested arrays", `data == data`, newArray(`[]`, 1000)},
		{"nested objects", `data == data`, strings.Repeat(`{"":`, 100) + "1" + strings.Repeat("}", 100)},
		{"equality", repeatJoined(`data == data`, 20, "&&"), digits},
		{"membership", repeatJoined(`2 in data`, 20, "||"), digits},
		{"concatenation", `2 in data` + strings.Repeat(`+[1]`, 3), digits},
		{"loop errors", `data.exists(a, a.b || a - data == 1 || int(a) / 0 == 1 || data[a + 5000])`, digits},
		{"literal loops", strings.Repeat(`[1,1,1,1].all(a,`, 4) + `true))))`, `{}`},
		{"index error", repeatJoined(`{"a":1}[data] == 1`, 10, "||"), digits},
		{"conversion error", repeatJoined(`timestamp(data) == timestamp(0)`, 10, "||"), `"` + strings.Repeat(`\u0001`, 600) + `"`},
		{"duration", repeatJoined(`duration(data) == duration("0s")`, 10, "||"), `"` + strings.Repeat(`1s`, 2000) + `"`},
		{"regexp", `data.matches("(?:[a-z]?){100}!")`, text},
		{"contains", repeatJoined(`data.contains("aaaaaaaaab")`, 20, "||"), text},
		{"subnormals", `size(data) == 1`, newArray("4.9e-324", 20)},
		{"modulo", repeatJoined(`data % 5e-324 == 1.0`, 20, "||"), `1.7e308`},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, payload := compileInProcess(c.expression), []byte(c.payload)
			require.NotNil(b, p.plan)
			const budget = 1e12
			var bound cost
			for b.Loop() {
				input := newDocument("a", payload, budget)
				p.evaluate(input)
				bound = p.cost.estimate(input) + budget - input.budget
				input.release()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(bound), "fraction-of-bound")
		})
	}
}

// BenchmarkCompileInProcess measures the most expensive expressions that are compiled outside the sandbox.
func BenchmarkCompileInProcess(b *testing.B) {
	for name, expression := range map[string]string{
		"ordinary":    `data.currency == "EUR" && data.total > 100`,
		"comparisons": repeatJoined(`data<data`, 100, "||"),
		"equalities":  newArray(`[]==[]`, 190) + `==[]`,
		"sums":        newArray(`data+data`, 190) + `==[]`,
		"loops":       repeatJoined(`data.all(a,a)`, 60, "||"),
		"type errors": newArray(`1+""`, 190) + `==[]`,
		"nesting":     newArray(strings.Repeat("[", 20)+strings.Repeat("]", 20), 9) + `==[]`,
		"list":        `data in ` + newArray("1", 1000),
		"parentheses": strings.Repeat("(", 2048),
		"macros":      `[1]` + strings.Repeat(`.map(a,a)`, 220),
		"regexp":      `type.matches("(?i)` + strings.Repeat(`[\\x00-\\xff]`, 40) + `")`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				compileInProcess(expression)
			}
		})
	}
}
