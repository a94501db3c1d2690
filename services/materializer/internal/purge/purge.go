// Package purge ends, in bulk, the queued deliveries of disabled endpoints and of cancelled or erased events. A claim
// would block each of them when it came due; this does it now, and clears the way for what is queued behind them.
package purge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

// chunkSize deliveries are examined in one team's turn.
const chunkSize = 1000

// Purger is the stage. It serves teams in turn, and within a team its endpoints.
type Purger struct {
	db     *postgres.Pool
	logger *slog.Logger
	// onChunk gets each chunk in which deliveries were blocked.
	onChunk func(endpointID int64, chunk queue.BlockedChunk)
	wake    wait.Signal

	mu    sync.Mutex
	teams []*teamWork // in turn
	// cursors has an entry for each endpoint in teams: where its next chunk ends.
	cursors map[int64]time.Time
}

type teamWork struct {
	teamID      int64
	endpointIDs []int64 // in turn
}

// New returns a purger with nothing to do.
func New(db *postgres.Pool, logger *slog.Logger, onChunk func(endpointID int64, chunk queue.BlockedChunk)) *Purger {
	return &Purger{db: db, logger: logger, onChunk: onChunk, wake: wait.NewSignal(), cursors: map[int64]time.Time{}}
}

// Request starts, or starts again, at the newest end of an endpoint's queue.
func (p *Purger) Request(teamID, endpointID int64) {
	p.add(teamID, endpointID, schedule.Never)
	p.wake.Notify()
}

// add keeps the later cursor of an endpoint that is listed already.
func (p *Purger) add(teamID, endpointID int64, cursor time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	listedCursor, isListed := p.cursors[endpointID]
	if cursor.After(listedCursor) {
		p.cursors[endpointID] = cursor
	}
	if isListed {
		return
	}
	index := slices.IndexFunc(p.teams, func(team *teamWork) bool { return team.teamID == teamID })
	if index < 0 {
		index, p.teams = len(p.teams), append(p.teams, &teamWork{teamID: teamID})
	}
	p.teams[index].endpointIDs = append(p.teams[index].endpointIDs, endpointID)
}

func (p *Purger) takeTurn() (teamID, endpointID int64, cursor time.Time, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.teams) == 0 {
		return 0, 0, cursor, false
	}
	team := p.teams[0]
	endpointID, team.endpointIDs, p.teams = team.endpointIDs[0], team.endpointIDs[1:], p.teams[1:]
	if len(team.endpointIDs) > 0 {
		p.teams = append(p.teams, team)
	}
	cursor = p.cursors[endpointID]
	delete(p.cursors, endpointID)
	return team.teamID, endpointID, cursor, true
}

// Run works until ctx ends, for at most two thirds of one connection's time.
func (p *Purger) Run(ctx context.Context) {
	stage.Run(ctx, p.logger, "purge", p.wake, func(ctx context.Context) (time.Duration, error) {
		teamID, endpointID, cursor, ok := p.takeTurn()
		if !ok {
			return time.Hour, nil
		}
		startedAt := time.Now()
		chunk, err := queue.BlockQueued(ctx, p.db, endpointID, cursor, chunkSize)
		if err != nil {
			p.add(teamID, endpointID, cursor)
			return 0, err
		}
		if chunk.BlockedCount > 0 {
			p.onChunk(endpointID, chunk)
		}
		if chunk.Cursor != nil {
			p.add(teamID, endpointID, *chunk.Cursor)
		}
		return time.Since(startedAt) / 2, nil
	})
}
