package endpoints_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestManagingEndpoints(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"a new endpoint shows its defaults":                         defaults,
		"in a patch absent stays, null clears and a list replaces":  patching,
		"over gRPC a mask limits the change":                        masks,
		"bad input is refused with the cause":                       badInput,
		"the URL is requested as registered, with custom headers":   urlAndHeaders,
		"a plan gives defaults, and they are checked":               planDefaults,
		"external ids are unique in a team and find their endpoint": externalIDs,
		"disabling and deleting block what is queued":               disablingAndDeleting,
		"health is listed across teams":                             health,
		"a test event reaches one endpoint":                         testSends,
		"other teams and weaker keys are refused on every route":    strangers,
	})
}

func defaults(t *testing.T, tm *team) {
	id, secret := tm.create(nil)
	got := tm.Get(endpoints + "/" + id).OK()
	require.NotContains(t, string(got.Body), secret)
	for field, want := range map[string]string{
		"enabled": "true", "event_types": "null", "secret_generation": "1", "profile": `"standard"`, "metadata": "{}",
		"principal": `{"type":"team","id":"` + tm.id + `"}`, "max_concurrency": "128", "rate_limit": "null", "health": `"healthy"`,
		"retry_schedule": "[5,300,1800,7200,18000,36000,50400,72000,86400]", "timeout_seconds": "15", "backlog": "0",
	} {
		require.JSONEq(t, want, got.Raw("data.endpoint."+field), field)
	}
	require.True(t, verifies(t, secret, tm.receiver.Event(tm.emit("any.type", `1`))))
}

func patching(t *testing.T, tm *team) {
	id, _ := tm.create(object{
		"event_types": []string{"a.*", "b.one"}, "description": "kept", "rate_limit": 2.5, "metadata": object{"n": 1},
		"retry_schedule": []int{}, "filters": object{"expression": "true"}, "headers": object{"X-A": "1"},
	})
	got := tm.patch(id, `{"event_types":["c.*"],"rate_limit":null,"metadata":null,"filters":null,"headers":null}`).OK()
	for field, want := range map[string]string{
		"event_types": `["c.*"]`, "description": `"kept"`, "rate_limit": "null", "metadata": "{}", "retry_schedule": "[]",
		"filters.expression": "null", "header_names": "[]", "revision": "2",
	} {
		require.JSONEq(t, want, got.Raw("data.endpoint."+field), field)
	}
	require.Equal(t, 2, tm.patch(id, `{}`).OK().Int("data.endpoint.revision"))
	invalid(t, tm.patch(id, `{"url":null}`), "url", "required")
	invalid(t, tm.patch(id, `{"enabled":null}`), "enabled", "true or false")

	require.Equal(t, "unmatched", tm.Get("/v1/events/"+tm.settled(tm.emit("a.one", `1`))).String("data.event.status"))
	tm.receiver.Event(tm.emit("c.deep.er", `1`))
	require.Equal(t, 1, tm.h.Count(t, `audit WHERE target = $1 AND action = 'endpoint.updated'
		AND fields = '{event_types,filters,metadata,rate_limit,headers}'`, id))
}

func masks(t *testing.T, tm *team) {
	id, _ := tm.create(object{"description": "old", "ordered": true})
	client, ctx := hookwharfv1.NewEndpointServiceClient(tm.h.Conn), tm.h.Context(tm.h.AdminKey, "hookwharf-team", tm.id)
	got, err := client.UpdateEndpoint(ctx, &hookwharfv1.UpdateEndpointRequest{
		Id: id, Description: new("new"), Paused: new(true), UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"description", "ordered"}},
	})
	require.NoError(t, err)
	require.Equal(t, "new", got.GetEndpoint().GetDescription())
	require.False(t, got.GetEndpoint().GetPaused() || got.GetEndpoint().GetOrdered())

	got, err = client.UpdateEndpoint(ctx, &hookwharfv1.UpdateEndpointRequest{Id: id, Paused: new(true)})
	require.NoError(t, err)
	require.True(t, got.GetEndpoint().GetPaused())
	require.Equal(t, "new", got.GetEndpoint().GetDescription())
}

