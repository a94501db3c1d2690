package http

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

const (
	// maxTokenSources is the number of endpoints whose tokens are cached.
	maxTokenSources = 10_000
	// defaultTokenLifetime applies to a token without a positive expires_in.
	defaultTokenLifetime = time.Hour
	// A token is refreshed in the background maxRefreshMargin before it expires, or a fifth of its lifetime if that is
	// less. It stays in use for the first half of that margin.
	maxRefreshMargin = time.Minute
)

var errWrongAuthStyle = errors.New("client authentication rejected")

type fetchFunc func(style oauth2.AuthStyle) (*oauth2.Token, error)

type accessToken struct {
	authorization string
	// secrets are the token and its parts, for masking.
	secrets                []string
	refreshAt, usableUntil time.Time
	isRefreshStarted       atomic.Bool
}

// tokenCache has one tokenSource for each endpoint.
type tokenCache struct {
	mu      sync.Mutex
	sources *lru.Cache[int64, *tokenSource]
}

func newTokenCache() *tokenCache {
	sources, _ := lru.New[int64, *tokenSource](maxTokenSources) // fails only for a size below 1
	return &tokenCache{sources: sources}
}

// getSource returns the source for destination's endpoint. It replaces one that has other credentials.
func (c *tokenCache) getSource(destination *api.Destination) *tokenSource {
	c.mu.Lock()
	defer c.mu.Unlock()
	source, ok := c.sources.Get(destination.GetEndpointId())
	if !ok || !source.hasCredentialsOf(destination) {
		source = &tokenSource{grant: destination.GetOauth2(), clientCertificate: destination.GetTls().GetClientCertificate(), style: oauth2.AuthStyleInHeader}
		c.sources.Add(destination.GetEndpointId(), source)
	}
	return source
}

// tokenSource caches the token of one endpoint's credentials.
type tokenSource struct {
	grant *api.OAuth2
	// clientCertificate is compared too, since a token may be bound to it (RFC 8705).
	clientCertificate string

	current atomic.Pointer[accessToken]
	fetches singleflight.Group
	// style is where the token server last accepted the credentials. Only the running fetch uses it.
	style oauth2.AuthStyle
}

func (s *tokenSource) hasCredentialsOf(destination *api.Destination) bool {
	other := destination.GetOauth2()
	return s.grant.GetTokenUrl() == other.GetTokenUrl() && s.grant.GetClientId() == other.GetClientId() &&
		s.grant.GetClientSecret() == other.GetClientSecret() && s.grant.GetAudience() == other.GetAudience() &&
		slices.Equal(s.grant.GetScopes(), other.GetScopes()) && s.clientCertificate == destination.GetTls().GetClientCertificate()
}

// getToken returns a token other than rejected, which may be nil. Concurrent callers share one fetch.
func (s *tokenSource) getToken(deadline time.Time, rejected *accessToken, fetch fetchFunc) (*accessToken, error) {
	if rejected != nil {
		s.current.CompareAndSwap(rejected, nil)
	}
	refresh := func() (any, error) { return s.refreshToken(fetch) }
	if token, now := s.current.Load(), time.Now(); token != nil && now.Before(token.usableUntil) {
		if now.After(token.refreshAt) && token.isRefreshStarted.CompareAndSwap(false, true) {
			s.fetches.DoChan("", refresh)
		}
		return token, nil
	}
	timeout := time.NewTimer(time.Until(deadline))
	defer timeout.Stop()
	for {
		select {
		case <-timeout.C:
			return nil, &transport.Error{Code: CodeOAuth2Failure, Detail: "the token server did not respond before the timeout"}
		case result := <-s.fetches.DoChan("", refresh):
			if result.Err != nil {
				return nil, result.Err
			}
			// A fetch that began before the rejection may return the rejected token.
			if token := result.Val.(*accessToken); token != rejected {
				return token, nil
			}
		}
	}
}

// refreshToken tries both locations of RFC 6749, section 2.3.1. x/oauth2's own detection would also repeat a request
// after a timeout or a 5xx status.
func (s *tokenSource) refreshToken(fetch fetchFunc) (*accessToken, error) {
	if token := s.current.Load(); token != nil && time.Now().Before(token.refreshAt) {
		return token, nil
	}
	startedAt := time.Now()
	fetched, err := fetch(s.style)
	if errors.Is(err, errWrongAuthStyle) {
		otherStyle := oauth2.AuthStyleInParams
		if s.style == otherStyle {
			otherStyle = oauth2.AuthStyleInHeader
		}
		if retried, retryErr := fetch(otherStyle); !errors.Is(retryErr, errWrongAuthStyle) {
			fetched, err, s.style = retried, retryErr, otherStyle
		}
	}
	if err != nil {
		return nil, err
	}
	lifetime := defaultTokenLifetime
	if fetched.Expiry.After(startedAt) {
		lifetime = time.Until(fetched.Expiry)
	}
	margin := min(lifetime/5, maxRefreshMargin)
	token := &accessToken{
		authorization: "Bearer " + fetched.AccessToken, secrets: appendLongWords([]string{fetched.AccessToken}, fetched.AccessToken),
		refreshAt: startedAt.Add(lifetime - margin), usableUntil: startedAt.Add(lifetime - margin/2),
	}
	s.current.Store(token)
	return token, nil
}
