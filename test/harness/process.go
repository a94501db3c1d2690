package harness

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// Process is one `hookwharf serve`. It keeps its addresses and its log over restarts. One goroutine at a time may start
// or stop it.
type Process struct {
	// Child is the latest run.
	*Child
	Role string
	// URL is the HTTP address, as http://host:port. GRPC is host:port, and empty on a sender or a gateway.
	URL, GRPC string
	// MetricsURL is where /metrics is served: at an address of its own, if the process serves the API.
	MetricsURL string
	// Env is added at the next start, and replaces the installation's.
	Env []string

	h   *Harness
	log output
}

// Plan adds a process without starting it. Those that start later know its address.
func (h *Harness) Plan(role string, env ...string) *Process {
	h.t.Helper()
	p := &Process{Role: role, URL: "http://" + FreeAddress(h.t), Env: env, h: h}
	if p.MetricsURL = p.URL; role == All || role == Gateway {
		p.MetricsURL = "http://" + FreeAddress(h.t)
	}
	if role != Sender && role != Gateway {
		p.GRPC = FreeAddress(h.t)
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.processes = append(h.processes, p)
	return p
}

// Add starts one more process.
func (h *Harness) Add(role string, env ...string) *Process {
	h.t.Helper()
	p := h.Plan(role, env...)
	p.Start()
	return p
}

// Spawn starts the process, and does not wait for it.
func (p *Process) Spawn() {
	p.h.t.Helper()
	require.False(p.h.t, p.Running(), "the %s is running already", p.Role)
	env := append(p.h.environment(p.Role), "HOOKWHARF_HTTP="+strings.TrimPrefix(p.URL, "http://"), "HOOKWHARF_GRPC="+p.GRPC)
	if p.MetricsURL != p.URL {
		env = append([]string{"HOOKWHARF_METRICS=" + strings.TrimPrefix(p.MetricsURL, "http://")}, env...) // a test's own value wins
	}
	p.Child = spawn(p.h.t, p.h.newCommand(append(env, p.Env...), "serve", p.Role), &p.log)
}

// Start is Spawn and AwaitReady.
func (p *Process) Start() {
	p.h.t.Helper()
	p.Spawn()
	p.AwaitReady()
}

// Restart is Stop and Start.
func (p *Process) Restart() {
	p.h.t.Helper()
	p.Stop()
	p.Start()
}

// AwaitReady waits for /readyz.
func (p *Process) AwaitReady() {
	p.h.t.Helper()
	p.Await(p.Ready, "the %s is ready", p.Role)
}

// Ready asks /readyz.
func (p *Process) Ready() bool {
	status, _ := Probe(p.URL + "/readyz")
	return status == http.StatusOK
}

// Logs is what every run has written.
func (p *Process) Logs() string { return p.log.String() }

// Probe gets a page that needs no key. The status is 0 if there was no answer.
func Probe(url string) (status int, body string) {
	response, err := (&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// Dial makes a gRPC connection to this process alone. It finds the process again soon after a restart.
func (p *Process) Dial() *grpc.ClientConn {
	p.h.t.Helper()
	conn, err := grpc.NewClient(p.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: WaitTimeout,
		}))
	require.NoError(p.h.t, err)
	p.h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Context carries a credential, and any more metadata as names and values, to gRPC calls. It ends with the test.
func (h *Harness) Context(token string, pairs ...string) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, append([]string{"authorization", "Bearer " + token}, pairs...)...)
}

// routed sends each call to the service that has it.
type routed struct{ registration, materializer *grpc.ClientConn }

func (r routed) choose(method string) *grpc.ClientConn {
	if strings.HasPrefix(method, "/hookwharf.v1.EmitService/") || strings.HasPrefix(method, "/hookwharf.internal.v1.DispatchService/") {
		return r.materializer
	}
	return r.registration
}

func (r routed) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return r.choose(method).Invoke(ctx, method, request, reply, options...)
}

func (r routed) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return r.choose(method).NewStream(ctx, desc, method, options...)
}
