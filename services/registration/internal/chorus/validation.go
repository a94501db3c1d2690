package chorus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
)

// reviewInterval is how soon a repair that bypassed the API opens admission.
const reviewInterval = 5 * time.Second

// Validate logs each invalid active webhook by its id, and closes or opens admission. Call it before Run.
func (s *Service) Validate(ctx context.Context) error {
	var problems []admission.Problem
	err := pgx.BeginFunc(ctx, s.store.DB, func(tx pgx.Tx) (err error) {
		problems, err = admission.Review(ctx, tx, s.store.Keyring, s.profiles)
		return err
	})
	if err != nil {
		return fmt.Errorf("validate the Chorus webhooks: %w", err)
	}
	for _, p := range problems {
		if !slices.Contains(s.reported, p) {
			s.logger.Error("an active Chorus webhook is invalid; admission is closed until it is repaired, disabled or deleted",
				"webhook_id", p.ID, "reason", p.Reason)
		}
	}
	if len(s.reported) > 0 && len(problems) == 0 {
		s.logger.Info("Chorus admission is open again")
	}
	s.reported = problems
	return nil
}

// Run validates again and again while admission is closed.
func (s *Service) Run(ctx context.Context) error {
	stage.Run(ctx, s.logger, "chorus_admission", nil, func(ctx context.Context) (time.Duration, error) {
		closedBy, err := admission.ClosedBy(ctx, s.store.DB)
		if err == nil && (closedBy != "" || len(s.reported) > 0) {
			err = s.Validate(ctx)
		}
		return reviewInterval, err
	})
	return nil
}
