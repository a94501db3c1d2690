package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/expression"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

// The outcomes that are not also the status of an attempt.
const (
	waiting  = "waiting"
	filtered = "filtered"
	skipped  = "skipped"
)

// maxExplained bounds the deliveries of one event, replays included, that are read to explain it.
const maxExplained = 2 * scanBudget

var readCircumstances = eventSQL("Circumstances")

// circumstances are all that decides what an event's fate at one endpoint is.
type circumstances struct {
	ID               int64
	PublicID         string
	Revision, Pinned int // Pinned is 0 if the endpoint was created after the event
	Failing          bool
	Held             bool // its team, or all teams, are paused
	Now              time.Time

	then, current *delivery.Revision
	attempt       *attempt
	filterResult  *filter.Result // of then.Expression; nil if it was not evaluated
}

// ExplainEvent implements the EventService.
func (s *Service) ExplainEvent(ctx context.Context, r *hookwharfv1.ExplainEventRequest) (*hookwharfv1.ExplainEventResponse, error) {
	a, e, err := s.findEvent(ctx, r.GetId())
	if err != nil {
		return nil, err
	}
	acting := *a.Caller
	acting.TeamID = e.TeamID
	all, err := s.circumstances(ctx, access.Viewer{Caller: &acting}, e)
	if err != nil {
		return nil, err
	}
	if err := s.evaluateFilters(ctx, e, all); err != nil {
		return nil, err
	}
	answer := &hookwharfv1.ExplainEventResponse{Event: e.show()}
	for _, c := range all {
		x := c.explain(e, s.profiles[c.current.Profile])
		if x.EndpointId = c.PublicID; c.attempt != nil {
			x.Delivery = c.attempt.show()
		}
		answer.Endpoints = append(answer.Endpoints, x)
	}
	return answer, nil
}

// circumstances covers the viewer's live endpoints, and the deleted ones that have an attempt of the event.
func (s *Service) circumstances(ctx context.Context, v access.Viewer, e *storedEvent) ([]circumstances, error) {
	attempts, err := s.decisiveAttempts(ctx, v, e.ID)
	if err != nil {
		return nil, err
	}
	visible, err := v.LiveEndpoints(ctx, s.db)
	if err != nil {
		return nil, err
	}
	endpoints := slices.Collect(maps.Keys(attempts))
	for i := range visible {
		endpoints = append(endpoints, visible[i].ID)
	}
	all, err := postgres.Search[circumstances](ctx, s.db, readCircumstances, endpoints, e.RegistryVersion)
	if err != nil {
		return nil, err
	}
	var keys []registry.Key
	for _, c := range all {
		keys = append(keys, registry.Key{Endpoint: c.ID, Revision: c.Revision}, registry.Key{Endpoint: c.ID, Revision: c.Pinned})
	}
	revisions, err := registry.Revisions(ctx, s.db, s.ring, s.profiles, keys...)
	byKey := map[registry.Key]*delivery.Revision{}
	for _, r := range revisions {
		byKey[registry.Key{Endpoint: r.EndpointID, Revision: r.Number}] = r
	}
	for i := range all {
		c := &all[i]
		c.current, c.then, c.attempt = byKey[keys[2*i]], byKey[keys[2*i+1]], attempts[c.ID]
	}
	return all, err
}

// evaluateFilters sets filterResult for each endpoint that has no attempt and whose expression decided that.
func (s *Service) evaluateFilters(ctx context.Context, e *storedEvent, all []circumstances) error {
	if e.Erased || e.Test || e.Status == rejected {
		return nil
	}
	event := e.forProfile()
	var targets []*circumstances
	var expressions []string
	for i, c := range all {
		if c.attempt == nil && c.then != nil && c.then.Enabled && c.then.Expression != "" &&
			s.profiles[c.then.Profile].Explain(c.then, event) == nil {
			targets, expressions = append(targets, &all[i]), append(expressions, c.then.Expression)
		}
	}
	results, err := expression.Evaluate(ctx, s.filters, e.TeamID, event, expressions...)
	if errors.Is(err, expression.ErrBusy) {
		results, err = slices.Repeat([]filter.Result{{Status: filter.LimitExceeded, Detail: expression.ErrBusy.Message}}, len(targets)), nil
	}
	for i := range results {
		targets[i].filterResult = &results[i]
	}
	return err
}

