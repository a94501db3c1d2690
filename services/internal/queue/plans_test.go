package queue

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// hotScan matches a scan of a hot table, and the kind of its condition if it has one.
var hotScan = regexp.MustCompile(`(Seq Scan|Tid Scan|using \w+) on (?:hookwharf\.)?(?:queue|outbox|events|attempts|lease_batches|idempotency_keys|notifications|unmatched_events)\b.*\n?\s*(\w+ Cond)?`)

const fillHotTables = `
	INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, payload)
	SELECT gen_random_uuid(), 3, n, 0, now(), now(), now(), 1, 't', '1' FROM generate_series(1, 3000) n;
	INSERT INTO hookwharf.outbox (seq, event_id, team_id, judged) SELECT seq, id, 3, true FROM hookwharf.events;
	INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size)
	SELECT id, seq, 3, now(), now(), 1, 1, 1 FROM hookwharf.events;
	INSERT INTO hookwharf.attempts (event_id, endpoint_id, series, team_id, created_at, finished_at, attempt, generation, revision, secret_version, replay, status)
	SELECT id, seq % 10, 0, 3, now(), now(), 1, 1, 1, 1, false, 'delivered' FROM hookwharf.events;
	INSERT INTO hookwharf.lease_batches (shards, leased_at, event_ids, endpoint_ids, team_ids, created_ats, revisions, secret_versions, sizes, lease_seconds)
	SELECT 1, now(), '{}', '{}', '{}', '{}', '{}', '{}', '{}', '{}' FROM generate_series(1, 1000)`

var hotStatements = []struct {
	name, sql string
	// avoidsSorts: the caller runs AvoidSorts first.
	avoidsSorts bool
	// scans are the indexes that the plan uses, and "tid", in alphabetical order.
	scans string
}{
	{"Poll", poll, false, "notifications_pkey outbox_xid"},
	{"ScanOutboxTeams", scanOutboxTeams, false, "outbox_pkey"},
	{"TeamsWithEmptyOutbox", teamsWithEmptyOutbox, false, "outbox_pkey"},
	{"ReadOutbox", readOutbox, false, "events_pkey outbox_pkey"},
	{"TakeFromOutboxOrFail", takeFromOutboxOrFail, false, "outbox_pkey tid"},
	{"RejectEvents", rejectEvents, false, "events_pkey idempotency_keys_pkey tid"},
	{"LeaseIfDue", leaseIfDue, true, "events_pkey queue_due tid"},
	{"PromoteIfKeyIsFree", promoteIfKeyIsFree, true, "queue_key_holder queue_waiting tid"},
	{"CloseLeaseBatches", closeLeaseBatches, false, "events_pkey lease_batches_pkey tid"},
	{"SettleIfGenerationHolds", settleIfGenerationHolds, false, "events_pkey queue_pkey tid"},
	{"InsertHealthChanges", insertHealthChanges, false, "attempts_pkey"},
	{"BatchesOfShardsOrEvents", batchesOfShardsOrEvents, false, "lease_batches_pkey"},
	{"LeasesOfShards", leasesOfShards, false, "queue_leased"},
	{"LeasesOfDeliveries", leasesOfDeliveries, false, "queue_pkey"},
	{"ScanQueueHeads", scanQueueHeads, true, "queue_due queue_newest"},
	{"ScanWaitingKeys", scanWaitingKeys, true, "queue_key_holder queue_waiting"},
	{"ShiftFutureDeliveries", shiftFutureDeliveries, true, "queue_newest tid"},
	{"TakeNotifications", takeNotifications, false, "notifications_pkey tid"},
	{"LockExpiredEvents", lockExpiredEvents, false, "events_purge"},
	{"DeleteEventsUnlessLive", deleteEventsUnlessLive, false, "attempts_pkey events_pkey lease_batches_pkey outbox_pkey queue_pkey tid unmatched_events_pkey"},
	{"DeleteExpiredIdempotencyKeys", deleteExpiredIdempotencyKeys, false, "idempotency_keys_expiry tid"},
	{"BlockUnlessLeased", blockUnlessLeased, false, "events_pkey queue_newest tid"},
}

// The hot tables alternate between empty and large, so a plan that is made at one size must be right at the other.
func TestHotStatements_UseTheirIndexesUnderAnyStatistics(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	for _, state := range []struct {
		name       string
		statements []string
	}{
		{"new", nil},
		{"empty", []string{"VACUUM ANALYZE"}},
		{"full", []string{fillHotTables, "ANALYZE"}},
		{"emptied", []string{"DELETE FROM hookwharf.queue; DELETE FROM hookwharf.outbox; DELETE FROM hookwharf.lease_batches", "VACUUM ANALYZE"}},
	} {
		for _, sql := range state.statements {
			_, err := db.Exec(t.Context(), sql)
			require.NoError(t, err)
		}
		for _, s := range hotStatements {
			plan := explainStatement(t, db, s.sql, s.avoidsSorts)
			var scans []string
			for _, match := range hotScan.FindAllStringSubmatch(plan, -1) {
				assert.NotEmpty(t, match[2], "%s has a full scan (%s) when the tables are %s:\n%s", s.name, match[1], state.name, plan)
				scans = append(scans, strings.NewReplacer("using ", "", "Tid Scan", "tid").Replace(match[1]))
			}
			slices.Sort(scans)
			assert.Equal(t, s.scans, strings.Join(slices.Compact(scans), " "), "%s when the tables are %s:\n%s", s.name, state.name, plan)
		}
	}
}

// explainStatement returns the plan of sql under the settings of postgres.IndexedBatch.
func explainStatement(t *testing.T, db *postgres.Pool, sql string, avoidsSorts bool) string {
	t.Helper()
	ctx, settings := t.Context(), postgres.IndexedBatch()
	if avoidsSorts {
		settings.Queue(avoidSorts)
	}
	tx, err := db.Begin(ctx)
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(ctx)) }()
	require.NoError(t, tx.SendBatch(ctx, settings).Close())
	prepared, err := tx.Conn().PgConn().Prepare(ctx, "explained", sql, nil)
	require.NoError(t, err)
	nulls := strings.Join(slices.Repeat([]string{"NULL"}, len(prepared.ParamOIDs)), ",")
	rows, _ := tx.Query(ctx, "EXPLAIN (COSTS off) EXECUTE explained("+nulls+")", pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.NoError(t, tx.Conn().PgConn().Deallocate(ctx, "explained"))
	return strings.Join(lines, "\n")
}
