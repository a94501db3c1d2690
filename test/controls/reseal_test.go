package controls_test

import (
	"crypto/rand"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestTheEncryptionKeyRotatesWhileTheServiceRuns(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	acme, receiver, service := h.Team("acme", "open"), h.Receiver(), h.Process(harness.All)
	create := func() string {
		body := fields{
			"url": receiver.URL + "/path?key=1", "headers": fields{"X-Tenant": "acme-header"},
			"auth": fields{"type": "basic", "username": "acme", "password": "acme-password"},
		}
		return acme.With("Idempotency-Key", "create-once").Post("/v1/webhooks/endpoints", body).OK().String("data.secret")
	}
	secret := create()
	verifier, err := webhook.NewStandard(secret)
	require.NoError(t, err)
	requireWorking := func() {
		t.Helper()
		request := receiver.Event(h.Admin.Emit("acme", "a.b", `1`))
		_, err := verifier.Verify(request.Header, request.Body)
		require.NoError(t, err)
		require.Equal(t, "acme-header", request.Header.Get("X-Tenant"))
		require.Equal(t, "/path?key=1", request.Path)
		require.Equal(t, secret, create())
	}
	raw := make([]byte, 32)
	rand.Read(raw)
	newKey := base64.StdEncoding.EncodeToString(raw)
	onlyNew := "HOOKWHARF_ENCRYPTION_KEYS=" + newKey
	both := onlyNew + "," + h.EncryptionKey
	reseal := func(keys string, args ...string) (string, error) {
		command := h.Command(append([]string{"reseal"}, args...)...)
		command.Env = append(command.Env, keys)
		out, err := command.CombinedOutput()
		return string(out), err
	}

	service.Env = []string{both}
	service.Restart()
	requireWorking()
	out, err := reseal(onlyNew)
	require.Error(t, err, out)
	require.Contains(t, out, "HOOKWHARF_ENCRYPTION_KEYS")
	out, err = reseal(both, "--dry-run")
	require.NoError(t, err, out)
	require.Contains(t, out, "signing secrets: 1, sets of custom headers: 1, receipts: 1, URLs: 1, sets of credentials: 1.\nKeep the older keys")

	out, err = reseal(both)
	require.NoError(t, err, out)
	require.Contains(t, out, "Resealed signing secrets: 1, sets of custom headers: 1, receipts: 1, URLs: 1, sets of credentials: 1.\nEverything is under the first key.")
	require.NotContains(t, out, newKey)
	requireWorking()

	service.Env = []string{onlyNew}
	service.Restart()
	requireWorking()
	out, err = reseal(onlyNew, "--dry-run")
	require.NoError(t, err, out)
	require.Contains(t, out, "Everything is under the first key.")
}
