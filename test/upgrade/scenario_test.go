//go:build upgrade

package upgrade_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

const endpointsPath = "/v1/webhooks/endpoints"

// scenario drives the old build into a state that has every kind of stored row.
type scenario struct {
	recording

	t        *testing.T
	h        *harness.Harness
	receiver *harness.Receiver

	// The team keys of acme (standard) and shop (Chab), and the session of a user of acme.
	acmeToken, shopToken, sessionToken string
	shopKeyID, chorusPath              string
}

func newScenario(t *testing.T, h *harness.Harness) *scenario {
	s := &scenario{t: t, h: h, receiver: h.Receiver()}
	s.ReceiverURL, s.Secrets = s.receiver.URL, map[string][]string{}
	return s
}

// run leaves every process killed.
func (s *scenario) run(sourceURL string) {
	s.h.Launch()
	s.createAccounts()
	s.createEndpoints()
	s.createHistory()
	s.createLiveDeliveries()
	killProcesses(s.h)

	for _, event := range append(s.buildEvents("outbox"), `{"team_id":"nobody","type":"invoice.paid","data":1}`) {
		executeScript(s.t, s.h.DatabaseURL, "SELECT hookwharf.emit($event$"+event+"$event$)")
	}
	s.createRelaySource(sourceURL)
}

func (s *scenario) createAccounts() {
	admin := s.h.Admin
	admin.Put("/admin/plans/custom", object{"profile": "standard", "max_endpoints": 20}).OK()
	admin.Put("/admin/event-types/invoice.paid", object{"description": "An invoice was paid.", "example": object{"total": 1}}).OK()
	s.h.Team("acme", "custom")
	s.h.Team("shop", "chab-pro")
	s.h.Key("emitter")
	_, revokedID := s.h.Key("host")
	admin.Delete("/admin/keys/" + revokedID).OK()

	scopes := []string{"api:webhooks:read", "api:webhooks:write", "api:operations:read", "api:credits:read"}
	admin.Put("/admin/teams/shop/connections/store", object{"state": "active"}).OK()
	shopKey := admin.Post("/admin/teams/shop/keys", object{
		"scopes": scopes, "projects": []int{7}, "connections": []object{{"id": "store", "capabilities": []string{"orders.read"}}},
	}).OK()
	s.shopKeyID, s.shopToken = shopKey.String("data.id"), shopKey.String("data.token")
	s.acmeToken = admin.Post("/admin/teams/acme/keys", object{"scopes": scopes}).OK().String("data.token")

	admin.Put("/admin/teams/acme/users/anna", object{"email": userEmail, "role": "admin", "password": userPassword}).OK()
	session, err := hookwharfv1.NewSessionServiceClient(s.h.Conn).
		SignIn(s.t.Context(), &hookwharfv1.SignInRequest{Email: userEmail, Password: userPassword, TeamId: "acme"})
	require.NoError(s.t, err)
	s.sessionToken = session.GetToken()
}

// sendCommand sends a command that leaves a receipt and returns a secret of receiverPath. The retry is recorded.
func (s *scenario) sendCommand(token, path, receiverPath string, body object) *harness.Response {
	call := apiCall{Method: http.MethodPost, Path: path, Token: token, Body: body}
	key := fmt.Sprintf("command-%d", len(s.Calls))
	if token == adminKey {
		body["idempotency_key"] = key
	} else {
		call.Header = map[string]string{"Idempotency-Key": key}
	}
	response := call.send(s.t, s.h).OK()
	s.Calls = append(s.Calls, call)
	s.Secrets[receiverPath] = append(s.Secrets[receiverPath], response.String("data.secret"))
	return response
}

func (s *scenario) createEndpoint(token, receiverPath string, fields object) (path string) {
	body := object{"url": s.ReceiverURL + receiverPath}
	maps.Copy(body, fields)
	return endpointsPath + "/" + s.sendCommand(token, endpointsPath, receiverPath, body).String("data.endpoint.id")
}

