package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

const (
	pageSize     = 25
	recentShown  = 8
	largestPage  = 100
	maxTypePages = 10
)

func (v *visit) endpointPath() string { return v.Base() + "/endpoints/" + url.PathEscape(v.id()) }

func (v *visit) endpoint() (*hookwharfv1.Endpoint, error) {
	found, err := v.endpoints.GetEndpoint(v.ctx, &hookwharfv1.GetEndpointRequest{Id: v.id(), IncludeDeleted: true})
	return found.GetEndpoint(), err
}

// renderFor shows a page about the endpoint in the path.
func (v *visit) renderFor(name string, shown data) (err error) {
	if shown["Endpoint"], err = v.endpoint(); err != nil {
		return err
	}
	return v.render(name, shown)
}

// charts returns the activity of endpoints, by their ids.
func (v *visit) charts(span string, ids ...string) (map[string]*chart, error) {
	activity, err := v.insights.GetActivity(v.ctx, &hookwharfv1.GetActivityRequest{EndpointIds: ids, Span: span})
	charts := map[string]*chart{}
	for _, endpoint := range activity.GetEndpoints() {
		charts[endpoint.GetEndpointId()] = newChart(endpoint)
	}
	return charts, err
}

// catalogue returns the event types that the team can choose from, up to a thousand.
func (v *visit) catalogue() (types []*hookwharfv1.EventType, err error) {
	request := &hookwharfv1.ListEventTypesRequest{Limit: largestPage}
	for range maxTypePages {
		found, err := v.accounts.ListOfferedEventTypes(v.ctx, request)
		if err != nil {
			return nil, err
		}
		types = append(types, found.GetEventTypes()...)
		if request.Cursor = found.GetPage().GetNextCursor(); request.GetCursor() == "" {
			break
		}
	}
	return types, nil
}

func (v *visit) listEndpoints() error {
	found, err := search(v, v.endpoints.ListEndpoints, &hookwharfv1.ListEndpointsRequest{Limit: pageSize}, "health")
	if err != nil {
		return err
	}
	var ids []string
	for _, endpoint := range found.GetEndpoints() {
		ids = append(ids, endpoint.GetId())
	}
	charts, err := v.charts("day", ids...)
	if err != nil {
		return err
	}
	return v.render("endpoints", data{"Title": "Endpoints", "Endpoints": found.GetEndpoints(), "Page": found.GetPage(), "Charts": charts})
}

func (v *visit) showEndpoint() error {
	endpoint, err := v.endpoint()
	if err != nil {
		return err
	}
	span := cmp.Or(v.text("span"), "day")
	charts, err := v.charts(span, v.id())
	if err != nil {
		return err
	}
	recent, err := v.deliveries.ListDeliveries(v.ctx, &hookwharfv1.ListDeliveriesRequest{EndpointId: v.id(), Limit: recentShown})
	if err != nil {
		return err
	}
	return v.render("endpoint", data{
		"Title": nameOf(endpoint), "Endpoint": endpoint, "Chart": charts[v.id()], "Span": span, "Deliveries": recent.GetDeliveries(),
	})
}

// nameOf is the description, or else the host.
func nameOf(endpoint *hookwharfv1.Endpoint) string {
	return cmp.Or(endpoint.GetDescription(), hostOf(endpoint.GetUrl()))
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Host
	}
	return ""
}

func (v *visit) switchEndpoint() error {
	state := v.text("to")
	request := &hookwharfv1.UpdateEndpointRequest{Id: v.id()}
	switch state {
	case "paused", "resumed":
		request.Paused, request.UpdateMask = new(state == "paused"), &fieldmaskpb.FieldMask{Paths: []string{"paused"}}
	case "enabled", "disabled":
		request.Enabled, request.UpdateMask = new(state == "enabled"), &fieldmaskpb.FieldMask{Paths: []string{"enabled"}}
	default:
		return errBadForm
	}
	if _, err := v.endpoints.UpdateEndpoint(v.ctx, request); err != nil {
		return err
	}
	return v.redirect(v.endpointPath() + "?done=" + state)
}

func (v *visit) rotateForm() error {
	return v.renderFor("rotate", data{"Title": "Rotate the signing secret"})
}

func (v *visit) rotateSecret() error {
	request := &hookwharfv1.RotateEndpointSecretRequest{Id: v.id()}
	if err := v.bind(request, "overlap_seconds"); err != nil {
		return err
	}
	rotated, err := v.endpoints.RotateEndpointSecret(v.once(""), request)
	if err != nil {
		return v.retry(err, (*visit).rotateForm)
	}
	return v.showSecret("The secret is rotated", rotated)
}

// showSecret answers the form itself. A redirect would have to keep the secret somewhere.
func (v *visit) showSecret(title string, answer *hookwharfv1.EndpointWithSecret) error {
	return v.render("secret", data{"Title": title, "Endpoint": answer.GetEndpoint(), "Secret": answer.GetSecret()})
}

func (v *visit) testForm() error {
	types, err := v.catalogue()
	if err != nil {
		return err
	}
	endpoint, err := v.endpoint()
	if err != nil {
		return err
	}
	// The form starts at a type that the receiver expects.
	if subscribed := endpoint.GetEventTypes().GetValues(); !v.Form.Has("type") && len(subscribed) > 0 {
		prefix := strings.TrimSuffix(subscribed[0], "*")
		if prefix == subscribed[0] {
			v.Form.Set("type", prefix)
		} else if i := slices.IndexFunc(types, func(t *hookwharfv1.EventType) bool { return strings.HasPrefix(t.GetName(), prefix) }); i >= 0 {
			v.Form.Set("type", types[i].GetName())
		}
	}
	return v.render("test", data{"Title": "Send a test event", "Endpoint": endpoint, "Types": types})
}

func (v *visit) sendTest() error {
	request := &hookwharfv1.TestEndpointRequest{Id: v.id(), Type: v.text("type"), Data: []byte(v.text("data"))}
	sent, err := v.endpoints.TestEndpoint(v.once(""), request)
	if err != nil {
		return v.retry(err, (*visit).testForm)
	}
	return v.redirect(v.Base() + "/deliveries/" + sent.GetDelivery().GetId() + "?done=tested")
}

func (v *visit) deleteForm() error {
	return v.renderFor("delete", data{"Title": "Delete this endpoint?"})
}

func (v *visit) deleteEndpoint() error {
	if _, err := v.endpoints.DeleteEndpoint(v.once(""), &hookwharfv1.DeleteEndpointRequest{Id: v.id()}); err != nil {
		return err
	}
	return v.redirect(v.Base() + "/endpoints?done=deleted")
}

func (v *visit) listEventTypes() error {
	found, err := search(v, v.accounts.ListOfferedEventTypes, &hookwharfv1.ListEventTypesRequest{})
	if err != nil {
		return err
	}
	return v.render("event-types", data{"Title": "Event types", "Types": found.GetEventTypes(), "Page": found.GetPage()})
}
