package sender

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/services/internal/api"
)

// simulation drives a leaseTracker as materializers would, without I/O.
type simulation struct {
	*leaseTracker

	leaseCount int64
	requests   map[*streamState][]*api.Request
}

var simulatedBody = make([]byte, 1<<20)

func newSimulation(limit resources, streamCount int) *simulation {
	s := &simulation{leaseTracker: newLeaseTracker(limit), requests: map[*streamState][]*api.Request{}}
	for range streamCount {
		s.addStream()
	}
	s.announceAll()
	return s
}

func (s *simulation) announceAll() {
	for range 2 { // an increase follows the announcement of a decrease
		for _, stream := range s.streams {
			s.takeOutgoing(stream)
		}
	}
}

// grantLeases leases up to maxCount requests, and leaves 1/32 of the announced slots and 1/4 of the bytes free.
func (s *simulation) grantLeases(stream *streamState, maxCount, bodyBytes int64) {
	capacity := stream.announced
	count := min(maxCount, capacity.slots-capacity.slots/32-stream.usage.slots, (capacity.bytes*3/4-stream.usage.bytes)/bodyBytes)
	message := &api.WorkResponse{}
	for range count {
		s.leaseCount++
		message.Requests = append(message.Requests, &api.Request{Leases: []*api.LeaseRef{{EndpointId: s.leaseCount}}, Body: simulatedBody[:bodyBytes]})
	}
	s.requests[stream] = append(s.requests[stream], message.GetRequests()...)
	s.recordMessage(stream, message)
}

func (s *simulation) confirmAll(stream *streamState) {
	message := &api.WorkResponse{}
	for _, request := range s.requests[stream] {
		pending := make([]pendingResult, 1)
		pending[0].result.Ref = request.GetLeases()[0]
		s.addResults(stream, pending, int64(len(request.GetBody())), time.Now())
		message.Confirmed = append(message.Confirmed, request.GetLeases()...)
	}
	delete(s.requests, stream)
	s.recordMessage(stream, message)
}

// runBacklog lets the given streams lease all that they may, in several rounds.
func (s *simulation) runBacklog(bodyBytes int64, streams ...*streamState) {
	for range 10 {
		for _, stream := range streams {
			s.confirmAll(stream)
			s.announceAll()
			s.grantLeases(stream, testSlots, bodyBytes)
			s.announceAll()
		}
		s.startDemandWindow()
	}
}

func TestCapacity_FollowsDemand(t *testing.T) {
	t.Parallel()
	for _, streamCount := range []int{2, 3, 8} {
		for _, bodyBytes := range []int64{200, 100 << 10} {
			s := newSimulation(resources{testSlots, testBytes}, streamCount)
			requireShare := func(stream *streamState, percent int64) {
				t.Helper()
				require.GreaterOrEqual(t, stream.announced.slots, testSlots*percent/100)
				require.GreaterOrEqual(t, stream.announced.bytes, testBytes*percent/100)
			}
			first, second := s.streams[0], s.streams[1]
			s.runBacklog(bodyBytes, first)
			requireShare(first, 97)
			require.GreaterOrEqual(t, second.announced.slots, int64(5))

			s.runBacklog(bodyBytes, first, second)
			requireShare(first, 40)
			requireShare(second, 40)

			s.confirmAll(first)
			s.runBacklog(bodyBytes, second)
			requireShare(second, 97)
		}
	}
}

func TestCapacity_GrowsWithoutWaitingForDemandWindow(t *testing.T) {
	t.Parallel()
	s := newSimulation(resources{testSlots, testBytes}, 2)
	s.grantLeases(s.streams[0], 2, 1000)
	s.announceAll()
	for range 3 {
		s.grantLeases(s.streams[1], testSlots, 1000)
		s.announceAll()
	}
	require.GreaterOrEqual(t, s.streams[1].usage.slots, int64(testSlots*9/10))
}

func TestCapacity_NeverExceedsLimit(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		limit := resources{rapid.Int64Range(5, 200).Draw(t, "slots"), rapid.Int64Range(5, 10_000).Draw(t, "bytes")}
		s := newSimulation(limit, 1)
		drawStream := func(t *rapid.T) *streamState { return rapid.SampledFrom(s.streams).Draw(t, "stream") }
		t.Repeat(map[string]func(*rapid.T){
			"add stream": func(*rapid.T) {
				if len(s.streams) < 5 {
					s.addStream()
				}
			},
			"lease": func(t *rapid.T) {
				s.grantLeases(drawStream(t), rapid.Int64Range(1, 200).Draw(t, "count"), rapid.Int64Range(1, 100).Draw(t, "bodyBytes"))
			},
			"confirm":      func(t *rapid.T) { s.confirmAll(drawStream(t)) },
			"start window": func(*rapid.T) { s.startDemandWindow() },
			"announce": func(t *rapid.T) {
				if capacity, _ := s.takeOutgoing(drawStream(t)); capacity != nil {
					require.Positive(t, capacity.GetSlots(), "zero slots announce a drain")
				}
			},
			"": func(t *rapid.T) {
				var committed resources
				for _, stream := range s.streams {
					committed.add(maxResources(stream.usage, stream.announced))
				}
				require.Equal(t, limit, maxResources(limit, committed))
			},
		})
		for _, stream := range s.streams {
			s.confirmAll(stream)
		}
		s.announceAll()
		for _, stream := range s.streams {
			require.Positive(t, stream.announced.slots)
		}
	})
}
