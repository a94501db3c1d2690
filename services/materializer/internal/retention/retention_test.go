package retention_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/retention"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

const day = 24 * time.Hour

func TestRetention_DeletesExpiredEventsUnlessLiveOrRecentlyDeadLettered(t *testing.T) {
	t.Parallel()
	d := enginetest.NewDatabase(t)
	d.AddReplica()
	team := d.CreateTeam("team")
	entry := d.CreateEndpoint(team, delivery.Settings{})
	addBlocked := func(f *queue.FanOut, e *queue.Event) {
		f.Blocked = append(f.Blocked, queue.NewDelivery{Event: e, Revision: entry.Revision, ErrorCode: "code"})
	}
	d.DeferEvents(team, 1)
	d.QueueDeliveries(team, entry, 1, "")
	d.StoreEvents(team, 1, func(f *queue.FanOut, e *queue.Event) {
		f.Leased = append(f.Leased, queue.NewDelivery{Event: e, Revision: entry.Revision, LeaseDuration: time.Minute})
	})
	deadLetter := d.StoreEvents(team, 300, addBlocked).Blocked[0]
	d.StoreEvents(team, 1, func(f *queue.FanOut, e *queue.Event) { f.Unmatched = append(f.Unmatched, e) })
	pgtest.MoveTime(t, d.DB, 29*day)
	d.Exec("UPDATE hookwharf.attempts SET status = 'dead_lettered', finished_at = hookwharf.now() WHERE event_id = $1", deadLetter.Event.ID)
	d.StoreEvents(team, 1, addBlocked)

	pgtest.MoveTime(t, d.DB, 2*day)
	stages := retention.New(d.DB, enginetest.Logger, d.Profiles)
	enginetest.Start(t, stages.Run)
	d.WaitForRows(0, "events WHERE purge_at <= hookwharf.now()")
	require.Equal(t, 5, d.CountRows("events"))
	require.Equal(t, 2, d.CountRows("attempts"))
	require.Zero(t, d.CountRows("unmatched_events"))

	pgtest.MoveTime(t, d.DB, 6*day)
	stages.Wake()
	d.WaitForRows(0, "events WHERE id = $1", deadLetter.Event.ID)
	require.Equal(t, 4, d.CountRows("events"))
}

func TestRetention_DeletesExpiredReceiptsRollupsAndSecretsWithoutALease(t *testing.T) {
	t.Parallel()
	d := enginetest.NewDatabase(t)
	d.AddReplica()
	team := d.CreateTeam("team")
	leased := d.CreateEndpoint(team, delivery.Settings{})
	d.CreateEndpoint(team, delivery.Settings{})
	d.StoreEvents(team, 1, func(f *queue.FanOut, e *queue.Event) {
		f.Leased = append(f.Leased, queue.NewDelivery{Event: e, Revision: leased.Revision, LeaseDuration: time.Hour})
	})
	d.Exec(`UPDATE hookwharf.secrets SET expires_at = hookwharf.now();
		INSERT INTO hookwharf.receipts (actor, command, key, fingerprint, expires_at)
		VALUES ('a', 'c', 'expired', '', now() - interval '1 day'), ('a', 'c', 'live', '', now() + interval '1 day'), ('a', 'c', 'permanent', '', NULL);
		INSERT INTO hookwharf.rollups SELECT 1, seconds, now() - interval '2 days', 1, 0, 0, 0, 0, 0 FROM unnest('{60,3600,86400}'::integer[]) seconds`)

	stages := retention.New(d.DB, enginetest.Logger, d.Profiles)
	enginetest.Start(t, stages.Run)
	d.WaitForRows(2, "receipts")
	d.WaitForRows(2, "rollups")
	d.WaitForRows(1, "secrets")
	require.Zero(t, d.CountRows("receipts WHERE key = 'expired'")+d.CountRows("rollups WHERE bucket_seconds = 60"))
	require.Equal(t, 1, d.CountRows("secrets WHERE endpoint_id = $1", leased.EndpointID))

	pgtest.MoveTime(t, d.DB, 2*time.Hour)
	stages.Wake()
	d.WaitForRows(0, "secrets")
}