func badInput(t *testing.T, tm *team) {
	id, _ := tm.create(nil)
	for _, c := range []struct {
		field string
		value any
		named string
		cause string
	}{
		{"filtres", object{}, "", "not a known field"},
		{"url", "", "", "required"},
		{"url", tm.receiver.URL + "/" + strings.Repeat("x", 2048), "", "2048"},
		{"url", tm.receiver.URL + "/\x00", "", "NUL"},
		{"event_types", []string{}, "", "empty"},
		{"event_types", []string{"invoice*"}, "", "invoice*"},
		{"event_types", []string{"a\x00"}, "", "NUL"},
		{"filters", object{"expression": "data.total >"}, "filters.expression", "column 13"},
		{"filters", object{"expression": "type"}, "filters.expression", "true or false"},
		{"filters", object{"expression": "type == '\x00'"}, "filters.expression", "NUL"},
		{"filters", object{"projects": []int{1}}, "filters.projects", "chab"},
		{"description", "a\x1b", "", "control"},
		{"external_id", "a\x1b", "", "control"},
		{"metadata", []int{1}, "", "JSON object"},
		{"principal", object{"type": "user", "id": "u"}, "", "always the team"},
		{"max_concurrency", 0, "", "1 to 10000"},
		{"rate_limit", 0, "", "null for no limit"},
		{"retry_schedule", []int{5, -1}, "", "-1 at index 1"},
		{"retry_schedule", make([]int, 31), "", "limit is 30"},
		{"timeout_seconds", 61, "", "1 to 60"},
		{"body", "xml", "", "envelope, raw"},
		{"signature", "rsa", "", "hmac, ed25519"},
		{"secret", "whsec_c2hvcnQ=", "", "16 to 75 bytes"},
		{"header_prefixes", []string{"x"}, "", "webhook, svix"},
		{"headers", object{"Webhook-Signature": "x"}, "", "may not replace"},
		{"headers", object{"content-type": "x"}, "", "may not replace"},
		{"headers", object{"Transfer-Encoding": "x"}, "", "HTTP connection"},
		{"headers", object{"Host": "x"}, "", "HTTP connection"},
		{"headers", object{"X-A": "1", "x-a": "2"}, "", "twice"},
		{"headers", object{"X-A": "hunter2\r\nX-B: 1"}, "", "printable ASCII"},
		{"headers", object{"Authorization: hunter2": ""}, "", "header name"},
		{"headers", object{"X-A": strings.Repeat("x", 9000)}, "", "limit is 8192"},
	} {
		if c.named == "" {
			c.named = c.field
		}
		for _, response := range []*harness.Response{tm.try(object{c.field: c.value}), tm.patch(id, object{c.field: c.value})} {
			invalid(t, response, c.named, c.cause)
			require.NotContains(t, string(response.Body), "hunter2")
		}
	}
	require.Equal(t, []string{id}, all(tm.Client, endpoints+"?"))
	require.Equal(t, 1, tm.Get(endpoints+"/"+id).Int("data.endpoint.revision"))
	for _, path := range []string{
		endpoints + "?external_id=%00", endpoints + "?health=fine", endpoints + "?cursor=x", deliveries + "?status=sent",
		deliveries + "?event_type=%00", deliveries + "?endpoint_id=%00", deliveries + "?limit=101", "/v1/events?tag=%00",
		"/v1/events?created_after=2027-01-02T00:00:00Z&created_before=2027-01-01T00:00:00Z",
	} {
		tm.Get(path).Refused(http.StatusUnprocessableEntity, "validation_failed")
	}
	for _, path := range []string{endpoints, deliveries, replays, "/v1/events"} {
		tm.Get(path+"/unknown").Refused(http.StatusNotFound, "not_found")
	}
}

func urlAndHeaders(t *testing.T, tm *team) {
	const path = "/hook/a%2Fb?t=x%20y&t=1"
	id, _ := tm.create(object{
		"url": tm.receiver.URL + path, "headers": object{"Authorization": "Bearer hunter2"}, "body": "raw",
		"header_prefixes": []string{"webhook", "svix"},
	})
	request := tm.receiver.Event(tm.emit("a.b", `{"z":1.10}`))
	require.Equal(t, path, request.Path)
	require.Equal(t, `{"z":1.10}`, string(request.Body))
	require.Equal(t, "Bearer hunter2", request.Header.Get("Authorization"))
	require.Equal(t, request.Header.Get("Webhook-Signature"), request.Header.Get("Svix-Signature"))

	require.NotContains(t, string(tm.Get(endpoints).Body)+tm.h.Logs(), "hunter2")
	require.Zero(t, tm.h.Count(t, `endpoints WHERE position('hunter2' IN headers) > 0`))
	tm.patch(id, object{"headers": object{"X-Tenant": "7"}}).OK()
	request = tm.receiver.Event(tm.emit("a.b", `1`))
	require.Equal(t, []string{"", "7"}, []string{request.Header.Get("Authorization"), request.Header.Get("X-Tenant")})
}

