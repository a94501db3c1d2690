// Package queue is the only writer of the data plane's tables: events, the outbox, the queue, lease batches, attempts
// and notifications. Registration, the importers and the materializer call it.
package queue

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// ShardCount is the modulus of hookwharf.shard_of.
const ShardCount = 64

// Shards is a set of shards, a bit for each.
type Shards int64

// ShardOf returns the set that holds only teamID's shard.
func ShardOf(teamID int64) Shards { return 1 << (teamID % ShardCount) }

// HasTeam reports whether teamID's shard is in the set.
func (s Shards) HasTeam(teamID int64) bool { return s&ShardOf(teamID) != 0 }

// Due says that an endpoint has a delivery in the queue that is due at DueAt.
type Due struct {
	TeamID     int64
	EndpointID int64
	Replay     bool
	DueAt      time.Time
}

// column turns one field of rows into an array parameter.
func column[Row, Value any](rows []Row, field func(*Row) Value) []Value {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = field(&rows[i])
	}
	return values
}

// sparseColumn is column for a field that is mostly NULL. The array ends at the last row for which field returns true,
// since both a subscript and unnest give NULL past the end. It is nil if there is no such row.
func sparseColumn[Row, Value any](rows []Row, field func(*Row) (Value, bool)) []Value {
	var values []Value
	for i := range rows {
		if value, present := field(&rows[i]); present {
			if values == nil {
				values = make([]Value, 0, len(rows))
			}
			values = append(values[:i], value)
		}
	}
	return values
}

func uuidColumn[Row any](rows []Row, field func(*Row) ids.Event) pgtype.FlatArray[pgtype.UUID] {
	return column(rows, func(row *Row) pgtype.UUID { return pgtype.UUID{Bytes: field(row), Valid: true} })
}

// textColumn is a sparseColumn in which the empty string is NULL.
func textColumn[Row any](rows []Row, field func(*Row) string) pgtype.FlatArray[pgtype.Text] {
	return sparseColumn(rows, func(row *Row) (pgtype.Text, bool) {
		text := field(row)
		return pgtype.Text{String: text, Valid: true}, text != ""
	})
}

func bytesColumn[Row any](rows []Row, field func(*Row) []byte) [][]byte {
	return sparseColumn(rows, func(row *Row) ([]byte, bool) {
		value := field(row)
		return value, value != nil
	})
}

// collectStructs is a batch callback that scans rows into structs, by column name.
func collectStructs[Row any](into *[]Row) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[Row])
		return err
	}
}

// collectStruct is collectStructs for a statement that returns one row.
func collectStruct[Row any](into *Row) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectExactlyOneRow(rows, pgx.RowToStructByNameLax[Row])
		return err
	}
}

// queryIndexed runs one statement with pinned plans.
func queryIndexed[Row any](ctx context.Context, db postgres.Querier, sql string, args ...any) (rows []Row, err error) {
	batch := postgres.IndexedBatch()
	batch.Queue(sql, args...).Query(collectStructs(&rows))
	err = db.SendBatch(ctx, batch).Close()
	return rows, err
}
