package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/pprof/profile"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// startProfiling starts the CPU profile and the statement statistics that the flags request.
func (r *run) startProfiling(length time.Duration) (finish func()) {
	var conn *pgx.Conn
	if *printsStatements && r.databaseURL != "" {
		conn = connect(r, r.postgres.URL)
		_, err := conn.Exec(r.ctx, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()")
		require.NoError(r.t, err)
	}
	profileResult := make(chan error, 1)
	go func() { profileResult <- r.writeCPUProfile(length) }()
	return func() {
		require.NoError(r.t, <-profileResult)
		if conn == nil {
			return
		}
		rows, _ := conn.Query(r.ctx, readSQL("list_costliest_statements"))
		lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(r.t, err)
		for _, line := range lines {
			r.t.Logf("%s", line)
		}
	}
}

// writeCPUProfile profiles the first materializer's process. The file replaces that of an earlier round.
func (r *run) writeCPUProfile(length time.Duration) error {
	if r.pprofAddress == "" {
		return nil
	}
	response, err := http.Get(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", r.pprofAddress, max(int(length.Seconds()), 1)))
	if err != nil {
		return fmt.Errorf("request a CPU profile: %w", err)
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("read a CPU profile: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("request a CPU profile: status %d: %s", response.StatusCode, profile)
	}
	if err := os.MkdirAll(r.profileDirectory, 0o755); err != nil {
		return err
	}
	path := filepath.Join(r.profileDirectory, r.series.String()+".pprof")
	if r.series.side == currentSide && !slices.Contains(r.profilePaths, path) {
		r.profilePaths = append(r.profilePaths, path)
	}
	return os.WriteFile(path, profile, 0o644)
}

// mergeProfiles writes the sum of the profiles to outputPath, in the format that `go build -pgo` reads.
func mergeProfiles(outputPath string, profilePaths []string) error {
	if len(profilePaths) == 0 {
		return errors.New("-pgo: the selected workloads wrote no CPU profile")
	}
	profiles := make([]*profile.Profile, len(profilePaths))
	for i, path := range profilePaths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if profiles[i], err = profile.ParseData(data); err != nil {
			return fmt.Errorf("parse %s: %w", path, err)
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	// The file is committed, and the compiler needs none of the build machine's paths.
	for _, function := range merged.Function {
		function.Filename = filepath.Base(function.Filename)
	}
	for _, mapping := range merged.Mapping {
		mapping.File = filepath.Base(mapping.File)
	}
	var encoded bytes.Buffer
	if err := merged.Write(&encoded); err != nil {
		return err
	}
	return os.WriteFile(outputPath, encoded.Bytes(), 0o644)
}
