// Package endpoints_test drives the /v1 routes for endpoints, deliveries, replays and events on the standard profile.
package endpoints_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	endpoints  = "/v1/webhooks/endpoints"
	deliveries = "/v1/webhooks/deliveries"
	replays    = "/v1/webhooks/replays"
)

type object = map[string]any

var teams atomic.Int64

// team is a fresh team with a key, which the embedded client uses, and a receiver.
type team struct {
	*harness.Client

	t        *testing.T
	h        *harness.Harness
	id       string
	admin    *harness.Client
	receiver *harness.Receiver
}

func newTeam(t *testing.T, h *harness.Harness, plan string) *team {
	t.Helper()
	tm := &team{t: t, h: h, id: fmt.Sprint("team", teams.Add(1)), admin: h.Admin.For(t), receiver: harness.NewReceiver(t)}
	tm.admin.Put("/admin/teams/"+tm.id, object{"plan": plan}).OK()
	tm.Client = tm.key("api:webhooks:read", "api:webhooks:write")
	return tm
}

// scenarios runs each in a team of its own on one installation. None may move time.
func scenarios(t *testing.T, all map[string]func(t *testing.T, tm *team)) {
	t.Parallel()
	h := harness.Start(t)
	for name, run := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, newTeam(t, h, "open"))
		})
	}
}

func (tm *team) key(scopes ...string) *harness.Client {
	return tm.h.As(tm.admin.Post("/admin/teams/"+tm.id+"/keys", object{"scopes": scopes}).OK().String("data.token")).For(tm.t)
}

func (tm *team) try(fields object) *harness.Response {
	body := object{"url": tm.receiver.URL}
	maps.Copy(body, fields)
	return tm.Post(endpoints, body)
}

func (tm *team) create(fields object) (id, secret string) {
	tm.t.Helper()
	made := tm.try(fields).RequireStatus(http.StatusCreated)
	return made.String("data.endpoint.id"), made.String("data.secret")
}

func (tm *team) patch(id string, fields any) *harness.Response {
	return tm.Patch(endpoints+"/"+id, fields)
}

func (tm *team) emit(eventType, data string, more ...object) string {
	tm.t.Helper()
	body := object{"team_id": tm.id, "type": eventType, "data": json.RawMessage(data)}
	for _, fields := range more {
		maps.Copy(body, fields)
	}
	return tm.admin.Post("/v1/events", body).RequireStatus(http.StatusAccepted).String("data.event.id")
}

// settled waits for an event to be fanned out.
func (tm *team) settled(event string) string {
	tm.t.Helper()
	harness.WaitUntil(tm.t, func() bool { return tm.Get("/v1/events/"+event).String("data.event.status") != "pending" }, "fan-out")
	return event
}

// await returns the attempts that a query lists, once there are n.
func (tm *team) await(n int, query string) (found []*harness.Response) {
	tm.t.Helper()
	harness.WaitUntil(tm.t, func() bool {
		found = tm.Get(deliveries + "?" + query).OK().List("data")
		return len(found) == n
	}, "%d deliveries with %s", n, query)
	return found
}

// all follows a list's cursors, and returns its ids.
func all(c *harness.Client, path string) []string {
	return harness.Column(c.All(path), "id")
}

func invalid(t *testing.T, response *harness.Response, field, cause string) {
	t.Helper()
	var details map[string][]string
	response.Refused(http.StatusUnprocessableEntity, "validation_failed").Decode("error.details", &details)
	require.Contains(t, details, field)
	require.Contains(t, details[field][0], cause)
}

func verifies(t *testing.T, secret string, request harness.Request) bool {
	t.Helper()
	verifier, err := webhook.NewStandard(secret)
	require.NoError(t, err)
	_, err = verifier.Verify(request.Header, request.Body)
	return err == nil
}
