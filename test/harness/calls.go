package harness

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
)

// Key makes a key with a role, and returns a client that has it, and its id.
func (h *Harness) Key(role string) (client *Client, id string) {
	h.t.Helper()
	made := h.Admin.Post("/admin/keys", map[string]any{"role": role}).RequireStatus(http.StatusCreated)
	return h.As(made.String("data.token")), made.String("data.id")
}

// All follows a list, whose path has a query, to its end.
func (c *Client) All(path string) (rows []*Response) {
	c.t.Helper()
	for page := c.Get(path).OK(); ; page = c.Get(path + "&cursor=" + url.QueryEscape(page.String("meta.next_cursor"))).OK() {
		rows = append(rows, page.List("data")...)
		if !page.Bool("meta.has_more") {
			return rows
		}
	}
}

// Column picks one string field from each row.
func Column(rows []*Response, field string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row.String(field)
	}
	return values
}

// Attempts waits until the client's team has at least n attempts of an event with a status, and returns them newest first.
func (c *Client) Attempts(event, status string, n int) (found []*Response) {
	c.t.Helper()
	WaitUntil(c.t, func() bool {
		found = c.Get("/v1/webhooks/deliveries?event_id=" + event + "&status=" + status).OK().List("data")
		return len(found) >= n
	}, "%s has %d attempts that are %s", event, n, status)
	return found
}

// Attempt is Attempts for one.
func (c *Client) Attempt(event, status string) *Response {
	c.t.Helper()
	return c.Attempts(event, status, 1)[0]
}

// Subscribe gives the client's team a standard endpoint for every type, and returns its id and secret.
func (c *Client) Subscribe(address string) (id, secret string) {
	c.t.Helper()
	made := c.Post("/v1/webhooks/endpoints", map[string]any{"url": address}).RequireStatus(http.StatusCreated)
	return made.String("data.endpoint.id"), made.String("data.secret")
}

// Emit commits a team event with the given JSON as its data, compacted, and returns its id.
func (c *Client) Emit(team, eventType, data string) string {
	c.t.Helper()
	event := map[string]any{"team_id": team, "type": eventType, "data": json.RawMessage(data)}
	return c.Post("/v1/events", event).RequireStatus(http.StatusAccepted).String("data.event.id")
}

// Event waits for the first request that delivers a standard event.
func (r *Receiver) Event(id string) (found Request) {
	r.t.Helper()
	WaitUntil(r.t, func() bool {
		requests := r.Requests()
		at := slices.IndexFunc(requests, func(request Request) bool { return request.Header.Get("Webhook-Id") == id })
		if at >= 0 {
			found = requests[at]
		}
		return at >= 0
	}, "%s arrives", id)
	return found
}
