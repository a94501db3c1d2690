package dashboard_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestASessionIsAGuardedCookieThatAnyGatewayHonours(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	h.Team("acme", "open")
	v := addUser(t, h, "ops", "admin")
	assert.True(t, v.cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, v.cookie.SameSite)
	assert.False(t, v.cookie.Secure)

	var hash string
	require.NoError(t, h.DB.QueryRow(t.Context(), `SELECT password_hash FROM hookwharf.users`).Scan(&hash))
	assert.True(t, strings.HasPrefix(hash, "$argon2id$"))

	v.gateway = h.Add(harness.Gateway).URL
	shown := v.get(acmePath + "/endpoints")
	assert.Equal(t, http.StatusOK, shown.StatusCode)
	assert.Equal(t, "no-store", shown.Header.Get("Cache-Control"))
	policy := shown.Header.Get("Content-Security-Policy")
	assert.Contains(t, policy, "default-src 'none'")
	assert.Contains(t, policy, "frame-ancestors 'none'")
	assert.NotContains(t, policy, "unsafe")

	behindTLS := newVisitor(t, h)
	behindTLS.signIn("OPS@example.com", password, "X-Forwarded-Proto", "https")
	assert.True(t, behindTLS.cookie.Secure)
	assert.True(t, strings.HasPrefix(behindTLS.cookie.Name, "__Host-"))

	copied := *v
	v.post("/dashboard/sign-out", nil)
	assert.False(t, copied.signedIn(), "signing out ends the session, not just the cookie")
	assert.NotContains(t, h.Logs(), copied.cookie.Value)
}

func TestSignInLeadsBackOnlyIntoTheDashboard(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	v := addUser(t, h, "ops", "admin")
	asked := acmePath + "/deliveries?status=failed"
	assert.Equal(t, "/dashboard/sign-in?next="+url.QueryEscape(asked), newVisitor(t, h).get(asked).Header.Get("Location"))
	for next, want := range map[string]string{
		asked: asked, "//example.com/": "/dashboard", "https://example.com/dashboard/x": "/dashboard/x", `/dashboard/../\example.com`: "/dashboard",
	} {
		answer := v.post("/dashboard/sign-in", url.Values{"email": {"ops@example.com"}, "password": {password}, "next": {next}})
		assert.Equal(t, want, answer.Header.Get("Location"), next)
	}
}

func TestWrongPasswordsLockAnAddressForAWhile(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	addUser(t, h, "ops", "admin")
	v := newVisitor(t, h)
	for _, email := range []string{"ops@example.com", "nobody@example.com"} {
		for range 10 {
			answer := v.signIn(email, "a wrong guess")
			require.Equal(t, http.StatusUnauthorized, answer.StatusCode)
			require.Contains(t, answer.text, "The email address or the password is wrong.")
			require.NotContains(t, answer.text, "a wrong guess")
		}
		locked := v.signIn(strings.ToUpper(email), password)
		assert.Equal(t, http.StatusTooManyRequests, locked.StatusCode)
		assert.NotEmpty(t, locked.Header.Get("Retry-After"))
	}
	h.MoveTime(15 * time.Minute)
	assert.Equal(t, http.StatusSeeOther, v.signIn("ops@example.com", password).StatusCode)
}

func TestSomeoneInTwoTeamsChoosesOne(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	for team, password := range map[string]string{"acme": password, "beta": password, "gamma": "another password"} {
		h.Team(team, "open")
		h.Admin.Put("/admin/teams/"+team+"/users/ops", object{"email": "ops@example.com", "password": password}).OK()
	}
	v := newVisitor(t, h)
	choice := v.signIn("ops@example.com", password)
	assert.Contains(t, choice.text, "<option>beta</option>")
	assert.NotContains(t, choice.text, "gamma")
	assert.Nil(t, v.cookie)
	v.post("/dashboard/sign-in", url.Values{"email": {"ops@example.com"}, "password": {password}, "team": {"beta"}})
	assert.Equal(t, "/dashboard/teams/beta/endpoints", v.get("/dashboard").Header.Get("Location"))
}