func (s *scenario) createEndpoints() {
	invoices, acme := []string{"invoice.*"}, s.h.As(s.acmeToken)
	const rotatedPath = "/standard/rotated?token=abc"
	rotated := s.createEndpoint(s.acmeToken, rotatedPath, object{
		"event_types": invoices, "description": "Zürich 日本", "metadata": object{"tier": 2}, "external_id": "crm-1",
		"headers": object{"X-Tenant": "17"}, "retry_schedule": []int{60, 600}, "timeout_seconds": 30,
		"filters": object{"expression": "type == 'invoice.paid'"}, "header_prefixes": []string{"webhook", "svix"},
		"rate_limit": 100, "max_concurrency": 8,
	})
	s.sendCommand(s.acmeToken, rotated+"/rotate-secret", rotatedPath, object{})
	s.createEndpoint(s.acmeToken, orderedPath, object{"event_types": []string{"step.*"}, "ordered": true})
	s.createEndpoint(s.acmeToken, relayedPath, object{"event_types": []string{"relayed.*"}, "body": "raw"})
	s.PausedEndpoint = s.createEndpoint(s.acmeToken, "/standard/paused", object{"event_types": invoices, "paused": true})
	acme.Post(endpointsPath, object{"url": s.ReceiverURL + "/standard/disabled", "enabled": false, "signature": "ed25519"}).OK()
	deletedID, _ := acme.Subscribe(s.ReceiverURL + "/standard/deleted")
	acme.Delete(endpointsPath + "/" + deletedID).OK()

	chab := s.createEndpoint(s.shopToken, "/chab/endpoint", object{"event_types": []string{"operation.succeeded"}})
	s.sendCommand(s.shopToken, chab+"/rotate-secret", "/chab/endpoint", object{})
	const callbackSecret = "the-callback-secret-of-the-upgrade-fixture"
	s.Secrets["/chab/callback"] = []string{callbackSecret}
	s.h.Admin.Post("/v1/callbacks", object{
		"team_id": "shop", "operation_id": "op_1", "owner_key_id": s.shopKeyID,
		"callback_url": s.ReceiverURL + "/chab/callback", "callback_secret": callbackSecret,
	}).OK()

	s.chorusPath = "/admin/webhooks/" +
		s.sendCommand(adminKey, "/admin/webhooks", "/chorus/webhook", object{"url": s.ReceiverURL + "/chorus/webhook"}).String("data.id")
}

// buildEvents returns one event of each profile. Together they cause requestsPerRound requests.
func (s *scenario) buildEvents(label string) []string {
	return []string{
		fmt.Sprintf(`{"team_id":"acme","type":"invoice.paid","data":{"label": %q,"total":1.10}}`, label),
		fmt.Sprintf(`{"team_id":"shop","type":"operation.succeeded","owner_key_id":%q,"operation_id":"op_1","project_id":7,
			"data":{"operation":{"id":"op_1","operation_key":"examples.%s","family":"examples"},"settlement":null}}`, s.shopKeyID, label),
		fmt.Sprintf(`{"signal":{"id":"signal:%s","signal_type":"alert"}}`, label),
	}
}

const requestsPerRound = 4

// emitRound emits buildEvents, and waits until the receiver has their requests.
func (s *scenario) emitRound(label string, handler http.HandlerFunc) {
	s.receiver.Always(handler)
	requestCount := len(s.receiver.Requests())
	for _, event := range s.buildEvents(label) {
		s.h.Admin.Post("/v1/events", event).OK()
	}
	s.receiver.Wait(requestCount + requestsPerRound)
}

func (s *scenario) waitForAttempts(count int) {
	harness.WaitUntil(s.t, func() bool { return s.h.Count(s.t, "attempts") == count }, "%d attempts are recorded", count)
}

func (s *scenario) createHistory() {
	admin := s.h.Admin
	s.emitRound("delivered", harness.Reply(http.StatusOK, "thanks"))
	admin.Post("/v1/events", keyedEvent).OK()
	admin.Delete("/v1/events/" + admin.Emit("acme", "unmatched.event", `{"name":"erased"}`) + "/payload").OK()
	s.waitForAttempts(requestsPerRound + 1)

	s.receiver.Always(harness.Reply(http.StatusBadRequest, "invalid signal"))
	admin.Post("/v1/events", `{"signal":{"id":"signal:dead","signal_type":"alert"}}`).OK()
	s.waitForAttempts(requestsPerRound + 2)
}

