// Package operations_test runs the service as an operator would: starting, stopping, securing, watching and restoring it.
package operations_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

// refusal runs the program, requires that it fails, and returns what it said.
func refusal(t *testing.T, env []string, args ...string) string {
	t.Helper()
	child := harness.Background(t, harness.Command(t, env, args...))
	require.Error(t, child.Wait())
	return child.Logs()
}

func credentials(t *testing.T) []string {
	t.Helper()
	out, err := harness.Command(t, nil, "credentials").Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}

func TestServeWithoutCredentialsSaysHowToMakeThem(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"all", "registration", "materializer", "sender"} {
		require.Contains(t, refusal(t, nil, "serve", role), "`hookwharf credentials` makes one", role)
	}
}

func TestServeOnAnEmptyDatabaseAsksForMigrate(t *testing.T) {
	t.Parallel()
	env := append(credentials(t), "HOOKWHARF_DATABASE_URL="+testdb.Empty(t).URL)
	require.Contains(t, refusal(t, env, "serve", "all"), "run `hookwharf migrate`")
}

func TestABadDatabaseURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	_, host, _ := strings.Cut(testdb.Empty(t).URL, "@")
	for url, want := range map[string]string{
		"postgres://app:hunter2-SECRET@127.0.0.1:port/app": "the database URL is not valid",
		"postgres://app:hunter2-SECRET@" + host:            "password authentication failed",
	} {
		for _, args := range [][]string{{"migrate"}, {"serve", "all"}} {
			said := refusal(t, append(credentials(t), "HOOKWHARF_DATABASE_URL="+url), args...)
			require.Contains(t, said, want)
			require.NotContains(t, said, "SECRET")
		}
	}
}

func TestAWrongEncryptionKeyStopsStartUp(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	process := h.Process(harness.All)
	process.Stop()

	other := credentials(t)[1]
	require.True(t, strings.HasPrefix(other, "HOOKWHARF_ENCRYPTION_KEYS="))
	process.Env = []string{other}
	process.Spawn()
	require.Error(t, process.Wait())
	require.Contains(t, process.Logs(), "HOOKWHARF_ENCRYPTION_KEYS lacks the key")

	process.Env = []string{other + "," + h.EncryptionKey}
	process.Start()
}

func TestHealthAndReflectionNeedNoKey(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	health, err := healthv1.NewHealthClient(h.Conn).Check(t.Context(), &healthv1.HealthCheckRequest{Service: "hookwharf.v1.AccountService"})
	require.NoError(t, err)
	require.Equal(t, healthv1.HealthCheckResponse_SERVING, health.GetStatus())

	stream, err := reflectionv1.NewServerReflectionClient(h.Conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionv1.ServerReflectionRequest{
		MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{},
	}))
	answer, err := stream.Recv()
	require.NoError(t, err)
	require.Contains(t, answer.String(), "hookwharf.v1.AccountService")
}

func TestTextThatPostgreSQLRefusesIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]harness.Option{"one process": harness.AllInOne(), "split": harness.Split()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.Start(t, layout)
			require.Contains(t, h.Admin.Put("/admin/teams/acme", `{"name": "a\u0000b"}`).RequireStatus(http.StatusBadRequest).Raw("error.details"), "name")
			require.Contains(t, h.Admin.Get("/admin/teams/a%00b").RequireStatus(http.StatusBadRequest).Raw("error.details"), "team_id")
			h.Admin.Get("/admin/teams/a%ffb").RequireStatus(http.StatusBadRequest)
			refused := h.Admin.Post("/v1/events/batch", `{"events": [{"team_id": "a", "type": "b.c", "data": 1}, {"tags": ["\u0000"]}]}`)
			require.Contains(t, refused.Refused(http.StatusUnprocessableEntity, "validation_failed").Raw("error.details"), "events[1].tags")
		})
	}
}
