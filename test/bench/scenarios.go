package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	itemFilter = `data.items.exists(i, i.sku == 'x')`
	// hostileEventInterval repeats a single event, so that one is likely to be in progress when the processes are killed.
	hostileEventInterval = 500 * time.Millisecond
)

func listScenarios() []scenario {
	return []scenario{
		{name: "noisy-doubling", title: "A filter that doubles a string 27 times", setUp: setUpDoublingFilter},
		{name: "noisy-regexp", title: "A regular expression of 100,000 optional characters, on 50 kB events", setUp: setUpSlowRegexp},
		{name: "noisy-filters", title: "100 filters over 1,000 events of 300 items", setUp: setUpManyFilters},
		{name: "noisy-compile", title: "Twelve regular expressions that compile to 2 million instructions each", setUp: setUpLargeRegexps},
		{name: "noisy-batches", title: "Five batches of 1,000 events to 100 endpoints", setUp: setUpWideBatches},
		{name: "noisy-transaction", title: "A transaction of 200,000 events", setUp: setUpLargeTransaction},
		{name: "noisy-teams", title: "An event for each of 30,000 uncached teams", setUp: setUpUncachedTeams},
		{
			name: "noisy-slots", title: "Two teams of 100 endpoints that respond quickly, then take 40 s",
			setUp: func(n *noisyRun) noise { return setUpSlowEndpoints(n, 2, 40*time.Second) },
		},
		{name: "noisy-bodies", title: "1 MB bodies to slow receivers, beside 100 kB events", quietEventSize: 100_000, setUp: setUpLargeBodies},
		{name: "noisy-signing", title: "64 live Ed25519 secrets and 1 MB events", setUp: setUpManySecrets},
		{name: "noisy-replays", title: "40 concurrent `dry_run` replays with a filter", setUp: setUpDryRuns},
		{name: "noisy-headers", title: "520 connections with a bad key and no body, beside 20 kB events", quietEventSize: 20_000, setUp: setUpMissingBodies},
		{name: "noisy-frozen", title: "60 clients send 4 MB batches, and the materializer is frozen", setUp: setUpFrozenBackend},
		{
			name: "noisy-shares", title: "Two materializers, one sender, and one busy team whose receivers take 1 s",
			processes: topology{materializerCount: 2, senderCount: 1},
			setUp:     func(n *noisyRun) noise { return setUpSlowEndpoints(n, 1, time.Second) },
		},
	}
}

func (n *noisyRun) newRepeatedEvent(payload []byte) func(context.Context) {
	return repeatEvery(hostileEventInterval, n.newBurst(encodeBatches(1, payload, getNoisyTeamID)...))
}

func setUpDoublingFilter(n *noisyRun) noise {
	n.createFilteredEndpoints(`[dyn(type)]` + strings.Repeat(`.map(a,dyn(a+a))`, 27) + `[0] != ''`)
	return noise{generate: n.newRepeatedEvent(newPayload(1024))}
}

func setUpSlowRegexp(n *noisyRun) noise {
	n.createFilteredEndpoints(`data.text.matches('` + strings.Repeat(`(?:.?){1000}`, 100) + `!')`)
	return noise{generate: n.newRepeatedEvent(n.encodeJSON(object{"text": strings.Repeat("a", 50_000)}))}
}

// newItemsPayload returns 300 items, of which none matches itemFilter.
func (n *noisyRun) newItemsPayload() []byte {
	items := make([]object, 300)
	for i := range items {
		items[i] = object{"sku": fmt.Sprint("sku-", i)}
	}
	return n.encodeJSON(object{"items": items})
}

func setUpManyFilters(n *noisyRun) noise {
	n.createNoisyTeam(noisyTeam, 100, target{}, object{"filters": object{"expression": itemFilter}})
	return noise{generate: n.newBurst(encodeBatches(scale(1000), n.newItemsPayload(), getNoisyTeamID)...)}
}

