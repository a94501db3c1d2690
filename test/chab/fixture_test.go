// Package chab_test holds the running service to Chab's specification, through REST and gRPC.
package chab_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

const (
	endpoints  = "/v1/webhooks/endpoints"
	deliveries = "/v1/webhooks/deliveries"
	replays    = "/v1/webhooks/replays"

	read, write         = "api:webhooks:read", "api:webhooks:write"
	operations, credits = "api:operations:read", "api:credits:read"

	succeeded = "operation.succeeded"
	password  = "a long password"
	day       = 24 * time.Hour
)

var (
	allScopes = []string{read, write, operations, credits}
	allTypes  = []string{
		succeeded, "operation.failed", "operation.cancelled", "operation.timed_out", "operation.expired",
		"credit.low", "credit.exhausted",
	}
)

// team is a customer. Its client is the admin key acting for it.
type team struct {
	*harness.Client

	t        *testing.T
	h        *harness.Harness
	id, path string
}

func newTeam(t *testing.T, h *harness.Harness, id, plan string) *team {
	t.Helper()
	return &team{Client: h.Team(id, plan).For(t), t: t, h: h, id: id, path: "/admin/teams/" + id}
}

// signIn makes a user, and returns the token of a dashboard session.
func (tm *team) signIn(user, role string) string {
	tm.t.Helper()
	email := user + "@example.com"
	tm.Put(tm.path+"/users/"+user, object{"email": email, "role": role, "password": password}).OK()
	session, err := hookwharfv1.NewSessionServiceClient(tm.h.Conn).
		SignIn(tm.t.Context(), &hookwharfv1.SignInRequest{Email: email, Password: password, TeamId: tm.id})
	require.NoError(tm.t, err)
	return session.GetToken()
}

// key is one of a team's API keys.
type key struct {
	*harness.Client

	team     *team
	id, path string
}

// key makes one with every scope and project, unless fields say otherwise.
func (tm *team) key(fields ...object) *key {
	tm.t.Helper()
	made := tm.Post(tm.path+"/keys", merged(object{"scopes": allScopes}, fields...)).OK()
	id := made.String("data.id")
	return &key{Client: tm.h.As(made.String("data.token")).For(tm.t), team: tm, id: id, path: tm.path + "/keys/" + id}
}

// connectedKey may do orders.read on the connection "shop", in project 7 alone.
func (tm *team) connectedKey() *key {
	tm.t.Helper()
	tm.Put(tm.path+"/connections/shop", object{"state": "active"}).OK()
	return tm.key(fullGrant)
}

var (
	fullGrant = object{
		"scopes": allScopes, "projects": []int{7}, "expires_at": nil,
		"connections": []object{{"id": "shop", "capabilities": []string{"orders.read"}}},
	}
	connected = object{"project_id": 7, "connection_id": "shop", "capability": "orders.read"}
)

type endpoint struct {
	*harness.Receiver

	id, path, secret string
}

// endpoint subscribes a new receiver to every type, unless fields say otherwise.
func (k *key) endpoint(fields ...object) *endpoint {
	k.team.t.Helper()
	receiver := harness.NewReceiver(k.team.t)
	made := k.Post(endpoints, merged(object{"url": receiver.URL, "event_types": allTypes}, fields...)).RequireStatus(http.StatusCreated)
	id := made.String("data.endpoint.id")
	return &endpoint{Receiver: receiver, id: id, path: endpoints + "/" + id, secret: made.String("data.secret")}
}

// event is a well-formed event; an operation is the key's.
func (k *key) event(eventType string, fields ...object) object {
	e := object{"team_id": k.team.id, "type": eventType}
	if eventType == "credit.low" || eventType == "credit.exhausted" {
		e["data"] = object{"threshold": eventType[len("credit."):], "crossed_at": "2026-08-16T12:00:00+00:00"}
	} else {
		e["owner_key_id"], e["data"] = k.id, operationData("examples.echo", "examples")
	}
	return merged(e, fields...)
}

