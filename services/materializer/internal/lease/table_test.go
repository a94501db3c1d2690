package lease_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

const slotCount, epoch = 256, 1

// fixture is a table with one configured endpoint. It runs in a synctest bubble, so time.Sleep moves both clocks.
type fixture struct {
	*lease.Table

	t          *testing.T
	pool       *enginetest.Senders
	entry      *endpointcache.Entry
	leaseCount int
}

var assignment = shard.Assignment{ReplicaID: 1, Shards: enginetest.AllShards, Epoch: epoch}

func runWithTable(t *testing.T, limits schedule.Limits, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, pool: enginetest.NewSenders(slotCount), entry: enginetest.NewEntry(1, 1)}
		f.Table = lease.NewTable(f.pool, time.Now)
		f.loadLeases(assignment)
		enginetest.ConfigureEndpoint(f.Table, f.entry, limits)
		test(t, f)
	})
}

func (f *fixture) loadLeases(assignment shard.Assignment, leases ...queue.Lease) {
	require.NoError(f.t, f.Load(assignment, func() ([]queue.Lease, error) { return leases, nil }))
}

func (f *fixture) newStoredLease() queue.Lease {
	f.leaseCount++
	key := queue.LeaseKey{Delivery: ids.Delivery{Event: ids.Event{byte(f.leaseCount), byte(f.leaseCount >> 8)}, Endpoint: 1}, Generation: 1}
	return queue.Lease{LeaseKey: key, TeamID: 1, Attempt: 1, Size: 10, LeasedAt: time.Now(), ExpiresAt: time.Now().Add(time.Minute)}
}

// activateLeases requests count reservations, and returns a lease for each granted one.
func (f *fixture) activateLeases(count int) (leases []*lease.Lease) {
	reservations := slices.Repeat([]lease.Reservation{{EndpointID: 1, Size: 10}}, count)
	f.Reserve(epoch, reservations)
	for _, r := range reservations {
		if r.Granted {
			leases = append(leases, &lease.Lease{Lease: f.newStoredLease(), Entry: f.entry, RequestedAt: time.Now()})
		}
	}
	f.Activate(leases, nil)
	return leases
}

func (f *fixture) dispatchLeases(count int) []*lease.Lease {
	leases := f.activateLeases(count)
	enginetest.DispatchLeases(f.Table, leases)
	return leases
}

func (f *fixture) reportSuccess(leases ...*lease.Lease) {
	for _, l := range leases {
		f.HandleReports(f.t.Context(), f.pool.GetStream(), []*api.Result{enginetest.NewReport(l, 200)})
	}
}

// settleResults removes and returns the results that wait for the settler.
func (f *fixture) settleResults() []*lease.Result {
	results, _ := f.Results.TakeWithin(f.t.Context(), 0)
	for _, r := range results {
		f.RemoveSettled([]lease.Settled{{Result: r}})
	}
	return results
}

// requireIdle checks that the sender and the schedule count no request.
func (f *fixture) requireIdle() {
	f.t.Helper()
	require.Equal(f.t, enginetest.NewSenders(slotCount).GetCapacity(), f.pool.GetCapacity())
	f.UpdateSchedule(func(now time.Time, s *schedule.Schedule) {
		require.Equal(f.t, []int64{1}, s.Evict(now.Add(time.Hour), now.Add(time.Hour)))
	})
}

func TestHandleReports_FreesTheEndpointAtOnceAndTheSenderAfterTheCommit(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 2}, func(t *testing.T, f *fixture) {
		leases := f.dispatchLeases(5)
		require.Len(t, f.pool.GetState().Requests, 2)
		capacity := f.pool.GetCapacity()
		require.Equal(t, 2000, capacity.Bytes-capacity.FreeBytes, "the rendered size counts, not the payload's")

		f.reportSuccess(leases[0], leases[0], leases[1])
		require.Equal(t, capacity, f.pool.GetCapacity())
		require.Empty(t, f.pool.GetState().Confirmed)
		next := f.dispatchLeases(5)
		require.Len(t, next, 2, "a duplicate report frees no second slot")

		f.reportSuccess(next...)
		require.Len(t, f.settleResults(), 5)
		require.Len(t, f.pool.GetState().Confirmed, 5)
		f.requireIdle()
	})
}

func TestReserve_NeedsTheLoadedEpochAndCanBeCancelled(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 1}, func(t *testing.T, f *fixture) {
		reservations := []lease.Reservation{{EndpointID: 1, Size: 10}}
		f.Reserve(epoch+1, reservations)
		require.False(t, reservations[0].Granted)
		f.Reserve(epoch, reservations)
		require.Empty(t, f.activateLeases(1))
		f.CancelReservations(reservations)
		f.requireIdle()
	})
}

func TestDispatch_FinishesBlockedAndUnrenderedLeasesWithoutASender(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 4}, func(t *testing.T, f *fixture) {
		leases := f.activateLeases(2)
		f.Dispatch([]lease.Rendered{{Lease: leases[0], BlockedCode: "code", BlockedDetail: "detail"}, {Lease: leases[1]}})
		require.Equal(t, []*lease.Result{
			{Key: leases[0].LeaseKey, Lease: leases[0], Unsent: true, BlockedCode: "code", BlockedDetail: "detail"},
			{Key: leases[1].LeaseKey, Lease: leases[1], Unsent: true},
		}, f.settleResults())
		f.requireIdle()
	})
}

