package lease

import (
	"time"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

// GetEpoch returns the epoch of the assignment that was last loaded. Nothing may be leased under another.
func (t *Table) GetEpoch() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.epoch
}

// Load adds the outstanding leases of an assignment that read returns and the table lacks, so that they count against
// their endpoints' limits and expire. Calls must not overlap.
func (t *Table) Load(assignment shard.Assignment, read func() ([]queue.Lease, error)) error {
	t.update(func(time.Time) { t.removedDuringLoad = map[queue.LeaseKey]struct{}{} })
	outstanding, err := read()
	t.update(func(now time.Time) {
		removed := t.removedDuringLoad
		t.removedDuringLoad = nil
		if err != nil {
			return
		}
		if t.epoch != assignment.Epoch {
			t.epoch = assignment.Epoch
			t.schedule.RetainTeams(now, assignment.HasTeam)
			t.removeUnownedLeases(now, assignment)
			t.HasWork.Notify()
		}
		for _, stored := range outstanding {
			if _, isRemoved := removed[stored.LeaseKey]; isRemoved && stored.OrderingKey != "" {
				t.orderingKeys[stored.OrderingKey] = struct{}{}
			} else if !isRemoved && t.leases[stored.LeaseKey] == nil {
				t.schedule.Start(now, stored.TeamID, stored.Endpoint, stored.Size)
				t.schedule.AddOrphans(now, stored.Endpoint, 1)
				t.insert(now, &Lease{Lease: stored, state: orphaned})
			}
		}
	})
	return err
}

// removeUnownedLeases drops the leases that were only counted, for teams that another replica now holds.
func (t *Table) removeUnownedLeases(now time.Time, assignment shard.Assignment) {
	for key, l := range t.leases {
		if l.Entry == nil && !assignment.HasTeam(l.TeamID) {
			t.removeLease(now, key)
		}
	}
}

// ApplyNotifications takes in what other processes have changed.
func (t *Table) ApplyNotifications(notifications []queue.Notification) {
	t.update(func(now time.Time) {
		for _, n := range notifications {
			if !n.Settled {
				t.schedule.Invalidate(now, n.TeamID, n.Endpoint)
				continue
			}
			t.removeLease(now, n.LeaseKey)
			t.schedule.AddDueTime(now, n.TeamID, n.Endpoint, false, schedule.Beginning)
			t.schedule.AddDueTime(now, n.TeamID, n.Endpoint, true, schedule.Beginning)
		}
	})
}
