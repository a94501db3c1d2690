package queue

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ownedTables = `"?(?:events|outbox|queue|lease_batches|attempts|notifications|tallies|unmatched_events|idempotency_keys|` +
	`cancellations|imported_deliveries)\b`

// writePattern matches a statement, or a CopyFrom target, that writes one of the data plane's tables.
var writePattern = regexp.MustCompile(
	`(?i)\b(?:insert\s+into|update|delete\s+from|merge\s+into|truncate(?:\s+table)?|copy)\s+(?:only\s+)?"?hookwharf"?\.` + ownedTables +
		`|Identifier\{"hookwharf",\s*` + ownedTables)

func TestWritePattern_MatchesWritesOnly(t *testing.T) {
	t.Parallel()
	for text, isWrite := range map[string]bool{
		"INSERT INTO hookwharf.queue (event_id)":             true,
		"WITH x AS (delete\n  from hookwharf.attempts a)":    true,
		`UPDATE ONLY "hookwharf"."events" SET erased = true`: true,
		`pgx.Identifier{"hookwharf", "outbox"}`:              true,
		"SELECT FROM hookwharf.events FOR UPDATE":            false,
		"UPDATE hookwharf.event_types SET archived = true":   false,
	} {
		assert.Equal(t, isWrite, writePattern.MatchString(text), text)
	}
}

func TestDataPlaneTables_AreWrittenOnlyByThisPackage(t *testing.T) {
	t.Parallel()
	const ownDirectory, migrationDirectory = "services/internal/queue/", "services/internal/schema/migrations/"
	repository, ownWriteCount := os.DirFS("../../.."), 0
	for _, root := range []string{"services", "internal", "pkg"} {
		require.NoError(t, fs.WalkDir(repository, root, func(path string, _ fs.DirEntry, err error) error {
			isSource := strings.HasSuffix(path, ".sql") || strings.HasSuffix(path, ".go")
			if err != nil || !isSource || strings.Contains(path, "_test.") || strings.HasPrefix(path, migrationDirectory) {
				return err
			}
			source, err := fs.ReadFile(repository, path)
			writes := writePattern.FindAllString(string(source), -1)
			if strings.HasPrefix(path, ownDirectory) {
				ownWriteCount += len(writes)
			} else {
				assert.Empty(t, writes, "%s must call the queue package", path)
			}
			return err
		}))
	}
	require.NotZero(t, ownWriteCount, "the search must find this package's own statements")
}
