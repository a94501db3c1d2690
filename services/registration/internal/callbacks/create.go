package callbacks

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/calllimit"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

var (
	lockOperation = statement("LockOperation")
	findOwner     = statement("FindOwner")
)

// lacking says why a callback is refused that would be blocked from the start.
var lacking = map[string]*apierror.Error{
	chab.CodeTokenRemoved:      apierror.Invalid("owner_key_id", "must be the id of a live key of the team"),
	chab.CodeScopeRemoved:      apierror.Invalid("owner_key_id", "names a key that lacks the scope %s", chab.ScopeOperations),
	chab.CodeProjectRemoved:    apierror.Invalid("project_id", "is not granted to the owner's key"),
	chab.CodeConnectionRemoved: apierror.Invalid("connection_id", "must be an active connection on which the owner's key has the capability"),
}

// CreateCallback implements CallbackService.
func (s *Service) CreateCallback(ctx context.Context, request *hookwharfv1.CreateCallbackRequest) (*hookwharfv1.CallbackResponse, error) {
	caller, team, err := s.resolveTeam(ctx, request.GetTeamId())
	if err != nil {
		return nil, err
	}
	if request.CallbackUrl != nil {
		request.CallbackUrl = new(egress.TrimURL(request.GetCallbackUrl()))
	}
	if err := checkRequest(request); err != nil {
		return nil, err
	}
	command, err := idempotency.FromHeader(ctx, caller.Actor, team, "callback.create", request)
	if err != nil {
		return nil, err
	}
	command.Check = func() error {
		return calllimit.CheckURL(ctx, s.guard, "callback_url", request.GetCallbackUrl(), urlRules)
	}
	answer, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.CallbackResponse, idempotency.Subject, error) {
		if _, err := tx.Exec(ctx, lockOperation, team, request.GetOperationId()); err != nil {
			return nil, idempotency.Subject{}, fmt.Errorf("lock the operation: %w", err)
		}
		r, err := s.find(ctx, tx, team, request.GetOperationId())
		if err == nil {
			err = s.checkRepeat(ctx, tx, r, request)
		} else if errors.Is(err, errNotFound) {
			r, err = s.create(ctx, tx, caller.Actor, team, request)
		}
		if err != nil {
			return nil, idempotency.Subject{}, err
		}
		answer, err := describe(ctx, tx, r, request.GetTeamId())
		return answer, idempotency.Subject{Endpoint: r.EndpointID}, err
	})
	return answer, err
}

func resourcesOf(r *hookwharfv1.CreateCallbackRequest) chab.Resources {
	return chab.Resources{ProjectID: r.ProjectId, ConnectionID: r.GetConnectionId(), Capability: r.GetCapability()}
}

func (s *Service) create(
	ctx context.Context, tx pgx.Tx, actor string, team int64, request *hookwharfv1.CreateCallbackRequest,
) (*delivery.Revision, error) {
	resources := resourcesOf(request)
	filters, err := json.Marshal(resources)
	if err != nil {
		return nil, fmt.Errorf("encode the operation's resources: %w", err)
	}
	r := &delivery.Revision{
		PublicID: ids.Random("cb_"), TeamID: team, Profile: profile.Chab, Enabled: true, URL: request.GetCallbackUrl(),
		EventTypes: eventTypes(request), Filters: filters, OperationID: request.GetOperationId(),
		Principal: delivery.Principal{Type: delivery.PrincipalToken, ID: request.GetOwnerKeyId()},
	}
	var retentionSeconds int64
	if err := tx.QueryRow(ctx, findOwner, team, r.Principal.ID).Scan(&r.Principal.Ref, &retentionSeconds); err != nil {
		return nil, fmt.Errorf("find the owner's key: %w", err)
	}
	authorities, err := registry.Authorities(ctx, tx, r)
	if err != nil {
		return nil, err
	}
	if code := resources.Authorize(authorities[0], chab.ScopeOperations); code != "" {
		return nil, lacking[code]
	}
	if err := registry.Create(ctx, tx, s.store.Keyring, r, request.GetCallbackSecret()); err != nil {
		return nil, err
	}
	if err := registry.ExpireSecrets(ctx, tx, r.EndpointID, r.SecretVersion, time.Duration(retentionSeconds)*time.Second); err != nil {
		return nil, err
	}
	return r, audit.Write(ctx, tx, actor, team, "callback.created", r.PublicID)
}

// checkRepeat refuses a request that differs from the stored callback. It does not say where, which would confirm a
// guess at the rest.
func (s *Service) checkRepeat(ctx context.Context, tx pgx.Tx, r *delivery.Revision, request *hookwharfv1.CreateCallbackRequest) error {
	secret, err := registry.Secret(ctx, tx, s.store.Keyring, r.EndpointID, r.SecretVersion)
	if err != nil {
		return err
	}
	resources, err := registeredResources(r)
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare([]byte(secret), []byte(request.GetCallbackSecret())) == 1 &&
		r.URL == request.GetCallbackUrl() && r.Principal.ID == request.GetOwnerKeyId() &&
		slices.Equal(r.EventTypes, eventTypes(request)) && reflect.DeepEqual(resources, resourcesOf(request)) {
		return nil
	}
	return apierror.Conflict("callback_conflict",
		"the operation already has a different or expired callback, and a callback cannot change; create a new operation")
}
