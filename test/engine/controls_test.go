package engine_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// teamsOnDifferentReplicas are held by different materializers, since their shard numbers are consecutive.
var teamsOnDifferentReplicas = []string{"acme", "other"}

// startTwoReplicas starts two of each service, and an endpoint with the settings in each of teamsOnDifferentReplicas.
func startTwoReplicas(t *testing.T, settings fields) (*fixture, []*endpoint) {
	t.Helper()
	f := startFixture(t, harness.Replicas(2))
	var endpoints []*endpoint
	for _, team := range teamsOnDifferentReplicas {
		endpoints = append(endpoints, f.createTeamEndpoint(f.Team(team, "open"), settings))
	}
	f.waitForShardHolders(2)
	return f, endpoints
}

// concurrencyGauge records the maximum number of concurrent requests.
type concurrencyGauge struct {
	mu            sync.Mutex
	now, maxCount int
}

func (g *concurrencyGauge) add(n int) (maxCount int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.maxCount = max(g.maxCount, g.now)
	return g.maxCount
}

func TestMaxConcurrency_HoldsAcrossReplicasAndHandover(t *testing.T) {
	const limit = 3
	f, endpoints := startTwoReplicas(t, fields{"max_concurrency": limit, "timeout_seconds": 60})
	gauges, release := make([]concurrencyGauge, len(endpoints)), make(chan struct{})
	for i, e := range endpoints {
		e.Always(func(w http.ResponseWriter, request *http.Request) {
			gauges[i].add(1)
			defer gauges[i].add(-1)
			time.Sleep(5 * time.Millisecond)
			harness.Hold(release, http.StatusOK)(w, request)
		})
		f.emitForTeam(teamsOnDifferentReplicas[i], newNumberPayloads(100)...)
		e.Wait(limit)
	}

	// The survivor must count the requests that the dead replica left in flight.
	f.Processes(harness.Materializer)[1].Kill()
	f.waitForShardHolders(1)
	for _, team := range teamsOnDifferentReplicas {
		f.emitForTeam(team, "100")
	}
	f.waitForRowCount(0, "outbox")
	close(release)
	f.waitUntilDrained()
	for i, e := range endpoints {
		require.Equal(t, limit, gauges[i].add(0))
		require.Len(t, e.Requests(), 101)
	}
	require.Zero(t, f.countRows("attempts WHERE attempt > 1"), "waiting spends no attempt")
}

func TestRateLimit_HoldsAcrossReplicasAndHandover(t *testing.T) {
	const rate, events = 25, 75
	f, endpoints := startTwoReplicas(t, fields{"rate_limit": rate})
	startedAt := time.Now()
	for _, team := range teamsOnDifferentReplicas {
		f.emitForTeam(team, newNumberPayloads(events)...)
	}
	endpoints[1].Wait(rate / 2)
	f.Processes(harness.Materializer)[1].Stop()
	f.waitUntilDrained()

	// A busy machine can bunch requests up, but cannot make one early.
	for _, e := range endpoints {
		require.Len(t, e.Requests(), events)
		for before, request := range e.Requests() {
			require.LessOrEqual(t, float64(before), rate*request.At.Sub(startedAt).Seconds())
		}
	}
	require.Zero(t, f.countRows("attempts WHERE attempt > 1"), "waiting spends no attempt")
}

// orderedEvent is one event of the property test, with its times on a logical clock.
type orderedEvent struct {
	key                   string // the team and the ordering key
	failures              int    // before the receiver accepts it
	emit, index           int    // which call or transaction, and where in it
	startedAt, committed  int
	requests, first, last int
}

// precedes is the promise of `ordered`.
func (a *orderedEvent) precedes(b *orderedEvent) bool {
	return a.key == b.key && (a.committed < b.startedAt || a.emit == b.emit && a.index < b.index)
}

