package chab_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

type hostAnswer struct {
	Error struct{ Code string }
	Data  struct {
		Hello     string
		Operation struct {
			ID        string
			ResultURL string `json:"result_url"`
		}
	}
}

// callHost posts a body, or gets when there is none. The harness's client would hold the host to Hookwharf's OpenAPI.
func callHost(t *testing.T, url string, body object, status int) (answer hostAnswer) {
	t.Helper()
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	text, err := json.Marshal(body)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(text))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, status, response.StatusCode)
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer
}

func TestTheExampleHostTakesTheSpecificationsRequest(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "echo")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./docs/examples/echo")
	build.Dir = harness.Root(t)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	h := harness.Start(t)
	start := func(args ...string) string {
		address := harness.FreeAddress(t)
		command := exec.CommandContext(t.Context(), program, append(args, "-listen", address)...)
		command.Env = []string{"HOOKWHARF_URL=" + h.URL, "HOOKWHARF_ADMIN_KEY=" + h.AdminKey}
		harness.Background(t, command).Await(func() bool { return harness.Listening(address) }, "the host listens")
		return "http://" + address
	}
	const secret = "replace-with-a-long-random-secret"
	receiver := h.Receiver()
	request := object{
		"simulate_async": true, "callback_url": receiver.URL + "/chab-callback", "callback_secret": secret,
		"callback_events": []string{succeeded}, "callback_notify_on_expiration": true, "data": object{"hello": "world"},
	}

	promotional := start("-promotional")
	refusal := callHost(t, promotional+"/v1/examples/echo", request, http.StatusUnprocessableEntity)
	require.Equal(t, "validation_failed", refusal.Error.Code)
	require.Zero(t, h.Count(t, "secrets")+h.Count(t, "events"))
	polled := callHost(t, promotional+"/v1/examples/echo", object{"data": request["data"]}, http.StatusOK)
	require.Equal(t, "world", callHost(t, promotional+polled.Data.Operation.ResultURL, nil, http.StatusOK).Data.Hello)

	id := callHost(t, start("-keep", "1ms")+"/v1/examples/echo", request, http.StatusAccepted).Data.Operation.ID
	data := map[string]json.RawMessage{}
	for _, callback := range receiver.Wait(2) {
		requireSigned(t, callback, secret, "1")
		data[open(t, callback).Type] = open(t, callback).Data
	}
	require.Contains(t, data, "operation.expired")
	require.JSONEq(t, `{"operation": {"id": "`+id+`", "status": "succeeded", "operation_key": "examples.echo", "family": "examples",
		"result_available": true, "result_url": "/v1/operations/`+id+`/result", "public_error_code": null, "warnings": [],
		"diagnostic_reference": null}, "settlement": null}`, string(data[succeeded]))
}
