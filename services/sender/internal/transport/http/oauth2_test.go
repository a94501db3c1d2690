package http

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

const clientSecret = "Secret+Marker"

func newOAuth2Destination(endpointID int64, path string) *api.Destination {
	return &api.Destination{Url: protocolTLS.origin + path, EndpointId: endpointID, Oauth2: &api.OAuth2{
		TokenUrl: protocolTLS.origin + "/token", ClientId: "client", ClientSecret: clientSecret, Scopes: []string{"a", "b"}, Audience: "api",
	}}
}

// authServer issues tokens at /token, and accepts those that are not revoked on every other path.
type authServer struct {
	t                        *testing.T
	needsParams              bool
	tokenCount, revokedCount atomic.Int32
	receiverCount            atomic.Int32
}

func (s *authServer) handle(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		_, secret, _ := r.BasicAuth()
		secret, _ = url.QueryUnescape(secret)
		if s.needsParams {
			secret = r.PostFormValue("client_secret")
		}
		if secret != clientSecret {
			http.Error(w, `{"error":"invalid_client","error_description":"wrong secret `+secret+`"}`, http.StatusUnauthorized)
			return
		}
		assert.Equal(s.t, []string{"client_credentials", "a b", "api"}, []string{r.PostFormValue("grant_type"), r.PostFormValue("scope"), r.PostFormValue("audience")})
		writeText(w, fmt.Sprintf(`{"access_token":"%d/TokenMarker/%s","expires_in":"3600"}`, s.tokenCount.Add(1), strings.Repeat("z", 6000)))
		return
	}
	s.receiverCount.Add(1)
	var number int32
	authorization := r.Header.Get("Authorization")
	_, _ = fmt.Sscanf(authorization, "Bearer %d/", &number)
	if number <= s.revokedCount.Load() || r.URL.Path == "/unauthorized" {
		w.Header().Set("X-Echo", authorization)
		w.WriteHeader(http.StatusUnauthorized)
	}
	writeText(w, strings.ReplaceAll(authorization, "/", `\/`))
}

func TestOAuth2_SharesOneTokenPerEndpointAndCredentials(t *testing.T) {
	t.Parallel()
	for _, needsParams := range []bool{false, true} {
		server := &authServer{t: t, needsParams: needsParams}
		f := newFixture(t).serveHTTP(protocolTLS, server.handle)
		f.postConcurrently(20, 3, newOAuth2Destination(1, "/"))
		require.EqualValues(t, 1, server.tokenCount.Load())
		f.postConcurrently(2, 1, newOAuth2Destination(2, "/"))
		require.EqualValues(t, 2, server.tokenCount.Load())

		changed := newOAuth2Destination(1, "/")
		changed.Oauth2.ClientSecret = "WrongMarker"
		require.Equal(t, transport.Result{
			Class: api.OutcomeClass_OUTCOME_CLASS_RETRYABLE, ErrorCode: CodeOAuth2Failure,
			ErrorDetail: "the token server returned status 401 with the error invalid_client",
		}, f.postTo(changed))
		require.EqualValues(t, 62, server.receiverCount.Load())
	}
}

func TestOAuth2_RevocationUnderLoadFailsNoRequest(t *testing.T) {
	t.Parallel()
	server := &authServer{t: t}
	f := newFixture(t).serveHTTP(protocolTLS, func(w http.ResponseWriter, r *http.Request) {
		if server.receiverCount.Load() >= 100 {
			server.revokedCount.Store(1)
		}
		server.handle(w, r)
	})
	f.postConcurrently(20, 15, newOAuth2Destination(1, "/"))
	require.EqualValues(t, 2, server.tokenCount.Load())
}

