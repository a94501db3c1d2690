package controls_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	cancellations = "/admin/cancellations"
	installation  = "/admin/installation"
	attemptsPath  = "/v1/webhooks/deliveries"
)

type fields = map[string]any

func TestACancellationBlocksTheEventsThatMatchAllOfIt(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, other, receiver := h.Team("acme", "open"), h.Team("other", "open"), h.Receiver()
	endpoint, _ := acme.Subscribe(receiver.URL)
	other.Subscribe(receiver.URL)
	badDeploy, badKey := h.Key("emitter")
	h.Admin.Patch(installation, fields{"paused": true}).OK()

	spared := []string{badDeploy.Emit("acme", "invoice.paid", `"too early"`)}
	from := h.Now(t)
	keyed := fields{"team_id": "acme", "type": "invoice.paid", "data": "wrong", "idempotency_key": "inv-17"}
	cancelled := badDeploy.Post("/v1/events", keyed).OK().String("data.event.id")
	spared = append(spared, badDeploy.Emit("acme", "invoice.sent", `1`), badDeploy.Emit("other", "invoice.paid", `1`),
		h.Admin.Emit("acme", "invoice.paid", `"another key"`))
	rule := fields{
		"created_after": from, "created_before": from.Add(time.Hour),
		"team_id": "acme", "event_types": []string{"invoice.paid"}, "emitter_key_id": badKey,
	}

	dry := h.Admin.Post(cancellations, fields{"created_after": from, "dry_run": true}).OK()
	require.Equal(t, 4, dry.Int("data.count"))
	require.Nil(t, dry.Value("data.cancellation.id"))
	require.Empty(t, h.Admin.Get(cancellations).OK().List("data"))

	made := h.Admin.Post(cancellations, rule).OK()
	require.Equal(t, 1, made.Int("data.count"))
	require.JSONEq(t, made.Raw("data.cancellation"), h.Admin.Get(cancellations).OK().Raw("data.0"))
	require.Contains(t, h.Admin.Get("/admin/audit").OK().Strings("data", "action"), "cancellation.created")
	require.Equal(t, "event_cancelled", acme.Get("/v1/events/"+cancelled).OK().String("data.event.error_code"))

	// The key is free again, and the window ended when the rule was made.
	keyed["data"] = "right"
	spared = append(spared, badDeploy.Post("/v1/events", keyed).OK().String("data.event.id"))
	h.Admin.Patch(installation, fields{"paused": false}).OK()
	blocked := acme.Attempt(cancelled, "blocked")
	require.Equal(t, "event_cancelled", blocked.String("error_code"))
	for _, event := range spared {
		receiver.Event(event)
	}
	require.Len(t, receiver.Requests(), len(spared))

	acme.Post(attemptsPath+"/"+blocked.String("id")+"/replay", nil).RequireStatus(http.StatusConflict)
	window := acme.Post("/v1/webhooks/replays", fields{"endpoint_id": endpoint, "created_after": from, "only": "all", "dry_run": true})
	require.Equal(t, 3, window.OK().Int("data.count"))
}

func TestACancellationEndsABacklogWhileOtherEventsFlow(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver := h.Team("acme", "open"), h.Receiver()
	acme.Subscribe(receiver.URL)
	h.Admin.Patch("/admin/teams/acme", fields{"paused": true}).OK()
	from := h.Now(t)
	const backlog = 3000
	_, err := h.DB.Exec(t.Context(), `SELECT hookwharf.emit('{"team_id":"acme","type":"a.b","data":1}') FROM generate_series(1, $1)`, backlog)
	require.NoError(t, err)
	harness.WaitUntil(t, func() bool { return h.Count(t, "queue") == backlog }, "the backlog is queued")

	require.Equal(t, backlog, h.Admin.Post(cancellations, fields{"created_after": from}).OK().Int("data.count"))
	h.Admin.Patch("/admin/teams/acme", fields{"paused": false}).OK()
	receiver.Event(h.Admin.Emit("acme", "a.b", `2`))
	harness.WaitUntil(t, func() bool { return h.Count(t, "attempts WHERE error_code = 'event_cancelled'") == backlog }, "all are blocked")
	require.Len(t, receiver.Requests(), 1)
}

func TestControlsRefuseBadInputAndOtherRoles(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	from := h.Now(t).Add(-time.Hour)
	for _, c := range []struct {
		field string
		value any
	}{
		{"created_after", nil},
		{"created_after", from.Add(48 * time.Hour)},
		{"created_before", from.Add(-time.Hour)},
		{"event_types", []string{}},
		{"event_types", []string{"invoice.*"}},
		{"emitter_key_id", "key_unknown"},
		{"emitter_key_id", ""},
		{"team", "acme"},
	} {
		body := fields{"created_after": from}
		body[c.field] = c.value
		require.Contains(t, h.Admin.Post(cancellations, body).RequireStatus(http.StatusBadRequest).String("error.message"), c.field)
	}
	for _, team := range []string{"nobody", "", "_chorus"} {
		h.Admin.Post(cancellations, fields{"created_after": from, "team_id": team}).RequireStatus(http.StatusNotFound)
	}
	for _, role := range []string{"host", "emitter", "member"} {
		caller, _ := h.Key(role)
		caller.Post(cancellations, fields{"created_after": from}).RequireStatus(http.StatusForbidden)
		caller.Get(cancellations).RequireStatus(http.StatusForbidden)
		caller.Get(installation).RequireStatus(http.StatusForbidden)
		caller.Patch(installation, fields{"paused": true}).RequireStatus(http.StatusForbidden)
	}
	require.Empty(t, h.Admin.Get(cancellations).OK().List("data"))
}

