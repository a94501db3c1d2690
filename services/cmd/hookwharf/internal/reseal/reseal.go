// Package reseal encrypts what is stored under older keys again, under the ring's first, while the services run.
package reseal

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// batchSize keeps each transaction's row locks to milliseconds.
	batchSize = 200
	// A pass skips rows that others have locked, and the next comes back for them.
	maxPasses = 5
	passPause = 500 * time.Millisecond
)

//go:embed reseal.sql
var file string

var (
	statement  = postgres.Statements(file)
	countStale = statement("CountStale")
)

// Counts are numbers of encrypted values.
type Counts struct{ Secrets, Headers, URLs, Settings, Receipts, Checks int }

// Total is their sum.
func (c Counts) Total() int {
	return c.Secrets + c.Headers + c.URLs + c.Settings + c.Receipts + c.Checks
}

// value is a sealed value and the key of its row; each table uses the fields that it has.
type value struct {
	Endpoint            int64
	Version             int
	Actor, Command, Key string
	Sealed              []byte
}

func (v *value) args(ring *keyring.Ring) pgx.NamedArgs {
	return pgx.NamedArgs{
		"endpoint": v.Endpoint, "version": v.Version, "actor": v.Actor, "command": v.Command, "key": v.Key,
		"sealed": v.Sealed, "current": ring.CurrentID(), "limit": batchSize,
	}
}

type table struct {
	name, lockStaleAfter, update string
	label                        func(*value) string
}

var (
	secrets = table{"signing secrets", statement("LockStaleSecrets"), statement("ResealSecret"), func(v *value) string {
		return keyring.SecretLabel(v.Endpoint, v.Version)
	}}
	headers = table{"custom headers", statement("LockStaleHeaders"), statement("ResealHeaders"), func(v *value) string {
		return keyring.HeadersLabel(v.Endpoint)
	}}
	urls = table{"URLs", statement("LockStaleURLs"), statement("ResealURL"), func(v *value) string {
		return keyring.URLLabel(v.Endpoint)
	}}
	settings = table{"endpoint credentials", statement("LockStaleSettings"), statement("ResealSettings"), func(v *value) string {
		return keyring.SettingsLabel(v.Endpoint)
	}}
	receipts = table{"receipts", statement("LockStaleReceipts"), statement("ResealReceipt"), func(v *value) string {
		return keyring.ReceiptLabel(v.Actor, v.Command, v.Key)
	}}
	check = table{"the key check", statement("LockStaleCheck"), statement("ResealCheck"), func(*value) string {
		return keyring.CheckLabel
	}}
)

// Stale counts the values that are not under the ring's first key.
func Stale(ctx context.Context, db *postgres.Pool, ring *keyring.Ring) (Counts, error) {
	counts, err := postgres.One[Counts](ctx, db, countStale, new(value).args(ring))
	if err != nil {
		return counts, fmt.Errorf("count what is under older keys: %w", err)
	}
	return counts, nil
}

// Run reseals every stale value and says how many there were. It returns nil only when none is left, and can be
// stopped and run again at any point.
func Run(ctx context.Context, db *postgres.Pool, ring *keyring.Ring) (done Counts, err error) {
	for pass := 1; ; pass++ {
		for t, count := range map[*table]*int{
			&secrets: &done.Secrets, &headers: &done.Headers, &urls: &done.URLs, &settings: &done.Settings, &receipts: &done.Receipts,
		} {
			if err := t.reseal(ctx, db, ring, count); err != nil {
				return done, err
			}
		}
		left, err := Stale(ctx, db, ring)
		if err != nil {
			return done, err
		}
		// The check goes last: until then, a process that has dropped the old key refuses to start.
		if left.Total() == left.Checks {
			return done, check.reseal(ctx, db, ring, &done.Checks)
		}
		if pass == maxPasses {
			return done, fmt.Errorf("%d values are still under an older key, so keep it: a transaction holds them, "+
				"or a process that lists the old key first is still writing", left.Total()-left.Checks)
		}
		if !wait.Sleep(ctx, passPause) {
			return done, ctx.Err()
		}
	}
}

// reseal walks the table once in key order, a transaction for each batch, and adds to count.
func (t *table) reseal(ctx context.Context, db *postgres.Pool, ring *keyring.Ring, count *int) error {
	for after := new(value); ; {
		var batch []value
		err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) (err error) {
			if batch, err = postgres.All[value](ctx, tx, t.lockStaleAfter, after.args(ring)); err != nil {
				return err
			}
			return t.write(ctx, tx, ring, batch)
		})
		if err != nil {
			return fmt.Errorf("reseal %s: %w", t.name, err)
		}
		*count += len(batch)
		if len(batch) < batchSize {
			return nil
		}
		after = &batch[len(batch)-1]
	}
}

func (t *table) write(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, values []value) error {
	updates := &pgx.Batch{}
	for _, v := range values {
		label := t.label(&v)
		plain, err := ring.Open(label, v.Sealed)
		if err != nil {
			return err
		}
		v.Sealed = ring.Seal(label, plain)
		updates.Queue(t.update, v.args(ring))
	}
	return tx.SendBatch(ctx, updates).Close()
}
