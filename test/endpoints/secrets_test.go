package endpoints_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

func (tm *team) rotate(id string, fields any) *harness.Response {
	return tm.Post(endpoints+"/"+id+"/rotate-secret", fields)
}

// signers returns those of the secrets that sign an event emitted now. It holds whatever the database's clock says.
func (tm *team) signers(secrets ...string) []string {
	request := tm.receiver.Event(tm.emit("a.b", `1`))
	seconds, err := time.ParseDuration(request.Header.Get("Webhook-Timestamp") + "s")
	require.NoError(tm.t, err)
	var found []string
	for _, secret := range secrets {
		signature, err := webhook.SignStandard(secret, request.Header.Get("Webhook-Id"), time.Unix(0, 0).Add(seconds), request.Body)
		require.NoError(tm.t, err)
		if strings.Contains(request.Header.Get("Webhook-Signature"), signature) {
			found = append(found, secret)
		}
	}
	return found
}

func TestEachRotatedSecretKeepsItsOwnExpiry(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	id, first := tm.create(nil)
	second := tm.rotate(id, nil).RequireStatus(http.StatusOK).String("data.secret")
	rotated := tm.rotate(id, object{"overlap_seconds": 3600})
	third := rotated.String("data.secret")
	require.Equal(t, 3, rotated.Int("data.endpoint.secret_generation"))
	require.Equal(t, []string{first, second, third}, tm.signers(first, second, third))
	tm.await(1, "status=delivered")
	h.MoveTime(2 * time.Hour)
	require.Equal(t, []string{first, third}, tm.signers(first, second, third))
	tm.await(2, "status=delivered")
	h.MoveTime(23 * time.Hour)
	require.Equal(t, []string{third}, tm.signers(first, second, third))

	fourth := tm.rotate(id, nil).String("data.secret")
	fifth := tm.rotate(id, object{"overlap_seconds": 0}).String("data.secret")
	require.Equal(t, []string{fifth}, tm.signers(third, fourth, fifth))
	invalid(t, tm.rotate(id, object{"overlap_seconds": 7*86400 + 1}), "overlap_seconds", "604800")
}

func TestSecrets(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"a caller's own secret signs, and is stored encrypted": func(t *testing.T, tm *team) {
			own, next := webhook.NewSecret(), webhook.NewSecret()
			id, shown := tm.create(object{"secret": own})
			require.Equal(t, own, shown)
			require.Equal(t, 2, tm.patch(id, object{"secret": next}).Int("data.endpoint.secret_generation"))
			require.Equal(t, []string{own, next}, tm.signers(own, next))
			require.Zero(t, tm.h.Count(t, `secrets WHERE position($1::bytea IN sealed) > 0`, []byte(own)))
			invalid(t, tm.try(object{"secret": own, "signature": "ed25519"}), "secret", "is for hmac")
		},
		"an ed25519 endpoint shows its public key alone": func(t *testing.T, tm *team) {
			private := webhook.NewSigningKey()
			made := tm.try(object{"secret": private}).OK()
			id, public := made.String("data.endpoint.id"), made.String("data.endpoint.public_key")
			require.NotContains(t, string(made.Body), private)
			require.Equal(t, public, made.String("data.secret"))
			require.True(t, verifies(t, public, tm.receiver.Event(tm.emit("a.b", `1`))))

			invalid(t, tm.patch(id, object{"signature": "hmac"}), "signature", "new secret")
			shared := tm.rotate(id, object{"signature": "hmac"}).String("data.secret")
			fresh := tm.patch(id, object{"signature": "ed25519"}).String("data.endpoint.public_key")
			request := tm.receiver.Event(tm.emit("a.b", `1`))
			require.True(t, verifies(t, public, request) && verifies(t, shared, request) && verifies(t, fresh, request))
		},
	})
}

