package history

import (
	"context"
	_ "embed"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
)

// An event's states, beside pending.
const (
	materialized = "materialized"
	unmatched    = "unmatched"
	rejected     = "rejected"
)

//go:embed events.sql
var eventsFile string

var (
	eventColumns = eventSQL("Columns")
	namedEvents  = eventSQL("Named")
)

func eventSQL(name string) string { return fragment(eventsFile, name) }

type storedEvent struct {
	ID                        ids.Event
	TeamID, RegistryVersion   int64
	Team, Type, Status        string
	Tags                      []string
	IdempotencyKey, ErrorCode *string
	Context                   event.Context
	Size                      int32
	Test, Erased              bool
	CreatedAt, ExpiresAt      time.Time
	Payload                   []byte
}

func readEvents(ctx context.Context, db postgres.Querier, window paging.Window[ids.Event], source string, args pgx.NamedArgs) ([]storedEvent, error) {
	return postgres.Search[storedEvent](ctx, db, window.Orient(strings.Replace(eventColumns, "/* source */", source, 1)), args)
}

func (e *storedEvent) forProfile() *delivery.Event {
	return &delivery.Event{Context: e.Context, ID: e.ID, Team: e.Team, Type: e.Type, Payload: e.Payload, CreatedAt: e.CreatedAt, Test: e.Test}
}

// show leaves the data out.
func (e *storedEvent) show() *hookwharfv1.Event {
	c := e.Context
	return &hookwharfv1.Event{
		Id: ids.FormatEvent(ids.EventPrefix, e.ID), TeamId: e.Team, Type: e.Type, Status: e.Status, ErrorCode: e.ErrorCode,
		Tags: e.Tags, IdempotencyKey: e.IdempotencyKey, OrderingKey: nullable.Text(c.OrderingKey), RequestId: nullable.Text(c.RequestID),
		OperationId: nullable.Text(c.OperationID), ProjectId: c.ProjectID, ConnectionId: nullable.Text(c.ConnectionID),
		Capability: nullable.Text(c.Capability), OwnerKeyId: nullable.Text(c.OwnerKeyID), Size: e.Size, Test: e.Test,
		CreatedAt: timestamppb.New(e.CreatedAt), ExpiresAt: timestamppb.New(e.ExpiresAt),
	}
}

// GetEvent implements the EventService.
func (s *Service) GetEvent(ctx context.Context, r *hookwharfv1.GetEventRequest) (*hookwharfv1.GetEventResponse, error) {
	a, e, err := s.findEvent(ctx, r.GetId())
	if err != nil {
		return nil, err
	}
	shown := e.show()
	// An event that came by SQL is stored before it is judged, so its payload may be one that nobody could be sent.
	if event.ValidJSON(e.Payload) && (a.wire == nil || a.wire.ValidateEvent(e.forProfile()) == nil) {
		shown.Data = e.Payload
	}
	return &hookwharfv1.GetEventResponse{Event: shown}, nil
}

// findEvent returns an event that the caller sees, with its payload.
func (s *Service) findEvent(ctx context.Context, publicID string) (audience, *storedEvent, error) {
	a, err := s.audience(ctx)
	if err != nil {
		return a, nil, err
	}
	id, ok := ids.ParseEvent(ids.EventPrefix, publicID)
	if !ok {
		return a, nil, apierror.NotFound("event")
	}
	found, err := s.readEvent(ctx, a, id)
	if err == nil && !a.sees(found) {
		return a, nil, apierror.NotFound("event")
	}
	return a, found, err
}

// readEvent returns an event of the audience's team with its payload, whether or not the audience sees it.
func (s *Service) readEvent(ctx context.Context, a audience, id ids.Event) (*storedEvent, error) {
	args := a.args()
	args["events"], args["fetch"], args["payload"] = []ids.Event{id}, 1, true
	found, err := readEvents(ctx, s.db, paging.Window[ids.Event]{}, namedEvents, args)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, apierror.NotFound("event")
	}
	return &found[0], nil
}
