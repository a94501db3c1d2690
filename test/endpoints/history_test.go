package endpoints_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestHistory(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"each attempt is a record, and the filters select among them": attempts,
		"an id that implies a team needs no team header":              withoutTeamHeader,
		"a deleted endpoint's attempts are still found":               afterDeletion,
		"an attempt keeps its id from pending to delivered":           stableID,
		"events are found by type, tag, key, status and time":         eventSearch,
		"a rejected event of an unknown team is the operator's":       unknownTeam,
		"explain says why for each endpoint":                          explaining,
		"explain says what a delivery waits for":                      explainingWaits,
	})
}

func attempts(t *testing.T, tm *team) {
	broken := harness.NewReceiver(t)
	broken.Always(harness.Reply(http.StatusBadRequest, "no thanks"))
	good, _ := tm.create(nil)
	bad, _ := tm.create(object{"url": broken.URL, "retry_schedule": []int{1}, "event_types": []string{"a.one"}})
	first := tm.emit("a.one", `1`)
	dead := tm.await(1, "status=dead_lettered")[0]
	second := tm.emit("a.two", `2`)
	newest := tm.await(2, "status=delivered")[0]
	failed := tm.await(1, "status=failed")[0]

	require.Equal(t, second, newest.String("event_id"))
	require.Equal(t, []any{1, 2, 400, "no thanks", failed.String("series_id")}, []any{
		failed.Int("attempt"), dead.Int("attempt"), dead.Int("response_status"), dead.String("response_preview"), dead.String("series_id"),
	})
	require.NotNil(t, failed.Value("next_attempt_at"))
	require.JSONEq(t, string(dead.Body), tm.Get(deliveries+"/"+dead.String("id")).Raw("data.delivery"))
	for query, want := range map[string]int{
		"": 4, "endpoint_id=" + good: 2, "endpoint_id=" + bad + "&latest=true": 1, "latest=true": 3, "event_id=" + first: 3,
		"event_type=a.two": 1, "event_type=a.one&status=delivered": 1, "event_type=none": 0, "status=pending": 0,
		"series_id=" + dead.String("series_id"): 2, "latest=true&status=failed": 0,
		"created_after=" + newest.String("created_at"): 1, "created_before=" + newest.String("created_at"): 3,
	} {
		paged := all(tm.Client, deliveries+"?limit=1&"+query)
		require.Len(t, paged, want, query)
		require.Equal(t, tm.Get(deliveries+"?"+query).Strings("data", "id"), paged, query)
	}
}

func withoutTeamHeader(t *testing.T, tm *team) {
	id, _ := tm.create(nil)
	event := tm.emit("a.b", `1`)
	first := tm.await(1, "status=delivered")[0]
	replay := tm.Post(replays, object{"endpoint_id": id, "only": "all"}).OK()
	replayed := replay.String("data.delivery_ids.0")
	host, _ := tm.h.Key("host")
	host, other := host.For(t), newTeam(t, tm.h, "open")
	for query, want := range map[string][]string{
		"event_id=" + event:                            {replayed, first.String("id")},
		"series_id=" + first.String("series_id"):       {first.String("id")},
		"replay_id=" + replay.String("data.replay_id"): {replayed},
	} {
		require.Equal(t, want, all(tm.admin, deliveries+"?"+query), query)
		require.Equal(t, want, all(host, deliveries+"?"+query), query)
		require.Empty(t, all(host.With("Hookwharf-Team", other.id), deliveries+"?"+query), query)
	}
	invalid(t, tm.admin.Get(deliveries), "Hookwharf-Team", "must send")

	// The operator's own team stays hidden from a host key.
	operator := tm.admin.With("Hookwharf-Team", "_operator")
	own := operator.Post(endpoints, object{"url": tm.receiver.URL, "event_types": []string{"none"}}).OK().String("data.endpoint.id")
	query := deliveries + "?event_id=" + operator.Post(endpoints+"/"+own+"/test", object{"type": "a.b"}).OK().String("data.delivery.event_id")
	require.Len(t, all(tm.admin, query), 1)
	require.Empty(t, all(host, query))
}

func afterDeletion(t *testing.T, tm *team) {
	used, _ := tm.create(nil)
	unused, _ := tm.create(object{"event_types": []string{"other"}})
	event := tm.emit("a.b", `1`)
	want := []string{tm.await(1, "status=delivered")[0].String("id")}
	tm.Delete(endpoints + "/" + used).OK()
	tm.Delete(endpoints + "/" + unused).OK()
	for _, query := range []string{"", "event_id=" + event, "endpoint_id=" + used, "event_id=" + event + "&endpoint_id=" + used} {
		require.Equal(t, want, all(tm.Client, deliveries+"?"+query), query)
	}
	require.Empty(t, all(tm.Client, deliveries+"?event_id="+event+"&endpoint_id="+unused))
	require.Equal(t, []string{used}, tm.Get("/v1/events/"+event+"/explain").Strings("data.endpoints", "endpoint_id"))
}

func stableID(t *testing.T, tm *team) {
	release := make(chan struct{})
	tm.receiver.Always(harness.Hold(release, http.StatusOK))
	id, _ := tm.create(object{"paused": true, "timeout_seconds": 60})
	tm.emit("a.b", `1`)
	want := tm.await(1, "status=pending")[0].String("id")
	tm.patch(id, object{"paused": false}).OK()
	require.Equal(t, want, tm.await(1, "status=delivering")[0].String("id"))
	close(release)
	require.Equal(t, want, tm.await(1, "status=delivered")[0].String("id"))
}

