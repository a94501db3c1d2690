package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestMeasureGroup_KeepsOtherRowsAfterFailure(t *testing.T) {
	g := group{suite: mainSuite, workloads: []workload{
		newRow("assertion", rate, newTrial("assertion", func(r *run) sample { r.t.FailNow(); return nil }), nil),
		newRow("panic", rate, newTrial("panic", func(*run) sample { panic("expected by the test") }), nil),
		newRow("success", rate, newTrial("success", func(*run) sample { return sample{rate: 100} }), nil),
	}}
	directory := t.TempDir()
	isPassed := new(harness.Scope).Run(func(scope *harness.Scope) { new(bench).measureGroup(scope, g, newResultWriter(scope, directory)) })
	require.False(t, isPassed)

	tables, err := os.ReadFile(filepath.Join(directory, "tables.md"))
	require.NoError(t, err)
	for _, expected := range []string{"| assertion | **failed** |", "| panic | **failed** |", "| success | 100/s |"} {
		require.Contains(t, string(tables), expected)
	}
	runs, err := os.ReadFile(filepath.Join(directory, "runs.jsonl"))
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(runs), `"failed":true`), "a failed series is not run again")
	require.Equal(t, *roundCount, strings.Count(string(runs), `"failed":false`))
}
