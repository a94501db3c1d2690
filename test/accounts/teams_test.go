package accounts_test

import (
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// walk follows a list two rows at a time, and returns one field of each.
func walk(client *harness.Client, path, field string) []string {
	return harness.Column(client.All(path+"limit=2"), field)
}

func TestAPutKeepsWhatItDoesNotNameAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	var together sync.WaitGroup
	for range 8 {
		together.Go(func() {
			assert.Equal(t, 200, h.Admin.Put("/admin/teams/acme", object{"name": "Acme", "plan": "chab-pro"}).Status)
			assert.Equal(t, 200, h.Admin.Put("/admin/teams/acme/users/u1", object{"email": "a@example.com", "password": "a long password"}).Status)
		})
	}
	together.Wait()
	team := h.Admin.Put("/admin/teams/acme", object{"paused": true}).OK()
	assert.Equal(t, []any{"Acme", "chab-pro", "chab", true},
		[]any{team.Value("data.name"), team.Value("data.plan"), team.Value("data.profile"), team.Value("data.paused")})
	user := h.Admin.Put("/admin/teams/acme/users/u1", object{"role": "admin"}).OK()
	assert.True(t, user.Bool("data.has_password"))
	assert.False(t, h.Admin.Put("/admin/teams/acme/users/u1", `{"password":null}`).OK().Bool("data.has_password"))
	h.Admin.Put("/admin/teams/acme/users/u2", object{"email": "A@example.com"}).Refused(409, "EMAIL_TAKEN")
	h.Admin.Get("/admin/teams/acme/users/u2").Refused(404, "NOT_FOUND")
	h.Admin.Patch("/admin/teams/absent", object{"paused": true}).Refused(404, "NOT_FOUND")

	log := h.Admin.Get("/admin/audit?team_id=acme").OK()
	assert.Equal(t, []string{"user.updated", "user.updated", "team.updated", "user.created", "team.created"}, log.Strings("data", "action"))
	assert.JSONEq(t, `["password"]`, log.Raw("data.0.fields"))
	assert.NotContains(t, string(log.Body)+h.Logs(), "a long password")
}

func TestWhatIsMadeAgainInheritsNothing(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme := h.Team("acme", "open")
	acme.Post("/v1/webhooks/endpoints", object{"url": h.Receiver().URL}).OK()
	h.Admin.Put("/admin/teams/acme/users/u1", object{"email": "a@example.com", "role": "admin", "password": "a long password"}).OK()
	h.Admin.Put("/admin/teams/acme/connections/crm", object{}).OK()
	key := h.Admin.Post("/admin/teams/acme/keys",
		`{"scopes":["api:webhooks:read"], "connections":[{"id":"crm","capabilities":["read"]},{"id":"mail"}]}`).OK()

	assert.True(t, h.Admin.Delete("/admin/teams/acme/connections/crm").OK().Bool("data.deleted"))
	h.Admin.Put("/admin/teams/acme/connections/crm", object{}).OK()
	assert.Equal(t, []string{"mail"}, h.Admin.Get("/admin/teams/acme/keys/"+key.String("data.id")).Strings("data.connections", "id"))

	h.Admin.Delete("/admin/teams/acme/users/u1").OK()
	user := h.Admin.Put("/admin/teams/acme/users/u1", object{"email": "a@example.com"}).OK()
	assert.Equal(t, "member", user.String("data.role"))
	assert.False(t, user.Bool("data.has_password"))

	h.Admin.Delete("/admin/teams/acme").OK()
	h.Admin.Delete("/admin/teams/acme").Refused(404, "NOT_FOUND")
	acme.Get("/v1/webhooks/endpoints").Refused(404, "not_found")
	h.Team("acme", "open")
	for _, path := range []string{"/v1/webhooks/endpoints", "/admin/teams/acme/keys", "/admin/teams/acme/users", "/admin/teams/acme/connections"} {
		assert.Empty(t, acme.Get(path).OK().List("data"), path)
	}
	awaitRefusal(t, h.As(key.String("data.token")), "/v1/webhooks/endpoints", 401, "api_token_revoked")
}

func TestReservedTeamsAreNotTeams(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	host := keyWithRole(h, "host")
	h.Admin.With("Hookwharf-Team", "_operator").Get("/v1/event-types").OK()
	host.With("Hookwharf-Team", "_operator").Get("/v1/event-types").Refused(404, "not_found")
	host.Post("/admin/teams/_operator/keys", object{}).Refused(404, "NOT_FOUND")
	h.Admin.Delete("/admin/teams/_operator").RequireStatus(400)
	h.Admin.Put("/admin/teams/_mine", object{}).RequireStatus(400)

	h.Admin.With("Hookwharf-Team", "_chorus").Get("/v1/event-types").Refused(404, "not_found")
	for _, path := range []string{"/admin/teams/_chorus", "/admin/teams/_chorus/keys", "/admin/plans/_chorus"} {
		h.Admin.Get(path).Refused(404, "NOT_FOUND")
	}
	h.Admin.Put("/admin/teams/acme", object{"plan": "_chorus"}).RequireStatus(400)
	assert.Empty(t, h.Admin.Get("/admin/teams").OK().List("data"))
	assert.Equal(t, []string{"chab-free", "chab-pro", "chab-scale", "open"}, walk(h.Admin, "/admin/plans?", "id"))
}

