package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/test/load"
)

const (
	// Opens connections and prepares statements, on every side.
	warmUp = 250 * time.Millisecond
	// Emitting waits while this much is undelivered, so that a side which takes events faster than it sends them still
	// ends soon after the run's length.
	windowDeliveries = 5000
	windowBytes      = 64 << 20
	// Larger events come in smaller batches, to stay within the limit.
	batchBytes = 2 << 20
)

// traffic is what a run emits. The zero value is 1 KiB events of one team, each for one endpoint, one REST request
// apiece, as fast as they are taken.
type traffic struct {
	way     *way
	profile string
	size    int
	// pace is the events a second.
	pace int
	// shape may change an event, and says how many deliveries it will have.
	shape  func(number uint64, e *event) int
	window int
}

func fanOut(n int) func(uint64, *event) int { return func(uint64, *event) int { return n } }

// driver sends one kind of traffic.
type driver struct {
	*run
	traffic
	events  *load.Events
	callers []func([]*event) error
}

func (r *run) driver(t traffic) *driver {
	if r.h != nil {
		t.way = cmp.Or(t.way, ways[*wayName])
	}
	t.way, t.size = cmp.Or(t.way, byREST), cmp.Or(t.size, 1024)
	t.window = cmp.Or(t.window, min(windowDeliveries, windowBytes/t.size))
	if t.shape == nil {
		t.shape = fanOut(1)
	}
	d := &driver{run: r, traffic: t, events: load.NewEvents(t.profile, t.size)}
	for range t.way.callers {
		d.callers = append(d.callers, t.way.open(r))
	}
	return d
}

// drive warms up, and measures.
func (r *run) drive(t traffic) sample {
	d := r.driver(t)
	d.warm()
	return d.measure()
}

func (r *run) newTally(window int) *tally {
	tally := newTally(r.numbers.Load()+1, window)
	r.receiver.tally.Store(tally)
	return tally
}

// expect makes a tally for deliveries whose events no driver sends.
func (r *run) expect(deliveries int) *tally {
	tally := r.newTally(deliveries)
	tally.expect(context.Background(), deliveries)
	return tally
}

func (d *driver) warm() {
	tally := d.newTally(max(d.window/8, d.way.batch, 100))
	d.emit(tally, warmUp)
	require.NoError(d.t, tally.complete())
}

// measure emits for the run's length, and counts from the first emit to the last receipt.
func (d *driver) measure() sample {
	finish := d.startProfiling(d.length)
	used := func() [3]time.Duration {
		return [3]time.Duration{readProcessorTime(d.pids...), readProcessorTime(d.postgres.PID()), readProcessClock(os.Getpid())}
	}
	tally, before, began := d.newTally(d.window), used(), time.Now()
	d.emit(tally, d.length)
	meanwhile, _ := tally.progress()
	emitting := time.Since(began)
	require.NoError(d.t, tally.complete())
	after := used()
	finish()

	received, _ := tally.progress()
	require.Positive(d.t, received, "no event was emitted within -length")
	latencies := tally.takeLatencies()
	s := sample{
		rate: float64(received) / tally.last.Sub(began).Seconds(), steady: float64(meanwhile) / emitting.Seconds(),
		p50: milliseconds(quantile(latencies, 0.5)), p99: milliseconds(quantile(latencies, 0.99)),
		duplicates: float64(tally.duplicates),
	}
	for i, m := range []*metric{serviceTime, postgresTime, generatorTime} {
		s[m] = 1000 * milliseconds(after[i]-before[i]) / float64(received)
	}
	s[combinedTime] = s[serviceTime] + s[postgresTime]
	return s
}

// emit sends for length. A paced event's latency counts from its turn, even if no caller was free then.
func (d *driver) emit(tally *tally, length time.Duration) {
	ctx, cancel := context.WithTimeout(d.ctx, length)
	defer cancel()
	all, ctx := errgroup.WithContext(ctx)
	next := func() (time.Time, bool) { return time.Now(), ctx.Err() == nil }
	if d.pace > 0 {
		turns := make(chan time.Time, d.pace)
		all.Go(func() error { pace(ctx, d.pace, turns); return nil })
		next = func() (time.Time, bool) { turn, ok := <-turns; return turn, ok }
	}
	for _, send := range d.callers {
		all.Go(func() error {
			batch := make([]*event, min(d.way.batch, max(batchBytes/d.size, 1)))
			for turn, ok := next(); ok; turn, ok = next() {
				deliveries := 0
				for i := range batch {
					number := d.numbers.Add(1)
					batch[i] = d.events.New(team, load.Mark{Number: number, Emitted: turn})
					deliveries += d.shape(number, batch[i])
				}
				if !tally.expect(ctx, deliveries) {
					break
				}
				if err := send(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(d.t, all.Wait())
}

// pace hands out turns at an even rate until ctx ends.
func pace(ctx context.Context, perSecond int, turns chan<- time.Time) {
	defer close(turns)
	for due := time.Now(); ; due = due.Add(time.Second / time.Duration(perSecond)) {
		time.Sleep(time.Until(due))
		select {
		case turns <- time.Now():
		case <-ctx.Done():
			return
		}
	}
}

// emitBatches commits count events in large batches, and waits for no delivery.
func (r *run) emitBatches(count int, shape func(i int, e *event)) {
	events, send := load.NewEvents(load.Standard, 1024), openREST(r)
	for from := 0; from < count; from += 1000 {
		batch := make([]*event, min(1000, count-from))
		for i := range batch {
			batch[i] = events.New(team, load.Mark{Number: r.numbers.Add(1), Emitted: time.Now()})
			shape(from+i, batch[i])
		}
		require.NoError(r.t, send(batch))
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
