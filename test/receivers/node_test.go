package receivers_test

import (
	"net"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestNode_FailsNoAttempt(t *testing.T) {
	t.Parallel()
	const eventCount = 100
	directory, authority := t.TempDir(), testcert.NewAuthority(t)
	certificate := authority.Issue(t, "localhost")
	certFile, keyFile := writeFile(t, directory, "server.crt", certificate.CertPEM), writeFile(t, directory, "server.key", certificate.KeyPEM)
	h := harness.Start(t, harness.Env("HOOKWHARF_EGRESS_CA_FILE="+writeFile(t, directory, "authority.crt", authority.CertPEM)))
	for mode, test := range map[string]struct{ scheme, preview string }{
		"http": {"http", "HTTP/1.1"}, "https": {"https", "HTTP/1.1"}, "http2": {"https", "HTTP/2.0"}, "renegotiation": {"https", "renegotiated"},
	} {
		t.Run(mode, func(t *testing.T) {
			address := harness.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			server := harness.Background(t, exec.Command(harness.Tool(t, "node"), "testdata/server.js", mode, port, certFile, keyFile))
			server.Await(func() bool { return harness.Listening(address) }, "Node.js listens")

			team := newSubscriber(t, h, mode, object{"url": test.scheme + "://" + address})
			team.emitEvents(eventCount, object{})
			for _, attempt := range team.requireNoFailedAttempt(eventCount) {
				require.Equal(t, test.preview, attempt.String("response_preview"))
			}
		})
	}
}