// setUpLargeRegexps loads both registration, by PATCH, and the materializer, by stored expressions.
func setUpLargeRegexps(n *noisyRun) noise {
	expressions := make([]string, scale(12))
	for i := range expressions {
		expressions[i] = fmt.Sprintf(`type.matches('(?:%d%s){1000}')`, i, strings.Repeat("ab", 1000))
	}
	path, key := "/v1/webhooks/endpoints/"+n.createFilteredEndpoints(expressions...)[0], n.createTeamKey(noisyTeam)
	emitEvents := n.newRepeatedEvent(newPayload(1024))
	return noise{generate: func(ctx context.Context) {
		var emitting sync.WaitGroup
		emitting.Go(func() { emitEvents(ctx) })
		for _, expression := range expressions {
			n.trySend(ctx, http.MethodPatch, path, key, n.encodeJSON(object{"filters": object{"expression": expression}}), http.StatusUnprocessableEntity)
		}
		emitting.Wait()
	}}
}

func setUpWideBatches(n *noisyRun) noise {
	n.createNoisyTeam(noisyTeam, 100, target{}, nil)
	return noise{generate: n.newBurst(encodeBatches(scale(5000), newPayload(1024), getNoisyTeamID)...)}
}

// setUpLargeTransaction commits once, when the probes start. Its backlog is the noise after the restart.
func setUpLargeTransaction(n *noisyRun) noise {
	const chunkSize = 1000
	n.createNoisyTeam(noisyTeam, 1, target{}, nil)
	transaction, err := connect(n.run, n.databaseURL).Begin(n.ctx)
	require.NoError(n.t, err)
	payload := newPayload(seededSize)
	for remaining := scale(200_000); remaining > 0; remaining -= chunkSize {
		_, err := transaction.Exec(n.ctx, readSQL("append_events"), noisyTeam, min(remaining, chunkSize), payload)
		require.NoError(n.t, err)
	}
	_, err = connect(n.run, n.postgres.URL).Exec(n.ctx, "CHECKPOINT") // or the probes measure the write-back of the set-up's pages
	require.NoError(n.t, err)
	commit := sync.OnceFunc(func() {
		require.NoError(n.t, transaction.Commit(n.ctx))
		n.acceptedCount.Add(1)
	})
	return noise{generate: func(context.Context) { commit() }}
}

func setUpUncachedTeams(n *noisyRun) noise {
	teamCount := scale(30_000)
	n.seedTeams(teamCount, 1)
	return noise{generate: n.newBurst(encodeBatches(teamCount, newPayload(seededSize), formatTeamID)...)}
}

// setUpSlowEndpoints gives each team 100 endpoints, whose fast responses raise their concurrency limits until together
// they exceed the sender's slots. From then on each response takes delay.
func setUpSlowEndpoints(n *noisyRun, teamCount int, delay time.Duration) noise {
	const endpointsPerTeam = 100
	receiver := newBlockingReceiver(n.t)
	for i := range teamCount {
		n.createNoisyTeam(formatTeamID(i), endpointsPerTeam, target{respond: receiver.respond}, object{"timeout_seconds": 60})
	}
	newBurst := func(eventCount int) func(context.Context) {
		return n.newBurst(encodeBatches(eventCount, newPayload(1024), func(i int) string { return formatTeamID(i % teamCount) })...)
	}
	fastEventCount := scale(40)
	newBurst(fastEventCount)(n.ctx)
	harness.WaitUntil(n.t, func() bool {
		total, _ := receiver.getCounts()
		return total >= fastEventCount*endpointsPerTeam
	}, "the fast requests arrive")
	receiver.setDelay(delay)
	return noise{generate: newBurst(scale(100)), slowReceiver: receiver}
}

