package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const soakReadings = 20

// soak finds the peak rate, and then holds half of it with a retention of a tenth of the run.
func (b *bench) soak(t *harness.Scope) {
	peak := b.runSeries(t, newSeries(restTrial), 2**runLength, nil)
	if peak.isFailed {
		return
	}
	r := &run{bench: b, t: t, ctx: context.Background(), series: newSeries(restTrial)}
	retention := max(*soakFor/10, time.Second).Round(time.Second)
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	r.execSQL("UPDATE hookwharf.plans SET retention_seconds = $1 WHERE id = 'open'", int(retention.Seconds()))
	d := r.driver(traffic{pace: int(peak.sample[rate] / 2)})
	fmt.Printf("%s events/s, half of the peak, with a retention of %s\n\n", formatNumber(float64(d.pace)), retention)
	fmt.Println("| Time | Deliveries/s | p50 ms | p99 ms | Generator µs | Memory MiB | events MiB | outbox MiB | queue MiB | attempts MiB |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	began := time.Now()
	for range soakReadings {
		tally, from := r.newTally(d.window), time.Now()
		// The benchmark's own work is the same for every delivery, so its cost shows how the machine's speed drifts.
		spent := readProcessClock(os.Getpid())
		d.emit(tally, *soakFor/soakReadings)
		require.NoError(t, tally.complete())
		latencies := tally.takeLatencies()
		fmt.Printf("| %s | %s | %s | %s | %s | %s |", time.Since(began).Round(time.Second), formatNumber(float64(len(latencies))/time.Since(from).Seconds()),
			formatNumber(milliseconds(quantile(latencies, 0.5))), formatNumber(milliseconds(quantile(latencies, 0.99))),
			formatNumber(float64((readProcessClock(os.Getpid())-spent).Microseconds())/float64(len(latencies))), formatNumber(readStatusMiB("VmRSS", r.pids...)))
		for _, table := range []string{"events", "outbox", "queue", "attempts"} {
			fmt.Printf(" %s |", formatNumber(r.queryNumber("SELECT pg_total_relation_size($1::text::regclass) / 2 ^ 20", "hookwharf."+table)))
		}
		fmt.Println()
	}
}
