package postgres

import (
	_ "embed"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Statements returns a lookup into an embedded .sql file, in which each statement follows a line "-- name: Name".
// Call the lookup in a package-level declaration: an unknown name then panics as the program starts.
func Statements(file string) func(name string) string {
	return func(name string) string {
		_, rest, found := strings.Cut(file, "-- name: "+name+"\n")
		if !found {
			panic("no SQL statement is named " + name)
		}
		text, _, _ := strings.Cut(rest, "-- name: ")
		return "-- name: " + name + "\n" + strings.TrimSpace(text)
	}
}

//go:embed postgres.sql
var file string

var (
	statement = Statements(file)

	pinPlans          = statement("PinPlans")
	pinRedoablePlans  = pinPlans + "\n" + statement("AndCommitAsynchronously")
	pinPipelinedPlans = pinPlans + "\n" + statement("AndLimitIdleTime")
)

// IndexedBatch starts a batch, which is one round trip and one durable transaction, whose statements walk indexes
// whatever the statistics say. The hot tables swing between empty and huge faster than ANALYZE can follow.
// Such a statement joins by LATERAL (... LIMIT 1): a plain join to a table that looks empty scans all of it.
func IndexedBatch() *pgx.Batch { return newBatch(pinPlans) }

// RedoableBatch is an IndexedBatch that does not wait for the disk, for a step that is simply done again if a crash
// undoes it. The next durable commit that builds on it makes it durable too, since the log is written in order.
func RedoableBatch() *pgx.Batch { return newBatch(pinRedoablePlans) }

func newBatch(firstStatement string) *pgx.Batch {
	const typicalLength = 4
	batch := &pgx.Batch{QueuedQueries: make([]*pgx.QueuedQuery, 0, typicalLength)}
	batch.Queue(firstStatement)
	return batch
}
