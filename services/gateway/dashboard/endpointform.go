package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// noRetries is how the form spells an empty schedule, since a blank field is the default one.
const noRetries = "none"

// inputsOf names the form's inputs behind each field of an update.
var inputsOf = map[string][]string{
	"url": {"url"}, "description": {"description"}, "event_types": {"event_types"}, "principal": {"principal"},
	"filters":         {"expression", "projects", "operation_keys", "families"},
	"max_concurrency": {"max_concurrency"}, "rate_limit": {"rate_limit"}, "ordered": {"ordered"},
	"timeout_seconds": {"timeout_seconds"}, "retry_schedule": {"retry_schedule"}, "body": {"body"},
	"headers": {"headers", "remove_headers"}, "content_type": {"content_type"},
}

func (v *visit) newEndpointForm() error {
	return v.renderEndpointForm("Add an endpoint", v.Session.GetTeam().GetProfile(), nil)
}

func (v *visit) editEndpointForm() error {
	endpoint, err := v.endpoint()
	if err != nil {
		return err
	}
	if v.Problem == nil {
		v.Form = formOf(endpoint)
	}
	return v.renderEndpointForm("Edit the endpoint", endpoint.GetProfile(), endpoint)
}

func (v *visit) renderEndpointForm(title, profile string, endpoint *hookwharfv1.Endpoint) error {
	if !v.Session.GetManages() {
		return apierror.Forbidden("team_admin_required", "only a team admin can make changes")
	}
	types, err := v.catalogue()
	if err != nil {
		return err
	}
	// What the catalogue lacks, such as a pattern, goes in a text field of the same name.
	v.Form["event_types"] = items(v.Form["event_types"]...)
	others := slices.DeleteFunc(slices.Clone(v.Form["event_types"]), func(name string) bool {
		return slices.ContainsFunc(types, func(t *hookwharfv1.EventType) bool { return t.GetName() == name })
	})
	shown := data{"Title": title, "Endpoint": endpoint, "Chab": profile == "chab", "Types": types, "OtherTypes": others}
	if profile == "chab" {
		if shown["Principals"], err = v.principals(endpoint.GetPrincipal()); err != nil {
			return err
		}
	}
	return v.render("endpoint-form", shown)
}

// principals keeps the present binding on offer even when it is no longer valid, so that saving does not change it.
func (v *visit) principals(bound *hookwharfv1.Principal) ([]*hookwharfv1.PrincipalChoice, error) {
	found, err := v.sessions.ListPrincipals(v.ctx, &hookwharfv1.ListPrincipalsRequest{})
	choices := found.GetPrincipals()
	if bound != nil && !slices.ContainsFunc(choices, func(c *hookwharfv1.PrincipalChoice) bool {
		return c.GetType() == bound.GetType() && c.GetId() == bound.GetId()
	}) {
		choices = append(choices, &hookwharfv1.PrincipalChoice{Type: bound.GetType(), Id: bound.GetId(), Name: "No longer has access"})
	}
	return choices, err
}

func (v *visit) createEndpoint() error {
	request, err := v.readEndpointForm(nil)
	if err != nil {
		return v.retry(err, (*visit).newEndpointForm)
	}
	created, err := v.endpoints.CreateEndpoint(v.once(""), request)
	if err != nil {
		return v.retry(err, (*visit).newEndpointForm)
	}
	return v.showSecret("The endpoint is ready", created)
}

// updateEndpoint names only what the form changed, which keeps the audit log true and defaults unpinned.
func (v *visit) updateEndpoint() error {
	endpoint, err := v.endpoint()
	if err != nil {
		return err
	}
	f, err := v.readEndpointForm(endpoint)
	if err != nil {
		return v.retry(err, (*visit).editEndpointForm)
	}
	before := formOf(endpoint)
	mask := &fieldmaskpb.FieldMask{Paths: listChangedCredentials(before, v.Form)}
	for _, name := range slices.Sorted(maps.Keys(inputsOf)) {
		if slices.ContainsFunc(inputsOf[name], func(input string) bool { return differs(input, before, v.Form) }) {
			mask.Paths = append(mask.Paths, name)
		}
	}
	if len(mask.GetPaths()) > 0 {
		_, err = v.endpoints.UpdateEndpoint(v.ctx, &hookwharfv1.UpdateEndpointRequest{
			Id: v.id(), UpdateMask: mask, Url: f.GetUrl(), Description: f.Description, EventTypes: f.GetEventTypes(),
			Filters: f.GetFilters(), Principal: f.GetPrincipal(), MaxConcurrency: f.MaxConcurrency, RateLimit: f.RateLimit,
			Ordered: new(f.GetOrdered()), TimeoutSeconds: f.TimeoutSeconds, RetrySchedule: f.GetRetrySchedule(), Body: f.Body,
			Headers: f.GetHeaders(), ContentType: f.ContentType, Auth: f.GetAuth(), Tls: f.GetTls(), CustomSignature: f.GetCustomSignature(),
		})
		if err != nil {
			return v.retry(err, (*visit).editEndpointForm)
		}
	}
	return v.redirect(v.endpointPath() + "?done=saved")
}