func TestOAuth2_RefetchesOnceAndMasksEchoedToken(t *testing.T) {
	t.Parallel()
	server := &authServer{t: t}
	f := newFixture(t).serveHTTP(protocolTLS, server.handle)
	rejected := f.postTo(newOAuth2Destination(1, "/unauthorized"))
	require.Equal(t, http.StatusUnauthorized, rejected.Status)
	require.EqualValues(t, 2, server.tokenCount.Load())
	require.EqualValues(t, 2, server.receiverCount.Load())
	require.Contains(t, rejected.ResponseHeaders, "X-Echo")
	for _, result := range []transport.Result{rejected, f.postTo(newOAuth2Destination(1, "/"))} {
		require.Contains(t, string(result.Body), "[redacted]")
		require.NotRegexp(t, "Marker|zzz", string(result.Body)+strings.Join(result.ResponseHeaders, ""))
		requireValidResult(t, result)
	}
}

func TestOAuth2_TokenServerFailureIsFailedAttemptWithCause(t *testing.T) {
	t.Parallel()
	respondWith := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/other")
			http.Error(w, body, status)
		}
	}
	for detail, handler := range map[string]http.HandlerFunc{
		"status 400 with the error invalid_scope": respondWith(400, `{"error":"invalid_scope"}`),
		"status 410":                         respondWith(410, `{"error":"Secret Marker"}`),
		"status 307":                         respondWith(307, ""),
		"no valid access_token":              respondWith(200, `{"access_token":"a\r\nMarker: 1"}`),
		"has no valid":                       respondWith(200, "<html>Marker"),
		"the token server closed the connec": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var requestCount atomic.Int32
		f := newFixture(t).serveHTTP(protocolTLS, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			_ = r.ParseForm()
			handler(w, r)
		})
		result := f.postTo(newOAuth2Destination(1, "/"))
		require.Equal(t, CodeOAuth2Failure, result.ErrorCode)
		require.Contains(t, result.ErrorDetail, detail)
		require.NotContains(t, fmt.Sprint(result), "Marker")
		require.Zero(t, result.Status)
		require.EqualValues(t, 1, requestCount.Load(), detail)
	}
}

func TestOAuth2_AcceptsAndCachesNonstandardTokenResponses(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		"\ufeff" + `{"access_token":"abc"}`,
		`{"access_token":"abc","expires_in": 3599.5}`,
		`{"access_token":"abc","expires_in":"3600.0"}`,
		`{"access_token":"abc","expires_in":-1}`,
		"access_token=abc\n",
	} {
		var tokenCount atomic.Int32
		f := newFixture(t).serveHTTP(protocolTLS, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/token" {
				tokenCount.Add(1)
				writeText(w, body)
				return
			}
			assert.Equal(t, "Bearer abc", r.Header.Get("Authorization"), body)
		})
		f.postConcurrently(1, 2, newOAuth2Destination(1, "/"))
		require.EqualValues(t, 1, tokenCount.Load(), body)
	}
}

func TestOAuth2_TokenURLPassesGuard(t *testing.T) {
	t.Parallel()
	f := newFixture(t).serveHTTP(protocolTLS, respondOK)
	destination := newOAuth2Destination(1, "/")
	destination.Oauth2.TokenUrl = "https://10.0.0.1/token"
	result := f.postTo(destination)
	require.Equal(t, transport.CodeDestinationDenied, result.ErrorCode)
	require.NotContains(t, result.ErrorDetail, "10.0.0.1")
	require.Empty(t, f.getDials())
}

func TestTokenSource_ReplacesTokenBeforeExpiry(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const lifetime = 100 * time.Second
		var mu sync.Mutex
		expiries := map[string]time.Time{}
		fetch := func(oauth2.AuthStyle) (*oauth2.Token, error) {
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			token := &oauth2.Token{AccessToken: fmt.Sprint(len(expiries)), Expiry: time.Now().Add(lifetime)}
			expiries["Bearer "+token.AccessToken] = token.Expiry
			return token, nil
		}
		var source tokenSource
		for _, delay := range []time.Duration{0, 70 * time.Second, 11 * time.Second, 2 * time.Second, time.Hour} {
			time.Sleep(delay)
			token, err := source.getToken(time.Now().Add(waitTimeout), nil, fetch)
			require.NoError(t, err)
			mu.Lock()
			require.Greater(t, time.Until(expiries[token.authorization]), lifetime/10)
			mu.Unlock()
		}
		require.Len(t, expiries, 3)
	})
}
