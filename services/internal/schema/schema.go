// Package schema holds the migrations, applies them, and checks that a database's schema matches this build.
package schema

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

var (
	//go:embed migrations/*.sql
	embedded embed.FS
	//go:embed schema.sql
	file string

	statement               = postgres.Statements(file)
	sqlLastAppliedMigration = statement("LastAppliedMigration")
	sqlMinimumBuild         = statement("MinimumBuild")
)

const undefinedTable = "42P01"

var (
	// ErrSchemaTooOld means that the database lacks a migration of this build.
	ErrSchemaTooOld = errors.New("the database's schema is too old for this build of hookwharf")
	// ErrBuildTooOld means that a later migration has raised installation.minimum_build above Latest.
	ErrBuildTooOld = errors.New("this build of hookwharf is too old for the database's schema")
)

// Files returns the migrations, which are numbered from 1 without gaps.
func Files() fs.FS {
	files, _ := fs.Sub(embedded, "migrations") // the name is valid
	return files
}

// Latest is the number of this build's last migration, which also identifies the build.
func Latest() int {
	entries, _ := fs.ReadDir(Files(), ".") // embedded
	return len(entries)
}

// EventReaderSQL returns the current definition of hookwharf.read_event and of the functions that it calls: the last
// section between the EVENT READER markers in any migration.
func EventReaderSQL() (sql string) {
	entries, _ := fs.ReadDir(Files(), ".") // embedded, and sorted by name
	for _, entry := range entries {
		content, _ := fs.ReadFile(Files(), entry.Name())
		if _, section, found := strings.Cut(string(content), "-- BEGIN EVENT READER\n"); found {
			sql, _, _ = strings.Cut(section, "-- END EVENT READER\n")
		}
	}
	return sql
}

// Check fails unless the database has every migration of this build, and admits this build. A newer schema passes
// unless its minimum_build says otherwise, so that old replicas can restart during a rolling upgrade.
func Check(ctx context.Context, db postgres.Querier) error {
	var version int
	err := db.QueryRow(ctx, sqlLastAppliedMigration).Scan(&version)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) && postgres.State(err) != undefinedTable {
		return fmt.Errorf("read the schema's version: %w", err)
	}
	if version < Latest() {
		return fmt.Errorf("%w, which needs version %d; run `hookwharf migrate`", ErrSchemaTooOld, Latest())
	}
	return CheckBuild(ctx, db)
}

// CheckBuild returns ErrBuildTooOld if the schema no longer admits this build.
func CheckBuild(ctx context.Context, db postgres.Querier) error {
	var minimumBuild int
	if err := db.QueryRow(ctx, sqlMinimumBuild).Scan(&minimumBuild); err != nil {
		return fmt.Errorf("read the schema's minimum_build: %w", err)
	}
	if minimumBuild > Latest() {
		return fmt.Errorf("%w: its last migration is %d, and minimum_build is %d; replace it with the build that ran `hookwharf migrate`",
			ErrBuildTooOld, Latest(), minimumBuild)
	}
	return nil
}
