package chab_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestAKeyManagesItsOwnEndpoints(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, newResolver(t).option)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	body := object{"url": "https://a.hook.test/chab", "event_types": allTypes}

	made := k.Post(endpoints, body).RequireStatus(http.StatusCreated)
	id, secret := made.String("data.endpoint.id"), made.String("data.secret")
	path := endpoints + "/" + id
	require.Regexp(t, "^whe_", id)
	require.Equal(t, object{"type": "token", "id": k.id}, made.Value("data.endpoint.principal"))
	require.Equal(t, "chab", made.String("data.endpoint.profile"))
	require.Equal(t, 1, made.Int("data.endpoint.secret_generation"))
	require.True(t, made.Bool("data.endpoint.enabled"))
	require.Equal(t, []string{id}, k.Get(endpoints).OK().Strings("data", "id"))

	changed := k.Patch(path, object{
		"url": "https://b.hook.test/", "event_types": []string{"credit.low"}, "enabled": false,
		"filters": object{"projects": []int{7}, "operation_keys": []string{"examples.echo"}, "families": []string{"examples"}},
	}).RequireStatus(http.StatusOK)
	for _, answer := range []*harness.Response{changed, k.Get(path).RequireStatus(http.StatusOK)} {
		require.Equal(t, "https://b.hook.test/", answer.String("data.endpoint.url"))
		require.JSONEq(t, `["credit.low"]`, answer.Raw("data.endpoint.event_types"))
		require.JSONEq(t, `[7]`, answer.Raw("data.endpoint.filters.projects"))
		require.False(t, answer.Bool("data.endpoint.enabled"))
		require.NotContains(t, string(answer.Body), secret)
	}
	require.NotContains(t, string(k.Get(endpoints).Body), secret)

	requireInvalid(t, k.Post(endpoints, merged(body, object{"url": "http://public.test/"})), "url")
	requireInvalid(t, k.Post(endpoints, merged(body, object{"url": "https://private.test/"})), "url")
	for _, types := range []any{nil, []string{}, []string{"invoice.paid"}, []string{"operation.*"}} {
		requireInvalid(t, k.Post(endpoints, merged(body, object{"event_types": types})), "event_types")
	}

	reader, writer := tm.key(object{"scopes": []string{read}}), tm.key(object{"scopes": []string{write}})
	for _, refused := range []*harness.Response{
		reader.Post(endpoints, body), reader.Patch(path, object{}), reader.Delete(path), reader.Post(path+"/rotate-secret", nil),
		reader.Post(deliveries+"/del_0/replay", nil), reader.Post(replays, object{"endpoint_id": id}),
		writer.Get(endpoints), writer.Get(path), writer.Get(deliveries), writer.Get(deliveries + "/del_0"),
	} {
		refused.Refused(http.StatusForbidden, "api_scope_missing")
	}
}

func TestPlanLimits(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	body := object{"url": h.Receiver().URL, "event_types": allTypes}
	newTeam(t, h, "free", "chab-free").key().Post(endpoints, body).Refused(http.StatusForbidden, "paid_plan_required")

	for plan, limits := range map[string]map[string]int{
		"chab-pro":   {"endpoints": 3, "projects": 10, "operation_keys": 25, "families": 10},
		"chab-scale": {"endpoints": 10, "projects": 100, "operation_keys": 100, "families": 10},
	} {
		tm := newTeam(t, h, plan, plan)
		k := tm.key()
		path := k.endpoint().path
		for _, filter := range []string{"projects", "operation_keys", "families"} {
			var values []any
			for i := 1; i <= limits[filter]+1; i++ {
				if filter == "projects" {
					values = append(values, i)
				} else {
					values = append(values, fmt.Sprint("name", i))
				}
			}
			k.Patch(path, object{"filters": object{filter: values[1:]}}).OK()
			requireInvalid(t, k.Patch(path, object{"filters": object{filter: values}}), "filters."+filter)
			requireInvalid(t, k.Post(endpoints, merged(body, object{"filters": object{filter: values}})), "filters."+filter)
		}

		// The limit is the team's, whichever keys make the endpoints, and counts only those that are enabled.
		for range limits["endpoints"] - 1 {
			tm.key().Post(endpoints, body).OK()
		}
		requireInvalid(t, k.Post(endpoints, body), "enabled")
		spare := k.endpoint(object{"enabled": false})
		requireInvalid(t, k.Patch(spare.path, object{"enabled": true}), "enabled")
		k.Patch(path, object{"enabled": false}).OK()
		k.Patch(spare.path, object{"enabled": true}).OK()
	}
}