func TestALinkWorksOnceAndAPreviewDoesNotUseItUp(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	link := h.Admin.Post("/admin/teams/acme/portal-links", object{"actor": "user-17"}).RequireStatus(http.StatusCreated).String("data.url")
	require.True(t, strings.HasPrefix(link, h.URL+"/dashboard/"), link)
	_, secret, _ := strings.Cut(link, "token=")
	h.As(secret).Get("/v1/event-types").Refused(401, "invalid_api_token")

	preview := newVisitor(t, h)
	assert.Equal(t, http.StatusOK, preview.get(strings.TrimPrefix(link, h.URL)).StatusCode)
	assert.Nil(t, preview.cookie)
	v := newVisitor(t, h)
	v.follow(link)
	assert.Contains(t, v.get(acmePath+"/endpoints").text, "Member, read only")
	assert.Equal(t, http.StatusUnauthorized, preview.follow(link).StatusCode)

	late := h.Admin.Post("/admin/teams/acme/portal-links", object{"actor": "user-17", "expires_in": 60}).OK().String("data.url")
	h.MoveTime(time.Minute)
	assert.Equal(t, http.StatusUnauthorized, preview.follow(late).StatusCode)
	assert.True(t, v.signedIn())
	h.MoveTime(12 * time.Hour)
	assert.False(t, v.signedIn())
}

func TestAccessEndsAtOnce(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	state := acmePath + "/endpoints/" + addEndpoint(h, h.Team("acme", "open")) + "/state"
	pause := url.Values{"to": {"paused"}}

	ops := addUser(t, h, "ops", "admin")
	linked := byLink(t, h, h.Admin, object{"user_id": "ops", "role": "admin"})
	h.Admin.Put("/admin/teams/acme/users/ops", object{"password": password}).OK()
	assert.Equal(t, http.StatusSeeOther, ops.post(state, pause).StatusCode)
	assert.True(t, ops.signedIn(), "the same password again signs nobody out")
	h.Admin.Put("/admin/teams/acme/users/ops", object{"role": "member"}).OK()
	assert.Equal(t, http.StatusForbidden, ops.post(state, pause).StatusCode, "demoted")
	assert.Equal(t, http.StatusForbidden, linked.post(state, pause).StatusCode, "demoted")
	h.Admin.Put("/admin/teams/acme/users/ops", object{"password": "another password"}).OK()
	assert.False(t, ops.signedIn(), "given another password")

	support := addUser(t, h, "support", "admin")
	h.Admin.Delete("/admin/teams/acme/users/support").OK()
	addUser(t, h, "support", "admin")
	assert.False(t, support.signedIn(), "removed, and someone else has the id")

	key := h.Admin.Post("/admin/keys", object{"role": "admin"}).OK()
	guest, operator := byLink(t, h, h.As(key.String("data.token")), object{"actor": "guest"}), newVisitor(t, h)
	unused := h.As(key.String("data.token")).Post("/admin/portal-links", object{}).OK().String("data.url")
	operator.post("/dashboard/sign-in/operator", url.Values{"key": {key.String("data.token")}})
	require.Equal(t, http.StatusOK, operator.get("/dashboard/operator").StatusCode)
	h.As(operator.cookie.Value).Post("/admin/keys", object{"role": "admin"}).RequireStatus(http.StatusForbidden)
	h.Admin.Delete("/admin/keys/" + key.String("data.id")).OK()
	assert.False(t, guest.signedIn(), "the key that made the link is revoked")
	assert.False(t, operator.signedIn(), "the key that signed in is revoked")
	assert.Equal(t, http.StatusUnauthorized, newVisitor(t, h).follow(unused).StatusCode)

	last := byLink(t, h, h.Admin, object{"actor": "guest"})
	h.Admin.Delete("/admin/teams/acme").OK()
	h.Team("acme", "open")
	assert.False(t, last.signedIn(), "the team is deleted")
}