// orderLog is what the emitter and the receivers saw.
type orderLog struct {
	mu       sync.Mutex
	clock    int
	events   map[string]*orderedEvent // by payload
	inFlight map[string]bool          // by key
	overlaps []string
}

func (l *orderLog) advanceClock(change func(now int)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock++
	change(l.clock)
}

func (l *orderLog) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var payload string
	_, _ = fmt.Fscan(request.Body, &payload)
	var e *orderedEvent
	l.advanceClock(func(now int) {
		if e = l.events[payload]; l.inFlight[e.key] {
			l.overlaps = append(l.overlaps, payload)
		}
		if l.inFlight[e.key], e.requests = true, e.requests+1; e.first == 0 {
			e.first = now
		}
	})
	time.Sleep(2 * time.Millisecond)
	l.advanceClock(func(now int) {
		if l.inFlight[e.key], e.last = false, now; e.requests <= e.failures {
			w.WriteHeader(http.StatusConflict)
		}
	})
}

// generateEvents generates one to four events for one emit, and returns their JSON and what to call once they are committed.
func (l *orderLog) generateEvents(random *rand.Rand) (texts []string, committed func()) {
	var events []*orderedEvent
	l.advanceClock(func(now int) {
		for index := range 1 + random.IntN(4) {
			request := newEvent(teamsOnDifferentReplicas[random.IntN(len(teamsOnDifferentReplicas))], fmt.Sprint(len(l.events)))
			request.OrderingKey = []string{"", "a", "b", "c", "d"}[random.IntN(5)]
			e := &orderedEvent{key: request.GetTeamId() + "/" + request.GetOrderingKey(), emit: now, index: index, startedAt: now}
			if random.IntN(10) == 0 {
				e.failures = 1 + random.IntN(3) // the third makes a dead letter
			}
			l.events[string(request.GetData())], events = e, append(events, e)
			texts = append(texts, string(load.AppendJSON(nil, request)))
		}
	})
	return texts, func() {
		l.advanceClock(func(now int) {
			for _, e := range events {
				e.committed = now
			}
		})
	}
}

func TestOrdering_HoldsUnderRetriesLateCommitsAndMaterializerCrash(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f, endpoints := startTwoReplicas(t, fields{"ordered": true, "retry_schedule": []int{600, 600}})
			log := &orderLog{events: map[string]*orderedEvent{}, inFlight: map[string]bool{}}
			for _, e := range endpoints {
				e.Always(log.ServeHTTP)
			}
			var open []func() // each commits a transaction
			emitRandomEvents := func(api bool) {
				for range 40 {
					texts, committed := log.generateEvents(random)
					if api && random.IntN(2) == 0 {
						f.Admin.Post("/v1/events/batch", formatBatchJSON(texts...)).OK()
						committed()
						continue
					}
					tx := f.beginTransaction("SELECT hookwharf.emit(e) FROM unnest($1::text[]) e", texts)
					open = append(open, func() { require.NoError(t, tx.Commit(t.Context())); committed() })
					for len(open) > random.IntN(6) {
						late := random.IntN(len(open))
						open[late]()
						open = slices.Delete(open, late, late+1)
					}
				}
			}

			emitRandomEvents(true)
			f.waitForRowCount(0, "outbox")
			harness.WaitUntil(t, func() bool { return f.countRows("attempts") > 10 }, "deliveries are in progress")
			f.Processes(harness.Materializer)[seed%2].Kill()
			crash := f.readClock()
			emitRandomEvents(false)
			f.waitForShardHolders(1)
			for _, commit := range open {
				commit()
			}
			f.drainMovingTime(crash, 15*time.Minute)

			log.advanceClock(func(int) {
				require.Empty(t, log.overlaps, "these came while another of their key was in flight")
				for first, a := range log.events {
					require.Equal(t, min(a.failures+1, 3), a.requests, "requests for event %s", first)
					for second, b := range log.events {
						if a.precedes(b) {
							require.Less(t, a.last, b.first, "event %s must end before event %s begins", first, second)
						}
					}
				}
			})
			require.Positive(t, f.countRows("attempts WHERE status = 'dead_lettered'"))
		})
	}
}

