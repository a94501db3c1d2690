package event_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/event"
)

// SQL emit applies the documented expression, so ValidType must agree with it on every string.
func TestValidType_EqualsDocumentedExpression(t *testing.T) {
	const word, separator = `[A-Za-z0-9_-]+`, `([.]|[/:]+)`
	typeExpression := regexp.MustCompile(`^` + word + `(` + separator + word + `)*$`)
	wildcardExpression := regexp.MustCompile(`^(` + word + separator + `)*[*]$`)
	var checkExtensions func(name string)
	checkExtensions = func(name string) {
		require.Equal(t, typeExpression.MatchString(name), event.ValidType(name), name)
		require.Equal(t, typeExpression.MatchString(name) || wildcardExpression.MatchString(name), event.ValidPattern(name), name)
		if len(name) < 6 {
			for _, c := range "a./:*é" {
				checkExtensions(name + string(c))
			}
		}
	}
	checkExtensions("")
	require.True(t, event.ValidType(strings.Repeat("a", event.MaxText)))
	require.False(t, event.ValidType(strings.Repeat("a", event.MaxText+1)))
}

func TestIDFromNumber_AcceptsOnlyIntegers(t *testing.T) {
	for number, expected := range map[string]bool{
		"12": true, "0": true, "-3": true, "18446744073709551616": true,
		"1.0": false, "1e3": false, "-": false, "": false, "true": false,
	} {
		id, ok := event.IDFromNumber(number)
		require.Equal(t, expected, ok, number)
		require.Equal(t, number, id)
	}
}
