package browser_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

const markup = `<img src=x onerror=alert(1)><b>bold</b>`

func signedBy(t *testing.T, secret string, request harness.Request) {
	t.Helper()
	sentAt, err := time.ParseDuration(request.Header.Get("Webhook-Timestamp") + "s")
	require.NoError(t, err)
	want, err := webhook.SignStandard(secret, request.Header.Get("Webhook-Id"), time.Unix(0, 0).Add(sentAt), request.Body)
	require.NoError(t, err)
	assert.Equal(t, want, request.Header.Get("Webhook-Signature"))
}

func TestAnAdminFindsAFailureAndMendsIt(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver, b := h.Team("acme", "open"), h.Receiver(), newTab(t, h)
	h.Admin.Put("/admin/event-types/invoice.paid", object{"description": markup, "example": object{"total": 1}}).OK()
	showsAsText := func() {
		t.Helper()
		assert.Contains(t, b.text("main"), markup)
		assert.False(t, evaluate[bool](b, `!!document.querySelector("main img, main b b, main pre *, h1 *")`))
	}
	b.signIn("acme")

	b.press("Add your first endpoint")
	showsAsText()
	b.fill("url", receiver.URL+"/hook?note=<b>")
	b.fill("description", markup)
	b.tick("invoice.paid")
	b.focus("Delivery controls")
	run(b, chromedp.KeyEvent("\r"))
	b.fill("retry_schedule", "1")
	b.press("Create endpoint")
	secret := b.text("#secret")
	b.load(chromedp.Reload())
	assert.NotContains(t, b.text("main"), secret, "it is shown once")
	showsAsText()
	require.Len(t, acme.Get("/v1/webhooks/endpoints").List("data"), 1)
	endpoint := run(b, chromedp.Location())

	b.press("Edit")
	b.fill("other-types", "refund.*")
	b.press("Save changes")
	assert.JSONEq(t, `["invoice.paid","refund.*"]`, acme.Get("/v1/webhooks/endpoints").Raw("data.0.event_types"))
	assert.JSONEq(t, `["event_types"]`, h.Admin.Get("/admin/audit").Raw("data.0.fields"), "the rest of the form went back as it came")

	b.press("Send a test")
	b.press("Send test")
	signedBy(t, secret, receiver.Wait(1)[0])

	receiver.Always(harness.Reply(http.StatusInternalServerError, markup))
	h.Admin.Post("/v1/events", object{"team_id": "acme", "type": "invoice.paid", "tags": []string{"order:17"}, "data": 1}).OK()
	h.Admin.Post("/v1/events", object{"team_id": "acme", "type": "user.created", "tags": []string{"order:17"}, "data": 2}).OK()
	harness.WaitUntil(t, func() bool { return len(acme.Get("/v1/webhooks/deliveries?status=dead_lettered").List("data")) == 1 })
	b.press("Deliveries")
	b.fill("q", "order:17")
	b.press("Filter")
	b.press("user.created")
	assert.Contains(t, b.text("table"), "Filtered")
	b.press("order:17")
	b.press("invoice.paid")
	b.press("See the attempts")
	assert.Regexp(t, `(?s)Attempt 2.*Dead lettered.*HTTP 500.*Attempt 1.*Failed.*Retry set for`, b.text(".timeline"))
	assert.Contains(t, b.text(".timeline"), markup)
	showsAsText()
	failure := run(b, chromedp.Location())

	b.open(endpoint)
	b.press("Rotate")
	b.choose("overlap_seconds", "0")
	b.press("Rotate secret")
	rotated := b.text("#secret")
	assert.NotEqual(t, secret, rotated)

	receiver.Always(harness.Status(http.StatusOK))
	b.open(failure)
	b.press("Replay")
	b.await(".timeline", "Delivered")
	requests := receiver.Wait(4)
	signedBy(t, rotated, requests[3])
	assert.Equal(t, requests[1].Header.Get("Webhook-Id"), requests[3].Header.Get("Webhook-Id"))

	b.open(endpoint)
	b.press("Disable")
	for range 3 {
		h.Admin.Post("/v1/events", object{"team_id": "acme", "type": "invoice.paid", "data": 3}).OK()
	}
	harness.WaitUntil(t, func() bool { return len(acme.Get("/v1/events?status=pending").List("data")) == 0 })
	b.press("Enable")
	b.press("Replay…")
	b.press("Count the events")
	assert.Len(t, receiver.Requests(), 4, "counting sends nothing")
	b.press("Replay 3 events")
	b.await("#progress", "All 3 finished")
	assert.Len(t, receiver.Requests(), 7)

	b.open(endpoint)
	b.press("Pause")
	assert.Equal(t, "paused", acme.Get("/v1/webhooks/endpoints").String("data.0.health"))
	b.press("Delete…")
	b.press("Delete endpoint")
	assert.Contains(t, b.text("main"), "No endpoints yet")
	b.press("Sign out")
	b.open(endpoint)
	assert.Equal(t, "Sign in", b.text("h1"))
}