func TestConcurrentCreatesAndReEnablesLeaveThreeEnabled(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	k, url := newTeam(t, h, "123", "chab-pro").key(), h.Receiver().URL
	var calls []func() *harness.Response
	for range 10 {
		disabled := k.endpoint(object{"enabled": false})
		calls = append(calls,
			func() *harness.Response { return k.Patch(disabled.path, object{"enabled": true}) },
			func() *harness.Response { return k.Post(endpoints, object{"url": url, "event_types": allTypes}) })
	}
	var group sync.WaitGroup
	var byClass [6]atomic.Int32
	for _, call := range calls {
		group.Go(func() { byClass[call().Status/100].Add(1) })
	}
	group.Wait()
	require.EqualValues(t, 3, byClass[2].Load())
	require.EqualValues(t, 17, byClass[4].Load())
	enabled := 0
	for _, e := range k.Get(endpoints).OK().List("data") {
		if e.Bool("enabled") {
			enabled++
		}
	}
	require.Equal(t, 3, enabled)
}

func TestTypesFiltersAndOwnershipSelectEvents(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-scale")
	k := tm.key()
	filtered := func(filters object) *endpoint { return k.endpoint(object{"filters": filters}) }
	everything, failures := filtered(object{"projects": []int{}}), k.endpoint(object{"event_types": []string{"operation.failed"}})
	byProject, byFamily := filtered(object{"projects": []int{7}}), filtered(object{"families": []string{"research"}})
	byKey := filtered(object{"operation_keys": []string{"research.deep"}})
	byAll := filtered(object{"projects": []int{7}, "operation_keys": []string{"research.deep"}, "families": []string{"research"}})

	var plain []string
	for _, eventType := range allTypes {
		plain = append(plain, k.emit(eventType))
	}
	low, exhausted := plain[5], plain[6]
	deep7 := k.emit(succeeded, object{"project_id": 7, "data": operationData("research.deep", "research")})
	deep8 := k.emit(succeeded, object{"project_id": 8, "data": operationData("research.deep", "research")})
	quick7 := k.emit(succeeded, object{"project_id": 7, "data": operationData("research.quick", "research")})
	tm.key().emit(succeeded)
	k.emit(succeeded, object{"owner_key_id": nil})
	settle(t, h)

	require.ElementsMatch(t, append(plain, deep7, deep8, quick7), received(everything.Receiver))
	require.Equal(t, plain[1:2], received(failures.Receiver))
	require.ElementsMatch(t, []string{low, exhausted, deep7, quick7}, received(byProject.Receiver))
	require.ElementsMatch(t, []string{low, exhausted, deep7, deep8}, received(byKey.Receiver))
	require.ElementsMatch(t, []string{low, exhausted, deep7, deep8, quick7}, received(byFamily.Receiver))
	require.ElementsMatch(t, []string{low, exhausted, deep7}, received(byAll.Receiver))
}

func TestDeleteBlocksTheQueueAndDestroysTheSecretAfterTheLastLease(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.key(), h.Receiver()
	create := func() *harness.Response {
		return k.With("Idempotency-Key", "create-once").Post(endpoints, object{"url": receiver.URL, "event_types": allTypes}).OK()
	}
	id, secret := create().String("data.endpoint.id"), create().String("data.secret")
	path, release := endpoints+"/"+id, make(chan struct{})
	receiver.Next(harness.Status(http.StatusInternalServerError), harness.Hold(release, http.StatusOK))
	queued := k.emit(succeeded)
	failed := tm.Attempt(queued, "failed")
	idle := k.endpoint(object{"enabled": false})
	inFlight := k.emit(succeeded)
	receiver.Wait(2)

	require.Equal(t, object{"id": id, "deleted": true}, k.Delete(path).RequireStatus(http.StatusOK).Value("data.endpoint"))
	require.Equal(t, "endpoint_deleted", tm.Attempt(queued, "blocked").String("error_code"))
	// The idle endpoint's secret going shows that upkeep has run since the delete.
	k.Delete(idle.path).OK()
	harness.WaitUntil(t, func() bool { return secretsOf(t, h, idle.id) == 0 }, "an idle endpoint's secret is destroyed")
	require.Equal(t, 1, secretsOf(t, h, id))

	close(release)
	tm.Attempt(inFlight, "delivered")
	harness.WaitUntil(t, func() bool { return secretsOf(t, h, id) == 0 }, "the secret is destroyed")
	requireInNoTable(t, h, secret[len("whsec_"):])
	require.Nil(t, create().Value("data.secret"))
	require.NotContains(t, h.Logs(), secret)

	k.Get(path).RequireStatus(http.StatusNotFound)
	k.Patch(path, object{"enabled": true}).RequireStatus(http.StatusNotFound)
	k.Post(deliveries+"/"+failed.String("id")+"/replay", nil).Refused(http.StatusConflict, "endpoint_deleted")
	k.Post(replays, object{"endpoint_id": id, "created_after": h.Now(t).Add(-time.Hour)}).RequireStatus(http.StatusNotFound)
	k.emit(succeeded)
	settle(t, h)
	require.Len(t, receiver.Requests(), 2)
}

