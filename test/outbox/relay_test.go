package outbox_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/pkg/outbox"
	"github.com/hookwharf/hookwharf/test/harness"
)

// newSource is an application's database, with the relay's function installed.
func newSource(t *testing.T, h *harness.Harness) (pool *pgxpool.Pool, url string) {
	t.Helper()
	url = testdb.Empty(t).URL
	out, err := h.Run("relay", "--source-url", url, "--install-only")
	require.NoError(t, err, out)
	pool, err = pgxpool.New(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool, url
}

func TestARelayedEventArrivesByteForByteAndOutlastsALostConnection(t *testing.T) {
	h, receiver := start(t, map[string]any{})
	source, url := newSource(t, h)
	emit := func(data string) {
		id, err := outbox.Emit(t.Context(), source, &outbox.Event{TeamId: "demo", Type: "a", Data: []byte(data)})
		require.NoError(t, err)
		require.Regexp(t, "^rly_", id)
	}
	relay := harness.Background(t, h.Command("relay", "--source-url", url))
	emit(awkward)
	receiver.Wait(1)

	source.Reset()
	_, err := source.Exec(t.Context(),
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()")
	require.NoError(t, err)
	emit("2")
	require.Equal(t, []string{awkward, "2"}, bodies(receiver.Wait(2)))
	relay.Stop()
}

func TestRelaysKilledUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const producers, kills = 3, 16
	h := harness.Prepare(t)
	_, err := h.DB.Exec(t.Context(), "INSERT INTO hookwharf.teams (public_id, plan_id) VALUES ('demo', 'open')")
	require.NoError(t, err)
	source, url := newSource(t, h)

	// Each producer numbers its events, so the commits of several interleave and some come late.
	var (
		group     errgroup.Group
		committed [producers]int
	)
	load, stop := context.WithCancel(t.Context())
	defer stop()
	for p := range producers {
		group.Go(func() error {
			for ; load.Err() == nil; time.Sleep(5 * time.Millisecond) {
				if _, err := source.Exec(t.Context(), `
					SELECT hookwharf.emit(format('{"team_id":"demo","type":"p%s","data":%s}', $1::integer, n))
					FROM generate_series($2::integer, $2::integer + 4) n`, p, committed[p]); err != nil {
					return err
				}
				committed[p] += 5
			}
			return nil
		})
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range kills / 2 {
		before := h.Count(t, "events")
		relays := []*harness.Child{
			harness.Background(t, h.Command("relay", "--source-url", url)), harness.Background(t, h.Command("relay", "--source-url", url)),
		}
		relays[0].Await(func() bool { return h.Count(t, "events") > before }, "a relay is at work")
		for _, relay := range relays {
			time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
			relay.Kill()
		}
	}
	stop()
	require.NoError(t, group.Wait())
	out, err := h.Run("relay", "--source-url", url, "--once")
	require.NoError(t, err, out)

	for p, total := range committed {
		rows, _ := h.DB.Query(t.Context(),
			"SELECT convert_from(payload, 'UTF8')::integer FROM hookwharf.events WHERE type = $1 ORDER BY seq", fmt.Sprint("p", p))
		arrived, err := pgx.CollectRows(rows, pgx.RowTo[int])
		require.NoError(t, err)
		require.Len(t, arrived, total)
		for i, n := range arrived {
			require.Equal(t, i, n)
		}
	}
}

func TestTheRelaySaysWhatIsWrongAndQuotesNoPassword(t *testing.T) {
	t.Parallel()
	h := harness.Prepare(t)
	for want, args := range map[string][]string{
		"give --source-url":       {"relay"},
		"--source-url: the data":  {"relay", "--source-url", "postgres://app:SECRET@127.0.0.1:port/app"},
		"is a Hookwharf database": {"relay", "--source-url", h.DatabaseURL},
		"hookwharf migrate":       {"relay", "--source-url", h.DatabaseURL, "--database-url", testdb.Empty(t).URL},
	} {
		out, err := h.Run(args...)
		require.Error(t, err)
		require.Contains(t, out, want)
		require.NotContains(t, out, "SECRET")
	}
}
