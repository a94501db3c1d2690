package queue

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed notify.sql
var notifyFile string

var (
	notifyStatement     = postgres.Statements(notifyFile)
	notifyEndpoints     = notifyStatement("NotifyEndpoints")
	notifyPauseChanged  = notifyStatement("NotifyPauseChanged")
	notifyPurgeOfEvent  = notifyStatement("NotifyPurgeOfEvent")
	notifyPurgeOfQueued = notifyStatement("NotifyPurgeOfQueued")
)

// NotifyEndpoints tells the scheduler that tx changed a team's endpoints or added to their queues. With purge, the
// scheduler also ends their queued deliveries that are now blocked.
func NotifyEndpoints(ctx context.Context, tx pgx.Tx, teamID int64, purge bool, endpointIDs ...int64) error {
	if _, err := tx.Exec(ctx, notifyEndpoints, teamID, endpointIDs, purge); err != nil {
		return fmt.Errorf("notify the scheduler of changed endpoints: %w", err)
	}
	return nil
}

// NotifyTeamPauseChanged tells the scheduler that tx paused or resumed a team.
func NotifyTeamPauseChanged(ctx context.Context, tx pgx.Tx, teamID int64) error {
	if _, err := tx.Exec(ctx, notifyPauseChanged, teamID, nil); err != nil {
		return fmt.Errorf("notify the scheduler of the team's pause state: %w", err)
	}
	return nil
}

// NotifyInstallationPauseChanged tells the scheduler that tx paused or resumed all endpoints of pausableProfiles.
func NotifyInstallationPauseChanged(ctx context.Context, tx pgx.Tx, pausableProfiles []string) error {
	if _, err := tx.Exec(ctx, notifyPauseChanged, nil, pausableProfiles); err != nil {
		return fmt.Errorf("notify the scheduler of the installation's pause state: %w", err)
	}
	return nil
}