func TestOrdering_RetryBlocksOnlyItsOwnKey(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{"ordered": true, "retry_schedule": []int{600}})
	emit := func(data int, key string) {
		f.Admin.Post("/v1/events", fields{"team_id": "acme", "type": "a", "data": data, "ordering_key": key}).OK()
	}
	e.Next(harness.Status(http.StatusInternalServerError))
	emit(1, "a")
	e.Wait(1)
	emit(2, "a")
	emit(3, "b")
	f.waitForRowCount(2, "attempts")
	require.Equal(t, []string{"1", "3"}, e.listBodies())
	f.drainMovingTime(time.Time{}, 15*time.Minute)
	require.Equal(t, []string{"1", "3", "1", "2"}, e.listBodies())
}

func TestPrefetch_RespectsConcurrencyLimitWhenReceiverHangs(t *testing.T) {
	const limit, events = 32, 1000
	f := startFixture(t)
	e := f.createEndpoint(fields{"max_concurrency": limit, "timeout_seconds": 60})
	var running, served concurrencyGauge
	release := make(chan struct{})
	e.Always(func(w http.ResponseWriter, request *http.Request) {
		running.add(1)
		defer running.add(-1)
		if served.add(1) > events/2 {
			harness.Hold(release, http.StatusOK)(w, request)
		}
	})
	f.emit(newNumberPayloads(events)...)
	e.Wait(events/2 + limit)
	f.waitForRowCount(limit, "live_deliveries WHERE lease_until IS NOT NULL") // prefetched leases have returned to the queue
	close(release)
	f.waitUntilDrained()
	require.Equal(t, limit, running.add(0))
	require.Len(t, e.Requests(), events)
	require.Equal(t, events, f.countRows("attempts WHERE attempt = 1 AND status = 'delivered'"))
}

func newJSONString(kib int) string { return `"` + strings.Repeat("x", kib<<10) + `"` }

func TestSenderMemory_ReservedForSmallBodies(t *testing.T) {
	f := startFixture(t, harness.Env("HOOKWHARF_SENDER_MEMORY_MIB=24"))
	hanging := f.Receiver()
	hanging.Always(harness.Hold(nil, http.StatusOK))
	for range 30 {
		f.team.Post("/v1/webhooks/endpoints", fields{"url": hanging.URL, "timeout_seconds": 60}).OK()
	}
	healthy := f.createTeamEndpoint(f.Team("other", "open"), fields{})
	f.emit(newJSONString(1000), "1")
	hanging.Wait(21)
	f.emitForTeam("other", "1")
	healthy.Wait(1)
	require.Less(t, f.countRows("live_deliveries WHERE lease_until IS NOT NULL AND size > 1"), 24)
}

func TestSenderMemory_ReservedForOtherTeamsLargeBody(t *testing.T) {
	f := startFixture(t, harness.Env("HOOKWHARF_SENDER_MEMORY_MIB=8"))
	hanging, release := f.Receiver(), make(chan struct{})
	hanging.Always(harness.Hold(release, http.StatusOK))
	for range 10 {
		f.team.Post("/v1/webhooks/endpoints", fields{"url": hanging.URL, "timeout_seconds": 60}).OK()
	}
	healthy := f.createTeamEndpoint(f.Team("other", "open"), fields{})
	f.emit("1")
	hanging.Wait(10)
	f.emit(slices.Repeat([]string{newJSONString(250)}, 3)...)
	hanging.Wait(10 + 25)
	f.emitForTeam("other", newJSONString(250))
	healthy.Wait(1)
	require.Less(t, len(hanging.Requests()), 10+30)

	close(release)
	f.waitUntilDrained()
	require.Len(t, hanging.Requests(), 40, "those that waited for memory go when it is free")
}
