package chorus

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func concurrently[T any](n int, call func(i int) T) []T {
	results := make([]T, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { results[i] = call(i) })
	}
	group.Wait()
	return results
}

func statuses(answers []*harness.Response) map[int]int {
	counts := map[int]int{}
	for _, answer := range answers {
		counts[answer.Status]++
	}
	return counts
}

// twoRegistrations adds a replica, and returns a client of each.
func (h installation) twoRegistrations() [2]hookwharfv1.ChorusServiceClient {
	return [2]hookwharfv1.ChorusServiceClient{
		hookwharfv1.NewChorusServiceClient(h.Conn), hookwharfv1.NewChorusServiceClient(h.Add(harness.Registration).Dial()),
	}
}

func urlOfLength(base string, n int) string { return base + "/" + strings.Repeat("p", n-len(base)-1) }

func TestAWebhookIsCreatedChangedAndDeleted(t *testing.T) {
	h := start(t)
	url := h.Receiver().URL
	k := h.create(url, object{"filters": object{"rings": []string{"ops"}}, "approval_events": []string{"denied"}})
	revision := func(r *harness.Response) [2]int {
		return [2]int{r.OK().Int("data.revision"), r.Int("data.secret_version")}
	}

	read := h.Admin.Get(k.path())
	require.Equal(t, [2]int{1, 1}, revision(read))
	require.True(t, read.Bool("data.active") && read.Bool("data.signals"))
	require.Nil(t, read.Value("data.transition_filters"))

	for i, change := range []string{
		`{"url":"` + url + `/2"}`, `{"filters":{"types":["alert"]}}`, `{"transition_filters":{}}`, `{"active":false}`, `{"signals":false}`,
	} {
		require.Equal(t, [2]int{2 + i, 1}, revision(h.Admin.Patch(k.path(), change)), change)
		require.Equal(t, [2]int{2 + i, 1}, revision(h.Admin.Patch(k.path(), change)), "repeating %s changes nothing", change)
	}
	read = h.Admin.Get(k.path())
	require.JSONEq(t, `{"rings":null,"types":["alert"],"min_urgency":null}`, read.Raw("data.filters"))
	require.JSONEq(t, `["denied"]`, read.Raw("data.approval_events"))
	require.NotNil(t, read.Value("data.transition_filters"))

	read = h.Admin.Patch(k.path(), `{"filters":null,"transition_filters":null,"approval_events":null}`).OK()
	require.Equal(t, []any{nil, nil, []any{}}, []any{read.Value("data.filters"), read.Value("data.transition_filters"), read.Value("data.approval_events")})

	rotated := h.rotate(k, "rotate-once").RequireStatus(http.StatusOK)
	require.Equal(t, [2]int{8, 2}, revision(rotated))
	require.NotEqual(t, k.secret, rotated.String("data.secret"))
	for _, path := range []string{k.path(), "/admin/webhooks", "/admin/audit"} {
		body := string(h.Admin.Get(path).OK().Body)
		require.NotContains(t, body, "whsec_")
		require.NotContains(t, body, "rotate-once", "receipts are internal")
	}

	require.True(t, h.Admin.Delete(k.path()).OK().Bool("data.deleted"))
	for _, gone := range []hook{k, {id: "webhook:none"}, {id: "webhook_delivery:00"}} {
		for _, r := range []*harness.Response{
			h.Admin.Get(gone.path()), h.Admin.Delete(gone.path()), h.Admin.Patch(gone.path(), `{"active":true}`), h.rotate(gone, rand.Text()),
			h.Admin.Get(deliveryPath(gone.id)), h.Admin.Get(deliveryPath(gone.id) + "/attempts"), h.replay(gone.id),
		} {
			r.Refused(404, "NOT_FOUND")
		}
	}
	require.Empty(t, h.Admin.Get("/admin/webhooks").List("data"))
	require.Equal(t, []int{1, 6, 1, 1}, []int{
		h.audited("webhook.created"), h.audited("webhook.updated"), h.audited("webhook.secret_rotated"), h.audited("webhook.deleted"),
	})
}

