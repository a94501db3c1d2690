package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	cachedKeys     = 10_000
	cachedRefusals = 1000
	// trustFor keeps the promise that a revoked key stops within a second. From refreshAfter on, one request reads
	// the key again while the others go on with what is cached, so a busy key never waits as a crowd.
	trustFor     = 750 * time.Millisecond
	refreshAfter = 400 * time.Millisecond
)

type tokenHash = [sha256.Size]byte

// keyCache remembers what the database said of a token, refusals included.
type keyCache struct {
	rows *batchLookup[credentialRow]
	rate int
	// boundProfiles is copied into each caller.
	boundProfiles []string
	now           func() time.Time
	entries       *lru.Cache[tokenHash, *keyEntry]
	// refusals is separate from entries, so that bad keys cannot evict valid ones and reset their rate limits.
	refusals   *lru.Cache[tokenHash, *keyEntry]
	lookups    singleflight.Group
	used       chan int64
	usedSignal wait.Signal
	// changes counts the changes to keys made through this process. An entry from before one is not trusted.
	changes atomic.Int64
}

func newKeyCache(db postgres.Querier, teamKeyRate int, boundProfiles []string) *keyCache {
	entries, _ := lru.New[tokenHash, *keyEntry](cachedKeys) // fails only for a size that is not positive
	refusals, _ := lru.New[tokenHash, *keyEntry](cachedRefusals)
	return &keyCache{
		rows: &batchLookup[credentialRow]{db: db, sql: keysByHash}, rate: teamKeyRate, boundProfiles: boundProfiles, now: time.Now,
		entries: entries, refusals: refusals, used: make(chan int64, 1024), usedSignal: wait.NewSignal(),
	}
}

func (c *keyCache) getEntry(hash tokenHash) (*keyEntry, bool) {
	if entry, ok := c.entries.Get(hash); ok {
		return entry, true
	}
	return c.refusals.Get(hash)
}

// admit returns the key's caller. If isMetered, it spends one request of a team key's rate.
func (c *keyCache) admit(ctx context.Context, token string, isMetered bool) (*Caller, error) {
	entry, err := c.current(ctx, sha256.Sum256([]byte(token)))
	switch {
	case err != nil:
		return nil, err
	case entry.refusal != nil:
		return nil, entry.refusal
	case isMetered && entry.limiter != nil && !entry.limiter.AllowN(c.now(), 1):
		return nil, apierror.RateLimited(time.Second, "a team key may make %d requests a second", c.rate)
	}
	return entry.caller, nil
}

func (c *keyCache) current(ctx context.Context, hash tokenHash) (*keyEntry, error) {
	now, changes := c.now(), c.changes.Load()
	if entry, ok := c.getEntry(hash); ok && entry.changes >= changes {
		age := now.Sub(entry.readAt)
		if age < refreshAfter || age < trustFor && entry.refreshing.Swap(true) {
			return entry, nil
		}
	}
	for {
		// The lookup is shared, so it must outlive the request that happened to start it.
		lookup := c.lookups.DoChan(string(hash[:]), func() (any, error) { return c.read(context.WithoutCancel(ctx), hash) })
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case result := <-lookup:
			if result.Err != nil {
				return nil, result.Err
			}
			// A slow lookup that began long before this request may have missed a revocation.
			if entry, _ := result.Val.(*keyEntry); now.Sub(entry.readAt) < trustFor && entry.changes >= changes {
				return entry, nil
			}
		}
	}
}

// keyEntry is the outcome of one lookup.
type keyEntry struct {
	readAt     time.Time // when the lookup began
	changes    int64     // the count at that time
	caller     *Caller
	refusal    error
	limiter    *rate.Limiter // of a team key; handed on from entry to entry
	refreshing atomic.Bool
}

func (c *keyCache) read(ctx context.Context, hash tokenHash) (*keyEntry, error) {
	changes := c.changes.Load()
	if entry, ok := c.getEntry(hash); ok && entry.changes >= changes && c.now().Sub(entry.readAt) < refreshAfter {
		return entry, nil // another lookup has just ended
	}
	entry := &keyEntry{readAt: c.now(), changes: changes}
	key, err := c.rows.find(ctx, hash[:])
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		entry.refusal = errInvalid
	case err != nil:
		return nil, fmt.Errorf("look up the key: %w", err)
	case key.Revoked:
		entry.refusal = errRevoked
	case key.Expired:
		entry.refusal = errExpired
	default:
		entry.caller, key.BoundProfiles = &key.Caller, c.boundProfiles
		if key.IsTeamKey() {
			entry.limiter = c.limiter(hash)
		}
		if key.UseIsNews {
			select {
			case c.used <- key.KeyID:
				c.usedSignal.Notify()
			default: // the next lookup tries again
			}
		}
	}
	if entry.refusal == nil {
		c.entries.Add(hash, entry)
	} else {
		c.refusals.Add(hash, entry)
		c.entries.Remove(hash)
	}
	return entry, nil
}

func (c *keyCache) limiter(hash tokenHash) *rate.Limiter {
	if earlier, ok := c.entries.Peek(hash); ok && earlier.limiter != nil {
		return earlier.limiter
	}
	return rate.NewLimiter(rate.Limit(c.rate), 2*c.rate)
}
