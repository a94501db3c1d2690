package history

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

var (
	ofReplay         = deliverySQL("OfReplay")
	findHorizon      = deliverySQL("Horizon")
	notBefore        = deliverySQL("NotBefore")
	before           = deliverySQL("Before")
	notBeforeHorizon = deliverySQL("NotBeforeHorizon")
	pastCursor       = deliverySQL("PastCursor")
	live             = deliverySQL("Live")
	hasStatus        = deliverySQL("HasStatus")
	latest           = deliverySQL("Latest")
	hasType          = deliverySQL("HasType")
	eventsOfType     = deliverySQL("EventsOfType")
	eventsInFlight   = deliverySQL("EventsInFlight")
)

// GetDelivery implements the DeliveryService.
func (s *Service) GetDelivery(ctx context.Context, r *hookwharfv1.GetDeliveryRequest) (*hookwharfv1.DeliveryResponse, error) {
	v := access.ViewerFrom(ctx)
	_, delivery, err := Find(ctx, s.db, v, r.GetId())
	return &hookwharfv1.DeliveryResponse{Delivery: delivery}, err
}

// deliverySearch is a list request as SQL.
type deliverySearch struct {
	args   pgx.NamedArgs
	window paging.Window[position]
	// keyed is the source, when the filters name few enough rows to read them all. Otherwise endpoints are walked.
	keyed string
	// indexed are the conditions that narrow a walk; residual are those that it tests row by row.
	indexed, residual string
}

// ListDeliveries implements the DeliveryService.
func (s *Service) ListDeliveries(ctx context.Context, r *hookwharfv1.ListDeliveriesRequest) (*hookwharfv1.ListDeliveriesResponse, error) {
	v := access.ViewerFrom(ctx)
	// An admin or host key may omit the team only if an id in the request implies one.
	if v.TeamID == 0 && (r.GetEndpointId() != "" || cmp.Or(r.GetEventId(), r.GetSeriesId(), r.GetReplayId()) == "") {
		return nil, auth.ErrTeamHeaderMissing
	}
	window, err := paging.Open[position](r)
	if err != nil {
		return nil, err
	}
	search := &deliverySearch{window: window, args: v.Args(pgx.NamedArgs{"fetch": window.Fetch()})}
	if err := cmp.Or(search.filter(r, window.After), search.key(r)); err != nil {
		return nil, err
	}
	if err := search.scope(ctx, s.db, v, r); err != nil {
		return nil, err
	}
	if err := search.narrow(ctx, s.db, r); err != nil {
		return nil, err
	}
	attempts, horizon, err := search.run(ctx, s.db)
	if err != nil {
		return nil, err
	}
	attempts, page := paging.Cut(window, attempts, func(a attempt) position {
		a.CreatedAt = a.CreatedAt.UTC()
		return a.position
	})
	if horizon != nil {
		window.ResumeAt(page, position{CreatedAt: window.BoundaryTime(*horizon)})
	}
	return &hookwharfv1.ListDeliveriesResponse{Deliveries: showAll(attempts), Page: page}, nil
}

func (q *deliverySearch) filter(r *hookwharfv1.ListDeliveriesRequest, cursor *position) error {
	from, until, err := validate.Window(r)
	status := r.GetStatus()
	err = cmp.Or(err, validate.Name("event_type", r.GetEventType()), validate.Filter("status", status, pending, delivering,
		string(delivery.Failed), string(delivery.Delivered), string(delivery.Blocked), string(delivery.DeadLettered)))
	if err != nil {
		return err
	}
	if from != nil {
		q.indexed, q.args["after"] = q.indexed+notBefore, from
	}
	if until != nil {
		q.indexed, q.args["before"] = q.indexed+before, until
	}
	if cursor != nil {
		q.indexed, q.args["at"], q.args["at_event"] = q.indexed+pastCursor, cursor.CreatedAt, cursor.EventID
		q.args["at_endpoint"], q.args["at_series"], q.args["at_attempt"] = cursor.EndpointID, cursor.Series, cursor.Attempt
	}
	q.args["status"], q.args["live"] = status, status == pending || status == delivering
	switch status {
	case "":
	case string(delivery.Delivered): // the one state that has no index
		q.indexed, q.residual = q.indexed+live, hasStatus
	default:
		q.indexed += live + hasStatus
	}
	if r.GetLatest() && (status == "" || status == string(delivery.Failed)) {
		q.residual += latest
	}
	if r.GetEventType() != "" {
		q.residual, q.args["type"] = q.residual+hasType, r.GetEventType()
	}
	return nil
}

