package dashboard_test

import (
	"html"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestRequestPage_ShowsSignaturesToAdminsOnly(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver := h.Team("acme", "open"), h.Receiver()
	receiver.Always(harness.Status(http.StatusFound, "Location", "https://www.example.com/", "X-Note", "<b>bold</b>"))
	acme.Post("/v1/webhooks/endpoints", object{"url": receiver.URL, "retry_schedule": []int{}}).OK()
	emitted := h.Admin.Post("/v1/events", `{"team_id":"acme","type":"orders/create","data":"<script>"}`).OK()
	attempt := acme.Attempt(emitted.String("data.event.id"), "dead_lettered")
	path, signature := acmePath+"/deliveries/"+attempt.String("id"), receiver.Wait(1)[0].Header.Get("Webhook-Signature")
	for role, seesSignature := range map[string]bool{"admin": true, "member": false} {
		v := addUser(t, h, role, role)
		attempts := v.get(path).text
		require.Contains(t, attempts, `href="`+path+`/request"`)
		require.Contains(t, attempts, "https://www.example.com/ is not followed")

		request := v.get(path + "/request").text
		require.Contains(t, request, "&lt;script&gt;")
		require.Contains(t, request, "X-Note: &lt;b&gt;bold")
		require.Equal(t, seesSignature, strings.Contains(html.UnescapeString(request), signature), role)
	}
}
