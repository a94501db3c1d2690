package queue

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed testevent.sql
var testEventFile string

var queueTestEvent = postgres.Statements(testEventFile)("QueueTestEvent")

// EnqueueTestEvent stores e and queues one delivery of it, to the endpoint of revision r.
func EnqueueTestEvent(ctx context.Context, tx pgx.Tx, r *delivery.Revision, e *delivery.Event) (ids.Delivery, error) {
	queued := ids.Delivery{Endpoint: r.EndpointID}
	err := tx.QueryRow(ctx, queueTestEvent, pgx.NamedArgs{
		"team": r.TeamID, "type": e.Type, "context": e.Context, "payload": e.Payload,
		"endpoint": r.EndpointID, "revision": r.Number, "secret_version": r.SecretVersion,
	}).Scan(&queued.Event)
	if err != nil {
		return queued, fmt.Errorf("queue the test event: %w", err)
	}
	return queued, NotifyEndpoints(ctx, tx, r.TeamID, false, r.EndpointID)
}