func eventSearch(t *testing.T, tm *team) {
	const data = `{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b"}`
	tm.create(object{"event_types": []string{"order.*"}})
	paid := tm.admin.Post("/v1/events", `{"team_id":"`+tm.id+`","type":"order.paid","tags":["order:17"],"data":`+data+`}`).OK().String("data.event.id")
	lost := tm.emit("oder.paid", `1`, object{"idempotency_key": "k1", "tags": []string{"order:17", "typo"}})
	last := tm.emit("order.sent", `1`, object{"ordering_key": "17"})
	for _, id := range []string{paid, lost, last} {
		tm.settled(id)
	}
	got := tm.Get("/v1/events/" + paid).OK()
	require.Equal(t, data, got.Raw("data.event.data"))
	at := tm.Get("/v1/events/" + lost).String("data.event.created_at")
	for query, want := range map[string][]string{
		"": {last, lost, paid}, "type=order.paid": {paid}, "tag=order:17": {lost, paid}, "idempotency_key=k1": {lost},
		"status=unmatched": {lost}, "status=materialized": {last, paid}, "status=pending": {}, "status=rejected": {},
		"tag=order:17&status=materialized": {paid}, "status=unmatched&type=order.paid": {},
		"created_after=" + at: {last, lost}, "created_before=" + at: {paid},
	} {
		require.Equal(t, want, all(tm.Client, "/v1/events?limit=1&"+query), query)
	}
	require.Nil(t, tm.Get("/v1/events").Value("data.0.data"))
	require.Contains(t, all(tm.admin, "/v1/events?status=unmatched"), lost)
	require.Contains(t, all(tm.admin, "/v1/events?"), last)

	tm.admin.With("Hookwharf-Team", tm.id).Delete("/v1/events/" + paid + "/payload").OK()
	got = tm.Get("/v1/events/" + paid)
	require.Equal(t, []any{nil, "payload_erased"}, []any{got.Value("data.event.data"), got.Value("data.event.error_code")})
}

func unknownTeam(t *testing.T, tm *team) {
	var id string
	require.NoError(t, tm.h.DB.QueryRow(t.Context(), `SELECT hookwharf.emit('{"team_id":"nobody","type":"a.b","data":1}')`).Scan(&id))
	require.Contains(t, all(tm.admin, "/v1/events?status=rejected"), id)
	got := tm.admin.Get("/v1/events/" + id + "/explain").OK()
	require.Equal(t, []string{"nobody", "unknown_team"}, []string{got.String("data.event.team_id"), got.String("data.event.error_code")})
	tm.Get("/v1/events/" + id).RequireStatus(http.StatusNotFound)
}

func (tm *team) explain(event, endpoint string) *harness.Response {
	tm.t.Helper()
	list := tm.Get("/v1/events/" + event + "/explain").OK().List("data.endpoints")
	at := slices.IndexFunc(list, func(x *harness.Response) bool { return x.String("endpoint_id") == endpoint })
	require.NotEqual(tm.t, -1, at)
	return list[at]
}

func (tm *team) outcome(event, endpoint string) string {
	x := tm.explain(event, endpoint)
	return x.String("outcome") + " " + x.String("reason")
}

func explaining(t *testing.T, tm *team) {
	want := map[string]string{}
	add := func(outcome string, fields object) string {
		id, _ := tm.create(fields)
		want[id] = outcome
		return id
	}
	add("delivered ", nil)
	add("waiting paused", object{"paused": true})
	add("skipped endpoint_disabled", object{"enabled": false})
	add("filtered filters.expression", object{"filters": object{"expression": "data.n > 5"}})
	otherType := add("filtered event_types", object{"event_types": []string{"b.*"}})
	failing := add("filtered filters.expression", object{"filters": object{"expression": "data.total > 5"}})
	event := tm.emit("a.b", `{"n":1}`)
	add("skipped endpoint_created_later", nil)
	tm.patch(otherType, `{"event_types":null}`).OK() // the subscription of the event's time counts
	tm.await(1, "status=delivered")
	for id, outcome := range want {
		require.Equal(t, outcome, tm.outcome(event, id))
	}

	// The expression's failure is shown, and touches neither the next event nor the endpoint's health.
	require.Contains(t, tm.explain(event, failing).String("detail"), "no such key: total")
	next := tm.emit("a.b", `{"n":1,"total":6}`)
	require.Equal(t, next, tm.await(1, "status=delivered&endpoint_id="+failing)[0].String("event_id"))
	require.Equal(t, "healthy", tm.Get(endpoints+"/"+failing).String("data.endpoint.health"))
}

func explainingWaits(t *testing.T, tm *team) {
	tm.receiver.Always(harness.Status(http.StatusInternalServerError))
	id, _ := tm.create(object{"ordered": true, "retry_schedule": []int{3600}})
	first := tm.emit("a.b", `1`, object{"ordering_key": "k"})
	second := tm.settled(tm.emit("a.b", `2`, object{"ordering_key": "k"}))
	tm.await(1, "status=failed")
	require.Equal(t, "waiting retry", tm.outcome(first, id))
	require.Equal(t, "waiting ordering_key", tm.outcome(second, id))
}