func TestErasureRemovesThePayloadAndEndsItsDeliveries(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, other, receiver := h.Team("acme", "open"), h.Team("other", "open"), h.Receiver()
	id, _ := acme.Subscribe(receiver.URL)
	acme.Patch("/v1/webhooks/endpoints/"+id, fields{"retry_schedule": []int{3600}}).OK()
	receiver.Next(harness.Reply(http.StatusBadRequest, "cannot read 1 Private Road"))
	event := h.Admin.Emit("acme", "user.moved", `{"address":"1 Private Road"}`)
	require.Contains(t, acme.Attempt(event, "failed").String("response_preview"), "Private Road")
	path := "/v1/events/" + event + "/payload"

	host, _ := h.Key("host")
	emitter, _ := h.Key("emitter")
	emitter.Delete(path).RequireStatus(http.StatusForbidden)
	other.Delete(path).RequireStatus(http.StatusNotFound)
	host.Delete("/v1/events/evt_nonsense/payload").RequireStatus(http.StatusNotFound)
	signal := h.Admin.Post("/v1/events", fields{"signal": fields{"id": "signal:1"}}).OK().String("data.event.id")
	h.Admin.Delete("/v1/events/evt_" + signal[len(signal)-32:] + "/payload").RequireStatus(http.StatusNotFound)
	for range 2 {
		require.Equal(t, fields{"id": event, "erased": true}, host.Delete(path).RequireStatus(http.StatusOK).Value("data.event"))
	}

	blocked := acme.Attempt(event, "blocked")
	require.Equal(t, "payload_erased", blocked.String("error_code"))
	require.Nil(t, acme.Get("/v1/events/"+event).OK().Value("data.event.data"))
	require.Nil(t, acme.Attempt(event, "failed").Value("response_preview"))
	require.Zero(t, h.Count(t, "events WHERE position('Private Road' IN payload) > 0"))
	require.Equal(t, 1, h.Count(t, "audit WHERE action = 'event.erased'"))
	acme.Post(attemptsPath+"/"+blocked.String("id")+"/replay", nil).RequireStatus(http.StatusConflict)
	require.Len(t, receiver.Requests(), 1)
}

func TestPausingAllTeamsHoldsStandardDeliveriesAlone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, held, flowing := h.Team("acme", "open"), h.Receiver(), h.Receiver()
	endpoint, _ := acme.Subscribe(held.URL)
	h.Team("123", "chab-pro").Post("/v1/webhooks/endpoints", fields{"url": flowing.URL, "event_types": []string{"operation.failed"}}).OK()
	held.Event(h.Admin.Emit("acme", "a.b", `0`))

	require.True(t, h.Admin.Patch(installation, fields{"paused": true}).OK().Bool("data.paused"))
	require.True(t, h.Admin.Patch(installation, fields{}).OK().Bool("data.paused"))
	require.True(t, h.Admin.Get(installation).OK().Bool("data.paused"))
	require.Equal(t, "paused", acme.Get("/v1/webhooks/endpoints/"+endpoint).OK().String("data.endpoint.health"))
	event := h.Admin.Emit("acme", "a.b", `1`)
	acme.Attempt(event, "pending")
	h.Admin.Emit("123", "operation.failed", `{"operation":{}}`)
	flowing.Wait(1)
	require.Len(t, held.Requests(), 1)

	require.False(t, h.Admin.Patch(installation, fields{"paused": false}).OK().Bool("data.paused"))
	require.Equal(t, 1, acme.Attempt(event, "delivered").Int("attempt"))
}

func TestAnAnswerThatComesAfterErasureIsNotKept(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver, erased := h.Team("acme", "open"), h.Receiver(), make(chan struct{})
	acme.Subscribe(receiver.URL)
	receiver.Next(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-erased:
			harness.Reply(http.StatusOK, "moved to 1 Private Road")(w, r)
		case <-r.Context().Done():
		}
	})
	event := h.Admin.Emit("acme", "user.moved", `{"address":"1 Private Road"}`)
	receiver.Wait(1)
	h.Admin.Delete("/v1/events/" + event + "/payload").RequireStatus(http.StatusOK)
	close(erased)

	require.Nil(t, acme.Attempt(event, "delivered").Value("response_preview"))
	require.Zero(t, h.Count(t, "attempts WHERE response_preview IS NOT NULL"))
}
