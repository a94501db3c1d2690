package chorus

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed outbox.sql
var outboxFile string

var (
	outboxStatement = postgres.Statements(outboxFile)
	outboxEvents    = outboxStatement("Events")
	importedEvent   = outboxStatement("ImportedEvent")
)

// An outbox event is pending, or one of these.
const (
	materialized = "materialized"
	rejected     = "rejected"
)

// lastEvent follows every event's id.
var lastEvent = ids.Event(bytes.Repeat([]byte{0xff}, len(ids.Event{})))

type outboxRow struct {
	ID           ids.Event
	Type         string
	Payload      []byte
	RejectedCode *string
	CreatedAt    time.Time
	Pending      bool
	ImportedID   *string
}

func (r *outboxRow) view() *hookwharfv1.WebhookOutboxEvent {
	status := materialized
	if r.RejectedCode != nil {
		status = rejected
	} else if r.Pending {
		status = pending
	}
	return &hookwharfv1.WebhookOutboxEvent{
		Id: eventID(r.ID, r.ImportedID), Kind: r.Type, AggregateId: nullable.Text(summarize(r.Type, r.Payload).ID),
		Status: status, ErrorCode: r.RejectedCode, CreatedAt: timestamppb.New(r.CreatedAt),
	}
}

func eventID(id ids.Event, imported *string) string {
	if imported != nil {
		return *imported
	}
	return ids.FormatEvent(ids.ChorusEventPrefix, id)
}

// summarize tells nothing of a payload that was rejected, or imported in another vocabulary.
func summarize(kind string, payload []byte) *event.Chorus {
	fields, _ := event.ParseChorus(kind, payload)
	return cmp.Or(fields, &event.Chorus{})
}

// ListWebhookOutbox pages by event id, so that `after` and `cursor` are one thing.
func (s *Service) ListWebhookOutbox(ctx context.Context, request *hookwharfv1.ListWebhookOutboxRequest) (*hookwharfv1.ListWebhookOutboxResponse, error) {
	limit, err := paging.Limit(request.GetLimit())
	if err != nil {
		return nil, err
	}
	if err := validate.Filter("status", request.GetStatus(), pending, materialized, rejected); err != nil {
		return nil, err
	}
	// A client that follows next_cursor may keep sending the `after` that it began with.
	field := "cursor"
	text, isBackward := paging.CutBackwardPrefix(request.GetCursor())
	if text == "" {
		field, text = "after", request.GetAfter()
	}
	after, err := s.findPosition(ctx, field, text)
	if err != nil {
		return nil, err
	}
	window := paging.Window[string]{Limit: limit, After: nullable.Text(text), Backward: isBackward}
	events, err := readHistory(ctx, s.store.DB, (*outboxRow).view, window.Orient(outboxEvents), request.GetStatus(), after, window.Fetch())
	if err != nil {
		return nil, fmt.Errorf("list the outbox: %w", err)
	}
	events, page := paging.CutWithEncoder(window, events, (*hookwharfv1.WebhookOutboxEvent).GetId, func(id string) string { return id })
	return &hookwharfv1.ListWebhookOutboxResponse{Events: events, Page: page}, nil
}

func (s *Service) findPosition(ctx context.Context, field, text string) (id ids.Event, err error) {
	if text == "" {
		return lastEvent, nil
	}
	if chorus.ValidID(text) {
		if err = s.store.DB.QueryRow(ctx, importedEvent, text).Scan(&id); !errors.Is(err, pgx.ErrNoRows) {
			return id, err
		}
	}
	id, ok := ids.ParseEvent(ids.ChorusEventPrefix, text)
	if !ok {
		return id, apierror.Invalid(field, "must be the id of an outbox event, as next_cursor is")
	}
	return id, nil
}
