package endpoints_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestReplays(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"a replay is a new delivery of the same bytes to the current URL": singleReplay,
		"a window takes what matches and was not delivered":               window,
		"a large window goes on by cursor":                                largeWindow,
		"a window past the plan's limits is refused whole":                limitedWindow,
	})
}

func singleReplay(t *testing.T, tm *team) {
	tm.receiver.Next(harness.Status(http.StatusInternalServerError))
	id, _ := tm.create(object{"retry_schedule": []int{}})
	event := tm.emit("a.b", `{"z":1,"a":1.10,"s":"a\u0000b"}`)
	dead := tm.await(1, "status=dead_lettered")[0]
	secret := tm.rotate(id, object{"overlap_seconds": 0}).String("data.secret")
	tm.patch(id, object{"url": tm.receiver.URL + "/fixed"}).OK()

	keyed, path := tm.With("Idempotency-Key", "replay-17"), deliveries+"/"+dead.String("id")+"/replay"
	replayed := keyed.Post(path, nil).RequireStatus(http.StatusAccepted)
	require.Equal(t, replayed.Raw("data"), keyed.Post(path, nil).Raw("data"))
	done := tm.await(1, "status=delivered")[0]
	require.Equal(t, []any{replayed.String("data.delivery.id"), true, 1}, []any{done.String("id"), done.Bool("replay"), done.Int("attempt")})
	require.NotEqual(t, dead.String("series_id"), done.String("series_id"))
	require.Len(t, all(tm.Client, deliveries+"?"), 2)

	requests := tm.receiver.Wait(2)
	require.Equal(t, []any{requests[0].Body, event, "/fixed"}, []any{requests[1].Body, requests[1].Header.Get("Webhook-Id"), requests[1].Path})
	require.True(t, verifies(t, secret, requests[1]))
	require.Equal(t, "delivered ", tm.outcome(event, id))

	tm.admin.With("Hookwharf-Team", tm.id).Delete("/v1/events/" + event + "/payload").OK()
	tm.Post(path, nil).Refused(http.StatusConflict, "payload_erased")
	require.Zero(t, tm.Post(replays, object{"endpoint_id": id, "only": "all"}).OK().Int("data.count"))
	tm.patch(id, object{"enabled": false}).OK()
	tm.Post(path, nil).Refused(http.StatusConflict, "endpoint_disabled")
}

func window(t *testing.T, tm *team) {
	id, _ := tm.create(object{"event_types": []string{"a.*"}, "filters": object{"expression": "data > 0"}, "retry_schedule": []int{}})
	tm.emit("a.delivered", `1`)
	tm.await(1, "status=delivered")
	tm.receiver.Next(harness.Status(http.StatusInternalServerError))
	dead := tm.emit("a.dead", `1`)
	tm.await(1, "status=dead_lettered")
	tm.patch(id, object{"enabled": false}).OK()
	missed := tm.emit("a.missed", `1`)
	tm.emit("a.filtered", `0`)
	tm.emit("b.other", `1`)
	tm.patch(id, object{"enabled": true, "paused": true}).OK()
	tm.emit("a.queued", `1`)
	tm.Post(endpoints+"/"+id+"/test", `{"type":"a.test","data":1}`).OK()

	at := tm.Get("/v1/events/" + missed).String("data.event.created_at")
	for _, c := range []struct {
		fields object
		want   int
	}{
		{object{}, 2},
		{object{"only": "all"}, 4},
		{object{"only": "all", "event_types": []string{"a.delivered", "a.dead"}}, 2},
		{object{"created_after": at}, 1},
		{object{"created_before": at, "only": "all"}, 2},
	} {
		c.fields["endpoint_id"], c.fields["dry_run"] = id, true
		require.Equal(t, c.want, tm.Post(replays, c.fields).RequireStatus(http.StatusAccepted).Int("data.count"), c.fields)
	}
	invalid(t, tm.Post(replays, object{"endpoint_id": id, "event_types": []string{"b.other"}}), "event_types", "does not subscribe")
	invalid(t, tm.Post(replays, object{"endpoint_id": id, "only": "some"}), "only", "all, undelivered")
	invalid(t, tm.Post(replays, object{}), "endpoint_id", "required")

	started := tm.Post(replays, object{"endpoint_id": id}).RequireStatus(http.StatusAccepted)
	replay := started.String("data.replay_id")
	require.Zero(t, tm.Post(replays, object{"endpoint_id": id}).Int("data.count"))
	require.Equal(t, 2, tm.Get(replays+"/"+replay).Int("data.replay.pending"))
	tm.patch(id, object{"paused": false}).OK()
	sent := tm.await(2, "status=delivered&replay_id="+replay)
	require.Equal(t, []string{missed, dead}, []string{sent[0].String("event_id"), sent[1].String("event_id")})
	require.Equal(t, []any{sent[1].String("id"), sent[0].String("id")}, started.Value("data.delivery_ids"))
	progress := tm.Get(replays + "/" + replay)
	require.Equal(t, []any{true, 2}, []any{progress.Bool("data.replay.done"), progress.Int("data.replay.delivered")})
}