func TestReceipts(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	keyed, body := tm.With("Idempotency-Key", "provision-1"), object{"url": tm.receiver.URL}
	made := keyed.Post(endpoints, body).RequireStatus(http.StatusCreated)
	id := made.String("data.endpoint.id")
	other, _ := tm.create(nil)
	tooShort := tm.With("Idempotency-Key", "short").Post(endpoints, body).Refused(http.StatusBadRequest, "idempotency_key_invalid")
	require.Contains(t, tooShort.String("error.details.Idempotency-Key.0"), "8 to 255")
	keyed.Post(endpoints, object{"url": tm.receiver.URL + "/b"}).Refused(http.StatusConflict, "idempotency_key_conflict")

	rotated := keyed.Post(endpoints+"/"+id+"/rotate-secret", nil).OK()
	require.Equal(t, rotated.Raw("data"), keyed.Post(endpoints+"/"+id+"/rotate-secret", nil).Raw("data"))
	keyed.Post(endpoints+"/"+other+"/rotate-secret", nil).Refused(http.StatusConflict, "idempotency_key_conflict")
	patched := keyed.Patch(endpoints+"/"+id, `{"ordered":true,"description":"d"}`).OK()
	require.Equal(t, patched.Raw("data"), keyed.Patch(endpoints+"/"+id, `{"description":"d","ordered":true}`).Raw("data"))
	require.Equal(t, made.Raw("data"), keyed.Post(endpoints, body).RequireStatus(http.StatusCreated).Raw("data"))

	require.Zero(t, h.Count(t, "receipts WHERE fingerprint <> ''"), "no digest of a request is stored unencrypted")

	// The fingerprint covers the team.
	admin := h.Admin.With("Idempotency-Key", "provision-1")
	admin.With("Hookwharf-Team", tm.id).Post(endpoints, body).OK()
	admin.With("Hookwharf-Team", newTeam(t, h, "open").id).Post(endpoints, body).RequireStatus(http.StatusConflict)

	keyed.Delete(endpoints + "/" + id).OK()
	keyed.Delete(endpoints + "/" + id).OK()
	retried := keyed.Post(endpoints, body).OK()
	require.Equal(t, id, retried.String("data.endpoint.id"))
	require.Nil(t, retried.Value("data.secret"))

	h.MoveTime(25 * time.Hour)
	require.NotEqual(t, id, keyed.Post(endpoints, body).OK().String("data.endpoint.id"))
}

func TestReplicasAgree(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	urls := []string{h.URL, h.Add("all").URL}
	h.Admin.Put("/admin/plans/three", object{"max_endpoints": 3}).OK()
	tm := newTeam(t, h, "three")
	body := object{"url": tm.receiver.URL}
	replica := func(i int) *harness.Client {
		return harness.NewClient(t, urls[i%2], h.AdminKey).With("Hookwharf-Team", tm.id)
	}
	atOnce := func(n int, call func(i int) (*harness.Response, error)) []*harness.Response {
		answers, errs := make([]*harness.Response, n), make([]error, n)
		var group sync.WaitGroup
		for i := range n {
			group.Go(func() { answers[i], errs[i] = call(i) })
		}
		group.Wait()
		require.Equal(t, make([]error, n), errs)
		return answers
	}

	// Fifty calls under one key have one effect.
	answers := atOnce(50, func(i int) (*harness.Response, error) {
		return replica(i).With("Idempotency-Key", "provision-1").Try(http.MethodPost, endpoints, body)
	})
	for _, answer := range answers {
		require.Equal(t, answers[0].Raw("data"), answer.RequireStatus(http.StatusCreated).Raw("data"))
	}
	require.Equal(t, 1, h.Count(t, `audit WHERE action = 'endpoint.created'`))

	// A delete through one is seen by an emit through the other.
	tm.receiver.Event(replica(1).Emit(tm.id, "a.b", `1`))
	replica(0).Delete(endpoints + "/" + answers[0].String("data.endpoint.id")).OK()
	require.Equal(t, "unmatched", tm.Get("/v1/events/"+tm.settled(replica(1).Emit(tm.id, "a.b", `2`))).String("data.event.status"))

	// Racing creates and re-enables stop at the plan's limit.
	disabled := make([]string, 10)
	for i := range disabled {
		disabled[i], _ = tm.create(object{"enabled": false})
	}
	for _, answer := range atOnce(20, func(i int) (*harness.Response, error) {
		if i < len(disabled) {
			return replica(i).Try(http.MethodPatch, endpoints+"/"+disabled[i], object{"enabled": true})
		}
		return replica(i).Try(http.MethodPost, endpoints, body)
	}) {
		if answer.Status >= http.StatusBadRequest {
			invalid(t, answer, "enabled", "limit of 3")
		}
	}
	require.Len(t, all(tm.Client, endpoints+"?health=healthy"), 3)
}