func planDefaults(t *testing.T, tm *team) {
	plan := "/admin/plans/gentle"
	tm.admin.Put(plan, object{"endpoint_defaults": object{"timeout_seconds": 0}}).RequireStatus(http.StatusBadRequest)
	tm.admin.Put(plan, object{"endpoint_defaults": object{"max_concurrency": 4, "retry_schedule": []int{60}, "signature": "ed25519"}}).OK()
	made := newTeam(t, tm.h, "gentle").try(object{"max_concurrency": 2}).OK()
	require.Equal(t, 2, made.Int("data.endpoint.max_concurrency"))
	require.Equal(t, "[60]", made.Raw("data.endpoint.retry_schedule"))
	require.Regexp(t, "^whpk_", made.String("data.endpoint.public_key"))
}

func externalIDs(t *testing.T, tm *team) {
	first, _ := tm.create(object{"external_id": "crm"})
	second, _ := tm.create(nil)
	newTeam(t, tm.h, "open").create(object{"external_id": "crm"})
	tm.try(object{"external_id": "crm"}).Refused(http.StatusConflict, "external_id_conflict")
	require.Equal(t, []string{first}, all(tm.Client, endpoints+"?external_id=crm"))
	require.Equal(t, []string{second, first}, all(tm.Client, endpoints+"?limit=1"))
	tm.Delete(endpoints + "/" + first).OK()
	tm.patch(second, object{"external_id": "crm"}).OK()
}

func disablingAndDeleting(t *testing.T, tm *team) {
	id, _ := tm.create(object{"paused": true})
	tm.settled(tm.emit("a.b", `1`))
	require.Equal(t, 1, tm.Get(endpoints+"/"+id).Int("data.endpoint.backlog"))
	require.Equal(t, "manual", tm.patch(id, object{"enabled": false}).String("data.endpoint.disabled_reason"))
	require.Equal(t, "endpoint_disabled", tm.await(1, "status=blocked")[0].String("error_code"))

	tm.patch(id, object{"enabled": true}).OK()
	tm.settled(tm.emit("a.b", `2`))
	require.JSONEq(t, `{"id":"`+id+`","deleted":true}`, tm.Delete(endpoints+"/"+id).OK().Raw("data.endpoint"))
	blocked := tm.await(2, "status=blocked")[0]
	require.Equal(t, "endpoint_deleted", blocked.String("error_code"))
	tm.Post(deliveries+"/"+blocked.String("id")+"/replay", nil).Refused(http.StatusConflict, "endpoint_deleted")
	tm.Get(endpoints + "/" + id).RequireStatus(http.StatusNotFound)
	tm.patch(id, object{"enabled": true}).RequireStatus(http.StatusNotFound)
	require.Empty(t, all(tm.Client, endpoints+"?"))
	require.Equal(t, []string{id}, all(tm.Client, endpoints+"?include_deleted=true"))
	require.Empty(t, tm.receiver.Requests())
}

func health(t *testing.T, tm *team) {
	tm.receiver.Always(harness.Status(http.StatusInternalServerError))
	gone := harness.NewReceiver(t)
	gone.Always(harness.Status(http.StatusGone))
	want := map[string]string{}
	want["failing"], _ = tm.create(object{"retry_schedule": []int{}})
	want["disabled"], _ = tm.create(object{"url": gone.URL})
	want["paused"], _ = tm.create(object{"paused": true})
	want["healthy"], _ = tm.create(object{"event_types": []string{"other"}})
	tm.emit("a.b", `1`)
	for state, id := range want {
		harness.WaitUntil(t, func() bool { return tm.Get(endpoints+"/"+id).String("data.endpoint.health") == state }, state)
	}
	for state, id := range want {
		require.Equal(t, []string{id}, all(tm.admin, "/admin/endpoints?team_id="+tm.id+"&health="+state))
		require.Contains(t, all(tm.admin, "/admin/endpoints?health="+state), id)
	}
	require.NotContains(t, []string{"", "manual"}, tm.Get(endpoints+"/"+want["disabled"]).String("data.endpoint.disabled_reason"))
	require.Nil(t, tm.patch(want["disabled"], object{"enabled": true}).Value("data.endpoint.disabled_reason"))
	tm.Get("/admin/endpoints").RequireStatus(http.StatusForbidden)
}

