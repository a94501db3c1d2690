package chorus

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed deliveries.sql
var deliveriesFile string

var (
	deliveriesStatement = postgres.Statements(deliveriesFile)
	oneDelivery         = deliveriesStatement("One") + "\n" + deliveriesStatement("Deliveries")
	deliveriesOfWebhook = deliveriesStatement("OfWebhook") + "\n" + deliveriesStatement("Deliveries")
	deadLetters         = deliveriesStatement("DeadLetters") + "\n" + deliveriesStatement("Deliveries")
	horizonOfWebhook    = deliveriesStatement("Horizon")
	importedDelivery    = deliveriesStatement("ImportedDelivery")
)

// A delivery's states. One commit takes it through leased to sending, so only its history shows it leased.
const (
	pending    = "pending"
	leased     = "leased"
	sending    = "sending"
	delivered  = "delivered"
	deadLetter = "dead_letter"
)

// maxWalk is how many attempts one page of delivered ones looks through. No index holds those alone, since every
// delivery would pay for it.
const maxWalk = 20_000

var errNoDelivery = apierror.NotFound("delivery")

// position is a delivery's place in a list.
type position struct {
	At         time.Time
	EventID    ids.Event
	EndpointID int64
}

var listStart = &position{At: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}

type deliveryRow struct {
	position

	WebhookID                   string
	ImportedID, ImportedEventID *string
	Type                        string
	Payload                     []byte
	CreatedAt, UpdatedAt        time.Time
	Status                      string
	Attempts, SecretVersion     int32
	ResponseStatus              *int32
	ErrorCode                   *string
	DueAt                       *time.Time
	// A dead letter can be replayed if both hold.
	Durable, Unexpired bool
}

// webhookDelivery is a row that has been through the allowlist.
type webhookDelivery struct {
	position

	view    *hookwharfv1.WebhookDelivery
	durable bool
}

func (r *deliveryRow) project() webhookDelivery {
	fields := summarize(r.Type, r.Payload)
	view := &hookwharfv1.WebhookDelivery{
		Id:      ids.Delivery{Event: r.EventID, Endpoint: r.EndpointID}.Format(ids.ChorusDeliveryPrefix),
		EventId: eventID(r.EventID, r.ImportedEventID), WebhookId: r.WebhookID,
		Status: r.Status, Attempts: r.Attempts, SecretVersion: r.SecretVersion,
		ResponseStatus: r.ResponseStatus, ErrorCode: r.ErrorCode,
		CreatedAt: timestamppb.New(r.CreatedAt), UpdatedAt: timestamppb.New(r.UpdatedAt),
	}
	view.PayloadSummary = &hookwharfv1.WebhookPayloadSummary{
		EventId: view.GetEventId(), AggregateId: nullable.Text(fields.ID), SignalType: nullable.Text(fields.SignalType),
		Retryable: r.DueAt != nil || r.Status == deadLetter && r.Durable && r.Unexpired, ContentRedacted: true,
	}
	if r.ImportedID != nil {
		view.Id = *r.ImportedID
	}
	switch r.Status {
	case pending:
		view.NextAttemptAt = nullable.Stamp(r.DueAt)
	case delivered:
		view.DeliveredAt = view.GetUpdatedAt()
	}
	return webhookDelivery{r.position, view, r.Durable}
}

// findDelivery reads the delivery that a public id names.
func findDelivery(ctx context.Context, db postgres.Querier, id string) (*webhookDelivery, error) {
	if !chorus.ValidID(id) {
		return nil, errNoDelivery
	}
	var key ids.Delivery
	err := db.QueryRow(ctx, importedDelivery, id).Scan(&key.Event, &key.Endpoint)
	if errors.Is(err, pgx.ErrNoRows) {
		key, _ = ids.ParseDelivery(ids.ChorusDeliveryPrefix, id) // what is no id finds no delivery with that id
	} else if err != nil {
		return nil, fmt.Errorf("find the delivery: %w", err)
	}
	found, err := readHistory(ctx, db, (*deliveryRow).project, oneDelivery, key.Event, key.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("read the delivery: %w", err)
	}
	if len(found) == 0 || found[0].view.GetId() != id {
		return nil, errNoDelivery
	}
	return &found[0], nil
}

