package endpoints

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
)

var catalogueExample = statement("CatalogueExample")

// TestEndpoint implements the EndpointService.
func (s *Service) TestEndpoint(ctx context.Context, r *hookwharfv1.TestEndpointRequest) (*hookwharfv1.DeliveryResponse, error) {
	v, command, err := access.Command(ctx, "endpoint.test", r)
	if err != nil {
		return nil, err
	}
	delivery, err := onLocked(ctx, s, v, command, r.GetId(), func(tx pgx.Tx, current *delivery.Revision) (*hookwharfv1.Delivery, error) {
		return s.sendTest(ctx, tx, v, current, r)
	})
	return &hookwharfv1.DeliveryResponse{Delivery: delivery}, err
}

func (s *Service) sendTest(
	ctx context.Context, tx pgx.Tx, v access.Viewer, r *delivery.Revision, request *hookwharfv1.TestEndpointRequest,
) (*hookwharfv1.Delivery, error) {
	e, err := s.testEvent(ctx, tx, r, request)
	if err != nil {
		return nil, err
	}
	plan, err := v.Plan(ctx, tx)
	if err = cmp.Or(err, plan.RequireWebhooks(), rules.RequireEnabled(r)); err != nil {
		return nil, err
	}
	delivery, err := queue.EnqueueTestEvent(ctx, tx, r, e)
	if err != nil {
		return nil, err
	}
	if err := v.Audit(ctx, tx, "endpoint.tested", r.PublicID); err != nil {
		return nil, err
	}
	return history.First(ctx, tx, delivery)
}

// testEvent takes its data from the request, or else the first example that the profile can send.
func (s *Service) testEvent(ctx context.Context, tx pgx.Tx, r *delivery.Revision, request *hookwharfv1.TestEndpointRequest) (*delivery.Event, error) {
	e := &delivery.Event{Type: request.GetType(), Payload: request.GetData(), Test: true}
	if r.Principal.Type == delivery.PrincipalToken {
		e.OwnerKeyID = r.Principal.ID // hides it from the team's other keys
	}
	wire, err := rules.ForProfile(s.profiles, r.Profile)
	if err != nil {
		return nil, err
	}
	if len(e.Payload) == 0 && event.ValidType(e.Type) {
		if err := tx.QueryRow(ctx, catalogueExample, e.Type).Scan(&e.Payload); err != nil {
			return nil, fmt.Errorf("read the type's example: %w", err)
		}
		if len(e.Payload) == 0 || wire.ValidateEvent(e) != nil {
			e.Payload = wire.ExamplePayload(e.Type)
		}
	}
	// The endpoint's id stands in for the team's, which is reserved on the operator's team.
	bad := cmp.Or(wire.ValidateEvent(e), event.Validate(&hookwharfv1.EmitRequest{TeamId: r.PublicID, Type: e.Type, Data: e.Payload}))
	if bad != nil {
		return nil, apierror.OfField("", bad)
	}
	return e, nil
}
