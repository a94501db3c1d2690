package senders_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// connection is the server's end of a sender's stream, in a synctest bubble.
type connection struct {
	grpc.ServerStream

	incoming chan *api.WorkRequest
	outgoing chan *api.WorkResponse
	ended    chan error
	close    func()
}

func (c *connection) Context() context.Context { return context.Background() }

func (c *connection) Send(message *api.WorkResponse) error { c.outgoing <- message; return nil }

func (c *connection) Recv() (*api.WorkRequest, error) {
	if message, isOpen := <-c.incoming; isOpen {
		return message, nil
	}
	return nil, io.EOF
}

func (c *connection) writeMessage(message *api.WorkRequest) {
	c.incoming <- message
	synctest.Wait()
}

func openStream(t *testing.T, pool *senders.Pool) *connection {
	t.Helper()
	c := &connection{incoming: make(chan *api.WorkRequest), outgoing: make(chan *api.WorkResponse, 100), ended: make(chan error, 1)}
	c.close = sync.OnceFunc(func() { close(c.incoming) })
	t.Cleanup(c.close)
	go func() { c.ended <- pool.Work(c) }()
	synctest.Wait()
	return c
}

func connectSender(t *testing.T, pool *senders.Pool, slotCount int, destinationTypes ...string) *connection {
	t.Helper()
	c, capacity := openStream(t, pool), &api.Capacity{Bytes: 64 << 20}
	for range slotCount {
		capacity.Slots++
	}
	c.writeMessage(&api.WorkRequest{SenderId: "sender", ClockNanos: 1000, Capacity: capacity, DestinationTypes: destinationTypes})
	return c
}

func runWithPool(t *testing.T, test func(*testing.T, *senders.Pool)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		pool := senders.NewPool()
		pool.Handler = func(context.Context, *senders.Stream, []*api.Result) {}
		test(t, pool)
	})
}

func assignRequest(pool *senders.Pool, destinationType string, size int) (*senders.Stream, error) {
	return pool.Assign(time.Now(), &api.Request{Destination: &api.Destination{Type: destinationType}}, size, time.Now().Add(time.Second))
}

func TestAssign_ChoosesByTypeAndFreeSlotsUpToTheCapacity(t *testing.T) {
	runWithPool(t, func(t *testing.T, pool *senders.Pool) {
		small, large := connectSender(t, pool, 1, "http", "other"), connectSender(t, pool, 2, "http")
		_, err := assignRequest(pool, "unknown", 1)
		require.ErrorIs(t, err, senders.ErrUnsupportedType)
		var stream *senders.Stream
		for _, destinationType := range []string{"http", "other", "http"} {
			stream, err = assignRequest(pool, destinationType, 10)
			require.NoError(t, err)
		}
		_, err = assignRequest(pool, "http", 1)
		require.ErrorIs(t, err, senders.ErrNoCapacity)
		require.Zero(t, pool.GetCapacity().FreeSlots)

		pool.Flush()
		require.Equal(t, "other", (<-small.outgoing).GetRequests()[0].GetDestination().GetType())
		require.Len(t, (<-large.outgoing).GetRequests(), 2)
		pool.Release(stream, 10)
		require.Equal(t, schedule.SenderCapacity{Slots: 3, Bytes: 128 << 20, FreeSlots: 1, FreeBytes: 64<<20 - 10}, pool.GetCapacity())
	})
}

func TestAssign_WaitsForASenderThatHasNotListedItsTypesYet(t *testing.T) {
	runWithPool(t, func(t *testing.T, pool *senders.Pool) {
		openStream(t, pool)
		_, err := assignRequest(pool, "http", 1)
		require.ErrorIs(t, err, senders.ErrNoCapacity)
	})
}

func TestAssign_UsesTheSendersClockAndSplitsLargeMessages(t *testing.T) {
	runWithPool(t, func(t *testing.T, pool *senders.Pool) {
		c := connectSender(t, pool, 10, "http")
		time.Sleep(time.Millisecond)
		for range 3 {
			_, err := assignRequest(pool, "http", 4<<20)
			require.NoError(t, err)
		}
		pool.Flush()
		for range 3 {
			requests := (<-c.outgoing).GetRequests()
			require.Len(t, requests, 1)
			require.EqualValues(t, 1000+time.Millisecond+time.Second, requests[0].GetStartByNanos())
		}
	})
}

func TestHeartbeat_ExcludesASenderUntilItsNextMessage(t *testing.T) {
	runWithPool(t, func(t *testing.T, pool *senders.Pool) {
		c := connectSender(t, pool, 2, "http")
		stream, err := assignRequest(pool, "http", 1)
		require.NoError(t, err)
		time.Sleep(time.Minute)
		require.True(t, pool.IsUnresponsive(time.Now(), stream))
		require.Zero(t, pool.GetCapacity())
		_, err = assignRequest(pool, "http", 1)
		require.ErrorIs(t, err, senders.ErrNoCapacity)

		c.writeMessage(&api.WorkRequest{})
		require.Equal(t, 1, pool.GetCapacity().FreeSlots)
		require.JSONEq(t, `[{"id":"sender","slots":2,"in_flight":1}]`, pool.Describe())
		c.close()
		require.NoError(t, <-c.ended)
		require.Zero(t, pool.GetCapacity())
	})
}

func TestWork_AcknowledgesADrainAndWritesConfirmationsBeforeItStops(t *testing.T) {
	runWithPool(t, func(t *testing.T, pool *senders.Pool) {
		pool.Handler = func(_ context.Context, from *senders.Stream, results []*api.Result) {
			for _, result := range results {
				pool.Confirm(from, result.GetRef())
			}
		}
		c := connectSender(t, pool, 2, "http")
		c.writeMessage(&api.WorkRequest{Capacity: &api.Capacity{}})
		require.True(t, (<-c.outgoing).GetStopped())
		_, err := assignRequest(pool, "http", 1)
		require.ErrorIs(t, err, senders.ErrNoCapacity)

		c.writeMessage(&api.WorkRequest{Results: []*api.Result{{Ref: &api.LeaseRef{EndpointId: 7}}}})
		pool.Stop()
		require.ErrorContains(t, <-c.ended, "stopping")
		require.EqualValues(t, 7, (<-c.outgoing).GetConfirmed()[0].GetEndpointId())
	})
}
