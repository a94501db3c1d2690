package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// inspectors see every exchange of every Client, and fail the test if it breaks a rule that holds for all.
var inspectors []func(t TB, request *http.Request, response *Response)

// DisableInspectors turns off the OpenAPI check of responses, for a program that runs several builds or times requests.
// Call it before the first request.
func DisableInspectors() { inspectors = nil }

var restClient = &http.Client{
	Timeout:       WaitTimeout,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client calls the REST API. A body is sent as it is if it is a string or bytes, and else as JSON; nil is none.
type Client struct {
	t      TB
	url    string
	header http.Header
}

// NewClient calls the gateway at url with a key, or with none if token is "".
func NewClient(t TB, url, token string) *Client {
	client := &Client{t: t, url: url, header: http.Header{}}
	if token != "" {
		client.header.Set("Authorization", "Bearer "+token)
	}
	return client
}

// As calls the first gateway with a key, or with none if token is "".
func (h *Harness) As(token string) *Client { return NewClient(h.t, h.URL, token) }

// Team makes a team on a plan, such as "open" or "chab-pro", and returns the admin key's client that acts for it.
func (h *Harness) Team(id, plan string) *Client {
	h.t.Helper()
	h.Admin.Put("/admin/teams/"+id, map[string]any{"plan": plan}).OK()
	return h.Admin.With("Hookwharf-Team", id)
}

// With returns a client that also sends a header.
func (c *Client) With(name, value string) *Client {
	other := &Client{t: c.t, url: c.url, header: c.header.Clone()}
	other.header.Set(name, value)
	return other
}

// For returns a client whose failures are those of another test, such as a subtest.
func (c *Client) For(t TB) *Client { return &Client{t: t, url: c.url, header: c.header} }

func (c *Client) Get(path string) *Response {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil)
}

func (c *Client) Post(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

func (c *Client) Put(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPut, path, body)
}

func (c *Client) Patch(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPatch, path, body)
}

func (c *Client) Delete(path string) *Response {
	c.t.Helper()
	return c.Do(http.MethodDelete, path, nil)
}

// Do fails the test unless an answer comes, whatever its status.
func (c *Client) Do(method, path string, body any) *Response {
	c.t.Helper()
	response, err := c.Try(method, path, body)
	require.NoError(c.t, err)
	return response
}

// Try is Do for a gateway that may be down.
func (c *Client) Try(method, path string, body any) (*Response, error) {
	c.t.Helper()
	var sent []byte
	switch body := body.(type) {
	case nil:
	case string:
		sent = []byte(body)
	case []byte:
		sent = body
	default:
		var err error
		sent, err = json.Marshal(body)
		require.NoError(c.t, err)
	}
	request, err := http.NewRequest(method, c.url+path, bytes.NewReader(sent))
	require.NoError(c.t, err)
	request.Header = c.header.Clone()
	if body != nil && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	answer, err := restClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	response := &Response{Status: answer.StatusCode, Header: answer.Header, t: c.t, call: method + " " + path}
	if response.Body, err = io.ReadAll(answer.Body); err != nil {
		return nil, err
	}
	for _, inspect := range inspectors {
		inspect(c.t, request, response)
	}
	return response, nil
}

// Response is a whole answer. Its accessors take a path such as "data.events.0.id", and fail the test if the body has
// nothing there, or something of another type.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	t    TB
	call string
}

// RequireStatus requires a status.
func (r *Response) RequireStatus(status int) *Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%s: %s", r.call, r.Body)
	return r
}

// OK requires a 2xx.
func (r *Response) OK() *Response {
	r.t.Helper()
	require.Equal(r.t, 2, r.Status/100, "%s: %d %s", r.call, r.Status, r.Body)
	return r
}

// Refused requires an error's status and code.
func (r *Response) Refused(status int, code string) *Response {
	r.t.Helper()
	require.Equal(r.t, code, r.RequireStatus(status).String("error.code"), "%s: %s", r.call, r.Body)
	return r
}

func (r *Response) find(path string) (json.RawMessage, bool) {
	value := json.RawMessage(r.Body)
	for step := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '.' }) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if index, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &list) == nil && index < len(list) {
			value = list[index]
		} else if json.Unmarshal(value, &object) == nil && object[step] != nil {
			value = object[step]
		} else {
			return nil, false
		}
	}
	return value, true
}

// Has reports whether the path leads to a value, null included.
func (r *Response) Has(path string) bool {
	_, found := r.find(path)
	return found
}

// Raw is the value's text, as it was sent.
func (r *Response) Raw(path string) string {
	r.t.Helper()
	value, found := r.find(path)
	require.True(r.t, found, "%s: no %s in %d %s", r.call, path, r.Status, r.Body)
	return string(value)
}

// Decode unmarshals the value.
func (r *Response) Decode(path string, into any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.Raw(path)), into), "%s: %s in %s", r.call, path, r.Body)
}

func decoded[T any](r *Response, path string) (value T) {
	r.t.Helper()
	r.Decode(path, &value)
	return value
}

func (r *Response) Value(path string) any     { r.t.Helper(); return decoded[any](r, path) }
func (r *Response) String(path string) string { r.t.Helper(); return decoded[string](r, path) }
func (r *Response) Int(path string) int       { r.t.Helper(); return decoded[int](r, path) }
func (r *Response) Bool(path string) bool     { r.t.Helper(); return decoded[bool](r, path) }

// List is an array's items, each as a Response whose paths start at the item.
func (r *Response) List(path string) []*Response {
	r.t.Helper()
	var items []*Response
	for _, item := range decoded[[]json.RawMessage](r, path) {
		items = append(items, &Response{Status: r.Status, Header: r.Header, Body: item, t: r.t, call: r.call})
	}
	return items
}

// Strings is one field of each item of an array.
func (r *Response) Strings(path, field string) []string {
	r.t.Helper()
	values := []string{}
	for _, item := range r.List(path) {
		values = append(values, item.String(field))
	}
	return values
}