func TestDispatch_HoldsPrefetchedRequestsAtTheLimitUntilTheirTimeout(t *testing.T) {
	const limit = 64
	runWithTable(t, schedule.Limits{MaxConcurrency: limit, Prefetch: true}, func(t *testing.T, f *fixture) {
		for range limit {
			f.reportSuccess(f.dispatchLeases(1)...)
			f.settleResults()
		}
		leases := f.dispatchLeases(limit + 3)
		require.Len(t, leases, limit+3)
		require.Len(t, f.pool.GetState().Requests, 2*limit)
		f.reportSuccess(leases[0])
		require.Len(t, f.pool.GetState().Requests, 2*limit+1)
		f.settleResults()

		time.Sleep(endpointcache.LeaseGrace / 2)
		f.ExpireLeases()
		results := f.settleResults()
		require.Len(t, results, 2)
		require.True(t, results[0].Unsent && results[1].Unsent)
		f.reportSuccess(leases[1 : limit+1]...)
		f.settleResults()
		require.Len(t, f.pool.GetState().Requests, 2*limit+1)
		f.requireIdle()
	})
}

func TestDispatch_WaitsForCapacityButNotForAnUnsupportedType(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 4}, func(t *testing.T, f *fixture) {
		f.pool.Update(func(s *enginetest.SenderState) { s.AssignErr = senders.ErrNoCapacity })
		leases := f.dispatchLeases(1)
		require.Empty(t, f.settleResults())
		f.pool.Update(func(s *enginetest.SenderState) { s.AssignErr = nil })
		f.HandleReports(t.Context(), f.pool.GetStream(), nil)
		require.Len(t, f.pool.GetState().Requests, 1)
		f.reportSuccess(leases...)
		f.settleResults()

		f.pool.Update(func(s *enginetest.SenderState) { s.AssignErr = senders.ErrUnsupportedType })
		f.dispatchLeases(1)
		result := f.settleResults()[0]
		require.True(t, result.Unsent)
		require.Equal(t, delivery.LocalFault, result.Outcome.Class)
		require.Empty(t, f.activateLeases(1), "the endpoint backs off")
		f.requireIdle()
	})
}

func TestExpireLeases_OrphansAndThenExpiresTheLeasesOfAnUnresponsiveSender(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 6}, func(t *testing.T, f *fixture) {
		require.Len(t, f.dispatchLeases(10), 4)
		f.pool.Update(func(s *enginetest.SenderState) { s.IsUnresponsive = true })
		f.ExpireLeases()
		require.Empty(t, f.settleResults())
		require.Len(t, f.dispatchLeases(10), 2)

		time.Sleep(time.Minute)
		f.ExpireLeases()
		f.ExpireLeases()
		results := f.settleResults()
		require.Len(t, results, 6)
		for _, r := range results {
			require.True(t, r.Outcome.Lost())
		}
		f.requireIdle()
	})
}

func TestLoad_CountsAForeignLeaseOnceUntilItIsSettledOrHandedOver(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 2}, func(t *testing.T, f *fixture) {
		first, second := f.newStoredLease(), f.newStoredLease()
		first.OrderingKey = "1/key"
		f.loadLeases(assignment, first, second)
		f.loadLeases(assignment, first, second)
		require.Empty(t, f.activateLeases(1))
		require.Empty(t, f.Plan(10).Grants)

		f.ApplyNotifications([]queue.Notification{{LeaseKey: first.LeaseKey, TeamID: 1, Settled: true}})
		require.Equal(t, []string{"1/key"}, f.TakeOrderingKeys(10))
		grant := f.Plan(10).Grants[0]
		require.Equal(t, 1, grant.Slots)
		f.CompleteClaims([]lease.Claim{{Grant: grant, NextDueAt: schedule.Never}})

		f.loadLeases(shard.Assignment{ReplicaID: 1, Epoch: epoch + 1})
		require.Empty(t, f.Plan(10).Grants)
		f.requireIdle()
	})
}

func TestLoad_IgnoresALeaseThatIsSettledDuringTheRead(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 1}, func(t *testing.T, f *fixture) {
		l := f.dispatchLeases(1)[0]
		require.NoError(t, f.Load(assignment, func() ([]queue.Lease, error) {
			f.reportSuccess(l)
			f.settleResults()
			return []queue.Lease{l.Lease}, nil
		}))
		f.requireIdle()
	})
}

func TestActivate_ReplacesTheSameLeaseFromAConcurrentLoad(t *testing.T) {
	runWithTable(t, schedule.Limits{MaxConcurrency: 4}, func(_ *testing.T, f *fixture) {
		f.Reserve(epoch, []lease.Reservation{{EndpointID: 1, Size: 10}})
		leases := []*lease.Lease{{Lease: f.newStoredLease(), Entry: f.entry}}
		f.loadLeases(assignment, leases[0].Lease)
		f.Activate(leases, nil)
		enginetest.DispatchLeases(f.Table, leases)
		f.reportSuccess(leases...)
		f.settleResults()
		f.requireIdle()
	})
}

func TestAwaitAdmission_IsImmediateWhenIdleAndBoundedWhenSaturated(t *testing.T) {
	const limit = 32
	runWithTable(t, schedule.Limits{MaxConcurrency: limit, Prefetch: true}, func(t *testing.T, f *fixture) {
		startedAt := time.Now()
		f.AwaitAdmission(t.Context(), 1, 100)()
		require.Equal(t, startedAt, time.Now())
		for range limit {
			f.reportSuccess(f.dispatchLeases(1)...)
			f.settleResults()
		}
		f.dispatchLeases(slotCount)

		startedAt = time.Now()
		f.AwaitAdmission(t.Context(), 2, 100)()
		require.Equal(t, startedAt, time.Now(), "another team does not wait")
		f.AwaitAdmission(t.Context(), 1, 100)()
		require.WithinRange(t, time.Now(), startedAt.Add(time.Nanosecond), startedAt.Add(time.Second))
	})
}