func TestRegistrationIsBounded(t *testing.T) {
	h := start(t)
	url := h.Receiver().URL
	repeat := func(value string, n int) []string { return slices.Repeat([]string{value}, n) }
	k := h.create(urlOfLength(url, 16384), object{
		"idempotency_key":    strings.Repeat("~", 128),
		"filters":            object{"rings": repeat(strings.Repeat("é", 256), 64), "types": repeat("x", 64), "min_urgency": 1},
		"transition_filters": object{"resource_kinds": []string{"task", "run", "delivery", "checkout"}},
	})
	h.create(url, object{"idempotency_key": "!2345678"})

	for _, c := range []struct {
		field  string
		fields object
	}{
		{"url", object{"url": urlOfLength(url, 16385)}},
		{"url", object{"url": ""}},
		{"url", object{"url": url + "/\x00"}},
		{"url", object{"url": strings.Replace(url, "http://", "ftp://", 1)}},
		{"url", object{"url": strings.Replace(url, "//", "//user:password@", 1)}},
		{"filters.rings", object{"filters": object{"rings": repeat("x", 65)}}},
		{"filters.rings", object{"filters": object{"rings": []string{""}}}},
		{"filters.rings", object{"filters": object{"rings": []string{"a\x00"}}}},
		{`leave it out to match every signal, or set "signals": false`, object{"filters": object{"rings": []string{}}}},
		{"filters.types", object{"filters": object{"types": []string{}}}},
		{"filters.types", object{"filters": object{"types": repeat("x", 65)}}},
		{"filters.types", object{"filters": object{"types": []string{strings.Repeat("x", 257)}}}},
		{"filters.min_urgency", object{"filters": object{"min_urgency": 1.5}}},
		{"filters.min_urgency", object{"filters": object{"min_urgency": -0.1}}},
		{"resource_kinds", object{"transition_filters": object{"resource_kinds": repeat("task", 5)}}},
		{"resource_kinds", object{"transition_filters": object{"resource_kinds": []string{}}}},
		{"task_states", object{"transition_filters": object{"task_states": repeat("done", 7)}}},
		{"run_states", object{"transition_filters": object{"run_states": []string{"done"}}}},
		{"delivery_states", object{"transition_filters": object{"delivery_states": repeat("acked", 6)}}},
		{"checkout_states", object{"transition_filters": object{"checkout_states": repeat("active", 4)}}},
		{"transition_classes", object{"transition_filters": object{"transition_classes": repeat("active", 6)}}},
		{"approval_events", object{"approval_events": []string{"granted"}}},
		{"filtres", object{"filtres": object{}}},
		{"ring", object{"filters": object{"ring": []string{"ops"}}}},
	} {
		require.Contains(t, h.tryCreate(url, c.fields).RequireStatus(400).String("error.message"), c.field)
		require.Contains(t, h.Admin.Patch(k.path(), c.fields).RequireStatus(400).String("error.message"), c.field)
	}
	for _, key := range []string{"", "1234567", strings.Repeat("k", 129), "has a space", "clé-numéro-1", "nul\x00-in-key"} {
		require.Contains(t, h.tryCreate(url, object{"idempotency_key": key}).RequireStatus(400).String("error.message"), "idempotency_key")
		require.Contains(t, h.rotate(k, key).RequireStatus(400).String("error.message"), "idempotency_key")
	}
	_, err := hookwharfv1.NewChorusServiceClient(h.Conn).CreateWebhook(h.Context(h.AdminKey), &hookwharfv1.CreateWebhookRequest{
		Url: url, IdempotencyKey: rand.Text(), Filters: &hookwharfv1.SignalFilters{MinUrgency: new(math.NaN())},
	})
	require.Equal(t, codes.InvalidArgument, status.Code(err))
	require.Len(t, h.Admin.Get("/admin/webhooks").List("data"), 2)
	require.Equal(t, 1, h.Admin.Get(k.path()).Int("data.revision"))
}

func TestTheOperatorsListDecidesWhichPrivateAddressesAreAllowed(t *testing.T) {
	h := start(t, harness.Env("HOOKWHARF_EGRESS_ALLOW="))
	require.Contains(t, h.tryCreate(h.Receiver().URL, nil).RequireStatus(400).String("error.message"), "HOOKWHARF_EGRESS_ALLOW")
}

func TestACredentialCommandRunsOnceForItsActorAndKey(t *testing.T) {
	h := start(t, harness.AllInOne())
	url, key := h.Receiver().URL, object{"idempotency_key": "one-command"}
	created := h.tryCreate(url, key).RequireStatus(201)
	k := hook{id: created.String("data.id")}
	rotated := h.rotate(k, "one-command").OK() // another command, so the key is free
	h.rotate(k, "second-rotation").OK()
	h.Process(harness.All).Restart()

	require.JSONEq(t, created.Raw("data"), h.tryCreate(url, key).RequireStatus(201).Raw("data"))
	require.JSONEq(t, rotated.Raw("data"), h.rotate(k, "one-command").OK().Raw("data"))
	require.Equal(t, 3, h.Admin.Get(k.path()).Int("data.revision"))
	require.Equal(t, []int{1, 2}, []int{h.audited("webhook.created"), h.audited("webhook.secret_rotated")})

	const conflict = "WEBHOOK_IDEMPOTENCY_CONFLICT"
	h.tryCreate(url+"/other", key).Refused(409, conflict)
	h.tryCreate(url, object{"idempotency_key": "one-command", "transition_filters": object{}}).Refused(409, conflict)
	other := hook{id: h.key("admin").Post("/admin/webhooks", object{"url": url, "idempotency_key": "one-command"}).RequireStatus(201).String("data.id")}
	require.NotEqual(t, k.id, other.id)
	h.rotate(other, "one-command").Refused(409, conflict)
}

