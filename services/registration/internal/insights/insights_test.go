package insights

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/protorow"
)

// seeded stops the clock, and gives the operator's team the endpoints whe_1 to whe_20, of which the first is paused.
func seeded(t *testing.T, more string) *postgres.Pool {
	t.Helper()
	db := pgtest.New(t)
	_, err := db.Exec(t.Context(), `
		CREATE OR REPLACE FUNCTION hookwharf.now() RETURNS timestamptz LANGUAGE sql STABLE AS $$ SELECT timestamptz '2026-08-16 13:30:30Z' $$;
		INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision) SELECT 'whe_' || n, 2, 'standard', 1 FROM generate_series(1, 20) n;
		INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, enabled, url, secret_version, settings)
		SELECT id, 1, 2, 1, true, '', 1, jsonb_build_object('paused', id = 1) FROM hookwharf.endpoints;`+more)
	require.NoError(t, err)
	return db
}

func TestBucketsSumTheirRollupsAndLeaveNoGaps(t *testing.T) {
	t.Parallel()
	s := New(seeded(t, `INSERT INTO hookwharf.rollups VALUES
		(1, 3600, '2026-08-16 13:00Z', 10, 1, 0, 0, 500, 90), (1, 3600, '2026-08-16 12:00Z', 20, 0, 2, 3, 700, 80),
		(1, 3600, '2026-08-09 16:00Z', 7, 0, 0, 0, 7, 1),     (1, 3600, '2026-08-09 15:00Z', 999, 0, 0, 0, 0, 0),
		(1, 60,   '2026-08-16 13:30Z', 999, 0, 0, 0, 0, 0),   (0, 3600, '2026-08-16 13:00Z', 999, 0, 0, 0, 0, 0)`), nil)
	found, err := s.activities(t.Context(), "week", new(ids.OperatorTeam), []string{"whe_2", "whe_1", "whe_1", "whe_absent"})
	require.NoError(t, err)
	require.Len(t, found, 2)
	week := found[0].GetBuckets()
	require.Len(t, week, 42)
	assert.EqualValues(t, 7, week[0].GetDelivered())
	last := week[41]
	assert.Equal(t, "2026-08-16 12:00:00 +0000 UTC", last.GetStart().AsTime().String())
	assert.Equal(t, []int64{30, 1, 2, 3, 1200, 90}, []int64{
		last.GetDelivered(), last.GetFailed(), last.GetDeadLettered(), last.GetBlocked(), last.GetDurationMsSum(), last.GetDurationMsMax(),
	})
	assert.Len(t, found[1].GetBuckets(), 42, "a silent endpoint has its buckets too")

	found, err = s.activities(t.Context(), "week", new(ids.ChorusTeam), []string{"whe_1"})
	require.NoError(t, err)
	assert.Empty(t, found, "another team's endpoint")
}

func TestTheOverviewIsRightAndVisitsFewRowsOfALongQueue(t *testing.T) {
	t.Parallel()
	db := seeded(t, `
		ANALYZE hookwharf.queue; -- the statistics say that it is empty
		INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, replay, lease_until)
		SELECT gen_random_uuid(), endpoint, 2, hookwharf.now(), hookwharf.now() - due * interval '1 s', 1, 1, 1, replay, lease
		FROM (SELECT 1, 900, false, NULL::timestamptz                          -- paused
		      UNION ALL SELECT 2, 800, false, hookwharf.now() + interval '9 s' -- in flight
		      UNION ALL SELECT 3, 42, true, NULL                               -- the oldest that waits
		      UNION ALL SELECT 1 + n % 20, 10 - n, false, NULL FROM generate_series(1, 40000) n
		) AS rows (endpoint, due, replay, lease);
		INSERT INTO hookwharf.rollups SELECT 0, 60, timestamptz '2026-08-16 13:30Z' - n * interval '1 min', 90, 0, 0, 0, 0, 0 FROM generate_series(0, 2000) n;
		INSERT INTO hookwharf.replicas (heartbeat_expires_at, senders) VALUES
			('infinity', '[{"id":"a","slots":4,"in_flight":1}]'), ('infinity', '[{"id":"a","slots":4,"in_flight":2}]'),
			('2000-01-01', '[{"id":"gone","slots":1,"in_flight":1}]')`)
	const counted = 100
	var (
		got           *hookwharfv1.Overview
		before, after int
	)
	const visited = `SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'hookwharf'::regnamespace`
	batch := postgres.IndexedBatch()
	batch.Queue(visited).QueryRow(func(row pgx.Row) error { return row.Scan(&before) })
	batch.Queue(overview, counted, []string{profile.Standard}).Query(func(rows pgx.Rows) (err error) {
		got, err = pgx.CollectOneRow(rows, protorow.Scan[*hookwharfv1.Overview])
		return err
	})
	batch.Queue(buckets, nil, nil, 60, 60, 60)
	batch.Queue(visited).QueryRow(func(row pgx.Row) error { return row.Scan(&after) })
	require.NoError(t, db.SendBatch(t.Context(), batch).Close())

	assert.InDelta(t, 42, got.GetOldestDueSeconds(), 0)
	assert.InDelta(t, 2, got.GetAttemptsPerSecond(), 0.001)
	assert.GreaterOrEqual(t, got.GetBacklog(), int64(counted))
	assert.EqualValues(t, 2, got.GetMaterializers())
	require.Len(t, got.GetSenders(), 1)
	assert.Equal(t, []int32{8, 3}, []int32{got.GetSenders()[0].GetSlots(), got.GetSenders()[0].GetInFlight()})
	assert.Greater(t, after-before, counted)
	assert.Less(t, after-before, 1000)
}
