package endpoints

import (
	"cmp"
	"context"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/registration/internal/calllimit"
)

const maxURLLength = 2048

// normalizeURLs trims the edit's URLs, and moves the userinfo of url into Basic authentication.
func (e *edit) normalizeURLs() error {
	if auth := e.GetAuth(); auth != nil && auth.TokenUrl != nil {
		auth.TokenUrl = new(egress.TrimURL(auth.GetTokenUrl()))
	}
	withoutUserinfo, user, err := egress.SplitUserinfo(e.GetUrl())
	if err != nil {
		return apierror.Invalid("url", "%s", err)
	}
	e.Url = withoutUserinfo
	if user == nil {
		return nil
	}
	if e.mask.Has("auth") {
		return apierror.Invalid("url", "may not hold a user name or password when auth is given too")
	}
	password, _ := user.Password()
	e.Auth = &hookwharfv1.EndpointAuth{Type: delivery.AuthBasic, Username: new(user.Username()), Password: &password}
	e.mask, e.hadUserinfo = e.mask.With("auth"), true
	return nil
}

// checkURLs passes the URLs that an edit sets through the egress guard. It may wait for DNS.
func (s *Service) checkURLs(ctx context.Context, e edit) error {
	guard, urlRules := s.teamGuard, egress.Rules{MaxLength: maxURLLength, HTTPS: true}
	if e.viewer.TeamID == ids.OperatorTeam {
		guard, urlRules.HTTPS = s.operatorGuard, false
	}
	var urlErr, tokenErr error
	if e.mask.Has("url") {
		urlErr = calllimit.CheckURL(ctx, guard, "url", e.GetUrl(), urlRules)
	}
	if tokenURL := e.GetAuth().GetTokenUrl(); tokenURL != "" {
		tokenErr = calllimit.CheckURL(ctx, guard, "auth.token_url", tokenURL, urlRules)
	}
	return cmp.Or(urlErr, tokenErr)
}
