package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

var readNow = statement("Now")

// cursor is where a window goes on. It keeps the window's end, which would otherwise move with the clock.
type cursor struct {
	After  ids.Event
	Before time.Time
}

// ReplayWindow implements the ReplayService.
func (s *Service) ReplayWindow(ctx context.Context, r *hookwharfv1.ReplayWindowRequest) (*hookwharfv1.ReplayWindowResponse, error) {
	v, command, err := access.Command(ctx, "window.replay", r)
	if err != nil {
		return nil, err
	}
	if r.GetEndpointId() == "" {
		return nil, apierror.Invalid("endpoint_id", "is required")
	}
	// The scan evaluates filters, so it runs before the transaction.
	var w *window
	var found selection
	command.Check = func() (err error) {
		w, found, err = s.selectWindow(ctx, v, r)
		return err
	}
	answer, _, err := idempotency.Do(ctx, s.store, command, func(tx pgx.Tx) (*hookwharfv1.ReplayWindowResponse, idempotency.Subject, error) {
		answer := &hookwharfv1.ReplayWindowResponse{Count: int32(len(found.events)), DryRun: r.GetDryRun()}
		if found.resumeID != nil {
			answer.HasMore, answer.NextCursor = true, new(paging.Encode(cursor{*found.resumeID, w.before.UTC()}))
		}
		subject := idempotency.Subject{Endpoint: w.target.Revision.EndpointID}
		if r.GetDryRun() || len(found.events) == 0 {
			return answer, subject, nil
		}
		return answer, subject, s.enqueueWindow(ctx, tx, v, w.target, found.events, answer)
	})
	return answer, err
}

// selectWindow finds the events that this call replays, or refuses the request.
func (s *Service) selectWindow(ctx context.Context, v access.Viewer, r *hookwharfv1.ReplayWindowRequest) (*window, selection, error) {
	visible, err := v.Live(ctx, s.store.DB, r.GetEndpointId())
	if err != nil {
		return nil, selection{}, err
	}
	endpoint, err := s.loadEndpoint(ctx, s.store.DB, v, visible.ID)
	if err != nil {
		return nil, selection{}, err
	}
	w, err := s.newWindow(ctx, endpoint, r)
	if err != nil {
		return nil, selection{}, err
	}
	found, err := s.scanWindow(ctx, w)
	return w, found, cmp.Or(err, withinPlan(w, found, endpoint.plan))
}

// enqueueWindow queues the events, and adds their deliveries to answer.
func (s *Service) enqueueWindow(
	ctx context.Context, tx pgx.Tx, v access.Viewer, target queue.ReplayTarget, events []queue.ReplayEvent, answer *hookwharfv1.ReplayWindowResponse,
) error {
	// The endpoint can have been disabled or deleted during the scan.
	if _, err := s.loadEndpoint(ctx, tx, v, target.Revision.EndpointID); err != nil {
		return err
	}
	deliveries, err := queue.EnqueueReplays(ctx, tx, target, events)
	if err != nil {
		return err
	}
	for _, d := range deliveries {
		answer.DeliveryIds = append(answer.DeliveryIds, d.FormatAttempt(1))
	}
	if answer.Count = int32(len(deliveries)); len(deliveries) > 0 {
		answer.ReplayId = new(history.FormatReplay(deliveries[0].Series))
	}
	return v.Audit(ctx, tx, "endpoint.replayed", target.Revision.PublicID)
}

