package settle

import (
	"time"

	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
)

// unit is what must be settled in one transaction: the results so far of an open lease batch, or one other result.
type unit struct {
	batch   *lease.Batch
	records []*record
	addedAt time.Time
	isDone  bool
}

// pendingBatches holds results by their open batch, and under nil those of leases that are in the queue.
type pendingBatches map[*lease.Batch]*unit

func (p pendingBatches) add(now time.Time, result *lease.Result) {
	var batch *lease.Batch
	if l := result.Lease; l != nil && l.Batch != nil && !l.Batch.Closed {
		batch = l.Batch
	}
	u := p[batch]
	if u == nil {
		u = &unit{batch: batch, addedAt: now}
		p[batch] = u
	}
	u.records = append(u.records, &record{Result: result})
}

// takeReady removes and returns every unit but the incomplete batches whose first result was added after cutoff.
func (p pendingBatches) takeReady(cutoff time.Time) (ready []*unit) {
	for batch, u := range p {
		switch {
		case batch == nil:
			for i := range u.records {
				ready = append(ready, &unit{records: u.records[i : i+1]})
			}
		case len(u.records) >= batch.Size || !u.addedAt.After(cutoff):
			ready = append(ready, u)
		default:
			continue
		}
		delete(p, batch)
	}
	return ready
}

func (p pendingBatches) getOldestAddedAt() (oldest time.Time) {
	for _, u := range p {
		if oldest.IsZero() || u.addedAt.Before(oldest) {
			oldest = u.addedAt
		}
	}
	return oldest
}
