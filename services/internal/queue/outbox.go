package queue

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed outbox.sql
var outboxFile string

var (
	outboxStatement = postgres.Statements(outboxFile)
	readSnapshot    = outboxStatement("ReadSnapshot")
	poll            = outboxStatement("Poll")
	scanOutboxTeams = outboxStatement("ScanOutboxTeams")
	readOutbox      = outboxStatement("ReadOutbox")
	oldestInOutbox  = outboxStatement("OldestInOutbox")
)

// maxPolledRows bounds the outbox rows that one Poll groups by team. It is a few milliseconds of work.
const maxPolledRows = 5000

// OutboxRange says that a team has events in the outbox from FirstSeq to LastSeq.
type OutboxRange struct{ TeamID, FirstSeq, LastSeq int64 }

// Snapshot describes the transactions that a statement could not see: those from Xmax on, and those in Running.
type Snapshot struct {
	Xmax    int64
	Running string
}

// PollResult is what has changed in the database since a snapshot.
type PollResult struct {
	Snapshot
	Now              time.Time
	HasNotifications bool
	Ranges           []OutboxRange `db:"-"`
	// Truncated: Ranges may leave out rows that Snapshot sees. ScanOutboxTeams finds them.
	Truncated bool
}

// Poll returns the changes in shards since previous. With the zero Snapshot it returns only a starting point.
func Poll(ctx context.Context, db postgres.Querier, shards Shards, previous Snapshot) (PollResult, error) {
	if previous == (Snapshot{}) {
		previous = Snapshot{Xmax: math.MaxInt64, Running: "{}"}
	}
	rows, err := queryIndexed[struct {
		PollResult
		TeamIDs, FirstSeqs, LastSeqs []int64
	}](ctx, db, poll, shards, previous.Xmax, previous.Running, maxPolledRows)
	if err != nil {
		return PollResult{}, fmt.Errorf("poll the outbox: %w", err)
	}
	row := rows[0]
	for i, teamID := range row.TeamIDs {
		row.Ranges = append(row.Ranges, OutboxRange{teamID, row.FirstSeqs[i], row.LastSeqs[i]})
	}
	// Transaction ids also go back after a failover to a standby that was behind.
	row.Truncated = row.Truncated || row.Xmax < previous.Xmax
	return row.PollResult, nil
}

// ReadSnapshot returns only the time and the snapshot of a Poll, at a fraction of its cost.
func ReadSnapshot(ctx context.Context, db postgres.Querier) (PollResult, error) {
	result, err := postgres.One[PollResult](ctx, db, readSnapshot)
	if err != nil {
		return result, fmt.Errorf("read the snapshot: %w", err)
	}
	return result, nil
}

// ScanOutboxTeams returns the ranges of at most limit teams after afterTeamID, of all shards, by id.
func ScanOutboxTeams(ctx context.Context, db postgres.Querier, afterTeamID int64, limit int) ([]OutboxRange, error) {
	ranges, err := queryIndexed[OutboxRange](ctx, db, scanOutboxTeams, afterTeamID, limit)
	if err != nil {
		return nil, fmt.Errorf("scan the outbox for teams: %w", err)
	}
	return ranges, nil
}

// OutboxRead asks for a team's first MaxEvents events in a range.
type OutboxRead struct {
	OutboxRange
	MaxEvents int
	// WithPayload asks for all payloads. Without it, only those of events that are not validated are read.
	WithPayload bool
}

// OutboxEvent is an event that waits for its fan-out. Its Payload is nil if it was not read.
type OutboxEvent struct {
	Event
	// Validated is false after a SQL emit.
	Validated, Erased bool
	RejectedCode      string
	// CurrentVersion is the team's registry version, and Profile that of its plan, at the time of the read.
	CurrentVersion int64
	Profile        string
}

type outboxRow struct {
	eventRow
	Index, Size                                      int
	Seq, RegistryVersion, CurrentVersion, CallbackID int64
	Validated, Erased, Paused                        bool
	Team, Profile, IdempotencyKey, RejectedCode      string
	Tags                                             []string
}

// ReadOutbox returns the events of each read, in order. The last payload may exceed maxPayloadBytes.
func ReadOutbox(ctx context.Context, db postgres.Querier, reads []OutboxRead, maxPayloadBytes int) ([][]*OutboxEvent, error) {
	rows, err := queryIndexed[outboxRow](ctx, db, readOutbox,
		column(reads, func(r *OutboxRead) int64 { return r.TeamID }),
		column(reads, func(r *OutboxRead) int64 { return r.FirstSeq }),
		column(reads, func(r *OutboxRead) int64 { return r.LastSeq }),
		column(reads, func(r *OutboxRead) int32 { return int32(r.MaxEvents) }),
		column(reads, func(r *OutboxRead) bool { return r.WithPayload }),
		maxPayloadBytes)
	if err != nil {
		return nil, fmt.Errorf("read the outbox: %w", err)
	}
	events := make([][]*OutboxEvent, len(reads))
	for i := range rows {
		row := &rows[i]
		e := &OutboxEvent{
			Event: row.toEvent(), Validated: row.Validated, Erased: row.Erased, RejectedCode: row.RejectedCode,
			CurrentVersion: row.CurrentVersion, Profile: row.Profile,
		}
		e.TeamID, e.Team, e.TeamPaused = reads[row.Index-1].TeamID, row.Team, row.Paused
		e.Seq, e.RegistryVersion, e.CallbackID, e.Size = row.Seq, row.RegistryVersion, row.CallbackID, row.Size
		e.IdempotencyKey, e.Tags = row.IdempotencyKey, row.Tags
		events[row.Index-1] = append(events[row.Index-1], e)
	}
	return events, nil
}

// ReadOutboxAge returns how long the event of the earliest transaction in the outbox has waited, in seconds.
func ReadOutboxAge(ctx context.Context, db postgres.Querier) (float64, error) {
	rows, err := queryIndexed[struct{ Seconds float64 }](ctx, db, oldestInOutbox)
	if err != nil {
		return 0, fmt.Errorf("read the age of the outbox: %w", err)
	}
	return rows[0].Seconds, nil
}
