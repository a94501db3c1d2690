package rpc

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// routingFixture has two replicas. Team "a" is in shard 0 and team "b" in shard 63.
type routingFixture struct {
	t          *testing.T
	replicas   [2]*replica
	heldShards [2]atomic.Uint64
	client     hookwharfv1.EmitServiceClient
	useBatches bool
}

func runRoutingTest(t *testing.T, test func(t *testing.T, f *routingFixture)) {
	t.Helper()
	for name, useBatches := range map[string]bool{"single": false, "batch": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &routingFixture{t: t, useBatches: useBatches}
			for i := range f.replicas {
				f.replicas[i] = startReplica(t, time.Minute, func(server *Server) {
					server.SetTeamLocator(func(team string) (int, uint64, bool) {
						shard, known := map[string]int{"a": 0, "b": 63}[team]
						return shard, f.heldShards[i].Load(), known
					})
				})
			}
			f.heldShards[0].Store(1)
			f.heldShards[1].Store(1 << 63)
			f.client = dial(t, net.DefaultResolver, f.replicas[0].address, f.replicas[1].address)
			f.waitUntilRouted("a", 0)
			test(t, f)
		})
	}
}

// emit returns the address of the replica that answered.
func (f *routingFixture) emit(team, eventType string) (string, error) {
	request := &hookwharfv1.EmitRequest{TeamId: team, Type: eventType}
	if !f.useBatches {
		response, err := f.client.Emit(withKey(f.t), request)
		return response.GetEvent().GetId(), err
	}
	response, err := f.client.EmitBatch(withKey(f.t), &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{request}})
	if err != nil {
		return "", err
	}
	return response.GetEvents()[0].GetId(), nil
}

// waitUntilRouted emits until one replica has answered 20 times in a row. No emit may fail.
func (f *routingFixture) waitUntilRouted(team string, replicaIndex int) {
	f.t.Helper()
	for streak, deadline := 0, time.Now().Add(time.Minute); streak < 20; streak++ {
		address, err := f.emit(team, "")
		require.NoError(f.t, err)
		if address != f.replicas[replicaIndex].address {
			require.True(f.t, time.Now().Before(deadline), "team %s is not routed to replica %d", team, replicaIndex)
			streak = 0
			time.Sleep(time.Millisecond)
		}
	}
}

func TestRouting_FollowsShardsAsTheyMove(t *testing.T) {
	t.Parallel()
	runRoutingTest(t, func(_ *testing.T, f *routingFixture) {
		f.waitUntilRouted("b", 1)
		f.heldShards[0].Store(1 << 63)
		f.heldShards[1].Store(1)
		f.waitUntilRouted("a", 1)
		f.waitUntilRouted("b", 0)
	})
}

func TestRouting_FallsBackWhenHolderStops(t *testing.T) {
	t.Parallel()
	runRoutingTest(t, func(_ *testing.T, f *routingFixture) {
		f.replicas[0].stopServing()
		f.waitUntilRouted("a", 1)
	})
}

func TestRouting_AvoidsStalledHolderAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	runRoutingTest(t, func(t *testing.T, f *routingFixture) {
		answeredBy := make(chan string)
		go func() {
			address, _ := f.emit("a", "wait")
			answeredBy <- address
		}()
		<-f.replicas[0].entered
		require.Eventually(t, func() bool {
			address, err := f.emit("a", "")
			return err == nil && address == f.replicas[1].address
		}, time.Minute, stallTimeout+100*time.Millisecond)
		close(f.replicas[0].release)
		require.Equal(t, f.replicas[0].address, <-answeredBy)
		f.waitUntilRouted("a", 0)
	})
}

func TestCall_ShortCallerDeadlineIsNoServiceFailure(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(withKey(t), time.Millisecond)
	defer cancel()
	_, err := hookwharfv1.NewEmitServiceClient(startReplica(t, time.Minute).server.Connect("")).Emit(ctx, &hookwharfv1.EmitRequest{Type: "hang"})
	require.Equal(t, codes.DeadlineExceeded, status.Code(err))
}