// decisiveAttempts returns, by endpoint, the event's success there, or without one the newest delivery's last attempt.
func (s *Service) decisiveAttempts(ctx context.Context, v access.Viewer, event ids.Event) (map[int64]*attempt, error) {
	const delivered = string(delivery.Delivered)
	attempts, err := readAttempts(ctx, s.db, ofEvents+latest+seenByCaller,
		v.Args(pgx.NamedArgs{"events": []ids.Event{event}, "fetch": maxExplained}))
	decisive := map[int64]*attempt{}
	for i, a := range attempts {
		if newer := decisive[a.EndpointID]; newer == nil || a.Status == delivered && newer.Status != delivered {
			decisive[a.EndpointID] = &attempts[i]
		}
	}
	return decisive, err
}

func because(outcome, reason, format string, args ...any) *hookwharfv1.Explanation {
	return &hookwharfv1.Explanation{Outcome: outcome, Reason: nullable.Text(reason), Detail: fmt.Sprintf(format, args...)}
}

func (c *circumstances) explain(e *storedEvent, wire profile.Profile) *hookwharfv1.Explanation {
	switch {
	case c.attempt != nil:
		return c.explainAttempt(e, wire.Capabilities())
	case e.Status == rejected:
		return because(skipped, "event_rejected", "the event was rejected with %s", *e.ErrorCode)
	case e.Test:
		return because(skipped, "test_event", "the event is a test of another endpoint")
	case c.then == nil:
		return because(skipped, "endpoint_created_later", "the endpoint was created after the event was emitted")
	case !c.then.Enabled:
		return because(skipped, "endpoint_disabled", "the endpoint was disabled when the event was emitted; a window replay sends what it missed")
	}
	mismatch := wire.Explain(c.then, e.forProfile())
	isFilterUnresolved := c.filterResult != nil && c.filterResult.Status == filter.LimitExceeded
	switch {
	case mismatch != nil && (!e.Erased || mismatch.Filter == "event_types"):
		return because(filtered, mismatch.Filter, "%s", mismatch.Detail)
	case c.filterResult != nil && c.filterResult.Status == filter.NoMatch:
		return because(filtered, filter.Field, "%s", c.filterResult.Detail)
	case isFilterUnresolved && e.Status == pending:
		return because(waiting, "fan_out", "the filter has yet to be evaluated for the event; at this request, %s", c.filterResult.Detail)
	case isFilterUnresolved:
		// Fan-out would have recorded an attempt for any other result.
		return because(filtered, filter.Field, "the expression did not match, and the cause is not available: %s", c.filterResult.Detail)
	case e.ErrorCode != nil:
		return because(string(delivery.Blocked), *e.ErrorCode, "the event can no longer be sent: %s", *e.ErrorCode)
	case e.Status == pending:
		return because(waiting, "fan_out", "the event matches, and has yet to be queued")
	}
	return because(skipped, "no_record", "the event matched, and no attempt that you may see is on record")
}

func (c *circumstances) explainAttempt(e *storedEvent, traits profile.Capabilities) *hookwharfv1.Explanation {
	a, settings := c.attempt, c.current.Settings
	code := *cmp.Or(a.ErrorCode, new(""))
	switch {
	case a.Status == string(delivery.Delivered):
		return because(a.Status, "", "attempt %d was accepted", a.Attempt)
	case a.Status == string(delivery.DeadLettered):
		return because(a.Status, code, "attempt %d failed and was the last; a replay sends the event again", a.Attempt)
	case a.Status == string(delivery.Blocked):
		return because(a.Status, code, "attempt %d was not sent: %s", a.Attempt, code)
	case a.Status == delivering:
		return because(a.Status, "", "attempt %d is in flight", a.Attempt)
	case e.ErrorCode != nil:
		return because(string(delivery.Blocked), *e.ErrorCode, "the event can no longer be sent: %s", *e.ErrorCode)
	case traits.Pausable && settings.Paused:
		return because(waiting, "paused", "the endpoint is paused")
	case traits.Pausable && c.Held:
		return because(waiting, "paused", "the team, or the whole installation, is paused")
	case a.NextAttemptAt == nil:
		return because(waiting, "ordering_key", "an earlier event with the same ordering key has yet to end")
	case a.NextAttemptAt.After(c.Now):
		return because(waiting, "retry", "attempt %d is due at %s", a.Attempt, a.NextAttemptAt.UTC().Format(time.RFC3339))
	case traits.Breaker && c.Failing:
		return because(waiting, "circuit_breaker", "the endpoint is failing, and deliveries may wait until a probe succeeds")
	case settings.RateLimit > 0:
		return because(waiting, "rate_limit", "it is due, and waits its turn at %g requests a second", settings.RateLimit)
	}
	return because(waiting, "capacity", "it is due, and waits for a free slot of the endpoint or the senders")
}
