package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// resultWriter logs and stores each run and each row as soon as it is known, so that an interruption loses none.
type resultWriter struct {
	t         *harness.Scope
	directory string
	runs      *json.Encoder
	results   []result
}

// runRecord is a line of runs.jsonl.
type runRecord struct {
	Trial    string             `json:"trial"`
	Side     side               `json:"side"`
	Round    int                `json:"round"`
	IsFailed bool               `json:"failed"`
	Seconds  float64            `json:"seconds"`
	Metrics  map[string]float64 `json:"metrics"`
}

func newResultWriter(t *harness.Scope, directory string) *resultWriter {
	require.NoError(t, os.MkdirAll(directory, 0o755))
	file, err := os.Create(filepath.Join(directory, "runs.jsonl"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return &resultWriter{t: t, directory: directory, runs: json.NewEncoder(file)}
}

func (w *resultWriter) addRun(s series, round int, o outcome, elapsed time.Duration) {
	status := ""
	if o.isFailed {
		status = "FAILED "
	}
	w.t.Logf("  %-22s %s%s (%.1f s)", s, status, o.sample, elapsed.Seconds())
	record := runRecord{s.trial.name, s.side, round + 1, o.isFailed, elapsed.Seconds(), map[string]float64{}}
	for m, value := range o.sample {
		record.Metrics[m.label] = value
	}
	if err := w.runs.Encode(record); err != nil {
		w.t.Errorf("write runs.jsonl: %v", err)
	}
}

func (w *resultWriter) addResult(r result) {
	w.results = append(w.results, r)
	if err := os.WriteFile(filepath.Join(w.directory, "tables.md"), []byte(formatTables(w.results)), 0o644); err != nil {
		w.t.Errorf("write tables.md: %v", err)
	}
}
