// Package outbox emits an event inside the application's own PostgreSQL transaction: the webhook is sent if, and only
// if, the transaction commits. The database is Hookwharf's, or one that `hookwharf relay` serves.
//
// An event is checked here first, by the service's own rules. A bad one is refused with an *event.FieldError before
// anything reaches the database, so the transaction stays usable.
package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
)

// Statement emits the event that Encode made, and returns its id. Use it with a driver or ORM that Emit and EmitSQL do
// not fit, or to queue an emit in a pgx.Batch.
const Statement = "SELECT hookwharf.emit($1::text)"

// Event is what the API takes too. Its payload is sent byte for byte, less any white space around it.
type Event = hookwharfv1.EmitRequest

// Tx is a pgx.Tx. A connection or a pool also fits, and commits the event at once.
type Tx interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// SQLTx is a *sql.Tx, or anything else of database/sql that runs queries.
type SQLTx interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Emit adds e to a pgx transaction, and returns the event's id.
func Emit(ctx context.Context, tx Tx, e *Event) (string, error) {
	return emit(e, func(encoded string) pgx.Row { return tx.QueryRow(ctx, Statement, encoded) })
}

// EmitSQL is Emit for database/sql.
func EmitSQL(ctx context.Context, tx SQLTx, e *Event) (string, error) {
	return emit(e, func(encoded string) pgx.Row { return tx.QueryRowContext(ctx, Statement, encoded) })
}

func emit(e *Event, query func(encoded string) pgx.Row) (string, error) {
	encoded, err := Encode(e)
	if err != nil {
		return "", err
	}
	var id string
	if err := query(encoded).Scan(&id); err != nil {
		return "", fmt.Errorf("emit the event: %w", err)
	}
	return id, nil
}

// envelope is an event without its payload.
type envelope struct {
	event.Context

	TeamID         string   `json:"team_id,omitzero"`
	Type           string   `json:"type,omitzero"`
	IdempotencyKey string   `json:"idempotency_key,omitzero"`
	Tags           []string `json:"tags,omitempty"`
}

// Encode checks e and returns the argument of Statement.
func Encode(e *Event) (string, error) {
	if bad := event.Validate(cmp.Or(e, &Event{})); bad != nil {
		return "", bad
	}
	fields, err := json.Marshal(envelope{
		Context: event.ContextOf(e), TeamID: e.GetTeamId(), Type: e.GetType(),
		IdempotencyKey: e.GetIdempotencyKey(), Tags: e.GetTags(),
	})
	if err != nil {
		return "", fmt.Errorf("encode the event: %w", err)
	}
	// The payload is spliced in, since an encoder would respell it.
	name, payload := event.Payload(e)
	rest := string(fields[1:])
	if rest != "}" {
		rest = "," + rest
	}
	return `{"` + name + `":` + string(payload) + rest, nil
}
