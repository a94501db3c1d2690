package history

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

var (
	ofAllTeams      = eventSQL("OfAllTeams")
	teamByTeam      = strings.Replace(eventSQL("TeamByTeam"), "/* table */", "hookwharf.events", 1)
	unmatchedByTeam = strings.Replace(eventSQL("TeamByTeam"), "/* table */", eventSQL("Unmatched"), 1)
	eventNotBefore  = eventSQL("NotBefore")
	eventBefore     = eventSQL("Before")
	eventPastCursor = eventSQL("PastCursor")
	eventHasType    = eventSQL("HasType")
	isRejected      = eventSQL("IsRejected")
	withTag         = eventSQL("WithTag")
	withKey         = eventSQL("WithKey")
	inOutbox        = eventSQL("InOutbox")
)

// ListEvents implements the EventService. SQL walks the best index for the request, and passes judges each row.
func (s *Service) ListEvents(ctx context.Context, r *hookwharfv1.ListEventsRequest) (*hookwharfv1.ListEventsResponse, error) {
	a, err := s.audience(ctx)
	if err != nil {
		return nil, err
	}
	window, err := paging.Open[ids.Event](r)
	err = cmp.Or(err, validate.Name("type", r.GetType()), validate.Name("tag", r.GetTag()),
		validate.Name("idempotency_key", r.GetIdempotencyKey()),
		validate.Filter("status", r.GetStatus(), pending, materialized, unmatched, rejected))
	if err != nil {
		return nil, err
	}
	args := a.args()
	source, conditions, err := s.eventSource(ctx, r, args)
	if err != nil {
		return nil, err
	}
	var found []storedEvent
	at, walked := window.After, 0
	// Reading an event with its state costs about twice what walking past an attempt does.
	for fetch := window.Fetch(); len(found) < window.Fetch() && walked < scanBudget/2; fetch = few {
		sql := where(source, conditions)
		if args["fetch"], args["at"] = fetch, at; at != nil {
			sql = where(source, conditions+eventPastCursor)
		}
		rows, err := readEvents(ctx, s.db, window, sql, args)
		if err != nil {
			return nil, err
		}
		for i := range rows {
			if passes(&rows[i], r) && a.sees(&rows[i]) {
				found = append(found, rows[i])
			}
		}
		if len(rows) < fetch {
			at = nil
			break
		}
		at, walked = &rows[fetch-1].ID, walked+fetch
		if window.Backward {
			at = incrementEventID(*at) // a backward scan includes its boundary
		}
	}
	found, page := paging.Cut(window, found, func(e storedEvent) ids.Event { return e.ID })
	if at != nil {
		window.ResumeAt(page, *at)
	}
	answer := &hookwharfv1.ListEventsResponse{Page: page}
	for i := range found {
		answer.Events = append(answer.Events, found[i].show())
	}
	return answer, nil
}

// incrementEventID returns the smallest id that is greater than id.
func incrementEventID(id ids.Event) *ids.Event {
	for i := len(id) - 1; i >= 0; i-- {
		if id[i]++; id[i] != 0 {
			break
		}
	}
	return &id
}

func passes(e *storedEvent, r *hookwharfv1.ListEventsRequest) bool {
	return (r.GetType() == "" || e.Type == r.GetType()) &&
		(r.GetStatus() == "" || e.Status == r.GetStatus()) &&
		(r.GetTag() == "" || slices.Contains(e.Tags, r.GetTag())) &&
		(r.GetIdempotencyKey() == "" || e.IdempotencyKey != nil && *e.IdempotencyKey == r.GetIdempotencyKey())
}

// eventSource picks where the candidates come from, and adds its arguments to args.
func (s *Service) eventSource(ctx context.Context, r *hookwharfv1.ListEventsRequest, args pgx.NamedArgs) (source, conditions string, err error) {
	from, until, err := validate.Window(r)
	if err != nil {
		return "", "", err
	}
	args["after"], args["before"], args["few"] = from, until, few
	args["type"], args["tag"], args["key"] = r.GetType(), r.GetTag(), r.GetIdempotencyKey()
	conditions = when(from != nil, eventNotBefore) + when(until != nil, eventBefore)

	narrow := cmp.Or(when(r.GetIdempotencyKey() != "", withKey), when(r.GetTag() != "", withTag), when(r.GetStatus() == pending, inOutbox))
	if narrow != "" {
		found, err := postgres.Search[idList](ctx, s.db, narrow, args)
		if err != nil {
			return "", "", err
		}
		if args["events"] = found[0].IDs; len(found[0].IDs) <= few {
			return namedEvents, conditions, nil
		}
	}
	switch {
	case r.GetStatus() == unmatched:
		return unmatchedByTeam, conditions, nil
	case r.GetStatus() == rejected:
		return teamByTeam, conditions + isRejected, nil
	case r.GetType() != "":
		return teamByTeam, conditions + eventHasType, nil
	case args["team"] == ids.NoTeam:
		return ofAllTeams, conditions, nil
	}
	return teamByTeam, conditions, nil
}

func when(wanted bool, sql string) string {
	if wanted {
		return sql
	}
	return ""
}
