package dashboard

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

const cookieName, secureCookiePrefix = "hookwharf_session", "__Host-"

// FindSessionToken returns the token in a request's session cookie, or "". It does not check the token.
func FindSessionToken(r *http.Request) string {
	for _, name := range []string{secureCookiePrefix + cookieName, cookieName} {
		if cookie, err := r.Cookie(name); err == nil {
			return cookie.Value
		}
	}
	return ""
}

// cookie holds a session's token; an empty one removes it. Under HTTPS its prefix keeps other hosts of the domain from
// setting it.
func (v *visit) cookie(token string) *http.Cookie {
	cookie := &http.Cookie{Name: cookieName, Value: token, Path: root, HttpOnly: true, SameSite: http.SameSiteLaxMode} //nolint:gosec // Secure follows
	if v.alwaysHTTPS || v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("X-Forwarded-Proto"), "https") {
		cookie.Name, cookie.Path, cookie.Secure = secureCookiePrefix+cookie.Name, "/", true
	}
	if token == "" {
		cookie.MaxAge = -1
	}
	return cookie
}

func (v *visit) token() string {
	if cookie, err := v.r.Cookie(v.cookie("").Name); err == nil {
		return cookie.Value
	}
	return ""
}

// signInPath leads back to the page that was asked for.
func (v *visit) signInPath() string {
	form := root + "/sign-in"
	if strings.HasPrefix(v.r.URL.Path, root+"/operator") {
		form += "/operator"
	}
	if v.r.Method != http.MethodGet || v.r.URL.Path == root {
		return form
	}
	return form + "?next=" + url.QueryEscape(v.r.URL.RequestURI())
}

func (v *visit) enter(session *hookwharfv1.SignInResponse) error {
	http.SetCookie(v.w, v.cookie(session.GetToken()))
	next, err := url.Parse(v.Form.Get("next"))
	if err != nil || !strings.HasPrefix(path.Clean(next.Path), root+"/") {
		return v.redirect(root)
	}
	return v.redirect((&url.URL{Path: path.Clean(next.Path), RawQuery: next.Query().Encode()}).String())
}

func (v *visit) home() error {
	if v.Session.GetTeam() == nil {
		return v.redirect(root + "/operator")
	}
	return v.redirect(v.Base() + "/endpoints")
}

func (v *visit) signInForm() error { return v.render("sign-in", data{"Title": "Sign in"}) }

func (v *visit) signIn() error {
	session, err := v.sessions.SignIn(v.ctx, &hookwharfv1.SignInRequest{
		Email: v.text("email"), Password: v.r.PostForm.Get("password"), TeamId: v.text("team"),
	})
	if err != nil {
		return v.retry(err, (*visit).signInForm)
	}
	if session.GetToken() == "" {
		return v.render("sign-in", data{"Title": "Choose a team", "Teams": session.GetTeams()})
	}
	return v.enter(session)
}

func (v *visit) operatorSignInForm() error {
	return v.render("sign-in-operator", data{"Title": "Operator sign-in"})
}

func (v *visit) operatorSignIn() error {
	key := strings.TrimSpace(v.r.PostForm.Get("key"))
	if !isVisible(key) {
		return v.retry(apierror.Invalid("key", "must be an admin key, which begins with hwk_"), (*visit).operatorSignInForm)
	}
	session, err := v.sessions.SignInOperator(withBearer(v.ctx, key), &hookwharfv1.SignInOperatorRequest{})
	if err != nil {
		return v.retry(err, (*visit).operatorSignInForm)
	}
	return v.enter(session)
}

// linkForm waits for a click, so that a mail scanner or a chat preview that fetches the link does not use it up.
func (v *visit) linkForm() error { return v.render("link", data{"Title": "Open the dashboard"}) }

func (v *visit) redeemLink() error {
	session, err := v.sessions.RedeemLink(v.ctx, &hookwharfv1.RedeemLinkRequest{Token: v.text("token")})
	if err != nil {
		return v.retry(err, (*visit).linkForm)
	}
	return v.enter(session)
}

func (v *visit) signOut() error {
	http.SetCookie(v.w, v.cookie(""))
	if _, err := v.sessions.SignOut(withBearer(v.ctx, v.token()), &hookwharfv1.SignOutRequest{}); err != nil {
		return err
	}
	return v.redirect(root + "/sign-in")
}
