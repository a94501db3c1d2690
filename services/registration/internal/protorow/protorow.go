// Package protorow reads query results straight into API messages. The query gives one column: a JSON object in
// protobuf's JSON form, which to_jsonb makes of a row whose columns are named like the message's fields.
package protorow

import (
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// All returns a message for each row.
func All[M proto.Message](ctx context.Context, db postgres.Querier, sql string, args ...any) ([]M, error) {
	rows, _ := db.Query(ctx, sql, args...) // the rows carry the error
	return pgx.CollectRows(rows, Scan[M])
}

// One returns the first row's message, or pgx.ErrNoRows.
func One[M proto.Message](ctx context.Context, db postgres.Querier, sql string, args ...any) (M, error) {
	rows, _ := db.Query(ctx, sql, args...) // the rows carry the error
	return pgx.CollectOneRow(rows, Scan[M])
}

// Scan reads one row.
func Scan[M proto.Message](row pgx.CollectableRow) (message M, err error) {
	var text []byte
	if err := row.Scan(&text); err != nil {
		return message, err
	}
	message, _ = message.ProtoReflect().New().Interface().(M)
	return message, protojson.Unmarshal(text, message)
}
