// Package health notices endpoints that fail, recover or must be disabled, and reports that with events to the reserved
// team _operator. A change commits with the attempt that causes it, and its event with the change to the endpoint, so
// none is lost or repeated whenever a process is killed.
package health

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// maxChanges are read at once. Each team's share of them is one transaction.
	maxChanges = 200
	// pollInterval is a fallback: whoever commits a change notifies Wake, on the holder through a notification.
	pollInterval = 30 * time.Second
)

// Applier is the stage that applies the committed health changes of this replica's shards.
type Applier struct {
	DB        *postgres.Pool
	Keyring   *keyring.Ring
	Profiles  profile.Set
	Logger    *slog.Logger
	Wake      wait.Signal
	GetShards func() queue.Shards
	// OnEvents is called after operational events may have been added to the outbox.
	OnEvents func()
}

// Run works until ctx ends. A team whose transaction fails is skipped for the rest of the pass, which keeps its changes
// in order and delays no other team.
func (a *Applier) Run(ctx context.Context) {
	var cursor int64
	failures := map[int64]error{} // by team
	stage.Run(ctx, a.Logger, "health", a.Wake, func(ctx context.Context) (time.Duration, error) {
		changes, err := queue.ReadHealthChanges(ctx, a.DB, a.GetShards(), cursor, maxChanges)
		if err != nil {
			return 0, err
		}
		changesByTeam := map[int64][]queue.HealthChange{}
		for _, change := range changes {
			changesByTeam[change.TeamID], cursor = append(changesByTeam[change.TeamID], change), change.ID
		}
		for teamID, teamChanges := range changesByTeam {
			if failures[teamID] != nil {
				continue
			}
			if err := pgx.BeginFunc(ctx, a.DB, func(tx pgx.Tx) error { return a.applyTeam(ctx, tx, teamID, teamChanges) }); err != nil {
				failures[teamID] = err
			}
			a.OnEvents()
		}
		if len(changes) == maxChanges {
			return 0, nil
		}
		err = errors.Join(slices.Collect(maps.Values(failures))...)
		cursor, failures = 0, map[int64]error{}
		return pollInterval, err
	})
}