func differs(input string, before, after url.Values) bool {
	if input == "event_types" {
		sorted := func(form url.Values) []string { return slices.Sorted(slices.Values(items(form[input]...))) }
		return !slices.Equal(sorted(before), sorted(after))
	}
	// A browser sends the lines of a text area with CRLF.
	return strings.TrimSpace(before.Get(input)) != strings.TrimSpace(strings.ReplaceAll(after.Get(input), "\r\n", "\n"))
}

// readEndpointForm takes the endpoint that is being edited, or nil.
func (v *visit) readEndpointForm(stored *hookwharfv1.Endpoint) (*hookwharfv1.CreateEndpointRequest, error) {
	request, filters := &hookwharfv1.CreateEndpointRequest{}, &hookwharfv1.EndpointFilters{}
	request.Filters = filters
	request.Auth, request.Tls, request.CustomSignature = v.readAuth(stored.GetAuth()), v.readTLS(stored.GetTls()), v.readCustomSignature()
	if kind, id, ok := strings.Cut(v.text("principal"), ":"); ok {
		request.Principal = &hookwharfv1.Principal{Type: kind, Id: id}
	}
	lists := []string{"event_types"}
	if strings.EqualFold(v.text("retry_schedule"), noRetries) {
		request.RetrySchedule = &hookwharfv1.Int64List{}
	} else {
		lists = append(lists, "retry_schedule")
	}
	for line := range strings.Lines(v.text("headers")) {
		name, value, ok := strings.Cut(line, ":")
		if !ok && strings.TrimSpace(line) != "" {
			return nil, apierror.Invalid("headers", "must each be on a line of their own, as Name: value")
		}
		if ok {
			if request.Headers == nil {
				request.Headers = map[string]string{}
			}
			request.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return request, cmp.Or(
		v.bind(request, "url", "description", "max_concurrency", "rate_limit", "ordered", "timeout_seconds", "body", "signature", "content_type"),
		v.bindLists(request, lists...),
		v.bind(filters, "expression"),
		v.bindLists(filters, "projects", "operation_keys", "families"),
	)
}

// formOf is the inverse of readEndpointForm.
func formOf(e *hookwharfv1.Endpoint) url.Values {
	form := url.Values{
		"url": {e.GetUrl()}, "description": {e.GetDescription()}, "event_types": e.GetEventTypes().GetValues(),
		"expression": {e.GetFilters().GetExpression()}, "projects": {joined(e.GetFilters().GetProjects())},
		"operation_keys": {joined(e.GetFilters().GetOperationKeys())}, "families": {joined(e.GetFilters().GetFamilies())},
		"max_concurrency": {strconv.Itoa(int(e.GetMaxConcurrency()))}, "body": {e.GetBody()}, "content_type": {e.GetContentType()},
	}
	fillCredentialInputs(form, e)
	if e.GetProfile() == "chab" {
		form.Set("principal", e.GetPrincipal().GetType()+":"+e.GetPrincipal().GetId())
	}
	if e.RateLimit != nil {
		form.Set("rate_limit", strconv.FormatFloat(e.GetRateLimit(), 'f', -1, 64))
	}
	if e.GetOrdered() {
		form.Set("ordered", "true")
	}
	if e.TimeoutSeconds != nil {
		form.Set("timeout_seconds", strconv.Itoa(int(e.GetTimeoutSeconds())))
	}
	if e.GetRetrySchedule() != nil {
		form.Set("retry_schedule", cmp.Or(joined(e.GetRetrySchedule().GetValues()), noRetries))
	}
	return form
}
