package settle

import (
	"context"
	"slices"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
)

// settle commits units, and then removes their leases.
func (s *Settler) settle(ctx context.Context, units []*unit) error {
	var records []*record
	for _, u := range units {
		records = append(records, u.records...)
	}
	if err := s.resolveLeases(ctx, records); err != nil {
		return err
	}
	// For one lease, only the first result counts, and a reported one takes precedence over lease_expired.
	first := make(map[queue.LeaseKey]*record, len(records))
	for _, r := range records {
		if earlier := first[r.Key]; r.entry != nil && (earlier == nil || earlier.Outcome.Lost() && !r.Outcome.Lost()) {
			first[r.Key] = r
		}
	}
	now := s.Clock.Now()
	for _, r := range records {
		if first[r.Key] != r {
			r.stored, r.entry = nil, nil
		} else if !r.isDecided {
			r.decide(now, s.Health)
			if !s.GetShards().HasTeam(r.entry.TeamID) { // the holder may record successes before the next failure here
				s.Health.Remove(r.Key.Endpoint)
			}
		}
	}

	if err := s.commit(ctx, units); err != nil {
		return err
	}
	settled := make([]lease.Settled, len(records))
	for i, r := range records {
		settled[i] = lease.Settled{Result: r.Result, Due: r.getDue()}
		if r.row.Applied && r.row.Status != "" {
			s.Rollups.AddAttempt(ctx, now, r.Key.Endpoint, r.entry.Profile, r.row.Status, r.row.Duration)
		}
		r.endSpan()
	}
	s.Table.RemoveSettled(settled)
	for _, u := range units {
		u.isDone = true
	}
	return nil
}

// resolveLeases sets stored and entry. It reads them for the leases that this replica did not make.
func (s *Settler) resolveLeases(ctx context.Context, records []*record) error {
	var foreign []*record
	var deliveries []ids.Delivery
	var endpointIDs []int64
	for _, r := range records {
		if r.Lease != nil && r.Lease.Entry != nil {
			r.stored, r.entry = &r.Lease.Lease, r.Lease.Entry
			continue
		}
		foreign, deliveries, endpointIDs = append(foreign, r), append(deliveries, r.Key.Delivery), append(endpointIDs, r.Key.Endpoint)
	}
	if len(foreign) == 0 {
		return nil
	}
	leases, err := queue.ReadLeasesOfDeliveries(ctx, s.DB, deliveries)
	if err != nil {
		return err
	}
	entries, err := s.Endpoints.Read(ctx, slices.Compact(slices.Sorted(slices.Values(endpointIDs))))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		s.Health.Restore(entry)
	}
	leasesByKey := make(map[queue.LeaseKey]*queue.Lease, len(leases))
	for i := range leases {
		leasesByKey[leases[i].LeaseKey] = &leases[i]
	}
	for _, r := range foreign {
		r.stored, r.entry = nil, nil
		// A result under a profile that this replica does not know is dropped, and its lease expires.
		if stored, entry := leasesByKey[r.Key], entries[r.Key.Endpoint]; stored != nil && entry != nil && entry.Rules != nil {
			r.stored, r.entry = stored, entry
		}
	}
	return nil
}

// commit writes the decided records. A successful attempt in an open batch is written as the batch closes; every other
// result applies to a queue row.
func (s *Settler) commit(ctx context.Context, units []*unit) error {
	settlement := &queue.Settlement{HeldShards: s.GetShards()}
	var batched []*record
	for _, u := range units {
		var delivered []*queue.Result
		if u.batch != nil && !u.batch.Closed {
			delivered = make([]*queue.Result, u.batch.Size)
			settlement.Batches = append(settlement.Batches, queue.BatchResults{BatchID: u.batch.ID, Delivered: delivered})
		}
		for _, r := range u.records {
			switch {
			case r.entry == nil || r.row.Applied:
				continue
			case delivered != nil && r.row.Status == delivery.Delivered:
				delivered[r.Lease.BatchIndex], batched = &r.row, append(batched, r)
			default:
				settlement.Results = append(settlement.Results, &r.row)
			}
			settlement.HealthChanges = append(settlement.HealthChanges, r.healthChanges...)
			if r.entry.Capabilities.Totals && !slices.Contains(settlement.CountedTeamIDs, r.stored.TeamID) {
				settlement.CountedTeamIDs = append(settlement.CountedTeamIDs, r.stored.TeamID)
			}
		}
	}
	if len(settlement.Batches)+len(settlement.Results) == 0 {
		return nil
	}
	if err := queue.Settle(ctx, s.DB, settlement); err != nil {
		return err
	}
	if len(settlement.HealthChanges) > 0 {
		s.OnHealthChanges()
	}
	for _, u := range units {
		if u.batch != nil {
			u.batch.Closed = true
		}
		for _, r := range u.records {
			r.healthChanges = nil
		}
	}
	// A batch that another transaction had closed left these leases in the queue.
	if batched = slices.DeleteFunc(batched, func(r *record) bool { return r.row.Applied }); len(batched) > 0 {
		return s.commit(ctx, []*unit{{records: batched}})
	}
	return nil
}
