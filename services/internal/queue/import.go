package queue

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed import.sql
var importFile string

var (
	importStatement       = postgres.Statements(importFile)
	ensureImportedEvent   = importStatement("EnsureImportedEvent")
	insertImportedIDs     = importStatement("InsertImportedIDs")
	queueImportedDelivery = importStatement("QueueImportedDelivery")
	insertImportedAttempt = importStatement("InsertImportedAttempt")
	tallyImport           = importStatement("TallyImport")
)

// ErrDuplicateDelivery means that an imported event already has a delivery to the endpoint.
var ErrDuplicateDelivery = errors.New("the event already has a delivery to the endpoint")

// ImportedDelivery is a delivery from another system, with its event.
type ImportedDelivery struct {
	PublicID      string
	EventPublicID string
	EventType     string
	Payload       []byte
	CreatedAt     *time.Time

	EndpointID    int64
	Revision      int
	SecretVersion int
	AttemptCount  int
	Prerendered   []byte

	// Status is the final status, or "" for a delivery that is still to be sent, at NextAttemptAt.
	Status         delivery.Status
	ResponseStatus *int
	ErrorCode      string
	NextAttemptAt  *time.Time
}

// Import stores one team's imported deliveries in one transaction.
type Import struct {
	tx     pgx.Tx
	teamID int64

	eventCount      int
	countByStatus   map[delivery.Status]int
	queuedEndpoints map[int64]bool
}

// NewImport starts an import in tx. Call Finish before tx commits.
func NewImport(tx pgx.Tx, teamID int64) *Import {
	return &Import{tx: tx, teamID: teamID, countByStatus: map[delivery.Status]int{}, queuedEndpoints: map[int64]bool{}}
}

// AddDelivery stores d, and its event unless an earlier delivery has the same EventPublicID.
func (im *Import) AddDelivery(ctx context.Context, d *ImportedDelivery) error {
	event, err := postgres.One[struct {
		ID        ids.Event
		CreatedAt time.Time
		IsNew     bool
	}](ctx, im.tx, ensureImportedEvent, d.EventPublicID, d.EventType, d.Payload, d.CreatedAt, im.teamID)
	if err != nil {
		return fmt.Errorf("store the event: %w", err)
	}
	if event.IsNew {
		im.eventCount++
	}
	_, err = im.tx.Exec(ctx, insertImportedIDs, event.ID, d.EndpointID, d.PublicID, d.EventPublicID)
	if postgres.State(err) == postgres.UniqueViolation {
		return ErrDuplicateDelivery
	}
	if err != nil {
		return fmt.Errorf("store the delivery's ids: %w", err)
	}
	args := []any{event.ID, d.EndpointID, im.teamID, event.CreatedAt, d.Revision, d.SecretVersion, d.AttemptCount, d.Prerendered}
	if d.Status == "" {
		im.queuedEndpoints[d.EndpointID] = true
		_, err = im.tx.Exec(ctx, queueImportedDelivery, append(args, d.NextAttemptAt)...)
	} else {
		im.countByStatus[d.Status]++
		_, err = im.tx.Exec(ctx, insertImportedAttempt, append(args, string(d.Status), d.ResponseStatus, d.ErrorCode)...)
	}
	if err != nil {
		return fmt.Errorf("store the delivery: %w", err)
	}
	return nil
}

// Finish adds the imported history to the tallies and notifies the scheduler of the queued deliveries.
func (im *Import) Finish(ctx context.Context) error {
	_, err := im.tx.Exec(ctx, tallyImport, im.eventCount, im.countByStatus[delivery.Delivered], im.countByStatus[delivery.DeadLettered])
	if err != nil {
		return fmt.Errorf("count the imported history: %w", err)
	}
	return NotifyEndpoints(ctx, im.tx, im.teamID, false, slices.Collect(maps.Keys(im.queuedEndpoints))...)
}
