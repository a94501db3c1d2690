package dashboard

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// teamEndpoints returns the team's newest hundred endpoints, deleted ones included, and their names by id. A page
// shows the id of any other.
func (v *visit) teamEndpoints() ([]*hookwharfv1.Endpoint, map[string]string, error) {
	found, err := v.endpoints.ListEndpoints(v.ctx, &hookwharfv1.ListEndpointsRequest{Limit: largestPage, IncludeDeleted: true})
	names := map[string]string{}
	for _, endpoint := range found.GetEndpoints() {
		names[endpoint.GetId()] = nameOf(endpoint)
	}
	return found.GetEndpoints(), names, err
}

func (v *visit) listDeliveries() error {
	request := &hookwharfv1.ListDeliveriesRequest{Limit: pageSize}
	if query := v.text("q"); strings.HasPrefix(query, ids.EventPrefix) {
		request.EventId = query
	} else if query != "" {
		// A tag belongs to events, some of which may have no delivery at all.
		return v.redirect(v.Base() + "/events?q=" + url.QueryEscape(query))
	}
	found, err := search(v, v.deliveries.ListDeliveries, request,
		"endpoint_id", "status", "event_type", "created_after", "created_before", "latest", "replay_id")
	if err != nil {
		return err
	}
	endpoints, names, err := v.teamEndpoints()
	if err != nil {
		return err
	}
	return v.render("deliveries", data{
		"Title": "Deliveries", "Deliveries": found.GetDeliveries(), "Page": found.GetPage(), "Endpoints": endpoints, "Names": names,
	})
}

func (v *visit) showDelivery() error {
	found, err := v.deliveries.GetDelivery(v.ctx, &hookwharfv1.GetDeliveryRequest{Id: v.id()})
	if err != nil {
		return err
	}
	delivery := found.GetDelivery()
	series, err := v.deliveries.ListDeliveries(v.ctx, &hookwharfv1.ListDeliveriesRequest{SeriesId: delivery.GetSeriesId(), Limit: largestPage})
	if err != nil {
		return err
	}
	attempts := series.GetDeliveries()
	slices.SortFunc(attempts, func(a, b *hookwharfv1.Delivery) int { return int(b.GetAttempt() - a.GetAttempt()) })
	if len(attempts) > 0 {
		delivery = attempts[0]
	}
	event, err := v.events.GetEvent(v.ctx, &hookwharfv1.GetEventRequest{Id: delivery.GetEventId()})
	if err := unlessGone(err); err != nil {
		return err
	}
	endpoint, err := v.endpoints.GetEndpoint(v.ctx, &hookwharfv1.GetEndpointRequest{Id: delivery.GetEndpointId(), IncludeDeleted: true})
	if err := unlessGone(err); err != nil {
		return err
	}
	return v.render("delivery", data{
		"Title": delivery.GetEventType(), "Delivery": delivery, "Attempts": attempts, "Event": event.GetEvent(),
		"Endpoint": endpoint.GetEndpoint(), "Live": delivery.GetStatus() == "pending" || delivery.GetStatus() == "delivering",
	})
}

func (v *visit) showSentRequest() error {
	request := &hookwharfv1.GetDeliveryRequest{Id: v.id()}
	found, err := v.deliveries.GetDelivery(v.ctx, request)
	if err != nil {
		return err
	}
	sent, err := v.deliveries.GetSentRequest(v.ctx, request)
	if err != nil {
		return err
	}
	return v.render("request", data{
		"Title": fmt.Sprint("Attempt ", found.GetDelivery().GetAttempt()), "Delivery": found.GetDelivery(), "Request": sent.GetRequest(),
	})
}

func (v *visit) replayDelivery() error {
	replay, err := v.replays.ReplayDelivery(v.once(""), &hookwharfv1.ReplayDeliveryRequest{Id: v.id()})
	if err != nil {
		return err
	}
	return v.redirect(v.Base() + "/deliveries/" + replay.GetDelivery().GetId() + "?done=replayed")
}

func (v *visit) listEvents() error {
	query := v.text("q")
	if _, ok := ids.ParseEvent(ids.EventPrefix, query); ok {
		return v.redirect(v.Base() + "/events/" + query)
	}
	found, err := search(v, v.events.ListEvents, &hookwharfv1.ListEventsRequest{Limit: pageSize, Tag: query},
		"type", "status", "created_after", "created_before")
	if err != nil {
		return err
	}
	return v.render("events", data{"Title": "Events", "Events": found.GetEvents(), "Page": found.GetPage()})
}

func (v *visit) showEvent() error {
	found, err := v.events.GetEvent(v.ctx, &hookwharfv1.GetEventRequest{Id: v.id()})
	if err != nil {
		return err
	}
	explained, err := v.events.ExplainEvent(v.ctx, &hookwharfv1.ExplainEventRequest{Id: v.id()})
	if err != nil {
		return err
	}
	_, names, err := v.teamEndpoints()
	if err != nil {
		return err
	}
	return v.render("event", data{
		"Title": found.GetEvent().GetType(), "Event": found.GetEvent(), "Explanations": explained.GetEndpoints(), "Names": names,
	})
}
