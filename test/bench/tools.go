package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/load"
)

// measureIdleUse measures after some traffic, once the polling has slowed down.
func measureIdleUse(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	r.driver(pacedTraffic).warm()
	time.Sleep(r.length)
	used := func() time.Duration { return readProcessorTime(r.postgres.PID()) + readProcessorTime(r.pids...) }
	before, began := used(), time.Now()
	time.Sleep(2 * r.length)
	return sample{idleUse: 100 * (used() - before).Seconds() / time.Since(began).Seconds()}
}

// measureTransaction alternates an application's transaction with and without an emit, while the service delivers.
func measureTransaction(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	ctx, conn, events := context.Background(), connect(r, r.databaseURL), r.lines(scale(1000))
	_, err := conn.Exec(ctx, "CREATE TABLE invoices (id bigserial PRIMARY KEY, total integer)")
	require.NoError(r.t, err)
	var times [2][]time.Duration
	for _, event := range events.text {
		for emits := range times {
			began := time.Now()
			require.NoError(r.t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, "INSERT INTO invoices (total) VALUES (17)")
				if err == nil && emits > 0 {
					_, err = tx.Exec(ctx, "SELECT hookwharf.emit($1::text)", event)
				}
				return err
			}))
			times[emits] = append(times[emits], time.Since(began))
		}
	}
	require.NoError(r.t, events.complete())
	return sample{addedTime: milliseconds(quantile(times[1], 0.5) - quantile(times[0], 0.5))}
}

// lines are events as JSON, and the tally that awaits them.
type lines struct {
	*tally
	text []string
}

func (r *run) lines(count int) lines {
	l, events := lines{tally: r.expect(count)}, load.NewEvents(load.Standard, 1024)
	for range count {
		l.text = append(l.text, string(load.AppendJSON(nil, events.New(team, load.Mark{Number: r.numbers.Add(1)}))))
	}
	return l
}

// timeCommand runs a command that takes the events in, and counts up to its exit and up to the last receipt.
func (r *run) timeCommand(events lines, args ...string) sample {
	began := time.Now()
	out, err := r.h.Run(args...)
	require.NoError(r.t, err, out)
	elapsed, count := time.Since(began), float64(len(events.text))
	require.NoError(r.t, events.complete())
	return sample{intake: count / elapsed.Seconds(), rate: count / events.last.Sub(began).Seconds()}
}

func measureCommandLine(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	events, path := r.lines(scale(100_000)), filepath.Join(r.t.TempDir(), "events.jsonl")
	require.NoError(r.t, os.WriteFile(path, []byte(strings.Join(events.text, "\n")), 0o600))
	return r.timeCommand(events, "emit", "--file", path)
}

func measureRelay(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	source := testdb.Empty(r.t).URL
	out, err := r.h.Run("relay", "--source-url", source, "--install-only")
	require.NoError(r.t, err, out)
	events, conn := r.lines(scale(100_000)), connect(r, source)
	for chunk := range slices.Chunk(events.text, 1000) {
		_, err := conn.Exec(context.Background(), "SELECT count(hookwharf.emit(event)) FROM unnest($1::text[]) event", chunk)
		require.NoError(r.t, err)
	}
	return r.timeCommand(events, "relay", "--source-url", source, "--once")
}

func measureReplay(r *run) sample {
	client, count := r.startServices(allInOne), scale(5000)
	endpoint, from := r.createEndpoint(client, target{}, nil), time.Now()
	first := r.expect(count)
	r.emitBatches(count, func(int, *event) {})
	require.NoError(r.t, first.complete())

	again := newTally(first.from, count)
	again.expect(context.Background(), count)
	r.receiver.tally.Store(again)
	began := time.Now()
	answer := client.Post("/v1/webhooks/replays", object{"endpoint_id": endpoint.id, "only": "all", "created_after": from, "created_before": began})
	elapsed := time.Since(began)
	require.Equal(r.t, count, answer.OK().Int("data.count"))
	require.NoError(r.t, again.complete())
	return sample{duration: milliseconds(elapsed), rate: float64(count) / again.last.Sub(began).Seconds()}
}
