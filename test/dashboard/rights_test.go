package dashboard_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// changes are all the forms that change an endpoint or its deliveries, by path below the team's.
func changes(endpoint, delivery, receiver string) map[string]url.Values {
	return map[string]url.Values{
		"/endpoints/" + endpoint + "/edit":    {"url": {receiver + "/changed"}},
		"/endpoints/" + endpoint + "/state":   {"to": {"disabled"}},
		"/endpoints/" + endpoint + "/rotate":  {},
		"/endpoints/" + endpoint + "/test":    {"type": {"a.b"}},
		"/endpoints/" + endpoint + "/delete":  {},
		"/endpoints/" + endpoint + "/replay":  {"step": {"send"}},
		"/deliveries/" + delivery + "/replay": {},
	}
}

func TestOnlyATeamsOwnAdminsChangeItAndOnlyFromItsOwnPages(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver := h.Team("acme", "open"), h.Receiver().URL
	endpoint := addEndpoint(h, acme)
	sent := acme.Post("/v1/webhooks/endpoints/"+endpoint+"/test", `{"type":"a.b","data":1}`).OK()
	delivery, event := sent.String("data.delivery.id"), sent.String("data.delivery.event_id")
	admin, member := addUser(t, h, "ops", "admin"), addUser(t, h, "support", "member")
	h.Team("other", "open")
	stranger := newVisitor(t, h)
	stranger.follow(h.Admin.Post("/admin/teams/other/portal-links", object{"actor": "stranger", "role": "admin"}).OK().String("data.url"))
	before := h.Admin.Get("/admin/audit").Raw("data")

	for _, path := range []string{"/endpoints/" + endpoint, "/deliveries/" + delivery, "/deliveries/" + delivery + "/request", "/events/" + event} {
		assert.Equal(t, http.StatusOK, member.get(acmePath+path).StatusCode, path)
		assert.Equal(t, http.StatusNotFound, stranger.get(acmePath+path).StatusCode, path)
		assert.Equal(t, http.StatusNotFound, stranger.get("/dashboard/teams/other"+path).StatusCode, path)
	}
	for _, path := range []string{"/endpoints", "/deliveries", "/events", "/event-types"} {
		assert.Equal(t, http.StatusNotFound, stranger.get(acmePath+path).StatusCode, path)
	}
	assert.NotContains(t, stranger.get("/dashboard/teams/other/deliveries?endpoint_id="+endpoint).text, delivery)
	for _, path := range []string{"", "/teams", "/audit", "/chorus", "/chorus/outbox", "/chorus/dead-letters"} {
		assert.Equal(t, http.StatusForbidden, admin.get("/dashboard/operator"+path).StatusCode, path)
	}
	assert.Equal(t, http.StatusForbidden, admin.post("/dashboard/operator/teams/acme/state", url.Values{"to": {"paused"}}).StatusCode)
	assert.Equal(t, http.StatusForbidden, member.post(acmePath+"/endpoints/new", url.Values{"url": {receiver}}).StatusCode)

	for path, form := range changes(endpoint, delivery, receiver) {
		assert.Equal(t, http.StatusForbidden, member.post(acmePath+path, form).StatusCode, path)
		assert.Equal(t, http.StatusNotFound, stranger.post(acmePath+path, form).StatusCode, path)
		assert.Equal(t, http.StatusNotFound, stranger.post("/dashboard/teams/other"+path, form).StatusCode, path)
		assert.Equal(t, http.StatusForbidden, admin.post(acmePath+path, form, "Sec-Fetch-Site", "same-site").StatusCode, path)
		assert.Equal(t, http.StatusForbidden, admin.post(acmePath+path, form, "Origin", "https://example.com").StatusCode, path)
	}
	assert.Equal(t, http.StatusForbidden, newVisitor(t, h).signIn("ops@example.com", password, "Sec-Fetch-Site", "cross-site").StatusCode)

	h.MoveTime(15 * time.Minute)
	for path, form := range changes(endpoint, delivery, receiver) {
		assert.Contains(t, admin.post(acmePath+path, form).text, "Confirm your password", path)
	}
	assert.Equal(t, before, h.Admin.Get("/admin/audit").Raw("data"), "nothing changed")
}

