package sender

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

func TestMain(m *testing.M) {
	// fasthttp's cleanup goroutine sleeps for up to 50 seconds and cannot be stopped.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*HostClient).connsCleaner"))
}

const waitTimeout = time.Minute

func receiveValue[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(waitTimeout):
		t.Fatal("no value arrived within waitTimeout")
	}
	return value
}

// fakeMaterializer accepts streams, on which the test sends leases and confirmations.
type fakeMaterializer struct {
	api.UnimplementedDispatchServiceServer

	t                 *testing.T
	address           string
	rejectsCredential bool
	streams           chan *fakeStream
}

type fakeStream struct {
	t            *testing.T
	stream       api.DispatchService_WorkServer
	capacities   chan *api.Capacity
	results      chan *api.Result
	end          context.CancelFunc
	firstMessage *api.WorkRequest
}

func newFakeMaterializer(t *testing.T, rejectsCredential bool) *fakeMaterializer {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d := &fakeMaterializer{t: t, address: listener.Addr().String(), rejectsCredential: rejectsCredential, streams: make(chan *fakeStream, 16)}
	server := grpc.NewServer()
	api.RegisterDispatchServiceServer(server, d)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return d
}

func (d *fakeMaterializer) Work(stream api.DispatchService_WorkServer) error {
	firstMessage, err := stream.Recv()
	if err != nil || d.rejectsCredential {
		return status.Error(codes.Unauthenticated, "wrong credential")
	}
	assert.NotEmpty(d.t, firstMessage.GetSenderId())
	ctx, end := context.WithCancel(stream.Context())
	defer end()
	p := &fakeStream{d.t, stream, make(chan *api.Capacity, 4096), make(chan *api.Result, 4096), end, firstMessage}
	_ = stream.Send(&api.WorkResponse{Stopped: true})
	d.streams <- p
	go func() {
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			if message.GetCapacity() != nil {
				p.capacities <- message.GetCapacity()
			}
			for _, result := range message.GetResults() {
				p.results <- result
			}
		}
	}()
	<-ctx.Done()
	return nil
}

func (d *fakeMaterializer) acceptStream() *fakeStream { return receiveValue(d.t, d.streams) }

func (p *fakeStream) send(message *api.WorkResponse) { require.NoError(p.t, p.stream.Send(message)) }

func (p *fakeStream) sendLeases(leases ...*api.Request) { p.send(&api.WorkResponse{Requests: leases}) }

func (p *fakeStream) receiveResult() *api.Result { return receiveValue(p.t, p.results) }

func (p *fakeStream) confirmResult(r *api.Result) {
	p.send(&api.WorkResponse{Confirmed: []*api.LeaseRef{r.GetRef()}})
}

// waitForSlots waits until the sender offers that many, and returns the bytes that come with them.
func (p *fakeStream) waitForSlots(slots int32) int64 {
	p.t.Helper()
	for {
		if capacity := receiveValue(p.t, p.capacities); capacity.GetSlots() == slots {
			return capacity.GetBytes()
		}
	}
}

func newLease(n int64, url string) *api.Request {
	return &api.Request{
		Leases:       []*api.LeaseRef{{EventId: make([]byte, 16), EndpointId: n, Generation: 1}},
		Destination:  &api.Destination{Type: "http", Url: url, Egress: api.Egress_EGRESS_OPERATOR},
		Body:         []byte("{}"),
		TimeoutNanos: int64(waitTimeout), StartByNanos: math.MaxInt64,
	}
}

// literalResolver resolves addresses to themselves, and no name.
type literalResolver struct{}

func (literalResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return []netip.Addr{addr}, nil
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type runningSender struct {
	*Sender

	logs logBuffer
	stop context.CancelFunc
	done chan struct{}
}

const testSlots, testBytes = 2048, 64 << 20

// startSender runs a sender whose operator list is loopback, and whose team list is empty.
func startSender(t *testing.T, config Config, materializers ...*fakeMaterializer) *runningSender {
	t.Helper()
	r := &runningSender{done: make(chan struct{})}
	for _, d := range materializers {
		config.Materializers = append(config.Materializers, d.address)
	}
	config.Slots, config.Bytes = cmp.Or(config.Slots, testSlots), cmp.Or(config.Bytes, testBytes)
	config.DrainTimeout = cmp.Or(config.DrainTimeout, time.Minute)
	config.DialOptions = rpc.DialOptions(insecure.NewCredentials())
	config.Resolver = literalResolver{}
	config.TeamGuard = egress.New(nil, egress.TeamSetting, literalResolver{})
	config.OperatorGuard = egress.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, egress.OperatorSetting, literalResolver{})
	config.Logger = slog.New(slog.NewTextHandler(&r.logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.Sender = New(config)
	var ctx context.Context
	ctx, r.stop = context.WithCancel(t.Context())
	go func() {
		defer close(r.done)
		assert.NoError(t, r.Run(ctx))
	}()
	t.Cleanup(func() {
		r.tracker.drained.Notify() // no confirmation follows the end of the test
		receiveValue(t, r.done)
	})
	return r
}

// receiver holds requests to /hold until it is released.
type receiver struct {
	url               string
	arrived, released chan struct{}
}

func newReceiver(t *testing.T) *receiver {
	t.Helper()
	r := &receiver{arrived: make(chan struct{}, 4096), released: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.arrived <- struct{}{}
		switch request.URL.Path {
		case "/hold":
			select {
			case <-r.released:
			case <-t.Context().Done():
			}
		case "/busy":
			w.Header().Set("Retry-After", "7")
			http.Error(w, strings.Repeat("x", 5000), http.StatusTooManyRequests)
		case "/SECRET":
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}