func (tm *team) emitMany(n int) {
	events := slices.Repeat([]object{{"team_id": tm.id, "type": "a.b", "data": 1}}, n)
	for batch := range slices.Chunk(events, 1000) {
		tm.admin.Post("/v1/events/batch", object{"events": batch}).OK()
	}
}

func largeWindow(t *testing.T, tm *team) {
	tm.emitMany(5003)
	id, _ := tm.create(object{"paused": true})
	first := tm.Post(replays, object{"endpoint_id": id, "only": "all"}).OK()
	require.Equal(t, 5000, first.Int("data.count"))
	tm.emit("a.after-the-window", `1`)
	rest := tm.Post(replays, object{"endpoint_id": id, "only": "all", "cursor": first.String("data.next_cursor")}).OK()
	require.Equal(t, []any{3, false}, []any{rest.Int("data.count"), rest.Bool("data.has_more")})
	require.Equal(t, 5003, tm.h.Count(t, `events v WHERE v.id IN (SELECT q.event_id FROM hookwharf.queue q
		JOIN hookwharf.endpoints e ON e.id = q.endpoint_id WHERE e.public_id = $1 AND q.replay)`, id))
}

func limitedWindow(t *testing.T, tm *team) {
	tm.admin.Put("/admin/plans/small", object{"max_replay_events": 2, "max_replay_seconds": 86400}).OK()
	tm = newTeam(t, tm.h, "small")
	tm.emitMany(3)
	id, _ := tm.create(nil)
	since := func(d time.Duration) object { return object{"endpoint_id": id, "created_after": time.Now().Add(-d)} }
	invalid(t, tm.Post(replays, object{"endpoint_id": id}), "created_after", "required")
	invalid(t, tm.Post(replays, since(time.Hour)), "created_after", "3 events; the plan small allows 2")
	invalid(t, tm.Post(replays, since(25*time.Hour)), "created_after", "too long")
	require.Empty(t, all(tm.Client, deliveries+"?"))
}

func TestAnExpiredEventIsNotReplayedThoughItIsStillStored(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	id, _ := tm.create(nil)
	event := tm.emit("a.b", `1`)
	delivery := tm.await(1, "status=delivered")[0].String("id")
	_, err := h.DB.Exec(t.Context(), `UPDATE hookwharf.events SET purge_at = purge_at + interval '1 year'`)
	require.NoError(t, err)
	h.MoveTime(31 * 24 * time.Hour)
	tm.Get("/v1/events/" + event).OK()
	tm.Post(deliveries+"/"+delivery+"/replay", nil).Refused(http.StatusConflict, "event_expired")
	require.Zero(t, tm.Post(replays, object{"endpoint_id": id, "only": "all"}).OK().Int("data.count"))
}
