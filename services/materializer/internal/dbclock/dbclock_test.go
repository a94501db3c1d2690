package dbclock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
)

func TestTheClockFollowsTheDatabaseWhateverThisMachineShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock dbclock.Clock
		database := time.Now().Add(-5 * time.Minute)
		clock.Observe(time.Now(), database)
		time.Sleep(time.Second)
		require.Equal(t, database.Add(time.Second), clock.Now())

		// A slow answer does not set it back; a database whose clock has stepped does.
		clock.Observe(time.Now().Add(-time.Second), database.Add(time.Millisecond))
		require.Equal(t, database.Add(time.Second), clock.Now())
		clock.Observe(time.Now(), database.Add(-time.Hour))
		require.Equal(t, database.Add(-time.Hour), clock.Now())
	})
}