func operationData(operationKey, family string) object {
	return object{"operation": object{"id": "op_1", "operation_key": operationKey, "family": family}, "settlement": nil}
}

func (k *key) emit(eventType string, fields ...object) string {
	k.team.t.Helper()
	return k.team.h.Admin.For(k.team.t).Post("/v1/events", k.event(eventType, fields...)).RequireStatus(http.StatusAccepted).String("data.event.id")
}

// emitMany commits n operations, in batches.
func (k *key) emitMany(n int) {
	k.team.t.Helper()
	for batch := range slices.Chunk(slices.Repeat([]object{k.event(succeeded)}, n), 1000) {
		k.team.h.Admin.For(k.team.t).Post("/v1/events/batch", object{"events": batch}).RequireStatus(http.StatusAccepted)
	}
}

// settle waits until every event is fanned out and every delivery has ended. What has not arrived by then never will.
func settle(t *testing.T, h *harness.Harness) {
	t.Helper()
	harness.WaitUntil(t, func() bool {
		return h.Count(t, "outbox FULL JOIN hookwharf.live_deliveries USING (event_id)") == 0
	}, "the queue empties")
}

// secretsOf counts the stored generations of an endpoint's or callback's secret.
func secretsOf(t *testing.T, h *harness.Harness, id string) int {
	t.Helper()
	return h.Count(t, "secrets s JOIN hookwharf.endpoints e ON e.id = s.endpoint_id WHERE e.public_id = $1", id)
}

// requireInNoTable looks for text in every row of the schema, as text and as bytes.
func requireInNoTable(t *testing.T, h *harness.Harness, text string) {
	t.Helper()
	var tables []string
	require.NoError(t, h.DB.QueryRow(t.Context(), "SELECT array_agg(tablename) FROM pg_tables WHERE schemaname = 'hookwharf'").Scan(&tables))
	for _, table := range tables {
		holding := table + " r WHERE strpos(r::text, $1) > 0 OR strpos(r::text, $2) > 0"
		require.Zero(t, h.Count(t, holding, text, hex.EncodeToString([]byte(text))), table)
	}
}

func timeAt(r *harness.Response, path string) (moment time.Time) {
	r.Decode(path, &moment)
	return moment
}

// signature is computed as the specification tells receivers to, without the product's code.
func signature(secret string, request harness.Request) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(request.Header.Get("Chab-Timestamp") + "."))
	mac.Write(request.Body)
	return hex.EncodeToString(mac.Sum(nil))
}

func requireSigned(t *testing.T, request harness.Request, secret, version string) {
	t.Helper()
	require.Equal(t, []string{"v1=" + signature(secret, request)}, request.Header.Values("Chab-Signature"))
	require.Equal(t, version, request.Header.Get("Chab-Signature-Key-Version"))
}

type envelope struct {
	ID, Type string
	Data     json.RawMessage
	Meta     struct {
		Attempt     int
		AttemptedAt time.Time `json:"attempted_at"`
		Replay      bool
	}
}

func open(t *testing.T, request harness.Request) (e envelope) {
	t.Helper()
	require.NoError(t, json.Unmarshal(request.Body, &e))
	return e
}

// received lists the events that have arrived.
func received(r *harness.Receiver) []string {
	events := []string{}
	for _, request := range r.Requests() {
		events = append(events, request.Header.Get("Chab-Event-Id"))
	}
	return events
}

func requireInvalid(t *testing.T, r *harness.Response, field string) {
	t.Helper()
	var details map[string][]string
	r.Refused(http.StatusUnprocessableEntity, "validation_failed").Decode("error.details", &details)
	require.Contains(t, details, field)
}

func merged(base object, changes ...object) object {
	all := maps.Clone(base)
	for _, change := range changes {
		maps.Copy(all, change)
	}
	return all
}

func bindTo(kind, id string) object { return object{"principal": object{"type": kind, "id": id}} }
