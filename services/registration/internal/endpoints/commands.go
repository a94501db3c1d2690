package endpoints

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/expression"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
)

// maxDisabled is how many disabled endpoints a team may hold and still create another; plans count only enabled ones.
const maxDisabled = 1000

var countByState = statement("CountByState")

// CreateEndpoint implements the EndpointService.
func (s *Service) CreateEndpoint(ctx context.Context, r *hookwharfv1.CreateEndpointRequest) (*hookwharfv1.EndpointWithSecret, error) {
	v, command, err := access.Command(ctx, "endpoint.create", r)
	if err != nil {
		return nil, err
	}
	// The two requests have the same fields under the same numbers.
	fields := &hookwharfv1.UpdateEndpointRequest{}
	wire, err := proto.Marshal(r)
	if err = cmp.Or(err, proto.Unmarshal(wire, fields)); err != nil {
		return nil, fmt.Errorf("copy the request: %w", err)
	}
	change, err := newEdit(v, fields)
	if err != nil {
		return nil, err
	}
	change.mask = change.mask.With("url")
	command.Check = func() error { return s.checkBeforeTransaction(ctx, change) }
	return withSecret(idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.Endpoint, idempotency.Subject, error) {
		created, err := s.create(ctx, tx, change)
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		return s.answer(ctx, tx, created)
	}))
}

func (s *Service) create(ctx context.Context, tx pgx.Tx, change edit) (*delivery.Revision, error) {
	v := change.viewer
	if err := registry.Lock(ctx, tx, v.TeamID); err != nil {
		return nil, err
	}
	plan, err := v.Plan(ctx, tx)
	if err = cmp.Or(err, plan.RequireWebhooks()); err != nil {
		return nil, err
	}
	profileRules, err := rules.ForProfile(s.profiles, plan.Profile)
	if err != nil {
		return nil, err
	}
	r := &delivery.Revision{PublicID: ids.Random(idPrefix), TeamID: v.TeamID, Profile: plan.Profile, DestinationType: profileRules.DestinationType}
	if r.Settings, err = delivery.ParseSettings(plan.EndpointDefaults); err != nil {
		return nil, registry.NewUnreadableError("the plan "+plan.ID, err)
	}
	withDefaults := change
	withDefaults.mask = change.mask.With("event_types", "enabled", "principal")
	if err := withDefaults.apply(ctx, tx, r, profileRules, plan); err != nil {
		return nil, err
	}
	secret, err := newSecret(r, profileRules, change.Secret, change.Signature)
	if err = cmp.Or(err, checkRoom(ctx, tx, r, plan)); err != nil {
		return nil, err
	}
	if err := registry.Create(ctx, tx, s.store.Keyring, r, secret); err != nil {
		return nil, err
	}
	if err := change.saveDetails(ctx, tx, s.store.Keyring, r); err != nil {
		return nil, err
	}
	return r, v.Audit(ctx, tx, "endpoint.created", r.PublicID, change.mask.Fields...)
}

// UpdateEndpoint implements the EndpointService.
func (s *Service) UpdateEndpoint(ctx context.Context, r *hookwharfv1.UpdateEndpointRequest) (*hookwharfv1.EndpointResponse, error) {
	v, command, err := access.Command(ctx, "endpoint.update", r)
	if err != nil {
		return nil, err
	}
	change, err := newEdit(v, r)
	if err != nil {
		return nil, err
	}
	command.Check = func() error { return s.checkBeforeTransaction(ctx, change) }
	endpoint, err := onLocked(ctx, s, v, command, r.GetId(), func(tx pgx.Tx, current *delivery.Revision) (*hookwharfv1.Endpoint, error) {
		if len(change.mask.Fields) > 0 {
			if err := s.update(ctx, tx, current, change); err != nil {
				return nil, err
			}
		}
		return s.read(ctx, tx, current.EndpointID, false)
	})
	return &hookwharfv1.EndpointResponse{Endpoint: endpoint}, err
}

