package delivery

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
)

// The values of Auth.Type.
const (
	AuthBasic  = "basic"
	AuthOAuth2 = "oauth2"
)

const maxScopeBytes = 4096

// Auth is how requests authenticate to the receiver. Username is encrypted because many APIs take their key there.
type Auth struct {
	Type string `json:"type" choices:"basic,oauth2"`

	Username string  `json:"username,omitzero" encrypted:"readable" maxlength:"1024"`
	Password *string `json:"password,omitzero" encrypted:"write-only" maxlength:"4096"` // may be empty

	TokenURL     string   `json:"token_url,omitzero" encrypted:"readable"`
	ClientID     string   `json:"client_id,omitzero" encrypted:"readable" maxlength:"1024"`
	ClientSecret string   `json:"client_secret,omitzero" encrypted:"write-only" maxlength:"4096"`
	Scopes       []string `json:"scopes,omitempty" encrypted:"readable"`
	Audience     string   `json:"audience,omitzero" encrypted:"readable" maxlength:"1024"`
}

// Normalize implements Normalizer. The egress guard validates TokenURL, outside the transaction.
func (a *Auth) Normalize() *event.FieldError {
	a.Scopes = Distinct(strings.Fields(strings.Join(a.Scopes, " ")))
	for _, field := range []struct {
		name, authType, value string
	}{
		{"username", AuthBasic, a.Username}, {"password", AuthBasic, a.GetPassword()},
		{"token_url", AuthOAuth2, a.TokenURL}, {"client_id", AuthOAuth2, a.ClientID}, {"client_secret", AuthOAuth2, a.ClientSecret},
		{"scopes", AuthOAuth2, strings.Join(a.Scopes, " ")}, {"audience", AuthOAuth2, a.Audience},
	} {
		if field.value != "" && field.authType != a.Type {
			return event.Invalid(field.name, "is for the type %s, and type is %s", field.authType, a.Type)
		}
		if strings.ContainsFunc(field.value, unicode.IsControl) {
			return event.Invalid(field.name, "may not hold a line break or another control character")
		}
	}
	if a.Type == AuthBasic {
		return a.validateBasic()
	}
	return a.validateOAuth2()
}

func (a *Auth) validateBasic() *event.FieldError {
	switch {
	case a.Password == nil:
		return event.Invalid("password", "is required, and must be given again when url changes; it may be empty")
	case a.Username == "" && *a.Password == "":
		return event.Invalid("username", "is required when password is empty")
	case strings.Contains(a.Username, ":"):
		return event.Invalid("username", "may not hold a colon, which ends the user name in Basic authentication")
	}
	return nil
}

func (a *Auth) validateOAuth2() *event.FieldError {
	isInvalidScope := func(scope string) bool { return !ascii.Visible(scope) || strings.ContainsAny(scope, `"\`) }
	switch {
	case a.TokenURL == "":
		return event.Invalid("token_url", "is required")
	case a.ClientID == "":
		return event.Invalid("client_id", "is required")
	case a.ClientSecret == "":
		return event.Invalid("client_secret", "is required, and must be given again when token_url or the host of url changes")
	case slices.ContainsFunc(a.Scopes, isInvalidScope) || len(strings.Join(a.Scopes, " ")) > maxScopeBytes:
		return event.Invalid("scopes", "must be visible ASCII without quotes or backslashes, at most %d bytes in all", maxScopeBytes)
	}
	return nil
}

// SecretScope implements SecretScoper. A client secret goes to TokenURL, and the tokens that it obtains go to the
// endpoint's origin.
func (a *Auth) SecretScope(endpointURL string) string {
	if a.Type == AuthOAuth2 {
		origin, _ := SplitURL(endpointURL)
		return a.Type + " " + a.TokenURL + " " + origin
	}
	return a.Type + " " + endpointURL
}

// GetPassword returns Password, or "" if it is nil.
func (a *Auth) GetPassword() string {
	if a.Password == nil {
		return ""
	}
	return *a.Password
}

// EncodeBasic returns the credentials that follow "Basic " in an Authorization header.
func (a *Auth) EncodeBasic() string {
	return base64.StdEncoding.EncodeToString([]byte(a.Username + ":" + a.GetPassword()))
}

// SplitURL splits text after its scheme, host and port. If text has no such prefix, or has userinfo, origin is empty.
func SplitURL(text string) (origin, remainder string) {
	scheme, authority, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(authority, `/?#\ `); end >= 0 {
		authority = authority[:end]
	}
	if authority == "" || strings.Contains(authority, "@") || strings.ContainsFunc(scheme, func(r rune) bool { return !unicode.IsLetter(r) }) {
		return "", text
	}
	length := len(scheme) + len("://") + len(authority)
	return text[:length], text[length:]
}