func setUpLargeBodies(n *noisyRun) noise {
	receiver := newBlockingReceiver(n.t)
	receiver.setDelay(40 * time.Second)
	n.createNoisyTeam(noisyTeam, 100, target{respond: receiver.respond}, object{"timeout_seconds": 60})
	return noise{generate: n.newBurst(encodeBatches(scale(20), newPayload(largestEventSize), getNoisyTeamID)...), slowReceiver: receiver}
}

// setUpManySecrets stores the 64 live secrets that an older release allowed. Only the service can encrypt a secret, so
// each outgoing one is moved to another table until the last rotation, which keeps the count below today's limit.
func setUpManySecrets(n *noisyRun) noise {
	const secretCount = 64
	client, ids := n.createNoisyTeam(noisyTeam, 1, target{}, object{"signature": "ed25519"})
	n.execSQL("CREATE TABLE public.outgoing_secrets (LIKE hookwharf.secrets)")
	for range secretCount - 1 {
		client.Post("/v1/webhooks/endpoints/"+ids[0]+"/rotate-secret", object{}).OK()
		n.execSQL(readSQL("move_outgoing_secrets"))
	}
	n.execSQL("INSERT INTO hookwharf.secrets SELECT * FROM public.outgoing_secrets")
	require.Equal(n.t, secretCount-1, n.h.Count(n.t, "secrets WHERE expires_at > now()"))
	return noise{generate: n.newBurst(encodeBatches(scale(40), newPayload(largestEventSize), getNoisyTeamID)...)}
}

func setUpDryRuns(n *noisyRun) noise {
	_, ids := n.createNoisyTeam(noisyTeam, 1, target{}, object{"filters": object{"expression": itemFilter}})
	n.seedEvents(noisyTeam, scale(5000), n.newItemsPayload())
	key := n.createTeamKey(noisyTeam)
	body := n.encodeJSON(object{"endpoint_id": ids[0], "only": "all", "created_after": time.Now().Add(-2 * seededAge), "dry_run": true})
	// A dry run of this size can outlast the probes, so one over a few events verifies the request.
	lastEvents := object{"endpoint_id": ids[0], "only": "all", "created_after": time.Now().Add(-time.Minute), "dry_run": true}
	require.True(n.t, n.trySend(n.ctx, http.MethodPost, "/v1/webhooks/replays", key, n.encodeJSON(lastEvents)))
	return noise{generate: runConcurrently(scale(40), repeatEvery(0, func(ctx context.Context) {
		n.trySend(ctx, http.MethodPost, "/v1/webhooks/replays", key, body)
	}))}
}

// setUpMissingBodies announces bodies that together exceed the gateway's 128 MiB budget. A connection that the gateway
// closes is opened again after a second.
func setUpMissingBodies(n *noisyRun) noise {
	const request = "POST /v1/events HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer hwk_invalid\r\n" +
		"Content-Type: application/json\r\nContent-Length: 262144\r\n\r\n"
	return noise{generate: runConcurrently(scale(520), repeatEvery(time.Second, func(ctx context.Context) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(n.url, "http://"))
		if err != nil {
			return
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if _, err := io.WriteString(conn, request); err == nil {
			_, _ = io.Copy(io.Discard, conn)
			n.rejectedCount.Add(1)
		}
	}))}
}

// setUpFrozenBackend freezes the materializer only after the probes, since a frozen one delivers for no team. The
// latencies are thus those beside the 60 clients, and the gateway's memory includes the time of the freeze.
func setUpFrozenBackend(n *noisyRun) noise {
	n.createNoisyTeam(noisyTeam, 1, target{}, nil)
	batch := encodeBatches(1000, newPayload(4000), getNoisyTeamID)[0]
	return noise{
		generate: runConcurrently(scale(60), repeatEvery(0, n.newBurst(batch))),
		afterProbes: func() {
			n.h.Process(harness.Materializer).Signal(syscall.SIGSTOP)
			sleep(n.ctx, n.length/2)
		},
	}
}
