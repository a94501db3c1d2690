package engine_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/internal/api"
)

// fakeSender speaks the dispatch protocol and makes no HTTP request.
type fakeSender struct {
	t         *testing.T
	stream    api.DispatchService_WorkClient
	messages  chan *api.WorkResponse
	sendMutex sync.Mutex

	leases    []*api.Request // not yet taken
	confirmed int
	largest   int // message, in bytes
}

// startWithoutSender leaves the sending to fake senders.
func startWithoutSender(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	h := harness.Prepare(t, harness.Split())
	for _, role := range []string{harness.Registration, harness.Materializer, harness.Gateway} {
		h.Process(role).Start()
	}
	return newFixture(t, h)
}

func (f *fixture) connectFakeSender(materializer *harness.Process, slots int32) *fakeSender {
	f.t.Helper()
	ctx := f.Context(f.ServiceToken)
	stream, err := api.NewDispatchServiceClient(materializer.Dial()).Work(ctx)
	require.NoError(f.t, err)
	s := &fakeSender{t: f.t, stream: stream, messages: make(chan *api.WorkResponse, 1024)}
	go func() {
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			s.messages <- message
		}
	}()
	s.send(&api.WorkRequest{SenderId: "fake", DestinationTypes: []string{"http"}, Capacity: &api.Capacity{Slots: slots, Bytes: 64 << 20}})
	return s
}

// connectToTwoReplicas adds a materializer, and returns a sender to the one that holds acme and a sender to the other.
func (f *fixture) connectToTwoReplicas() (holder, other *fakeSender) {
	f.t.Helper()
	f.waitForShardHolders(1)
	first, second := f.connectFakeSender(f.Process(harness.Materializer), 8), f.connectFakeSender(f.Add(harness.Materializer), 8)
	f.waitForShardHolders(2)
	if f.isHeldByFirstReplica("acme") {
		return first, second
	}
	return second, first
}

func (s *fakeSender) send(request *api.WorkRequest) { require.NoError(s.t, s.trySend(request)) }

func (s *fakeSender) trySend(request *api.WorkRequest) error {
	s.sendMutex.Lock()
	defer s.sendMutex.Unlock()
	return s.stream.Send(request)
}

// startHeartbeats keeps the sender responsive until its stream ends.
func (s *fakeSender) startHeartbeats() {
	go func() {
		for s.trySend(&api.WorkRequest{}) == nil {
			time.Sleep(200 * time.Millisecond)
		}
	}()
}

func (s *fakeSender) waitUntil(condition func() bool, description string) {
	s.t.Helper()
	for deadline := time.After(harness.WaitTimeout); !condition(); {
		select {
		case message := <-s.messages:
			s.leases, s.confirmed = append(s.leases, message.GetRequests()...), s.confirmed+len(message.GetConfirmed())
			s.largest = max(s.largest, proto.Size(message))
		case <-time.After(time.Second):
			s.send(&api.WorkRequest{})
		case <-deadline:
			require.FailNow(s.t, "timed out waiting for the materializer", description)
		}
	}
}

func (s *fakeSender) takeLeases(n int) (leases []*api.Request) {
	s.t.Helper()
	s.waitUntil(func() bool { return len(s.leases) >= n }, fmt.Sprint(n, " leases"))
	leases, s.leases = s.leases[:n], s.leases[n:]
	return leases
}

func (s *fakeSender) takeLease() *api.Request { s.t.Helper(); return s.takeLeases(1)[0] }

// reportResults returns once the results are confirmed.
func (s *fakeSender) reportResults(results ...*api.Result) {
	s.t.Helper()
	all := s.confirmed + len(results)
	s.send(&api.WorkRequest{Results: results})
	s.waitUntil(func() bool { return s.confirmed >= all }, "a confirmation")
}

// newResult classifies an HTTP status as the HTTP transport does. Status 0 is a timeout.
func newResult(request *api.Request, status int32) *api.Result {
	result := &api.Result{Ref: request.GetLeases()[0], Status: status, ErrorCode: "http_error", OutcomeClass: api.OutcomeClass_OUTCOME_CLASS_PERMANENT}
	result.Overloaded = slices.Contains([]int32{0, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusGatewayTimeout}, status)
	switch {
	case status == 0:
		result.OutcomeClass, result.ErrorCode = api.OutcomeClass_OUTCOME_CLASS_RETRYABLE, "timeout"
	case status/100 == 2:
		result.OutcomeClass, result.ErrorCode = api.OutcomeClass_OUTCOME_CLASS_SUCCESS, ""
	case status == http.StatusTooManyRequests:
		result.OutcomeClass = api.OutcomeClass_OUTCOME_CLASS_THROTTLED
	case status/100 == 5:
		result.OutcomeClass = api.OutcomeClass_OUTCOME_CLASS_RETRYABLE
	}
	return result
}

func (s *fakeSender) reportStatus(status int32, leases ...*api.Request) {
	s.t.Helper()
	var results []*api.Result
	for _, lease := range leases {
		results = append(results, newResult(lease, status))
	}
	s.reportResults(results...)
}

// isHeldByFirstReplica reports whether the oldest materializer holds team. The empty team is Chorus's.
func (f *fixture) isHeldByFirstReplica(team string) bool {
	f.t.Helper()
	return queryValue[bool](f, `SELECT s.holder = (SELECT min(id) FROM hookwharf.replicas) FROM hookwharf.shards s
		JOIN hookwharf.teams t ON s.shard = hookwharf.shard_of(t.id) WHERE t.public_id = $1`, cmp.Or(team, "_chorus"))
}

// connectEmitsTo sends the fixture's gRPC emits to materializer.
func (f *fixture) connectEmitsTo(materializer *harness.Process) {
	f.grpc = hookwharfv1.NewEmitServiceClient(materializer.Dial())
}