// GetWebhookDelivery reads one delivery.
func (s *Service) GetWebhookDelivery(ctx context.Context, request *hookwharfv1.GetWebhookDeliveryRequest) (*hookwharfv1.WebhookDelivery, error) {
	d, err := findDelivery(ctx, s.store.DB, request.GetId())
	if err != nil {
		return nil, err
	}
	return d.view, nil
}

// ListWebhookDeliveries merges a webhook's queue with its history.
func (s *Service) ListWebhookDeliveries(ctx context.Context, request *hookwharfv1.ListWebhookDeliveriesRequest) (*hookwharfv1.ListWebhookDeliveriesResponse, error) {
	window, err := paging.Open[position](request)
	if err != nil {
		return nil, err
	}
	if err := validate.Filter("status", request.GetStatus(), pending, leased, sending, delivered, deadLetter); err != nil {
		return nil, err
	}
	endpoint, err := s.findEvenIfDeleted(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	after := cmp.Or(window.After, listStart)
	var horizon *time.Time
	if request.GetStatus() == delivered {
		if horizon, err = s.findHorizon(ctx, window, endpoint, after.At); err != nil {
			return nil, err
		}
	}
	response, err := s.listDeliveries(ctx, window, deliveriesOfWebhook, endpoint, request.GetStatus(), after.At, after.EventID, window.Fetch(), horizon)
	if err == nil && horizon != nil {
		window.ResumeAt(response.GetPage(), position{At: window.BoundaryTime(*horizon)})
	}
	return response, err
}

// findHorizon returns the time at which a walk back from another ends, or nil if it can reach the oldest attempt.
func (s *Service) findHorizon(ctx context.Context, window paging.Window[position], endpoint int64, from time.Time) (*time.Time, error) {
	found, err := readHistory(ctx, s.store.DB, func(p *struct{ At time.Time }) *time.Time { return &p.At }, window.Orient(horizonOfWebhook), endpoint, from, maxWalk)
	if err != nil {
		return nil, fmt.Errorf("bound the search: %w", err)
	}
	return cmp.Or(found...), nil
}

// ListWebhookDeadLetters spans all webhooks, the deleted ones too.
func (s *Service) ListWebhookDeadLetters(ctx context.Context, request *hookwharfv1.ListWebhookDeadLettersRequest) (*hookwharfv1.ListWebhookDeliveriesResponse, error) {
	window, err := paging.Open[position](request)
	if err != nil {
		return nil, err
	}
	return s.listDeadLetters(ctx, window)
}

func (s *Service) listDeadLetters(ctx context.Context, window paging.Window[position]) (*hookwharfv1.ListWebhookDeliveriesResponse, error) {
	after := cmp.Or(window.After, listStart)
	return s.listDeliveries(ctx, window, deadLetters, after.At, after.EventID, after.EndpointID, window.Fetch())
}

func (s *Service) listDeliveries(ctx context.Context, window paging.Window[position], sql string, args ...any) (*hookwharfv1.ListWebhookDeliveriesResponse, error) {
	found, err := readHistory(ctx, s.store.DB, (*deliveryRow).project, window.Orient(sql), args...)
	if err != nil {
		return nil, fmt.Errorf("list deliveries: %w", err)
	}
	response := &hookwharfv1.ListWebhookDeliveriesResponse{}
	found, response.Page = paging.Cut(window, found, func(d webhookDelivery) position { return d.position })
	for _, d := range found {
		response.Deliveries = append(response.Deliveries, d.view)
	}
	return response, nil
}