func TestAPlanShapesItsTeamsNewEndpoints(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	plan := h.Admin.Put("/admin/plans/starter",
		`{"max_endpoints":1, "max_family_filters":null, "endpoint_defaults":{"rate_limit":50, "retry_schedule":[]}}`).OK()
	assert.Nil(t, plan.Value("data.max_family_filters"))
	assert.Equal(t, 30*86400, plan.Int("data.retention_seconds"))
	assert.Equal(t, `[]`, h.Admin.Put("/admin/plans/starter", `{"retention_seconds":3600}`).OK().Raw("data.endpoint_defaults.retry_schedule"))

	acme, receiver := h.Team("acme", "starter"), h.Receiver()
	endpoint := acme.Post("/v1/webhooks/endpoints", object{"url": receiver.URL}).OK()
	assert.Equal(t, 50, endpoint.Int("data.endpoint.rate_limit"))
	assert.Equal(t, `[]`, endpoint.Raw("data.endpoint.retry_schedule"))
	assert.Equal(t, 4, acme.Post("/v1/webhooks/endpoints", object{"url": receiver.URL}).Status/100)

	h.Admin.Delete("/admin/plans/starter").Refused(409, "PLAN_IN_USE")
	h.Admin.Delete("/admin/plans/open").Refused(409, "PLAN_IN_USE")
	h.Admin.Delete("/admin/teams/acme").OK()
	h.Admin.Delete("/admin/plans/starter").OK()
}

func TestResumingATeamSendsWhatQueued(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	acme, receiver := h.Team("acme", "open"), h.Receiver()
	path := "/v1/webhooks/endpoints/" + acme.Post("/v1/webhooks/endpoints", object{"url": receiver.URL}).OK().String("data.endpoint.id")
	h.Admin.Patch("/admin/teams/acme", object{"paused": true}).OK()
	h.Admin.Post("/v1/events", `{"team_id":"acme","type":"a.b","data":1}`).OK()
	harness.WaitUntil(t, func() bool { return acme.Get(path).Int("data.endpoint.backlog") == 1 })
	assert.Equal(t, "paused", acme.Get(path).String("data.endpoint.health"))
	assert.Empty(t, receiver.Requests())
	h.Admin.Patch("/admin/teams/acme", object{"paused": false}).OK()
	receiver.Wait(1)
}

func TestTheCatalogueKeepsExamplesAndHidesArchivedTypes(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	example := `{"z":1, "a":1.10,"s":"a\u0000b<` + strings.Repeat("x", 200) + `"}`
	h.Admin.Put("/admin/event-types/invoice.paid", `{"description":"Paid","example":`+example+`}`).OK()
	h.Admin.Put("/admin/event-types/invoice.old", object{"archived": true}).OK()
	h.Admin.Put("/admin/event-types/credit.low", object{"description": "Running out"}).OK()
	assert.Equal(t, example, h.Admin.Put("/admin/event-types/invoice.paid", object{"description": "Settled"}).OK().Raw("data.example"))

	assert.Equal(t, []string{"credit.low", "invoice.old", "invoice.paid"}, walk(h.Admin, "/admin/event-types?", "name"))
	assert.Equal(t, []string{"credit.low", "invoice.paid"}, walk(h.Team("acme", "open"), "/v1/event-types?", "name"))
	chab := h.Team("lab", "chab-pro")
	assert.Len(t, walk(chab, "/v1/event-types?", "name"), 7)
	assert.Equal(t, "Running out", chab.Get("/v1/event-types").String("data.1.description"))

	assert.Nil(t, h.Admin.Put("/admin/event-types/invoice.paid", `{"example":null}`).OK().Value("data.example"))
	h.Admin.Delete("/admin/event-types/invoice.paid").OK()
	h.Admin.Get("/admin/event-types/invoice.paid").Refused(404, "NOT_FOUND")
}

