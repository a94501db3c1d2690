package receiving_test

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

// printed waits for the program to print something, and returns the pattern's last group.
func printed(child *harness.Child, pattern string) (found string) {
	child.Await(func() bool {
		match := regexp.MustCompile(pattern).FindStringSubmatch(child.Logs())
		if match != nil {
			found = match[len(match)-1]
		}
		return match != nil
	}, "it prints %s", pattern)
	return found
}

func TestListenRegistersItselfAndItsSuggestionWorks(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team := h.Team("demo", "open")
	for profile, args := range map[string][]string{"standard": {"--team", "demo", "--type", "order.*"}, "chorus": {"--chorus"}} {
		listener := harness.Background(t, h.Command(append([]string{"listen"}, args...)...))
		paste := exec.CommandContext(t.Context(), "sh", "-c", printed(listener, `(?m)^  (.* emit .*)\n`))
		paste.Env = h.Command().Env
		out, err := paste.CombinedOutput()
		require.NoError(t, err, string(out))
		printed(listener, `verified \(`+profile+`\), answered 200\n  \{`)
		listener.Stop()
	}
	require.Empty(t, team.Get("/v1/webhooks/endpoints").OK().List("data"))
	require.Empty(t, h.Admin.Get("/admin/webhooks").OK().List("data"))
}

func TestListenWithASecretNeedsNoServiceAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	listener := harness.Background(t, harness.Command(t, nil, "listen", "--addr", "127.0.0.1:0", "--secret", webhook.NewSecret()))
	response, err := http.Post(printed(listener, `Listening at (\S+/)\.`), "text/plain", strings.NewReader("é\x1b[2J\r\u202e"))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusBadRequest, response.StatusCode)
	require.Equal(t, `é\x1b[2J\r\u202e`, printed(listener, `REFUSED: .* no webhook-id header.*\n  (.*)\n`))
}

func TestDemoShowsADeliveryARetryAndAReplay(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	team := h.Team("demo", "open")
	out, err := h.Run("demo", "--team", "demo")
	require.NoError(t, err, out)
	require.Regexp(t, `1 +false +delivered +200\n.* 1 +false +failed +500\n.* 2 +false +delivered +200\n.* 1 +true +delivered +200\n`, out)
	require.Empty(t, team.Get("/v1/webhooks/endpoints").OK().List("data"))
}