func testSends(t *testing.T, tm *team) {
	tm.admin.Put("/admin/event-types/tested.type", object{"example": object{"n": 7}}).OK()
	id, secret := tm.create(object{"event_types": []string{"other"}, "body": "raw"})
	tm.create(nil)
	test := endpoints + "/" + id + "/test"
	sent := tm.Post(test, object{"type": "tested.type"}).RequireStatus(http.StatusAccepted)
	request := tm.receiver.Event(sent.String("data.delivery.event_id"))
	require.JSONEq(t, `{"n":7}`, string(request.Body))
	require.Equal(t, "true", request.Header.Get("Hookwharf-Test"))
	require.True(t, verifies(t, secret, request))
	require.True(t, tm.await(1, "status=delivered")[0].Bool("test"))
	require.Equal(t, []string{sent.String("data.delivery.id")}, all(tm.Client, deliveries+"?"))

	own := tm.Post(test, `{"type":"un.listed","data":[1.10]}`).OK().String("data.delivery.event_id")
	require.Equal(t, "[1.10]", string(tm.receiver.Event(own).Body))
	invalid(t, tm.Post(test, object{}), "type", "dotted name")
	tm.patch(id, object{"enabled": false}).OK()
	tm.Post(test, object{"type": "a.b"}).Refused(http.StatusConflict, "endpoint_disabled")
}

func strangers(t *testing.T, tm *team) {
	id, _ := tm.create(nil)
	event := tm.emit("a.b", `1`, object{"tags": []string{"theirs"}, "idempotency_key": "theirs"})
	delivery := tm.await(1, "status=delivered")[0]
	window := object{"endpoint_id": id, "only": "all"}
	replay := tm.Post(replays, window).OK().String("data.replay_id")
	other, reader, writer := newTeam(t, tm.h, "open"), tm.key("api:webhooks:read"), tm.key("api:webhooks:write")
	for _, c := range []struct {
		method, path string
		body         any
	}{
		{"GET", endpoints + "/" + id, nil},
		{"PATCH", endpoints + "/" + id, object{"paused": true}},
		{"DELETE", endpoints + "/" + id, nil},
		{"POST", endpoints + "/" + id + "/rotate-secret", nil},
		{"POST", endpoints + "/" + id + "/test", object{"type": "a.b"}},
		{"GET", deliveries + "/" + delivery.String("id"), nil},
		{"POST", deliveries + "/" + delivery.String("id") + "/replay", nil},
		{"POST", replays, window},
		{"GET", replays + "/" + replay, nil},
		{"GET", "/v1/events/" + event, nil},
		{"GET", "/v1/events/" + event + "/explain", nil},
	} {
		other.Do(c.method, c.path, c.body).Refused(http.StatusNotFound, "not_found")
		other.With("Hookwharf-Team", tm.id).Do(c.method, c.path, c.body).Refused(http.StatusNotFound, "not_found")
		weak := reader
		if c.method == http.MethodGet {
			weak = writer
			reader.Get(c.path).OK()
		}
		weak.Do(c.method, c.path, c.body).Refused(http.StatusForbidden, "api_scope_missing")
	}
	for _, path := range []string{
		endpoints + "?", deliveries + "?endpoint_id=" + id, deliveries + "?event_id=" + event, deliveries + "?replay_id=" + replay,
		deliveries + "?series_id=" + delivery.String("series_id"), "/v1/events?", "/v1/events?tag=theirs", "/v1/events?idempotency_key=theirs",
	} {
		require.Empty(t, all(other.Client, path), path)
		require.NotEmpty(t, all(reader, path), path)
	}
}