func TestListsPageAndFilter(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	made := h.Admin.Post("/admin/keys", object{"role": "host"}).OK()
	host, actor := h.As(made.String("data.token")), made.String("data.id")
	for _, id := range []string{"b", "a:1", "a", "B", "a_2"} {
		host.Put("/admin/teams/"+id, object{}).OK()
	}
	assert.Equal(t, []string{"B", "a", "a:1", "a_2", "b"}, walk(host, "/admin/teams?", "id"))
	assert.Equal(t, []string{"a_2"}, walk(host, "/admin/teams?prefix=a_&", "id"))

	h.MoveTime(2 * time.Hour)
	var keys []string
	for range 5 {
		keys = append([]string{h.Admin.Post("/admin/teams/a/keys", object{}).OK().String("data.id")}, keys...)
	}
	assert.Equal(t, keys, walk(host, "/admin/teams/a/keys?", "id"))

	between := url.QueryEscape(time.Now().Add(time.Hour).Format(time.RFC3339))
	assert.Equal(t, []string{"a_2", "B", "a", "a:1", "b"}, walk(h.Admin, "/admin/audit?actor="+actor+"&", "target"))
	assert.Equal(t, append(keys, "a"), walk(h.Admin, "/admin/audit?team_id=a&", "target"))
	assert.Equal(t, []string{"a"}, walk(h.Admin, "/admin/audit?team_id=a&actor="+actor+"&", "target"))
	assert.Equal(t, keys, walk(h.Admin, "/admin/audit?created_after="+between+"&", "target"))
	assert.Len(t, walk(h.Admin, "/admin/audit?created_before="+between+"&", "target"), 7)
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	for _, c := range [][4]string{
		{"POST", "/admin/keys", `{"role":"root"}`, "role"},
		{"POST", "/admin/keys", `{"role":"host","name":"a\u0000"}`, "name"},
		{"POST", "/admin/keys", `{"role":"host","expires_at":"9999-12-31T23:59:59Z"}`, "expires_at"},
		{"PUT", "/admin/teams/a%00b", `{}`, "team_id"},
		{"PUT", "/admin/teams/" + strings.Repeat("a", 129), `{}`, "team_id"},
		{"PUT", "/admin/teams/new", `{"plan":"absent"}`, "plan"},
		{"PUT", "/admin/teams/new", `{"name":"\u0000"}`, "name"},
		{"POST", "/admin/teams/acme/keys", `{"scopes":["api:webhook:read"]}`, "scopes"},
		{"POST", "/admin/teams/acme/keys", `{"connections":[{"id":"c"},{"id":"c"}]}`, "connections"},
		{"POST", "/admin/teams/acme/keys", `{"connections":[{"id":"c","capabilities":["\u0000"]}]}`, "capabilities"},
		{"PUT", "/admin/teams/acme/users/u", `{}`, "email"},
		{"PUT", "/admin/teams/acme/users/u", `{"email":"A <a@example.com>"}`, "email"},
		{"PUT", "/admin/teams/acme/users/u", `{"email":"a@example.com","password":"short"}`, "password"},
		{"PUT", "/admin/teams/acme/users/u", `{"email":"a@example.com","role":"owner"}`, "role"},
		{"PUT", "/admin/teams/acme/connections/c", `{"state":"on"}`, "state"},
		{"PUT", "/admin/plans/p", `{"profile":"chorus"}`, "profile"},
		{"PUT", "/admin/plans/open", `{"profile":"chab"}`, "profile"},
		{"PUT", "/admin/plans/p", `{"max_endpoints":null}`, "max_endpoints"},
		{"PUT", "/admin/plans/p", `{"retention_seconds":0}`, "retention_seconds"},
		{"PUT", "/admin/plans/p", `{"endpoint_defaults":{"timeout_seconds":0}}`, "timeout_seconds"},
		{"PUT", "/admin/plans/p", `{"profile":"chab","endpoint_defaults":{"body":"raw"}}`, "body"},
		{"PUT", "/admin/event-types/a..b", `{}`, "name"},
		{"PUT", "/admin/event-types/a.b", `{"description":"\u0000"}`, "description"},
		{"POST", "/admin/teams/acme/portal-links", `{}`, "actor"},
		{"POST", "/admin/teams/acme/portal-links", `{"user_id":"absent"}`, "user_id"},
		{"POST", "/admin/teams/acme/portal-links", `{"actor":"a","expires_in":0}`, "expires_in"},
		{"GET", "/admin/audit?actor=%00", "", "actor"},
		{"GET", "/admin/teams?limit=101", "", "limit"},
		{"GET", "/admin/keys?cursor=nonsense", "", "cursor"},
	} {
		answer := h.Admin.Do(c[0], c[1], c[2])
		if assert.Equal(t, 400, answer.Status, "%v: %s", c, answer.Body) {
			assert.Contains(t, answer.String("error.message"), c[3], c)
		}
	}
	for _, path := range []string{"keys/%00", "plans/%00", "event-types/%00", "teams/%00", "teams/acme/users/%00", "teams/new", "plans/p"} {
		require.Contains(t, []int{400, 404}, h.Admin.Get("/admin/"+path).Status, path)
	}
}
