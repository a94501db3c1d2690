package isolation_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hookwharf/hookwharf/test/harness"
)

func newJSONString(size int) string { return `"` + strings.Repeat("x", size) + `"` }

func TestGateway_AnnouncedBodiesDoNotBlockEmits(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("quiet", "open")
	for i := range 520 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(h.URL, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		token := []string{"hwk_bad" + strconv.Itoa(i), h.AdminKey}[i%2]
		_, err = fmt.Fprintf(conn, "POST /v1/events HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n"+
			"Expect: 100-continue\r\n\r\n", token, 4<<20)
		require.NoError(t, err)
		// The gateway has now either refused the request or begun to wait for its body.
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		require.Regexp(t, " (100|401) ", line)
	}
	h.Admin.Emit("quiet", "invoice.paid", newJSONString(20_000))
	h.Admin.Emit("quiet", "invoice.paid", newJSONString(1_000_000))
}

func TestGateway_StaysWithinMemoryLimitWithFrozenMaterializer(t *testing.T) {
	t.Parallel()
	const chartLimit = 512 << 20
	h := harness.Prepare(t, harness.Split())
	gateway, materializer := h.Process(harness.Gateway), h.Process(harness.Materializer)
	// No GOMEMLIMIT: the budget alone must suffice. The short timeout makes requests end and others take their memory.
	gateway.Env = []string{"HOOKWHARF_REQUEST_TIMEOUT=1s"}
	h.Launch()
	require.NoError(t, unix.Prlimit(gateway.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: 3 * chartLimit, Max: 3 * chartLimit}, nil))

	event := `{"team_id":"noisy","type":"invoice.paid","data":` + newJSONString(1_000_000) + `}`
	batch := []byte(`{"events":[` + strings.Repeat(event+",", 3) + event + `]}`)
	// This caches the key, which a frozen materializer could not check. There is no such team.
	harness.WaitUntil(t, func() bool { return h.Admin.Post("/v1/events/batch", batch).Status == http.StatusUnprocessableEntity })

	materializer.Signal(syscall.SIGSTOP)
	var clients sync.WaitGroup
	for range 60 {
		clients.Go(func() {
			assert.Equal(t, http.StatusServiceUnavailable, h.Admin.Post("/v1/events/batch", batch).Status)
		})
	}
	clients.Wait()
	materializer.Signal(syscall.SIGCONT)

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", gateway.PID()))
	require.NoError(t, err)
	peakKiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	t.Logf("the gateway's peak is %d MiB", peakKiB>>10)
	require.Less(t, peakKiB<<10, chartLimit*2/3)
}
