package main

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const purgedEventsPerSecond = 1000

func (r *run) getPurgedEventsPerRun() int {
	return int(purgedEventsPerSecond * (r.length + time.Second).Seconds())
}

// seedHistory gives each of ten endpoints 500,000 attempts, and the first also 500,000 future retries. It returns the
// first endpoint's ID. The events that the runs purge are additional, and have no retries.
func seedHistory(r *run, client *harness.Client) string {
	const endpointCount = 10
	eventCount, purgedCount := scale(500_000), r.getPurgedEventsPerRun()**roundCount
	ids := []string{r.createEndpoint(client, target{}, nil).id}
	for range endpointCount - 1 {
		ids = append(ids, r.createEndpoint(client, target{isUncounted: true}, object{"event_types": []string{seededType}}).id)
	}
	r.stopProcesses()
	r.seedEvents(team, eventCount+purgedCount, newPayload(seededSize))
	runInParallel(r.t, 2, func(half int) { r.execSQL(readSQL("seed_attempts"), ids, -eventCount/2, half == 0) })
	r.execSQL(readSQL("seed_queue"), ids[:1], 2*seededAge, -purgedCount, 1)
	r.execSQL(readSQL("seed_rollups"), ids, seededAge)
	return ids[0]
}

// measureHistoryRate measures the first endpoint of seedHistory while retention purges old events and their attempts.
func measureHistoryRate(r *run) sample {
	startOnFixture(r, "history", allInOne, seedHistory)
	d := r.driver(traffic{})
	d.warm()
	purgedBefore := r.queryNumber(readSQL("count_purged_events"))
	r.execSQL(readSQL("expire_events"), r.getPurgedEventsPerRun(), purgedEventsPerSecond)
	s := d.measure()
	s[purged] = r.queryNumber(readSQL("count_purged_events")) - purgedBefore
	return s
}

func measureHistoryReads(r *run) sample {
	client, endpointID := startOnFixture(r, "history", allInOne, seedHistory)
	return sample{readTime: measureSlowestRead(r, client, endpointID)}
}

// measureOldSnapshot measures after an open snapshot has retained the dead rows of -snapshot-age at full load.
func measureOldSnapshot(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	_, err := connect(r, r.databaseURL).Exec(r.ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM hookwharf.teams")
	require.NoError(r.t, err)
	d := r.driver(traffic{})
	tally := r.newTally(d.window)
	d.emit(tally, time.Duration(scale(int(*snapshotAge))))
	require.NoError(r.t, tally.complete())
	return d.measure()
}

// measureFirstDelivery measures from the start of the process to the first request, with 5 million deliveries due.
func measureFirstDelivery(r *run) sample {
	const endpointCount = 100
	_, firstRequestAt := startOnFixture(r, "startup", allInOne, func(r *run, client *harness.Client) *atomic.Pointer[time.Time] {
		firstRequestAt := &atomic.Pointer[time.Time]{}
		to := target{isUncounted: true, respond: func(load.Mark) int {
			firstRequestAt.CompareAndSwap(nil, new(time.Now()))
			return http.StatusNoContent
		}}
		endpoints := make([]*target, endpointCount)
		runInParallel(r.t, endpointCount, func(i int) { endpoints[i] = r.createEndpoint(client, to, nil) })
		r.stopProcesses()
		r.seedEvents(team, scale(5_000_000/endpointCount), newPayload(seededSize))
		ids := listEndpointIDs(endpoints)
		runInParallel(r.t, 2, func(half int) {
			r.execSQL(readSQL("seed_queue"), ids[half*endpointCount/2:][:endpointCount/2], time.Duration(0), 0, 0)
		})
		return firstRequestAt
	})
	harness.WaitUntil(r.t, func() bool { return firstRequestAt.Load() != nil }, "the first delivery arrives")
	r.memoryMonitor.getPeaks()
	r.stopProcesses()
	return sample{duration: milliseconds(firstRequestAt.Swap(nil).Sub(r.launchedAt))}
}
