// Package admission keeps the active Chorus webhooks within their bounds. One that was stored outside them, by an
// import or by hand, is never reinterpreted or turned off: it closes admission until an operator repairs it.
package admission

import (
	"context"
	_ "embed"
	"fmt"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

// Chorus's bounds.
const (
	MaxURL      = 16384 // characters
	MaxActive   = 1000
	MaxSnapshot = 1 << 20 // bytes
)

// ReasonLimit refuses a change that would pass MaxActive or MaxSnapshot.
const ReasonLimit = "webhook_limit_exceeded"

//go:embed admission.sql
var file string

var (
	statement   = postgres.Statements(file)
	activeSizes = statement("ActiveSizes")
	version     = statement("Version")
	closedBy    = statement("ClosedBy")
	setClosedBy = statement("SetClosedBy")
)

// Problem is why one active webhook is invalid. It quotes nothing of the webhook but its id.
type Problem struct{ ID, Reason string }

// Check returns the first bound that a webhook breaks by itself, or nil. It does not judge where the URL leads.
func Check(url string, filters []byte) *event.FieldError {
	if utf8.RuneCountInString(url) > MaxURL {
		return event.Invalid("url", "may be at most %d characters", MaxURL)
	}
	if _, err := egress.ParseURL(url); err != nil {
		return event.Invalid("url", "%s", err)
	}
	subscription, err := chorus.ParseSubscription(filters)
	if err != nil {
		return event.Invalid("filters", "cannot be read as they are stored; set them anew")
	}
	return subscription.Check()
}

type size struct {
	ID        string
	HasSecret bool
	Size      int
}

func readSizes(ctx context.Context, tx pgx.Tx) ([]size, error) {
	sizes, err := postgres.All[size](ctx, tx, activeSizes)
	if err != nil {
		return nil, fmt.Errorf("measure the active webhooks: %w", err)
	}
	return sizes, nil
}

// pastLimits returns the webhooks that do not fit once the older ones are counted.
func pastLimits(sizes []size) (past []Problem) {
	total := 0
	for i, s := range sizes {
		total += s.Size
		if i >= MaxActive {
			past = append(past, Problem{s.ID, fmt.Sprintf("at most %d webhooks may be active", MaxActive)})
		} else if total > MaxSnapshot {
			past = append(past, Problem{s.ID, fmt.Sprintf(
				"the URLs, filters and secrets of the active webhooks may take at most %d bytes of snapshot data", MaxSnapshot)})
		}
	}
	return past
}

// CheckLimits refuses the change that tx has made under registry.Lock if the active webhooks no longer fit.
func CheckLimits(ctx context.Context, tx pgx.Tx) error {
	sizes, err := readSizes(ctx, tx)
	if err != nil {
		return err
	}
	if past := pastLimits(sizes); len(past) > 0 {
		return apierror.Conflict(ReasonLimit, "%s; disable or delete one first", past[0].Reason)
	}
	return nil
}

// ClosedBy returns the id of the webhook that keeps admission closed, or "" while it is open.
func ClosedBy(ctx context.Context, db postgres.Querier) (id string, err error) {
	if err := db.QueryRow(ctx, closedBy).Scan(&id); err != nil {
		return "", fmt.Errorf("read the state of admission: %w", err)
	}
	return id, nil
}

// Review takes the registry's lock, validates every active webhook, and closes or opens admission to match.
func Review(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, profiles profile.Set) ([]Problem, error) {
	if err := registry.Lock(ctx, tx, ids.ChorusTeam); err != nil {
		return nil, err
	}
	problems, err := findProblems(ctx, tx, ring, profiles)
	if err != nil {
		return nil, err
	}
	first := ""
	if len(problems) > 0 {
		first = problems[0].ID
	}
	if _, err := tx.Exec(ctx, setClosedBy, first); err != nil {
		return nil, fmt.Errorf("record the state of admission: %w", err)
	}
	return problems, nil
}

func findProblems(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, profiles profile.Set) (problems []Problem, err error) {
	var current int64
	if err := tx.QueryRow(ctx, version).Scan(&current); err != nil {
		return nil, fmt.Errorf("read the registry's version: %w", err)
	}
	active, err := registry.Snapshot(ctx, tx, ring, profiles, ids.ChorusTeam, current)
	if err != nil {
		return nil, err
	}
	for _, r := range active {
		if r.Err != nil {
			continue // this replica cannot read it, which does not make it invalid for the others
		}
		if bad := Check(r.URL, r.Filters); bad != nil {
			problems = append(problems, Problem{r.PublicID, bad.Error()})
		}
	}
	sizes, err := readSizes(ctx, tx)
	if err != nil {
		return nil, err
	}
	for _, s := range sizes {
		if !s.HasSecret {
			problems = append(problems, Problem{s.ID, "its secret is missing; rotate it"})
		}
	}
	return append(problems, pastLimits(sizes)...), nil
}
