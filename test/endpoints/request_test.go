package endpoints_test

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const mask = "[redacted]"

var signaturePattern = regexp.MustCompile(`[A-Za-z0-9+/]{40,}={0,2}`)

func getSentRequest(c *harness.Client, attempt *harness.Response) *harness.Response {
	return c.Get(deliveries + "/" + attempt.String("id") + "/request")
}

// requireRebuilt compares a rebuilt request with the received one, in which maskedValues replace those of their headers.
func requireRebuilt(t *testing.T, rebuilt *harness.Response, url string, received harness.Request, maskedValues map[string]string) {
	t.Helper()
	expected, actual := received.Header.Clone(), http.Header{}
	for name, value := range maskedValues {
		require.NotEmpty(t, expected.Get(name), name)
		expected.Set(name, value)
	}
	var headers map[string]string
	rebuilt.OK().Decode("data.request.headers", &headers)
	for name, value := range headers {
		actual.Set(name, value)
	}
	require.Equal(t, expected, actual)
	require.Equal(t, []string{http.MethodPost, url, string(received.Body)},
		[]string{rebuilt.String("data.request.method"), rebuilt.String("data.request.url"), rebuilt.String("data.request.body")})
}

func maskSignatures(received harness.Request, name string) string {
	return signaturePattern.ReplaceAllLiteralString(received.Header.Get(name), mask)
}

func TestSentRequest_EqualsReceivedStandardRequest(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	firstURL, secondURL := tm.receiver.URL+"/first?token=1", tm.receiver.URL+"/second"
	endpointID, _ := tm.create(object{
		"url": firstURL, "headers": object{"X-Tenant": "MARKER-header"}, "header_prefixes": []string{"webhook", "svix"},
		"auth":             object{"type": "basic", "username": "ann", "password": "MARKER-password"},
		"custom_signature": object{"header": "X-Sig", "secret": "MARKER-secret", "value": "t={timestamp},v1={signature}"},
		"content_type":     "application/cloudevents+json", "retry_schedule": []int{3600},
	})
	tm.Post(endpoints+"/"+endpointID+"/rotate-secret", object{"overlap_seconds": 600}).OK()
	tm.receiver.Next(harness.Status(http.StatusInternalServerError))
	eventID := tm.admin.With("Traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01").With("Tracestate", "vendor=1").
		Post("/v1/events", `{"team_id":"`+tm.id+`","type":"orders/create","data":{"total" : 1.10,"name":"Jos\u00e9"}}`).OK().String("data.event.id")
	first, firstReceived := tm.Attempt(eventID, "failed"), tm.receiver.Wait(1)[0]
	require.Equal(t, "vendor=1", firstReceived.Header.Get("Tracestate"))
	var attemptedAt time.Time
	first.Decode("attempted_at", &attemptedAt)
	require.Equal(t, firstReceived.Header.Get("Webhook-Timestamp"), strconv.FormatInt(attemptedAt.Unix(), 10))

	masked := map[string]string{"X-Tenant": mask, "Authorization": mask}
	requireRebuilt(t, getSentRequest(tm.Client, first), firstURL, firstReceived, masked)
	masked["X-Sig"] = maskSignatures(firstReceived, "X-Sig")
	requireRebuilt(t, getSentRequest(tm.key("api:webhooks:read"), first), firstURL, firstReceived, map[string]string{
		"X-Tenant": mask, "Authorization": mask, "X-Sig": masked["X-Sig"],
		"Webhook-Signature": "v1," + mask + " v1," + mask, "Svix-Signature": "v1," + mask + " v1," + mask,
	})
	getSentRequest(newTeam(t, h, "open").Client, first).Refused(http.StatusNotFound, "not_found")
	getSentRequest(tm.Client, tm.Attempt(eventID, "pending")).Refused(http.StatusNotFound, "not_found")

	// The retry goes out under another revision than the one that it was queued under, and the first attempt stays as it was.
	tm.patch(endpointID, object{
		"url": secondURL, "headers": nil, "auth": nil, "custom_signature": nil, "content_type": nil, "header_prefixes": nil, "body": "raw",
	}).OK()
	tm.Post(endpoints+"/"+endpointID+"/rotate-secret", object{"signature": "ed25519", "overlap_seconds": 86400}).OK()
	requireRebuilt(t, getSentRequest(tm.Client, first), firstURL, firstReceived, masked)
	h.MoveTime(2 * time.Hour)
	second, secondReceived := tm.Attempt(eventID, "delivered"), tm.receiver.Wait(2)[1]
	require.Len(t, strings.Fields(secondReceived.Header.Get("Webhook-Signature")), 3)
	requireRebuilt(t, getSentRequest(tm.Client, second), secondURL, secondReceived, nil)

	// The oldest secret has been destroyed, so its signature alone is masked.
	harness.WaitUntil(t, func() bool { return h.Count(t, "secrets") == 2 })
	masked["Webhook-Signature"] = strings.Fields(firstReceived.Header.Get("Webhook-Signature"))[0] + " v1," + mask
	masked["Svix-Signature"] = masked["Webhook-Signature"]
	requireRebuilt(t, getSentRequest(tm.Client, first), firstURL, firstReceived, masked)
}

