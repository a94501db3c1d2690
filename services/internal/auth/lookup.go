package auth

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

const (
	lookupTimeout   = 5 * time.Second
	maxLookupsInOne = 1000
)

// lookupRow is a row that names the lookup key which it was found by.
type lookupRow interface{ getLookupKey() []byte }

// batchLookup combines concurrent lookups of one kind into one query at a time. Any number of bad credentials then
// takes one connection, and delays a good one by at most one query for each maxLookupsInOne that are ahead of it.
// A lookup is always answered by a query that began after it did.
type batchLookup[Row lookupRow] struct {
	db postgres.Querier
	// sql takes the lookup keys as a bytea[], and then args.
	sql  string
	args []any

	mutex     sync.Mutex
	pending   []*pendingLookup[Row]
	isRunning bool
}

type pendingLookup[Row any] struct {
	key      []byte
	deadline time.Time
	done     chan struct{}
	row      Row
	err      error
}

// find returns the row for key, or pgx.ErrNoRows.
func (b *batchLookup[Row]) find(ctx context.Context, key []byte) (row Row, err error) {
	lookup := &pendingLookup[Row]{key: key, deadline: time.Now().Add(lookupTimeout), done: make(chan struct{})}
	b.mutex.Lock()
	b.pending = append(b.pending, lookup)
	if !b.isRunning {
		b.isRunning = true
		go b.runUntilIdle() //nolint:gosec // the query is shared, so no caller's context may cancel it
	}
	b.mutex.Unlock()
	select {
	case <-lookup.done:
		return lookup.row, lookup.err
	case <-ctx.Done():
		return row, ctx.Err()
	}
}

func (b *batchLookup[Row]) runUntilIdle() {
	for {
		b.mutex.Lock()
		lookups := slices.Clone(b.pending[:min(len(b.pending), maxLookupsInOne)])
		b.pending = slices.Delete(b.pending, 0, len(lookups))
		b.isRunning = len(lookups) > 0
		b.mutex.Unlock()
		if len(lookups) == 0 {
			return
		}
		b.query(lookups)
	}
}

func (b *batchLookup[Row]) query(lookups []*pendingLookup[Row]) {
	// With the newest lookup's deadline, a backlog from an outage expires instead of accumulating.
	ctx, cancel := context.WithDeadline(context.Background(), lookups[len(lookups)-1].deadline)
	defer cancel()
	keys := make([][]byte, len(lookups))
	for i, lookup := range lookups {
		keys[i] = lookup.key
	}
	rows, err := postgres.All[Row](ctx, b.db, b.sql, append([]any{keys}, b.args...)...)
	rowByKey := make(map[string]Row, len(rows))
	for _, row := range rows {
		rowByKey[string(row.getLookupKey())] = row
	}
	for _, lookup := range lookups {
		var found bool
		if lookup.row, found = rowByKey[string(lookup.key)]; err != nil {
			lookup.err = err
		} else if !found {
			lookup.err = pgx.ErrNoRows
		}
		close(lookup.done)
	}
}

// credentialRow is a key or a session.
type credentialRow struct {
	Caller

	TokenHash                   []byte
	Revoked, Expired, UseIsNews bool
}

func (r credentialRow) getLookupKey() []byte { return r.TokenHash }

type teamRow struct {
	ID       int64
	PublicID string
}

func (r teamRow) getLookupKey() []byte { return []byte(r.PublicID) }
