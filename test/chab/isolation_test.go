package chab_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestNoV1RouteShowsOrChangesAnotherKeysObjects(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	owner := tm.key()
	e := owner.endpoint()
	owner.register("op_1", h.Receiver().URL).OK()
	event := owner.emit(succeeded, object{"operation_id": "op_1", "tags": []string{"order:17"}, "idempotency_key": "once"})
	delivery := tm.Attempt(event, "delivered").String("id")
	window := object{"endpoint_id": e.id, "created_after": h.Now(t).Add(-time.Hour)}
	replay := owner.Post(replays, window).OK().String("data.replay_id")
	settle(t, h)
	callbackAttempt := tm.callback("op_1").String("data.callback.attempts.0.id")
	state := func() string { return owner.Get(e.path).OK().Raw("data") + owner.Get(deliveries).OK().Raw("data") }
	before := state()

	// hidden is a list: it may answer, but with nothing of the owner's.
	const hidden, missing, denied = 0, http.StatusNotFound, http.StatusForbidden
	type call struct {
		path string
		body any
		want int
	}
	routes := map[string][]call{
		"GET " + endpoints:                          {{endpoints + "?include_deleted=true", nil, hidden}},
		"POST " + endpoints:                         {{endpoints, merged(object{"url": e.URL, "event_types": allTypes}, bindTo("token", owner.id)), denied}},
		"GET " + endpoints + "/{id}":                {{e.path, nil, missing}, {e.path + "?include_deleted=true", nil, missing}},
		"PATCH " + endpoints + "/{id}":              {{e.path, object{"enabled": false}, missing}},
		"DELETE " + endpoints + "/{id}":             {{e.path, nil, missing}},
		"POST " + endpoints + "/{id}/rotate-secret": {{e.path + "/rotate-secret", nil, missing}},
		"POST " + endpoints + "/{id}/test":          {{e.path + "/test", object{"type": succeeded}, missing}},
		"GET " + deliveries: {
			{deliveries, nil, hidden},
			{deliveries + "?endpoint_id=" + e.id, nil, hidden},
			{deliveries + "?event_id=" + event, nil, hidden},
			{deliveries + "?replay_id=" + replay, nil, hidden},
			{deliveries + "?series_id=" + owner.Get(deliveries).String("data.0.series_id"), nil, hidden},
		},
		"GET " + deliveries + "/{id}": {{deliveries + "/" + delivery, nil, missing}, {deliveries + "/" + callbackAttempt, nil, missing}},
		"GET " + deliveries + "/{id}/request": {
			{deliveries + "/" + delivery + "/request", nil, missing}, {deliveries + "/" + callbackAttempt + "/request", nil, missing},
		},
		"POST " + deliveries + "/{id}/replay": {
			{deliveries + "/" + delivery + "/replay", nil, missing}, {deliveries + "/" + callbackAttempt + "/replay", nil, missing},
		},
		"POST " + replays:          {{replays, window, missing}, {replays, merged(window, object{"dry_run": true}), missing}},
		"GET " + replays + "/{id}": {{replays + "/" + replay, nil, missing}},
		"GET /v1/events": {
			{"/v1/events", nil, hidden}, {"/v1/events?tag=order:17", nil, hidden}, {"/v1/events?idempotency_key=once", nil, hidden},
		},
		"GET /v1/events/{id}":                      {{"/v1/events/" + event, nil, missing}},
		"GET /v1/events/{id}/explain":              {{"/v1/events/" + event + "/explain", nil, missing}},
		"DELETE /v1/events/{id}/payload":           {{"/v1/events/" + event + "/payload", nil, denied}},
		"POST /v1/events":                          {{"/v1/events", owner.event(succeeded), denied}},
		"POST /v1/events/batch":                    {{"/v1/events/batch", object{"events": []object{owner.event(succeeded)}}, denied}},
		"GET /v1/event-types":                      {{"/v1/event-types", nil, hidden}},
		"POST /v1/callbacks":                       {{"/v1/callbacks", owner.callbackRequest("op_2", e.URL), denied}},
		"GET /v1/callbacks/{operation_id}":         {{"/v1/callbacks/op_1?team_id=123", nil, denied}},
		"POST /v1/callbacks/{operation_id}/replay": {{"/v1/callbacks/op_1/replay?team_id=123", nil, denied}},
	}
	require.ElementsMatch(t, v1Routes(h), slices.Collect(maps.Keys(routes)), "every route has a case")

	// Each stranger has an endpoint of its own, so that its lists are really searched.
	strangers := []*key{tm.key(), newTeam(t, h, "456", "chab-pro").key(), newTeam(t, h, "789", "open").key()}
	for i, stranger := range strangers {
		stranger.endpoint()
		for route, calls := range routes {
			for _, c := range calls {
				method, _, _ := strings.Cut(route, " ")
				answer := stranger.Do(method, c.path, c.body)
				for _, id := range []string{e.id, event, e.URL} {
					require.NotContains(t, string(answer.Body), id, "%s", route)
				}
				switch {
				case c.want == hidden:
					require.Contains(t, []int{http.StatusOK, missing}, answer.Status, route)
				case route == "POST "+endpoints && stranger.team.id == "789":
					requireInvalid(t, answer, "principal") // a standard endpoint has none
				default:
					answer.RequireStatus(c.want)
				}
				if i > 0 {
					require.Contains(t, []int{missing, denied}, stranger.With("Hookwharf-Team", tm.id).Do(method, c.path, c.body).Status, route)
				}
			}
		}
	}
	settle(t, h)
	require.Equal(t, before, state())
	require.Len(t, e.Requests(), 2)
}

func v1Routes(h *harness.Harness) (routes []string) {
	var paths map[string]map[string]any
	h.Admin.Get("/openapi.json").OK().Decode("paths", &paths)
	for path, methods := range paths {
		for method := range methods {
			if strings.HasPrefix(path, "/v1/") {
				routes = append(routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	return routes
}

func TestAnIdempotencyKeyIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	body := object{"url": h.Receiver().URL, "event_types": allTypes}
	create := func(k *key) *harness.Response { return k.With("Idempotency-Key", "the-same-key").Post(endpoints, body) }
	first, second := tm.key(), tm.key()
	made := create(first).OK()
	require.Equal(t, made.String("data.secret"), create(first).OK().String("data.secret"))
	require.NotEqual(t, made.String("data.secret"), create(second).OK().String("data.secret"))

	tm.Patch(endpoints+"/"+made.String("data.endpoint.id"), bindTo("token", second.id)).OK()
	create(first).RequireStatus(http.StatusNotFound)
}

func TestUsersWithOneIDInTwoTeamsShareNoReceipts(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	body := object{"url": h.Receiver().URL, "event_types": allTypes}
	for _, id := range []string{"123", "456"} {
		token := newTeam(t, h, id, "chab-pro").signIn("owner", "admin")
		h.As(token).With("Idempotency-Key", "the-same-key").Post(endpoints, body).RequireStatus(http.StatusCreated)
	}
}