func TestACommandWhoseAuditRowFailsLeavesNothing(t *testing.T) {
	h := start(t)
	url, key := h.Receiver().URL, object{"idempotency_key": "one-command"}
	h.exec(`ALTER TABLE hookwharf.audit ADD CONSTRAINT broken CHECK (false) NOT VALID`)
	h.tryCreate(url, key).RequireStatus(500)
	require.Zero(t, h.Count(t, "endpoints")+h.Count(t, "secrets")+h.Count(t, "receipts"))
	h.exec(`ALTER TABLE hookwharf.audit DROP CONSTRAINT broken`)
	h.create(url, key)
}

func TestFiftyCreatesWithOneKeyOnTwoReplicasMakeOneWebhook(t *testing.T) {
	h := start(t)
	replicas, ctx := h.twoRegistrations(), h.Context(h.AdminKey)
	request := &hookwharfv1.CreateWebhookRequest{Url: h.Receiver().URL, IdempotencyKey: "provision-once"}
	answers := concurrently(50, func(i int) string {
		w, err := replicas[i%2].CreateWebhook(ctx, request)
		return fmt.Sprintln(w.GetId(), w.GetSecret(), err)
	})
	require.Len(t, slices.Compact(answers), 1)
	require.Regexp(t, `^webhook:\w+ whsec_\S+ <nil>`, answers[0])
	require.Equal(t, []int{1, 1, 1, 1}, []int{h.Count(t, "endpoints"), h.Count(t, "revisions"), h.Count(t, "secrets"), h.audited("webhook.created")})
}

func TestConcurrentCreatesCannotPassEitherLimit(t *testing.T) {
	// The 64th URL of the greatest length would fill the mebibyte by itself.
	for name, c := range map[string]struct{ urlLength, limit int }{"count": {40, 1000}, "bytes": {16384, 63}} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			url := urlOfLength(h.Receiver().URL, c.urlLength)
			var file strings.Builder
			for i := range c.limit - 5 {
				fmt.Fprintf(&file, `{"webhook":{"id":"webhook:%d","url":%q,"secret":"s"}}`+"\n", i, url)
			}
			h.mustImport(file.String())

			replicas, ctx := h.twoRegistrations(), h.Context(h.AdminKey)
			outcomes := map[codes.Code]int{}
			for _, code := range concurrently(20, func(i int) codes.Code {
				_, err := replicas[i%2].CreateWebhook(ctx, &hookwharfv1.CreateWebhookRequest{Url: url, IdempotencyKey: rand.Text()})
				return status.Code(err)
			}) {
				outcomes[code]++
			}
			require.Equal(t, map[codes.Code]int{codes.OK: 5, codes.FailedPrecondition: 15}, outcomes)

			spare := h.create(url, object{"active": false})
			h.Admin.Patch(spare.path(), `{"active":true}`).Refused(409, "WEBHOOK_LIMIT_EXCEEDED")
			h.Admin.Delete("/admin/webhooks/webhook:0").OK()
			h.Admin.Patch(spare.path(), `{"active":true}`).OK()

			// An import is not refused: what does not fit closes admission.
			require.Contains(t, h.mustImport(fmt.Sprintf(`{"webhook":{"id":"webhook:extra","url":%q,"secret":"s"}}`, url)),
				"Invalid active webhook webhook:extra")
			h.requireClosedBy("webhook:extra")
			h.Admin.Patch(spare.path(), `{"active":false}`).OK()
			h.emit("approval", `{"event_type":"denied"}`)
		})
	}
}

func TestOnlyAnAdminManagesAndDiagnoses(t *testing.T) {
	h := start(t)
	k := h.create(h.Receiver().URL, nil)
	h.Team("acme", "open")
	teamKey := h.Admin.Post("/admin/teams/acme/keys", object{"scopes": []string{"api:webhooks:read", "api:webhooks:write"}}).OK()
	delivery := deliveryPath("webhook_delivery:1")
	for client, want := range map[*harness.Client]int{
		h.As(""): 401, h.key("member"): 403, h.key("host"): 403, h.key("emitter"): 403, h.As(teamKey.String("data.token")): 403,
	} {
		for _, path := range []string{
			"/admin/webhooks", k.path(), k.path() + "/deliveries", "/admin/webhooks/outbox", "/admin/webhooks/dead-letters",
			delivery, delivery + "/attempts", "/admin/health-metrics",
		} {
			client.Get(path).RequireStatus(want)
		}
		for _, path := range []string{"/admin/webhooks", k.path() + "/rotate-secret", delivery + "/replay"} {
			client.Post(path, `{}`).RequireStatus(want)
		}
		client.Patch(k.path(), `{"active":false}`).RequireStatus(want)
		client.Delete(k.path()).RequireStatus(want)
	}
}
