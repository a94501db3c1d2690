package lease

import (
	"context"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/batch"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

// Senders is the part of senders.Pool that the table uses.
type Senders interface {
	GetCapacity() schedule.SenderCapacity
	Assign(now time.Time, request *api.Request, size int, startBy time.Time) (*senders.Stream, error)
	Release(stream *senders.Stream, size int)
	Confirm(stream *senders.Stream, ref *api.LeaseRef)
	Flush()
	IsUnresponsive(now time.Time, stream *senders.Stream) bool
}

// Table is safe for concurrent use.
type Table struct {
	// Results is the settler's input.
	Results *batch.Queue[*Result]
	// HasWork is notified when Plan or TakeOrderingKeys may return something.
	HasWork wait.Signal

	senders Senders
	now     func() time.Time // the database's clock

	mu       sync.Mutex
	schedule *schedule.Schedule
	leases   map[queue.LeaseKey]*Lease
	// undispatched are this replica's leases that no sender has yet, reservations included.
	undispatched      map[int64]*prefetchQueue // by endpoint
	undispatchedSlots int
	undispatchedBytes int
	// starved: a request waits for a sender's capacity, and not for its endpoint's limit.
	starved bool
	// orderingKeys are those whose first waiting delivery may be promotable.
	orderingKeys map[string]struct{}
	// plannedWakeAt is when the claimer calls Plan again by itself.
	plannedWakeAt time.Time
	// epoch is that of the assignment whose outstanding leases have been loaded.
	epoch int64
	// removedDuringLoad is not nil while leases are being read, since that snapshot may still show these.
	removedDuringLoad map[queue.LeaseKey]struct{}
	admissions        map[int64]*admission // by team
}

// NewTable returns an empty table. now reads the database's clock.
func NewTable(pool Senders, now func() time.Time) *Table {
	const resultOverhead = 512
	results := batch.New(batch.Limits{Items: 2000, Bytes: 4 << 20, Capacity: 32 << 20},
		func(r *Result) int { return resultOverhead + len(r.Report.GetBody()) })
	return &Table{
		Results: results, HasWork: wait.NewSignal(), senders: pool, now: now, schedule: schedule.New(),
		leases: map[queue.LeaseKey]*Lease{}, undispatched: map[int64]*prefetchQueue{}, orderingKeys: map[string]struct{}{},
		admissions: map[int64]*admission{},
	}
}

// update runs change under the lock, and then wakes the claimer if it has something new to do.
func (t *Table) update(change func(now time.Time)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(t.now())
	if t.schedule.HasReadyEndpoints() || len(t.orderingKeys) > 0 || t.schedule.GetNextWakeAt().Before(t.plannedWakeAt) {
		t.HasWork.Notify()
	}
}

// UpdateSchedule gives change the schedule, for what involves no lease.
func (t *Table) UpdateSchedule(change func(now time.Time, s *schedule.Schedule)) {
	t.update(func(now time.Time) { change(now, t.schedule) })
}

// submit queues results for settling. Once the queue is closed they are dropped: their sender repeats them elsewhere,
// or their lease expires.
func (t *Table) submit(results []*Result) {
	if len(results) > 0 {
		_ = t.Results.Put(context.Background(), results...)
	}
}

// The methods below need the lock.

func (t *Table) getCapacity() schedule.SenderCapacity {
	capacity := t.senders.GetCapacity()
	capacity.FreeSlots, capacity.FreeBytes = capacity.FreeSlots-t.undispatchedSlots, capacity.FreeBytes-t.undispatchedBytes
	return capacity
}

// insert adds a lease that the schedule counts already. It replaces one that a concurrent load has found.
func (t *Table) insert(now time.Time, l *Lease) {
	if loaded := t.leases[l.LeaseKey]; loaded != nil {
		t.finish(now, loaded, nil)
	}
	l.bytes, t.leases[l.LeaseKey] = l.Size, l
}

// finish frees a lease's slot at its endpoint, without waiting for its result's commit. result may be nil.
func (t *Table) finish(now time.Time, l *Lease, result *schedule.Result) {
	switch l.state {
	case finished:
		return
	case rendering, prefetched:
		t.addUndispatched(l.Endpoint, -1, -l.bytes)
	case orphaned:
		t.schedule.AddOrphans(now, l.Endpoint, -1)
	case dispatched:
	}
	l.state, l.request = finished, nil
	t.schedule.Finish(now, l.Endpoint, l.bytes, result)
}

// finishUnsent returns the result that sends l back to the queue.
func (t *Table) finishUnsent(now time.Time, l *Lease) *Result {
	t.finish(now, l, nil)
	return &Result{Key: l.LeaseKey, Lease: l, Unsent: true}
}

// removeLease drops a lease that is no longer outstanding, and frees its slot at its sender.
func (t *Table) removeLease(now time.Time, key queue.LeaseKey) {
	if t.removedDuringLoad != nil {
		t.removedDuringLoad[key] = struct{}{}
	}
	l := t.leases[key]
	if l == nil {
		return
	}
	t.finish(now, l, nil)
	delete(t.leases, key)
	if l.stream != nil {
		t.senders.Release(l.stream, l.bytes)
	}
	if l.OrderingKey != "" {
		t.orderingKeys[l.OrderingKey] = struct{}{}
	}
}