func (s *scenario) createLiveDeliveries() {
	attemptCount := s.h.Count(s.t, "attempts")
	s.emitRound("retried", harness.Status(http.StatusServiceUnavailable, "Retry-After", "120"))
	// The first of these fails, and the others wait behind it.
	for step := range 4 {
		s.h.Admin.Post("/v1/events", object{"team_id": "acme", "type": "step.done", "ordering_key": "job-1", "data": step}).OK()
	}
	s.waitForAttempts(attemptCount + requestsPerRound + 1)

	// Chorus signs at fan-out, so its queued delivery keeps the old secret.
	s.sendCommand(adminKey, s.chorusPath+"/rotate-secret", "/chorus/webhook", object{})
	s.emitRound("leased", harness.Hold(nil, 0))
	requestCount := len(s.receiver.Requests())
	acme := s.h.As(s.acmeToken)
	acme.Post("/v1/webhooks/deliveries/"+acme.Get("/v1/webhooks/deliveries?status=delivered").OK().String("data.0.id")+"/replay", nil).OK()
	s.receiver.Wait(requestCount + 1)
}

// createRelaySource leaves two rows that were forwarded but not deleted, and two that were not forwarded.
func (s *scenario) createRelaySource(url string) {
	const emitRows = `SELECT hookwharf.emit('{"team_id":"acme","type":"relayed.row","data":' || n || '}') FROM generate_series(%d, %d) n;`
	output, err := s.h.Run("relay", "--source-url", url, "--install-only")
	require.NoError(s.t, err, output)
	executeScript(s.t, url, fmt.Sprintf(emitRows, 1, 2)+"REVOKE DELETE ON hookwharf.relay_outbox FROM CURRENT_USER")
	output, _ = s.h.Run("relay", "--source-url", url, "--once")
	require.Contains(s.t, output, "permission denied")
	executeScript(s.t, url, fmt.Sprintf(emitRows, 3, 4)+"GRANT DELETE ON hookwharf.relay_outbox TO CURRENT_USER")
}

// addReads puts a read of every list and item before the recorded retries.
func (s *scenario) addReads() {
	var reads []apiCall
	addRead := func(token, path string) *harness.Response {
		reads = append(reads, apiCall{Method: http.MethodGet, Path: path, Token: token})
		return s.h.As(token).Get(path).OK()
	}
	addItemReads := func(token, listPath, itemPrefix string, itemSuffixes ...string) {
		for _, id := range addRead(token, listPath).Strings("data", "id") {
			for _, suffix := range itemSuffixes {
				addRead(token, itemPrefix+id+suffix)
			}
		}
	}
	for _, path := range []string{
		"/admin/keys", "/admin/plans", "/admin/event-types", "/admin/teams", "/admin/teams/acme/users", "/admin/teams/acme/keys",
		"/admin/teams/shop/keys", "/admin/teams/shop/connections", "/admin/audit", "/admin/installation", "/admin/endpoints",
		"/admin/webhooks", s.chorusPath, "/admin/webhooks/outbox", "/admin/webhooks/dead-letters", "/admin/health-metrics",
		"/v1/callbacks/op_1?team_id=shop", "/v1/events?tag=order:17", "/v1/events?status=rejected", "/v1/events?status=pending",
	} {
		addRead(adminKey, path)
	}
	addItemReads(adminKey, "/v1/events", "/v1/events/", "")
	addItemReads(adminKey, s.chorusPath+"/deliveries", "/admin/webhooks/deliveries/", "", "/attempts")
	addRead(s.sessionToken, endpointsPath+"?include_deleted=true")
	for _, token := range []string{s.acmeToken, s.shopToken} {
		addItemReads(token, endpointsPath, endpointsPath+"/", "")
		addItemReads(token, "/v1/webhooks/deliveries", "/v1/webhooks/deliveries/", "")
		// A cursor of the old build.
		addRead(token, "/v1/webhooks/deliveries?limit=2&cursor="+s.h.As(token).Get("/v1/webhooks/deliveries?limit=2").OK().String("meta.next_cursor"))
	}
	s.Calls = slices.Concat(reads, s.Calls)
}

func killProcesses(h *harness.Harness) {
	for _, process := range h.Processes("") {
		process.Kill()
	}
}
