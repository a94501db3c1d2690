package listen

import (
	"context"
	"fmt"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// removalTimeout keeps Ctrl-C quick when the service is already gone.
const removalTimeout = 3 * time.Second

// Registration is an endpoint or Chorus webhook that lasts as long as its receiver.
type Registration struct {
	ID, Secret string
	// Team is empty for a Chorus webhook.
	Team string

	remove func(context.Context) error
}

// Register creates a team's endpoint.
func Register(ctx context.Context, service *client.Client, request *hookwharfv1.CreateEndpointRequest) (*Registration, error) {
	created, err := service.Endpoints.CreateEndpoint(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("register %s: %w", request.GetUrl(), err)
	}
	id := created.GetEndpoint().GetId()
	return &Registration{ID: id, Secret: created.GetSecret(), Team: created.GetEndpoint().GetTeamId(), remove: func(ctx context.Context) error {
		_, err := service.Endpoints.DeleteEndpoint(ctx, &hookwharfv1.DeleteEndpointRequest{Id: id})
		return err
	}}, nil
}

// RegisterChorus creates a Chorus webhook for every signal, transition and approval.
func RegisterChorus(ctx context.Context, service *client.Client, url string) (*Registration, error) {
	created, err := service.Admin.CreateWebhook(ctx, &hookwharfv1.CreateWebhookRequest{
		Url: url, IdempotencyKey: ids.Random("listen-"),
		TransitionFilters: &hookwharfv1.TransitionFilters{}, ApprovalEvents: event.ApprovalTypes(),
	})
	if err != nil {
		return nil, fmt.Errorf("register %s: %w", url, err)
	}
	return &Registration{ID: created.GetId(), Secret: created.GetSecret(), remove: func(ctx context.Context) error {
		_, err := service.Admin.DeleteWebhook(ctx, &hookwharfv1.DeleteWebhookRequest{Id: created.GetId()})
		return err
	}}, nil
}

// Remove deletes the registration, even if ctx has ended.
func (r *Registration) Remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalTimeout)
	defer cancel()
	if err := r.remove(ctx); err != nil {
		return fmt.Errorf("%s is still registered: %w", r.ID, err)
	}
	return nil
}