func (s *Service) newWindow(ctx context.Context, endpoint *replayEndpoint, r *hookwharfv1.ReplayWindowRequest) (*window, error) {
	current, profileRules, plan, types := endpoint.Revision, endpoint.rules, endpoint.plan, r.GetEventTypes()
	after, before, err := validate.Window(r)
	resume, cursorErr := paging.Decode[cursor](r.GetCursor())
	only := cmp.Or(r.GetOnly(), profileRules.ReplayOnly)
	err = cmp.Or(err, cursorErr, validate.Choice("only", only, rules.OnlyAll, rules.OnlyUndelivered), checkTypes(profileRules, current, types))
	if err != nil {
		return nil, err
	}
	if plan.MaxReplaySeconds != nil && after == nil {
		return nil, apierror.Invalid("created_after", "is required on the plan %s", plan.ID)
	}
	w := &window{
		target: endpoint.ReplayTarget, undelivered: only == rules.OnlyUndelivered, after: *cmp.Or(after, new(time.Unix(0, 0))),
		indexedTypes: selectIndexedTypes(types, current.EventTypes), maxMatchCount: maxEventsPerCall, budget: pageBudget,
	}
	switch {
	case resume != nil:
		w.lastScannedID, w.before = resume.After, resume.Before
	case before != nil:
		w.before = *before
	default:
		if err := s.store.DB.QueryRow(ctx, readNow).Scan(&w.before); err != nil {
			return nil, fmt.Errorf("read the clock: %w", err)
		}
	}
	if plan.MaxReplayEvents != nil && !w.tooLong(plan) {
		w.maxMatchCount, w.budget = *plan.MaxReplayEvents+countedPastLimit, countBudget
	}
	isAuthorized := func(*delivery.Event) bool { return true }
	if profileRules.Bound {
		authorities, err := registry.Authorities(ctx, s.store.DB, current)
		if err != nil {
			return nil, err
		}
		isAuthorized = func(e *delivery.Event) bool { return profileRules.Authorize(current, authorities[0], e) == "" }
	}
	matcher := profileRules.NewMatcher([]*delivery.Revision{current})
	w.matchReadsPayload = matcher.NeedsPayload()
	w.matchesEvent = func(e *delivery.Event) bool {
		return (len(types) == 0 || slices.ContainsFunc(types, func(pattern string) bool { return standard.Covers(pattern, e.Type) })) &&
			isAuthorized(e) && len(matcher.Match(e, nil)) > 0
	}
	return w, nil
}

// checkTypes refuses a type or pattern that has nothing in common with the subscription.
func checkTypes(of *rules.Rules, current *delivery.Revision, types []string) error {
	if len(types) == 0 {
		return nil
	}
	if _, err := of.EventTypes(&hookwharfv1.StringList{Values: types}); err != nil || current.EventTypes == nil {
		return err
	}
	for _, asked := range types {
		overlaps := func(subscribed string) bool {
			return standard.Covers(subscribed, asked) || standard.Covers(asked, subscribed)
		}
		if !slices.ContainsFunc(current.EventTypes, overlaps) {
			return apierror.Invalid("event_types", "holds %s, which the endpoint does not subscribe to", asked)
		}
	}
	return nil
}

// withinPlan refuses the whole window, with its count, when it is past the plan's span or number of events, or
// may be.
func withinPlan(w *window, found selection, plan *rules.Plan) error {
	count := fmt.Sprintf("%d events", found.matchCount)
	if found.matchCount == 1 {
		count = "1 event"
	}
	if !found.isComplete {
		count = "at least " + count
	}
	if w.tooLong(plan) {
		return apierror.Invalid("created_after", "makes a window of %s that is too long: the plan %s allows %.4g days (%d seconds)",
			count, plan.ID, float64(*plan.MaxReplaySeconds)/86400, *plan.MaxReplaySeconds)
	}
	switch limit := plan.MaxReplayEvents; {
	case limit == nil:
	case found.matchCount > *limit:
		return apierror.Invalid("created_after", "makes a window of %s; the plan %s allows %d, so narrow it", count, plan.ID, *limit)
	case !found.isComplete:
		return apierror.Invalid("created_after", "makes a window that is too large to count: %d of its first %d events match; "+
			"narrow the time or event_types", found.matchCount, found.cost.eventCount)
	}
	return nil
}

func (w *window) tooLong(plan *rules.Plan) bool {
	return plan.MaxReplaySeconds != nil && w.before.Sub(w.after) > time.Duration(*plan.MaxReplaySeconds)*time.Second
}