func TestAFreshAdminLinkConfirmsExceptOnAChabPlan(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	state := acmePath + "/endpoints/" + addEndpoint(h, h.Team("acme", "open")) + "/state"
	pause := url.Values{"to": {"paused"}}
	v := byLink(t, h, h.Admin, object{"actor": "user-17", "role": "admin"})
	assert.Equal(t, http.StatusSeeOther, v.post(state, pause).StatusCode)
	assert.Equal(t, "user-17", h.Admin.Get("/admin/audit").String("data.0.actor"))
	h.MoveTime(15 * time.Minute)
	assert.Contains(t, v.post(state, pause).text, "Open the dashboard again from your application")

	h.Team("acme", "chab-pro")
	assert.Contains(t, byLink(t, h, h.Admin, object{"actor": "user-17", "role": "admin"}).post(state, pause).text, "needs a team admin’s password")
	addUser(t, h, "ops", "admin")
	ops := byLink(t, h, h.Admin, object{"user_id": "ops", "role": "admin"})
	assert.Contains(t, ops.post(state, pause).text, `name="confirm_password"`)
	assert.Equal(t, http.StatusSeeOther, ops.post(state, url.Values{"to": {"resumed"}, "confirm_password": {password}}).StatusCode)
}

func TestBadInputGetsAPageThatSaysSo(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	endpoint := acmePath + "/endpoints/" + addEndpoint(h, h.Team("acme", "open"))
	v := byLink(t, h, h.Admin, object{"actor": "user-17", "role": "admin"})
	for _, path := range []string{
		"/nowhere", "/dashboard/teams/%00/endpoints", "/dashboard/teams/%C3%A9/endpoints", acmePath + "/endpoints/%00", acmePath + "/endpoints/%FF",
		acmePath + "/endpoints?health=x", acmePath + "/endpoints?cursor=x", endpoint + "?span=x", endpoint + "/progress?replay=x",
		acmePath + "/deliveries?event_type=%00", acmePath + "/deliveries?created_after=x", acmePath + "/deliveries/x",
		acmePath + "/events?q=%00", acmePath + "/events?q=%FF", acmePath + "/events/x",
	} {
		answer := v.get(path)
		assert.Contains(t, []int{http.StatusNotFound, http.StatusUnprocessableEntity}, answer.StatusCode, path)
		assert.Contains(t, answer.text, `role="alert"`, path)
	}
	for name, value := range map[string]string{
		"url": "ftp://127.0.0.1/", "max_concurrency": "many", "retry_schedule": "5, soon", "expression": "data.", "headers": "no colon",
	} {
		form := url.Values{"url": {h.URL}, "description": {"kept as typed"}}
		form.Set(name, value)
		answer := v.post(acmePath+"/endpoints/new", form)
		require.Equal(t, http.StatusUnprocessableEntity, answer.StatusCode, name)
		assert.Contains(t, answer.text, `<p class="bad" id="`+name+`-help">`)
		assert.Contains(t, answer.text, "kept as typed")
	}
}

func TestAFormSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme := h.Team("acme", "open")
	v := byLink(t, h, h.Admin, object{"actor": "user-17", "role": "admin"})
	form := url.Values{
		"url": {h.Receiver().URL}, "idempotency_key": {"one-form-shown"}, "headers": {"X-One: 1\r\n\r\nX-Two: a:b\r\n"}, "retry_schedule": {"none"},
	}
	for range 2 {
		require.Equal(t, http.StatusOK, v.post(acmePath+"/endpoints/new", form).StatusCode)
	}
	endpoints := acme.Get("/v1/webhooks/endpoints").OK()
	assert.Len(t, endpoints.List("data"), 1)
	assert.JSONEq(t, `["X-One","X-Two"]`, endpoints.Raw("data.0.header_names"))
	assert.Equal(t, `[]`, endpoints.Raw("data.0.retry_schedule"))
}

func TestAWindowPastOneCallIsCountedAndSentWhole(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme := h.Team("acme", "open")
	for range 6 {
		h.Admin.Post("/v1/events/batch", object{"events": slices.Repeat([]object{{"team_id": "acme", "type": "a.b", "data": 1}}, 850)}).OK()
	}
	harness.WaitUntil(t, func() bool { return len(acme.Get("/v1/events?status=pending").List("data")) == 0 })
	id := acme.Post("/v1/webhooks/endpoints", object{"url": h.Receiver().URL, "paused": true}).OK().String("data.endpoint.id")
	v, replay := byLink(t, h, h.Admin, object{"actor": "user-17", "role": "admin"}), acmePath+"/endpoints/"+id+"/replay"

	assert.Contains(t, v.post(replay, url.Values{"only": {"all"}}).text, "5,100 events would be sent")
	for range 2 {
		sent := v.post(replay, url.Values{"only": {"all"}, "step": {"send"}, "idempotency_key": {"one-form-shown"}})
		assert.Contains(t, v.get(sent.Header.Get("Location")).text, "0 of 5,100 finished")
	}
	assert.Equal(t, 5100, acme.Get("/v1/webhooks/endpoints/"+id).Int("data.endpoint.backlog"))
}
