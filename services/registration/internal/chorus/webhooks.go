package chorus

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
)

//go:embed webhooks.sql
var webhooksFile string

var (
	webhooksStatement = postgres.Statements(webhooksFile)
	webhookByID       = webhooksStatement("Webhooks") + "\n" + webhooksStatement("ByID")
	newestWebhooks    = webhooksStatement("Webhooks") + "\n" + webhooksStatement("Newest")
	rowEvenIfDeleted  = webhooksStatement("RowEvenIfDeleted")
)

var errNoWebhook = apierror.NotFound("webhook")

type webhookRow struct {
	registry.StoredURL

	Row                     int64
	PublicID                string
	Enabled                 bool
	Filters                 []byte
	Revision, SecretVersion int32
	CreatedAt, UpdatedAt    time.Time
	ClosesAdmission         bool
}

func (r *webhookRow) view(ring *keyring.Ring) (*hookwharfv1.Webhook, error) {
	url, err := r.Decrypt(ring, r.Row)
	if err != nil {
		return nil, err
	}
	s, _ := chorus.ParseSubscription(r.Filters) // invalid_reason tells of a failure
	w := &hookwharfv1.Webhook{
		Id: r.PublicID, Url: url, Active: r.Enabled, Signals: !s.NoSignals,
		Filters: showSignalFilters(s.Signals), TransitionFilters: showTransitionFilters(s.Transitions),
		ApprovalEvents: s.Approvals, Revision: r.Revision, SecretVersion: r.SecretVersion,
		CreatedAt: timestamppb.New(r.CreatedAt), UpdatedAt: timestamppb.New(r.UpdatedAt),
	}
	if bad := admission.Check(url, r.Filters); bad != nil {
		w.InvalidReason = new(bad.Error())
	} else if r.ClosesAdmission {
		w.InvalidReason = new("it is past the limits on active webhooks, or its secret is missing")
	}
	return w, nil
}

func (s *Service) readWebhook(ctx context.Context, db postgres.Querier, id string) (*hookwharfv1.Webhook, error) {
	if !chorus.ValidID(id) {
		return nil, errNoWebhook
	}
	row, err := postgres.One[webhookRow](ctx, db, webhookByID, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoWebhook
	}
	if err != nil {
		return nil, fmt.Errorf("read the webhook: %w", err)
	}
	return row.view(s.store.Keyring)
}

// findEvenIfDeleted returns a webhook's row. Its deliveries outlive it.
func (s *Service) findEvenIfDeleted(ctx context.Context, id string) (row int64, err error) {
	if !chorus.ValidID(id) {
		return 0, errNoWebhook
	}
	err = s.store.DB.QueryRow(ctx, rowEvenIfDeleted, id).Scan(&row)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, errNoWebhook
	}
	if err != nil {
		return 0, fmt.Errorf("find the webhook: %w", err)
	}
	return row, nil
}

// GetWebhook reads one webhook.
func (s *Service) GetWebhook(ctx context.Context, request *hookwharfv1.GetWebhookRequest) (*hookwharfv1.Webhook, error) {
	return s.readWebhook(ctx, s.store.DB, request.GetId())
}

// ListWebhooks lists those that are not deleted.
func (s *Service) ListWebhooks(ctx context.Context, request *hookwharfv1.ListWebhooksRequest) (*hookwharfv1.ListWebhooksResponse, error) {
	window, err := paging.Open[int64](request)
	if err != nil {
		return nil, err
	}
	rows, err := postgres.All[webhookRow](ctx, s.store.DB, window.Orient(newestWebhooks), window.After, window.Fetch())
	if err != nil {
		return nil, fmt.Errorf("list webhooks: %w", err)
	}
	response := &hookwharfv1.ListWebhooksResponse{}
	rows, response.Page = paging.Cut(window, rows, func(r webhookRow) int64 { return r.Row })
	for _, row := range rows {
		webhook, err := row.view(s.store.Keyring)
		if err != nil {
			return nil, err
		}
		response.Webhooks = append(response.Webhooks, webhook)
	}
	return response, nil
}
