package chorus

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

// UpdateWebhook makes a new revision, unless the request changes nothing.
func (s *Service) UpdateWebhook(ctx context.Context, request *hookwharfv1.UpdateWebhookRequest) (*hookwharfv1.Webhook, error) {
	caller := auth.CallerFrom(ctx)
	given := readSubscription(request, request.Signals)
	if bad := given.Check(); bad != nil {
		return nil, bad
	}
	mask, err := fieldmask.Read(request)
	if err != nil {
		return nil, err
	}
	checkURL := func() error {
		if !mask.Has("url") {
			return nil
		}
		return s.checkURL(ctx, request.GetUrl())
	}
	return idempotency.Mutate(ctx, s.store, request, checkURL, func(tx pgx.Tx) (*hookwharfv1.Webhook, error) {
		r, err := s.lockRevision(ctx, tx, request.GetId())
		if err != nil {
			return nil, err
		}
		wasActive := r.Enabled
		changed, err := edit(r, request, mask, given)
		if err != nil {
			return nil, err
		}
		if len(changed) > 0 {
			if bad := admission.Check(r.URL, r.Filters); bad != nil && r.Enabled {
				return nil, bad
			}
			if err := registry.Revise(ctx, tx, s.store.Keyring, s.profiles, r); err != nil {
				return nil, err
			}
			if err := s.readmit(ctx, tx, r.Enabled && !wasActive); err != nil {
				return nil, err
			}
			if err := audit.Write(ctx, tx, caller.Actor, ids.NoTeam, "webhook.updated", r.PublicID, changed...); err != nil {
				return nil, err
			}
		}
		return s.readWebhook(ctx, tx, r.PublicID)
	})
}

// edit copies the fields that the mask names into r, and returns the names of those that differed.
func edit(r *delivery.Revision, request *hookwharfv1.UpdateWebhookRequest, mask fieldmask.Mask, given *chorus.Subscription) (changed []string, err error) {
	stored, unreadable := chorus.ParseSubscription(r.Filters)
	next := stored
	for _, path := range slices.Sorted(slices.Values(mask.Fields)) {
		var differs bool
		switch path {
		case "url":
			differs = replace(&r.URL, egress.TrimURL(request.GetUrl()))
		case "active":
			if request.Active == nil {
				return nil, apierror.Invalid("active", "must be true or false")
			}
			differs = replace(&r.Enabled, request.GetActive())
		case "signals":
			differs = replace(&next.NoSignals, given.NoSignals)
		case "filters":
			differs = replace(&next.Signals, given.Signals) || unreadable != nil
		case "transition_filters":
			differs = replace(&next.Transitions, given.Transitions)
		case "approval_events":
			differs = !slices.Equal(next.Approvals, given.Approvals)
			next.Approvals = given.Approvals
		default:
			return nil, apierror.Invalid("update_mask", "names %q, which cannot be changed", path)
		}
		if differs {
			changed = append(changed, path)
		}
	}
	if unreadable != nil && !mask.Has("filters") {
		// Writing the rest back would turn what cannot be read into a catch-all.
		if !reflect.DeepEqual(next, stored) {
			return nil, apierror.Invalid("filters", "cannot be read as they are stored; set them in the same request")
		}
		return changed, nil
	}
	r.Filters, err = next.Encode()
	return changed, err
}

func replace[T any](field *T, value T) (differed bool) {
	differed = !reflect.DeepEqual(*field, value)
	*field = value
	return differed
}

// DeleteWebhook keeps new events from selecting a webhook.
func (s *Service) DeleteWebhook(ctx context.Context, request *hookwharfv1.DeleteWebhookRequest) (*hookwharfv1.DeleteWebhookResponse, error) {
	caller := auth.CallerFrom(ctx)
	return idempotency.Mutate(ctx, s.store, request, nil, func(tx pgx.Tx) (*hookwharfv1.DeleteWebhookResponse, error) {
		r, err := s.lockRevision(ctx, tx, request.GetId())
		if err != nil {
			return nil, err
		}
		if err := registry.Delete(ctx, tx, s.profiles, r.EndpointID); err != nil {
			return nil, err
		}
		if err := s.readmit(ctx, tx, false); err != nil {
			return nil, err
		}
		response := &hookwharfv1.DeleteWebhookResponse{Id: request.GetId(), Deleted: true}
		return response, audit.Write(ctx, tx, caller.Actor, ids.NoTeam, "webhook.deleted", r.PublicID)
	})
}

// lockRevision takes the registry's lock and returns a webhook's current revision.
func (s *Service) lockRevision(ctx context.Context, tx pgx.Tx, id string) (*delivery.Revision, error) {
	if err := registry.Lock(ctx, tx, ids.ChorusTeam); err != nil {
		return nil, err
	}
	return s.currentRevision(ctx, tx, id)
}

func (s *Service) currentRevision(ctx context.Context, tx pgx.Tx, id string) (*delivery.Revision, error) {
	if !chorus.ValidID(id) {
		return nil, errNoWebhook
	}
	r, err := registry.Find(ctx, tx, s.store.Keyring, s.profiles, ids.ChorusTeam, id)
	if errors.Is(err, registry.ErrNotFound) {
		return nil, errNoWebhook
	}
	return r, err
}

// readmit follows a change to a stored webhook. While admission is closed the change may be one step of a repair, so
// the limits refuse it only if it activated the webhook; the last step opens admission in the same commit.
func (s *Service) readmit(ctx context.Context, tx pgx.Tx, activated bool) error {
	closedBy, err := admission.ClosedBy(ctx, tx)
	if err != nil {
		return err
	}
	if closedBy == "" || activated {
		return admission.CheckLimits(ctx, tx)
	}
	_, err = admission.Review(ctx, tx, s.store.Keyring, s.profiles)
	return err
}