// key applies the filters that name rows by id.
func (q *deliverySearch) key(r *hookwharfv1.ListDeliveriesRequest) error {
	switch {
	case r.GetSeriesId() != "":
		d, ok := ids.ParseDelivery(ids.SeriesPrefix, r.GetSeriesId())
		if !ok {
			return apierror.Invalid("series_id", "is not the id of a series")
		}
		if r.GetEventId() != "" || r.GetEndpointId() != "" || r.GetReplayId() != "" {
			return apierror.Invalid("series_id", "names one delivery, and may not come with event_id, endpoint_id or replay_id")
		}
		q.keyed, q.args["events"] = ofEvents+inSeries+atEndpoints, []ids.Event{d.Event}
		q.args["series"], q.args["endpoints"] = d.Series, []int64{d.Endpoint}
		return nil
	case r.GetEventId() != "":
		id, ok := ids.ParseEvent(ids.EventPrefix, r.GetEventId())
		q.keyed, q.args["events"] = ofEvents, []ids.Event{}
		if ok { // like an id that is well-formed and unknown, any other finds nothing
			q.args["events"] = []ids.Event{id}
		}
	}
	if r.GetReplayId() != "" {
		series, ok := ParseReplay(r.GetReplayId())
		if !ok {
			return apierror.Invalid("replay_id", "is not the id of a replay")
		}
		q.keyed, q.args["series"] = cmp.Or(q.keyed, ofReplay)+inSeries, series
	}
	return nil
}

// scope limits the search to the endpoints that the viewer sees. One that it does not see has no deliveries.
func (q *deliverySearch) scope(ctx context.Context, db postgres.Querier, v access.Viewer, r *hookwharfv1.ListDeliveriesRequest) error {
	if q.keyed != "" && r.GetEndpointId() == "" {
		q.residual += seenByCaller
		return nil
	}
	visible, err := listedEndpoints(ctx, db, v, r.GetEndpointId())
	endpoints, rebound := []int64{}, false
	for _, e := range visible {
		endpoints, rebound = append(endpoints, e.ID), rebound || e.Rebound
	}
	q.args["endpoints"] = endpoints
	q.keyed += when(q.keyed != "", atEndpoints)
	q.residual += when(rebound, queuedForCaller)
	return err
}

func listedEndpoints(ctx context.Context, db postgres.Querier, v access.Viewer, named string) ([]access.Endpoint, error) {
	if named == "" {
		return v.KeptEndpoints(ctx, db)
	}
	endpoint, err := v.Endpoint(ctx, db, named)
	if access.IsMissing(err) {
		return nil, validate.Name("endpoint_id", named)
	}
	return []access.Endpoint{endpoint}, err
}

// narrow turns a filter that few rows pass into their events' ids.
func (q *deliverySearch) narrow(ctx context.Context, db postgres.Querier, r *hookwharfv1.ListDeliveriesRequest) error {
	inFlight, sql := r.GetStatus() == delivering, eventsOfType
	if q.keyed != "" || !inFlight && r.GetEventType() == "" {
		return nil
	}
	if inFlight {
		sql = eventsInFlight
	}
	q.args["few"], q.args["head"] = few, delivery.MaxConcurrencyLimit+few
	found, err := postgres.Search[idList](ctx, db, sql, q.args)
	if err == nil && (inFlight || len(found[0].IDs) <= few) {
		q.keyed, q.args["events"] = ofEvents+atEndpoints, found[0].IDs
	}
	return err
}

// run also returns the horizon, if the walk stopped at one: nothing older was looked at.
func (q *deliverySearch) run(ctx context.Context, db postgres.Querier) (attempts []attempt, horizon *time.Time, err error) {
	conditions := q.indexed + q.residual
	if q.keyed != "" {
		attempts, err = q.read(ctx, db, q.keyed+conditions)
		return attempts, nil, err
	}
	if q.residual != "" {
		q.args["budget"] = scanBudget
		found, err := postgres.Search[struct{ Horizon *time.Time }](ctx, db, q.window.Orient(where(findHorizon, q.indexed)), q.args)
		if err != nil {
			return nil, nil, err
		}
		if horizon = found[0].Horizon; horizon != nil {
			conditions, q.args["horizon"] = conditions+notBeforeHorizon, horizon
		}
	}
	attempts, err = q.read(ctx, db, where(walk, conditions+newest))
	return attempts, horizon, err
}

func (q *deliverySearch) read(ctx context.Context, db postgres.Querier, source string) ([]attempt, error) {
	return postgres.Search[attempt](ctx, db, q.window.Orient(selectAttempts(source)), q.args)
}
