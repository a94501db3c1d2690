package chorus

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/calllimit"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

const (
	webhookPrefix = "webhook:"
	minKeyLength  = 8
	maxKeyLength  = 128

	reasonKeyConflict = "webhook_idempotency_conflict"
)

// CreateWebhook registers a webhook, once for its idempotency key.
func (s *Service) CreateWebhook(ctx context.Context, request *hookwharfv1.CreateWebhookRequest) (*hookwharfv1.WebhookWithSecret, error) {
	// A retry may spell out a default that the first call left out.
	request = proto.CloneOf(request)
	request.Active, request.Signals = new(trueUnlessSet(request.Active)), new(trueUnlessSet(request.Signals))
	subscription := readSubscription(request, request.Signals)
	check := func() error {
		if bad := subscription.Check(); bad != nil {
			return bad
		}
		return s.checkURL(ctx, request.GetUrl())
	}
	return s.issueSecret(ctx, "webhook.created", request, check, func(tx pgx.Tx, secret string) (*delivery.Revision, error) {
		closedBy, err := admission.ClosedBy(ctx, tx)
		if err != nil {
			return nil, err
		}
		if closedBy != "" {
			return nil, apierror.New(codes.Unavailable, "webhook_admission_closed",
				"Chorus admission is closed until the invalid active webhook %s is repaired, disabled or deleted", closedBy)
		}
		r := &delivery.Revision{
			PublicID: ids.Random(webhookPrefix), TeamID: ids.ChorusTeam, Profile: profile.Chorus,
			Enabled: request.GetActive(), URL: egress.TrimURL(request.GetUrl()),
		}
		if r.Filters, err = subscription.Encode(); err != nil {
			return nil, err
		}
		if err := registry.Create(ctx, tx, s.store.Keyring, r, secret); err != nil {
			return nil, err
		}
		return r, admission.CheckLimits(ctx, tx)
	})
}

// RotateWebhookSecret gives new events a new secret, once for its idempotency key. Older secrets are kept: an event
// that pinned one may have yet to be signed, and a receipt may be asked for it.
func (s *Service) RotateWebhookSecret(ctx context.Context, request *hookwharfv1.RotateWebhookSecretRequest) (*hookwharfv1.WebhookWithSecret, error) {
	return s.issueSecret(ctx, "webhook.secret_rotated", request, nil, func(tx pgx.Tx, secret string) (*delivery.Revision, error) {
		r, err := s.currentRevision(ctx, tx, request.GetId())
		if err != nil {
			return nil, err
		}
		r.SecretVersion++
		if err := registry.AddSecret(ctx, tx, s.store.Keyring, r.EndpointID, r.SecretVersion, secret); err != nil {
			return nil, err
		}
		if err := registry.Revise(ctx, tx, s.store.Keyring, s.profiles, r); err != nil {
			return nil, err
		}
		return r, s.readmit(ctx, tx, false)
	})
}

type credentialRequest interface {
	proto.Message
	GetIdempotencyKey() string
}

// issueSecret runs a credential command: store puts a new secret to use under the registry's lock, and one transaction
// commits that with the audit row and the receipt.
func (s *Service) issueSecret(
	ctx context.Context, action string, request credentialRequest, check func() error,
	store func(tx pgx.Tx, secret string) (*delivery.Revision, error),
) (*hookwharfv1.WebhookWithSecret, error) {
	caller := auth.CallerFrom(ctx)
	key := cmp.Or(request.GetIdempotencyKey(), headers.First(ctx, headers.IdempotencyKey))
	if len(key) < minKeyLength || len(key) > maxKeyLength || !ascii.Visible(key) {
		return nil, apierror.Invalid("idempotency_key", "is required, and must be %d to %d visible ASCII characters", minKeyLength, maxKeyLength)
	}
	command := idempotency.Command{
		Actor: caller.Actor, Name: action, Key: key, TeamID: ids.ChorusTeam, Request: request,
		ConflictReason: reasonKeyConflict, Check: check,
	}
	w, secret, err := idempotency.Do(ctx, s.store, command,
		func(tx pgx.Tx) (w *hookwharfv1.Webhook, about idempotency.Subject, err error) {
			if err := registry.Lock(ctx, tx, ids.ChorusTeam); err != nil {
				return nil, about, err
			}
			r, err := store(tx, webhook.NewSecret())
			if err != nil {
				return nil, about, err
			}
			if err := audit.Write(ctx, tx, caller.Actor, ids.NoTeam, action, r.PublicID); err != nil {
				return nil, about, err
			}
			w, err = s.readWebhook(ctx, tx, r.PublicID)
			return w, idempotency.Subject{Endpoint: r.EndpointID, SecretVersion: r.SecretVersion}, err
		})
	if err != nil {
		return nil, err
	}
	return &hookwharfv1.WebhookWithSecret{
		Id: w.GetId(), Url: w.GetUrl(), Active: w.GetActive(), Signals: w.GetSignals(), Filters: w.GetFilters(),
		TransitionFilters: w.GetTransitionFilters(), ApprovalEvents: w.GetApprovalEvents(),
		Revision: w.GetRevision(), SecretVersion: w.GetSecretVersion(),
		CreatedAt: w.GetCreatedAt(), UpdatedAt: w.GetUpdatedAt(), Secret: secret,
	}, nil
}

func (s *Service) checkURL(ctx context.Context, url string) error {
	return calllimit.CheckURL(ctx, s.guard, "url", url, egress.Rules{MaxLength: admission.MaxURL})
}
