// Command bench measures the built binary, with its default settings and durable commits, against a baseline on River,
// the same sender without storage, and another build. Tables go to standard output, and each run to standard error.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

// bench is the state that all runs share.
type bench struct {
	postgres *localpg.Server
	receiver *receiver
	// executables has the path of each side's program.
	executables map[side]string
	// The credentials are the same in every run, so that a seeded database can be opened again.
	adminKey, encryptionKey string
	// profileDirectory is empty unless CPU profiles are requested.
	profileDirectory string
	profilePaths     []string
	numbers          atomic.Uint64 // of the last event
}

func main() {
	flag.Usage = printUsage
	flag.Parse()
	if err := validateFlags(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	debug.SetGCPercent(400)
	harness.DisableInspectors()
	harness.Main(func(t *harness.Scope) {
		b := newBench(t)
		if *soakFor > 0 {
			b.soak(t)
			return
		}
		startedAt := time.Now()
		output := newResultWriter(t, cmp.Or(*outputDirectory, filepath.Join("dist/bench", startedAt.Format("20060102-150405"))))
		for _, g := range selectGroups(listGroups()) {
			t.Run(func(t *harness.Scope) { b.measureGroup(t, g, output) })
		}
		fmt.Print(formatTables(output.results))
		t.Logf("finished in %s; results are in %s", time.Since(startedAt).Round(time.Second), output.directory)
		if *chartPath != "" {
			require.NoError(t, os.WriteFile(*chartPath, []byte(drawChart(output.results)), 0o644))
		}
		if *pgoPath != "" {
			require.False(t, t.Failed(), "a run failed, so %s is unchanged", *pgoPath)
			require.NoError(t, mergeProfiles(*pgoPath, b.profilePaths))
		}
	})
}

func newBench(t *harness.Scope) *bench {
	directory, key := t.TempDir(), make([]byte, 32)
	rand.Read(key)
	baselinePath := filepath.Join(directory, "baseline")
	b := &bench{
		receiver: startReceiver(t), adminKey: "hwk_" + rand.Text(), encryptionKey: base64.StdEncoding.EncodeToString(key),
		profileDirectory: *profileDirectory,
		executables: map[side]string{
			currentSide: writeLauncher(t, harness.Binary(t)), baselineSide: baselinePath, limitSide: baselinePath,
		},
	}
	if *previousPath != "" {
		b.executables[previousSide] = writeLauncher(t, *previousPath)
	}
	if *pgoPath != "" && b.profileDirectory == "" {
		b.profileDirectory = t.TempDir()
	}
	if isSideSelected(baselineSide) || isSideSelected(limitSide) {
		build := exec.Command("go", "build", "-o", baselinePath, "./test/bench/baseline")
		build.Dir = harness.Root(t)
		out, err := build.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}

	// max_wal_size is that of `hookwharf dev`. max_connections allows for the workloads with several replicas.
	settings := append([]string{"max_wal_size=2GB", "max_connections=200"}, splitList(*postgresSettings)...)
	if *printsStatements {
		settings = append(settings, "shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track=all")
	}
	var err error
	b.postgres, err = localpg.Start(context.Background(), localpg.Config{Dir: filepath.Join(directory, "postgres"), Settings: settings})
	require.NoError(t, err)
	t.Cleanup(b.postgres.Crash)
	require.NoError(t, os.Setenv(testdb.URLVariable, b.postgres.URL))
	return b
}

// writeLauncher writes a script that executes the program under the memory cap, and returns the script's path.
// RLIMIT_DATA counts the mapped heap, unlike RLIMIT_AS, which also counts the address space that Go only reserves.
func writeLauncher(t *harness.Scope, program string) string {
	program, err := filepath.Abs(program)
	require.NoError(t, err)
	directory := t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(directory, "hookwharf")))
	path := filepath.Join(directory, "launch")
	script := fmt.Sprintf("#!/bin/sh\nulimit -d %d && exec \"${0%%/*}/hookwharf\" \"$@\"\n", *memoryCapMiB<<10)
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}
