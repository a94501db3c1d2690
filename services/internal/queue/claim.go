package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed claim.sql
var claimFile string

var (
	claimStatement     = postgres.Statements(claimFile)
	avoidSorts         = claimStatement("AvoidSorts")
	leaseIfDue         = claimStatement("LeaseIfDue")
	promoteIfKeyIsFree = claimStatement("PromoteIfKeyIsFree")
)

// LeaseKey identifies one lease. It is never used twice.
type LeaseKey struct {
	ids.Delivery
	Generation int
}

// Lease is an attempt that the database shows as started.
type Lease struct {
	LeaseKey
	TeamID                    int64
	Attempt, Failures, Losses int
	// Revision and SecretVersion are the endpoint's when the delivery was created.
	Revision, SecretVersion int
	Size                    int
	Replay, NeedsMatch      bool
	OrderingKey             string
	LeasedAt, ExpiresAt     time.Time
	// BatchID is not 0 if the lease is element BatchIndex of a lease batch, and has no queue row.
	BatchID    int64
	BatchIndex int
	// BlockedCode is set if the endpoint has been disabled since the delivery was created.
	BlockedCode string
	// Source and Prerendered are what the request is rendered from. They are set only on a lease that this process made.
	Source      *Event
	Prerendered []byte
}

// Why a claim leased nothing.
const (
	SkipChanged = "changed" // the endpoint is no longer at the claim's revision
	SkipPaused  = "paused"
)

// Claim asks for leases on up to Slots of an endpoint's deliveries that are due, starting at DueFrom.
type Claim struct {
	TeamID, EndpointID int64
	Replay             bool
	DueFrom            time.Time
	Slots              int
	// The claim stops at a delivery over MaxSize, and once the claims of its team add up to MaxTeamBytes.
	MaxSize, MaxTeamBytes int
	Revision              int
	Pausable              bool
	LeaseDuration         time.Duration
}

// ClaimResult answers one Claim.
type ClaimResult struct {
	Leases []Lease
	// NextDueAt is when the first delivery that was not leased is due. It is zero if there is none.
	NextDueAt time.Time
	// Oversize is that delivery's size, if it exceeds MaxSize.
	Oversize   int
	SkipReason string
}

type claimRow struct {
	eventRow
	Index, Size, Attempt, Generation, Failures, Losses, Revision, SecretVersion int
	BatchIndex                                                                  int
	Series, BatchID                                                             int64
	SkipReason, OrderingKey, BlockedCode                                        string
	At                                                                          time.Time
	Prerendered                                                                 []byte
	NeedsMatch, HasEvent                                                        bool
}

// ClaimDeliveries commits leases durably, if the replica is active. The last payload may exceed maxBytes.
func ClaimDeliveries(ctx context.Context, db postgres.Querier, replicaID int64, claims []Claim, maxBytes int) ([]ClaimResult, error) {
	var rows []claimRow
	batch := postgres.IndexedBatch()
	batch.Queue(avoidSorts)
	batch.Queue(leaseIfDue, replicaID,
		column(claims, func(c *Claim) int64 { return c.TeamID }),
		column(claims, func(c *Claim) int64 { return c.EndpointID }),
		column(claims, func(c *Claim) bool { return c.Replay }),
		column(claims, func(c *Claim) time.Time { return c.DueFrom }),
		column(claims, func(c *Claim) int32 { return int32(c.Slots) }),
		column(claims, func(c *Claim) int32 { return int32(c.Revision) }),
		column(claims, func(c *Claim) bool { return c.Pausable }),
		column(claims, func(c *Claim) time.Duration { return c.LeaseDuration }),
		column(claims, func(c *Claim) int32 { return int32(min(c.MaxSize, 1<<30)) }),
		column(claims, func(c *Claim) int32 { return int32(min(c.MaxTeamBytes, maxBytes)) }),
		maxBytes,
	).Query(collectStructs(&rows))
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("claim deliveries: %w", err)
	}

	results := make([]ClaimResult, len(claims))
	var source *Event
	for i := range rows {
		row := &rows[i]
		claim, result := &claims[row.Index-1], &results[row.Index-1]
		if row.Attempt == 0 {
			result.NextDueAt, result.Oversize, result.SkipReason = row.At, row.Size, row.SkipReason
			continue
		}
		if source == nil || source.ID != row.EventID {
			if !row.HasEvent {
				row.EndedCode = CodeEventUnreadable
			}
			source = new(row.toEvent())
		}
		result.Leases = append(result.Leases, Lease{
			LeaseKey: LeaseKey{ids.Delivery{Event: row.EventID, Endpoint: claim.EndpointID, Series: row.Series}, row.Generation},
			TeamID:   claim.TeamID, Attempt: row.Attempt, Failures: row.Failures, Losses: row.Losses,
			Revision: row.Revision, SecretVersion: row.SecretVersion, Size: row.Size, Replay: claim.Replay,
			NeedsMatch: row.NeedsMatch, OrderingKey: row.OrderingKey, LeasedAt: row.At, ExpiresAt: row.At.Add(claim.LeaseDuration),
			BatchID: row.BatchID, BatchIndex: row.BatchIndex, BlockedCode: row.BlockedCode, Source: source, Prerendered: row.Prerendered,
		})
	}
	return results, nil
}

// PromoteOrderingKeys makes the first waiting delivery of each key due, unless another delivery holds the key.
func PromoteOrderingKeys(ctx context.Context, db postgres.Querier, keys []string) (promoted []Due, err error) {
	batch := postgres.RedoableBatch()
	batch.Queue(avoidSorts)
	batch.Queue(promoteIfKeyIsFree, keys).Query(collectStructs(&promoted))
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("promote ordering keys: %w", err)
	}
	return promoted, nil
}