func TestHistoryOutlivesAnEndpointFor30Or90Days(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	kept := map[string]func() bool{}
	for _, plan := range []string{"chab-pro", "chab-scale"} {
		k := newTeam(t, h, plan, plan).key()
		e := k.endpoint()
		attempt := k.team.Attempt(k.emit(succeeded), "delivered").String("id")
		k.Delete(e.path).OK()
		kept[plan+" attempt"] = func() bool { return k.Get(deliveries+"/"+attempt).Status == http.StatusOK }
		kept[plan+" endpoint"] = func() bool { return k.Get(e.path+"?include_deleted=true").Status == http.StatusOK }
	}
	elapsed := time.Duration(0)
	for _, step := range []struct {
		age        time.Duration
		pro, scale bool
	}{{29 * day, true, true}, {31 * day, false, true}, {89 * day, false, true}, {91 * day, false, false}} {
		h.MoveTime(step.age - elapsed)
		elapsed = step.age
		for _, what := range []string{" attempt", " endpoint"} {
			harness.WaitUntil(t, func() bool { return kept["chab-pro"+what]() == step.pro && kept["chab-scale"+what]() == step.scale },
				"the%s's history after %v", what, step.age)
		}
	}
}

func TestRotationOverlapsFor15Minutes(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e := k.endpoint()
	e.Next(harness.Status(http.StatusServiceUnavailable), harness.Status(http.StatusServiceUnavailable))
	older := k.emit(succeeded)
	tm.Attempt(older, "failed")

	requireInvalid(t, k.Post(e.path+"/rotate-secret", object{"overlap_seconds": 0}), "overlap_seconds")
	rotated := k.Post(e.path+"/rotate-secret", nil).RequireStatus(http.StatusOK)
	next := rotated.String("data.secret")
	require.Equal(t, 2, rotated.Int("data.endpoint.secret_generation"))
	require.NotEqual(t, e.secret, next)
	require.NotContains(t, string(k.Get(e.path).Body), next)

	h.MoveTime(14 * time.Minute)
	tm.Attempts(older, "failed", 2)
	tm.Attempt(k.emit(succeeded), "delivered")
	retry, newer := e.Requests()[1], e.Requests()[2]
	requireSigned(t, retry, e.secret, "1")
	require.Equal(t, "2="+signature(next, retry), retry.Header.Get("Chab-Signature-Overlap"))
	requireSigned(t, newer, next, "2")
	require.Equal(t, "1="+signature(e.secret, newer), newer.Header.Get("Chab-Signature-Overlap"))

	h.MoveTime(2 * time.Minute)
	last := e.Wait(4)[3]
	requireSigned(t, last, next, "2")
	require.Empty(t, last.Header.Values("Chab-Signature-Overlap"))
	harness.WaitUntil(t, func() bool { return secretsOf(t, h, e.id) == 1 }, "the old secret is destroyed")
}

func TestATeamAdminBindsEndpointsAfterARecentPasswordConfirmation(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	first, second, receiver := tm.key(), tm.key(), h.Receiver()
	token := tm.signIn("owner", "admin")
	admin, member := h.As(token), h.As(tm.signIn("staff", "member"))
	body := merged(object{"url": receiver.URL, "event_types": allTypes}, bindTo("token", first.id))

	member.Post(endpoints, body).Refused(http.StatusForbidden, "team_admin_required")
	second.Post(endpoints, body).Refused(http.StatusForbidden, "team_admin_required")
	h.MoveTime(20 * time.Minute)
	admin.Post(endpoints, body).Refused(http.StatusForbidden, "password_confirmation_required")
	_, err := hookwharfv1.NewSessionServiceClient(h.Conn).ConfirmPassword(h.Context(token), &hookwharfv1.ConfirmPasswordRequest{Password: password})
	require.NoError(t, err)
	path := endpoints + "/" + admin.Post(endpoints, body).OK().String("data.endpoint.id")

	first.Get(path).OK()
	second.Get(path).RequireStatus(http.StatusNotFound)
	want := []string{first.emit(succeeded)}
	second.emit(succeeded)
	settle(t, h)
	require.Equal(t, want, received(receiver))

	for _, stranger := range []object{bindTo("user", "staff"), bindTo("token", newTeam(t, h, "456", "chab-pro").key().id)} {
		admin.Patch(path, stranger).Refused(http.StatusUnprocessableEntity, "validation_failed")
	}
	require.Equal(t, object{"type": "user", "id": "owner"}, admin.Patch(path, bindTo("user", "owner")).OK().Value("data.endpoint.principal"))
	first.Get(path).RequireStatus(http.StatusNotFound)
	tm.Delete(first.path).OK()
	tm.Attempt(second.emit(succeeded), "delivered")
}
