package queue

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed health.sql
var healthFile string

var (
	healthStatement     = postgres.Statements(healthFile)
	insertHealthChanges = healthStatement("InsertHealthChanges")
	readHealthChanges   = healthStatement("ReadHealthChanges")
	deleteHealthChanges = healthStatement("DeleteHealthChanges")
)

// HealthChange is what an attempt implies for its endpoint's health. It commits with the attempt and is applied later.
type HealthChange struct {
	ID int64
	ids.Delivery
	TeamID            int64
	Revision, Attempt int
	Kind              string
	Since, ObservedAt time.Time
	ResponseStatus    int
	ErrorCode         string
	// ReportsAttempt: the change is dropped if its attempt's result is not applied.
	ReportsAttempt bool
}

func addHealthChanges(batch *pgx.Batch, changes []HealthChange) {
	if len(changes) == 0 {
		return
	}
	batch.Queue(insertHealthChanges,
		column(changes, func(c *HealthChange) int64 { return c.TeamID }),
		column(changes, func(c *HealthChange) int64 { return c.Endpoint }),
		column(changes, func(c *HealthChange) int32 { return int32(c.Revision) }),
		column(changes, func(c *HealthChange) string { return c.Kind }),
		column(changes, func(c *HealthChange) time.Time { return c.Since }),
		column(changes, func(c *HealthChange) time.Time { return c.ObservedAt }),
		uuidColumn(changes, func(c *HealthChange) ids.Event { return c.Event }),
		column(changes, func(c *HealthChange) int64 { return c.Series }),
		column(changes, func(c *HealthChange) int32 { return int32(c.Attempt) }),
		column(changes, func(c *HealthChange) int32 { return int32(c.ResponseStatus) }),
		column(changes, func(c *HealthChange) string { return c.ErrorCode }),
		column(changes, func(c *HealthChange) bool { return c.ReportsAttempt }))
}

// ReadHealthChanges returns up to limit changes of shards after afterID, oldest first.
func ReadHealthChanges(ctx context.Context, db postgres.Querier, shards Shards, afterID int64, limit int) ([]HealthChange, error) {
	changes, err := queryIndexed[HealthChange](ctx, db, readHealthChanges, shards, afterID, limit)
	if err != nil {
		return nil, fmt.Errorf("read health changes: %w", err)
	}
	return changes, nil
}

// TakeHealthChanges deletes changes in tx, and returns those that no other transaction has taken.
func TakeHealthChanges(ctx context.Context, tx pgx.Tx, changes []HealthChange) ([]HealthChange, error) {
	deleted, err := postgres.All[struct{ ID int64 }](ctx, tx, deleteHealthChanges, column(changes, func(c *HealthChange) int64 { return c.ID }))
	if err != nil {
		return nil, fmt.Errorf("take health changes: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c HealthChange) bool {
		return !slices.Contains(deleted, struct{ ID int64 }{c.ID})
	}), nil
}