func (s *Service) update(ctx context.Context, tx pgx.Tx, r *delivery.Revision, change edit) error {
	plan, err := change.viewer.Plan(ctx, tx)
	if err != nil {
		return err
	}
	profileRules, err := rules.ForProfile(s.profiles, r.Profile)
	if err = cmp.Or(err, registry.LoadEncryptedSettings(ctx, tx, s.store.Keyring, r)); err != nil {
		return err
	}
	wasEnabled, wasSigned := r.Enabled, signatureOf(r)
	if err := change.apply(ctx, tx, r, profileRules, plan); err != nil {
		return err
	}
	if r.Enabled && !wasEnabled {
		if err := cmp.Or(plan.RequireWebhooks(), checkRoom(ctx, tx, r, plan)); err != nil {
			return err
		}
	}
	if change.Secret != nil || signatureOf(r) != wasSigned {
		if change.Secret == nil && signatureOf(r) == delivery.SignatureHMAC {
			return apierror.Invalid("signature", `can change to hmac only with a new secret: send one in secret, or rotate with {"signature":"hmac"}`)
		}
		if err := s.rotate(ctx, tx, r, profileRules, change.Secret, change.Signature, profileRules.SecretOverlap); err != nil {
			return err
		}
	}
	if err := registry.Revise(ctx, tx, s.store.Keyring, s.profiles, r); err != nil {
		return err
	}
	if err := change.saveDetails(ctx, tx, s.store.Keyring, r); err != nil {
		return err
	}
	return change.viewer.Audit(ctx, tx, "endpoint.updated", r.PublicID, change.mask.Fields...)
}

// checkBeforeTransaction runs the checks that can be slow: resolving names, and compiling the filter expression.
func (s *Service) checkBeforeTransaction(ctx context.Context, change edit) error {
	if err := s.checkURLs(ctx, change); err != nil {
		return err
	}
	return expression.Validate(ctx, s.filters, change.viewer.TeamID, change.GetFilters().GetExpression())
}

// checkRoom refuses one more endpoint in r's state. The registry lock makes the count exact.
func checkRoom(ctx context.Context, tx pgx.Tx, r *delivery.Revision, plan *rules.Plan) error {
	var count int
	if err := tx.QueryRow(ctx, countByState, r.TeamID, r.Enabled).Scan(&count); err != nil {
		return fmt.Errorf("count the team's endpoints: %w", err)
	}
	switch {
	case r.Enabled && count >= plan.MaxEndpoints:
		return apierror.Invalid("enabled", "would pass the limit of %d enabled endpoints on the plan %s; disable or delete one first",
			plan.MaxEndpoints, plan.ID)
	case !r.Enabled && count >= maxDisabled:
		return apierror.Invalid("enabled", "would pass the limit of %d disabled endpoints in a team; delete one first", maxDisabled)
	}
	return nil
}

// DeleteEndpoint implements the EndpointService.
func (s *Service) DeleteEndpoint(ctx context.Context, r *hookwharfv1.DeleteEndpointRequest) (*hookwharfv1.DeleteEndpointResponse, error) {
	v, command, err := access.Command(ctx, "endpoint.delete", r)
	if err != nil {
		return nil, err
	}
	deleted, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.DeletedEndpoint, idempotency.Subject, error) {
		endpoint, err := lockRow(ctx, tx, v, r.GetId())
		if err == nil {
			err = registry.Delete(ctx, tx, s.profiles, endpoint.ID)
		}
		if err == nil {
			err = v.Audit(ctx, tx, "endpoint.deleted", endpoint.PublicID)
		}
		return &hookwharfv1.DeletedEndpoint{Id: endpoint.PublicID, Deleted: true}, idempotency.Subject{Endpoint: endpoint.ID}, err
	})
	return &hookwharfv1.DeleteEndpointResponse{Endpoint: deleted}, err
}
