package queue

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed settle.sql
var settleFile string

var (
	settleStatement         = postgres.Statements(settleFile)
	lockAgainstErasures     = settleStatement("LockAgainstErasures")
	closeLeaseBatches       = settleStatement("CloseLeaseBatches")
	settleIfGenerationHolds = settleStatement("SettleIfGenerationHolds")
)

// Result is how a lease ended.
type Result struct {
	LeaseKey
	// Status is empty for a lease that returns to the queue unsent.
	Status delivery.Status
	// Lost: the lease expired without a report.
	Lost bool
	// RetryDelay is the time until the next attempt, after delivery.Failed.
	RetryDelay     time.Duration
	ResponseStatus int
	Duration       time.Duration
	// SentRevision is the revision that the request was rendered under, or 0 if that is not known.
	SentRevision                    int
	ErrorCode, ErrorDetail, Preview string
	ResponseHeaders                 []string

	// Settle sets Applied unless the lease was no longer outstanding, and DueAt if the delivery is in the queue again.
	Applied bool
	DueAt   time.Time
}

// BatchResults closes a LeaseBatch. Delivered has an element for each of its leases, in order: the result if the
// attempt succeeded, and nil otherwise. The other leases move to the queue, where Settlement.Results can end them.
type BatchResults struct {
	BatchID   int64
	Delivered []*Result
}

// Settlement is what one transaction records.
type Settlement struct {
	// HeldShards are those of this replica. The holders of the others are notified of their settled leases.
	HeldShards Shards
	// CountedTeamIDs are the teams whose attempts are added to hookwharf.tallies.
	CountedTeamIDs []int64
	// A batch that has been closed already is skipped, and its results are not Applied.
	Batches       []BatchResults
	Results       []*Result
	HealthChanges []HealthChange
}

// Settle commits s durably.
func Settle(ctx context.Context, db postgres.Querier, s *Settlement) error {
	var delivered []*Result
	firstIndexes := column(s.Batches, func(b *BatchResults) int32 {
		firstIndex := int32(len(delivered) + 1)
		delivered = append(delivered, b.Delivered...)
		return firstIndex
	})
	batch := postgres.IndexedBatch()
	if slices.ContainsFunc(delivered, hasResponseText) || slices.ContainsFunc(s.Results, hasResponseText) {
		batch.Queue(lockAgainstErasures)
	}
	var closed []struct{ ID int64 }
	if len(s.Batches) > 0 {
		undelivered := &Result{Duration: -time.Millisecond}
		for i, result := range delivered {
			if result == nil {
				delivered[i] = undelivered
			}
		}
		batch.Queue(closeLeaseBatches, column(s.Batches, func(b *BatchResults) int64 { return b.BatchID }), firstIndexes,
			column(delivered, getDurationMillis), column(delivered, getResponseStatus), textColumn(delivered, getPreview),
			s.CountedTeamIDs,
		).Query(collectStructs(&closed))
	}
	var settled []settledRow
	if len(s.Results) > 0 {
		s.addResults(batch).Query(collectStructs(&settled))
	}
	addHealthChanges(batch, s.HealthChanges)
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("record results: %w", err)
	}

	for _, row := range settled {
		s.Results[row.Index-1].Applied, s.Results[row.Index-1].DueAt = true, row.DueAt.Time
	}
	for _, b := range s.Batches {
		applied := slices.Contains(closed, struct{ ID int64 }{b.BatchID})
		for _, result := range b.Delivered {
			if result != nil {
				result.Applied = applied
			}
		}
	}
	return nil
}

type settledRow struct {
	Index int
	DueAt pgtype.Timestamptz
}

func (s *Settlement) addResults(batch *pgx.Batch) *pgx.QueuedQuery {
	return batch.Queue(settleIfGenerationHolds, s.HeldShards, s.CountedTeamIDs,
		uuidColumn(s.Results, func(r **Result) ids.Event { return (*r).Event }),
		column(s.Results, func(r **Result) int64 { return (*r).Endpoint }),
		column(s.Results, func(r **Result) int64 { return (*r).Series }),
		column(s.Results, func(r **Result) int32 { return int32((*r).Generation) }),
		column(s.Results, func(r **Result) string { return string((*r).Status) }),
		column(s.Results, func(r **Result) bool { return (*r).Lost }),
		column(s.Results, func(r **Result) time.Duration { return (*r).RetryDelay }),
		column(s.Results, getResponseStatus),
		column(s.Results, getDurationMillis),
		column(s.Results, func(r **Result) int32 { return int32((*r).SentRevision) }),
		textColumn(s.Results, func(r **Result) string { return (*r).ErrorCode }),
		textColumn(s.Results, func(r **Result) string { return (*r).ErrorDetail }),
		textColumn(s.Results, getPreview),
		bytesColumn(s.Results, func(r **Result) []byte { return marshalIf(len((*r).ResponseHeaders) > 0, &(*r).ResponseHeaders) }))
}

func getResponseStatus(r **Result) int32 { return int32((*r).ResponseStatus) }
func getDurationMillis(r **Result) int32 { return int32((*r).Duration.Milliseconds()) }
func getPreview(r **Result) string       { return (*r).Preview }

func hasResponseText(r *Result) bool {
	return r != nil && (r.Preview != "" || r.ErrorDetail != "" || len(r.ResponseHeaders) > 0)
}
