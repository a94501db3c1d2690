// Package audit records who changed what.
package audit

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed audit.sql
var file string

var insert = postgres.Statements(file)("Insert")

// Write adds a row to the log; pass the transaction that makes the change. teamID is 0 for a change that concerns no
// team. An action reads like "endpoint.updated", the target is a public id, and fields are names, never values.
func Write(ctx context.Context, tx postgres.Querier, actor string, teamID int64, action, target string, fields ...string) error {
	if _, err := tx.Exec(ctx, insert, actor, teamID, action, target, fields); err != nil {
		return fmt.Errorf("write the audit row: %w", err)
	}
	return nil
}