func TestSentRequest_EqualsReceivedChabRequest(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "chab-pro")
	key := tm.admin.Post("/admin/teams/"+tm.id+"/keys", object{"scopes": []string{"api:webhooks:read", "api:webhooks:write", "api:operations:read"}}).OK()
	tm.Client = h.As(key.String("data.token"))
	firstURL, secondURL := tm.receiver.URL+"/first", tm.receiver.URL+"/second"
	endpointID, _ := tm.create(object{"url": firstURL, "event_types": []string{"operation.failed"}, "filters": object{"families": []string{"f"}}})
	tm.receiver.Next(harness.Status(http.StatusInternalServerError))
	eventID := tm.emit("operation.failed", `{"operation":{"family":"f"}}`, object{"owner_key_id": key.String("data.id"), "request_id": "req_1"})
	first := tm.Attempt(eventID, "failed")

	tm.Post(endpoints+"/"+endpointID+"/rotate-secret", nil).OK()
	tm.patch(endpointID, object{"url": secondURL}).OK()
	h.MoveTime(5 * time.Minute)
	second := tm.Attempt(eventID, "delivered")
	release := make(chan struct{})
	defer close(release)
	tm.receiver.Next(harness.Hold(release, http.StatusOK))
	tm.Post(deliveries+"/"+second.String("id")+"/replay", nil).OK()
	received, inFlight := tm.receiver.Wait(3), tm.Attempt(eventID, "delivering")
	require.NotEmpty(t, received[1].Header.Get("Chab-Signature-Overlap"))
	requireRebuilt(t, getSentRequest(tm.Client, inFlight), secondURL, received[2], nil)
	tm.patch(endpointID, object{"event_types": []string{"credit.low"}}).OK()
	requireRebuilt(t, getSentRequest(tm.Client, first), firstURL, received[0], nil)
	requireRebuilt(t, getSentRequest(tm.Client, second), secondURL, received[1], nil)

	// A key that has lost the right to the event is not shown its data.
	tm.admin.Patch("/admin/teams/"+tm.id+"/keys/"+key.String("data.id"), object{"scopes": []string{"api:webhooks:read", "api:webhooks:write"}}).OK()
	harness.WaitUntil(t, func() bool { return getSentRequest(tm.Client, first).OK().Value("data.request.body") == nil })
	teamAdmin := tm.admin.With("Hookwharf-Team", tm.id)
	requireRebuilt(t, getSentRequest(teamAdmin, first), firstURL, received[0], nil)
	tm.admin.Delete("/v1/events/" + eventID + "/payload").OK()
	erased := getSentRequest(teamAdmin, inFlight).OK()
	require.Nil(t, erased.Value("data.request.body"))
	require.Equal(t, "v1="+mask, erased.String("data.request.headers.Chab-Signature"))
}

func TestFailedAttempt_ShowsDetailAndResponseHeadersUntilErased(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	for plan, eventType := range map[string]string{"open": "a", "chab-pro": "credit.low"} {
		tm := newTeam(t, h, plan)
		tm.Client = tm.key("api:webhooks:read", "api:webhooks:write", "api:credits:read")
		tm.create(object{"event_types": []string{eventType}})
		tm.receiver.Always(harness.Status(http.StatusFound, "Location", "https://www.example.com/", "Set-Cookie", "session=MARKER"))
		eventID := tm.emit(eventType, `{"threshold":"low","crossed_at":"2026-08-16T12:00:00Z"}`)
		harness.WaitUntil(t, func() bool { return len(tm.Get(deliveries+"?status=failed").List("data")) > 0 })
		failed := tm.Get(deliveries + "?status=failed").List("data")[0]
		require.Contains(t, failed.String("error_detail"), "https://www.example.com/")
		rebuilt := getSentRequest(tm.Client, failed).OK()
		require.Equal(t, "https://www.example.com/", rebuilt.String("data.request.response_headers.Location"))
		require.Equal(t, mask, rebuilt.String("data.request.response_headers.Set-Cookie"))
		require.Zero(t, h.Count(t, "attempts a WHERE a::text LIKE '%MARKER%'"))

		command := h.Command("deliveries", "request", failed.String("id"), "--team", tm.id)
		printed, err := command.Output()
		require.NoError(t, err)
		require.Regexp(t, `(?s)^POST http://.*Content-Type: application/json\n.*"threshold":"low".*Response headers:.*Location: https`, string(printed))

		tm.admin.Delete("/v1/events/" + eventID + "/payload").OK()
		require.Nil(t, tm.Get(deliveries+"/"+failed.String("id")).OK().Value("data.delivery.error_detail"))
		rebuilt = getSentRequest(tm.Client, failed).OK()
		require.Nil(t, rebuilt.Value("data.request.body"))
		require.JSONEq(t, "{}", rebuilt.Raw("data.request.response_headers"))
		require.NotRegexp(t, `[A-Za-z0-9+/]{43}=|=[0-9a-f]{64}`, rebuilt.Raw("data.request.headers"))
	}
}
