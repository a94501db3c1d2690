// Package dashboard_test checks, over plain HTTP, who can see and do what in the dashboard.
package dashboard_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	password = "a long password"
	acmePath = "/dashboard/teams/acme"
)

type object = map[string]any

// visitor keeps one cookie, and follows no redirect.
type visitor struct {
	t       testing.TB
	gateway string
	cookie  *http.Cookie
}

type page struct {
	*http.Response
	text string
}

func newVisitor(t testing.TB, h *harness.Harness) *visitor { return &visitor{t: t, gateway: h.URL} }

func (v *visitor) get(path string) page { return v.do(http.MethodGet, path, nil) }

// post sends a form, and headers given as names and values.
func (v *visitor) post(path string, form url.Values, headers ...string) page {
	return v.do(http.MethodPost, path, form, headers...)
}

func (v *visitor) do(method, path string, form url.Values, headers ...string) page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.gateway+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	if cookies := response.Cookies(); len(cookies) > 0 {
		v.cookie = cookies[0]
	}
	return page{response, string(body)}
}

func (v *visitor) signIn(email, password string, headers ...string) page {
	return v.post("/dashboard/sign-in", url.Values{"email": {email}, "password": {password}}, headers...)
}

func (v *visitor) follow(link string) page {
	address, err := url.Parse(link)
	require.NoError(v.t, err)
	return v.post(address.Path, address.Query())
}

// signedIn reports whether the visitor's session still opens the dashboard.
func (v *visitor) signedIn() bool {
	return !strings.Contains(v.get("/dashboard").Header.Get("Location"), "sign-in")
}

// addUser makes a user of acme, whose address is id@example.com, and signs them in.
func addUser(t *testing.T, h *harness.Harness, id, role string) *visitor {
	t.Helper()
	h.Admin.Put("/admin/teams/acme/users/"+id, object{"email": id + "@example.com", "role": role, "password": password}).OK()
	v := newVisitor(t, h)
	require.Equal(t, http.StatusSeeOther, v.signIn(id+"@example.com", password).StatusCode)
	return v
}

// byLink signs in to acme by a portal link that a key makes.
func byLink(t *testing.T, h *harness.Harness, key *harness.Client, body object) *visitor {
	t.Helper()
	v := newVisitor(t, h)
	require.Equal(t, http.StatusSeeOther, v.follow(key.Post("/admin/teams/acme/portal-links", body).OK().String("data.url")).StatusCode)
	return v
}

func addEndpoint(h *harness.Harness, team *harness.Client) string {
	return team.Post("/v1/webhooks/endpoints", object{"url": h.Receiver().URL}).OK().String("data.endpoint.id")
}