func TestRebindingAChabEndpointNeedsARecentPassword(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	lab, b := h.Team("lab", "chab-pro"), newTab(t, h)
	made := h.Admin.Post("/admin/teams/lab/keys", object{"name": "Production", "scopes": []string{"api:webhooks:read", "api:credits:read"}}).OK()
	key := h.As(made.String("data.token"))
	b.signIn("lab")

	b.press("Add endpoint")
	b.fill("url", h.Receiver().URL)
	b.choose("principal", "token:"+made.String("data.id"))
	assert.Equal(t, http.StatusUnprocessableEntity, b.press("Create endpoint"), "no event type is chosen")
	b.tick("credit.low")
	b.press("Create endpoint")
	require.NotEmpty(t, b.text("#secret"))
	require.Len(t, key.Get("/v1/webhooks/endpoints").List("data"), 1)

	b.press("Go to the endpoint")
	b.press("Edit")
	b.choose("principal", "user:u1")
	h.MoveTime(16 * time.Minute)
	b.press("Save changes")
	require.Equal(t, "Confirm your password", b.text("h1"))
	b.fill("confirm_password", "a wrong guess")
	b.press("Confirm and continue")
	assert.Equal(t, "Password is wrong.", b.text("[role=alert]"))
	assert.Equal(t, "token", lab.Get("/v1/webhooks/endpoints").String("data.0.principal.type"))

	b.fill("confirm_password", password)
	b.press("Confirm and continue")
	assert.Equal(t, "User u1", b.text("#bound"))
	assert.Empty(t, key.Get("/v1/webhooks/endpoints").List("data"), "the key's binding is gone")
	change := h.Admin.Get("/admin/audit")
	assert.Equal(t, "u1", change.String("data.0.actor"))
	assert.JSONEq(t, `["principal"]`, change.Raw("data.0.fields"))
}

func TestAnOperatorWatchesTheBacklogAndReplaysADeadLetter(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	receiver, b := h.Receiver(), newTab(t, h)
	h.Team("acme", "open").Post("/v1/webhooks/endpoints", object{"url": h.Receiver().URL}).OK()
	b.signInAsOperator()
	b.press("Teams")
	b.press("Pause")
	b.press("Overview")
	for range 2 {
		h.Admin.Post("/v1/events", object{"team_id": "acme", "type": "a.b", "data": 1}).OK()
	}
	b.await("#backlog", "2 deliveries")
	b.await("#overview", "slots in use")

	receiver.Next(harness.Reply(http.StatusBadRequest, "PRIVATE answer"))
	h.Admin.Post("/admin/webhooks", object{"url": receiver.URL + "/PRIVATE", "idempotency_key": "first-webhook"}).OK()
	h.Admin.Post("/v1/events", object{"signal": object{"id": "signal:1", "signal_type": "alert", "content": "PRIVATE"}}).OK()
	harness.WaitUntil(t, func() bool { return h.Admin.Get("/briefing").Int("data.webhook_dead_letters") == 1 })
	b.press("Chorus")
	for _, link := range []string{"Outbox", "Dead letters", "signal:1"} {
		b.press(link)
		assert.Contains(t, b.text("main"), "signal:1")
		assert.NotContains(t, evaluate[string](b, `document.body.innerHTML`), "PRIVATE", link)
	}
	b.press("Replay")
	b.await(".head", "Delivered")
	assert.Equal(t, "2", receiver.Wait(2)[1].Header.Get("X-Chorus-Attempt"))
}
