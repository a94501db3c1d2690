package auth

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLookups_BadKeysShareQueriesAndEvictNoValidKey(t *testing.T) {
	t.Parallel()
	const badKeyCount = cachedRefusals + 500
	r := newRig(t, Config{})
	require.Empty(t, r.call(r.admin))

	// The lock holds the first query until all other lookups are pending.
	tx, err := r.db.Begin(t.Context())
	require.NoError(t, err)
	_, err = tx.Exec(t.Context(), `LOCK hookwharf.keys`)
	require.NoError(t, err)
	var callers sync.WaitGroup
	callBadKey := func() { assert.Equal(t, ReasonInvalid, r.call(NewToken())) }
	callers.Go(callBadKey)
	require.Eventually(t, func() bool { return r.db.queries.Load() == 2 }, time.Minute, time.Millisecond)
	for range badKeyCount {
		callers.Go(callBadKey)
	}
	require.Eventually(t, func() bool {
		r.keys.rows.mutex.Lock()
		defer r.keys.rows.mutex.Unlock()
		return len(r.keys.rows.pending) == badKeyCount
	}, time.Minute, time.Millisecond)
	require.NoError(t, tx.Rollback(t.Context()))
	callers.Wait()

	assert.EqualValues(t, 4, r.db.queries.Load())
	assert.Equal(t, 1, r.keys.entries.Len())
	assert.Equal(t, cachedRefusals, r.keys.refusals.Len())
}
