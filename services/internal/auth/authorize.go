package auth

import (
	"context"
	"slices"
	"strings"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// credentialKind is the kind of credential that an RPC accepts.
type credentialKind int

const (
	keyOrSession credentialKind = iota
	noCredential
	serviceToken
	sessionOnly
	// issuingKey is an API key, for an RPC that issues a credential. A session is refused, because it could extend its
	// own lifetime. So is an idempotency key, because the credential is not stored for a retry to return.
	issuingKey
)

// right is what an RPC requires of its caller. The zero value admits nobody.
type right struct {
	credential credentialKind
	// anyCaller admits every valid credential of that kind.
	anyCaller bool
	// roles may call without naming a team.
	roles []Role
	// scope, if set, admits callers that act for one team: a team key with the scope, an admin or host key with the
	// team header, or a team's session. A session has Write only as a team admin with a confirmed password.
	scope Scope
	// rolesOnly refuses team keys and teams' sessions, although scope is set.
	rolesOnly bool
	// teamAdminOnly refuses team keys and the sessions of a team's members.
	teamAdminOnly bool
	// unmetered calls do not count against a team key's rate limit.
	unmetered bool
}

// ErrTeamHeaderMissing refuses an admin or host key that must name a team.
var ErrTeamHeaderMissing = apierror.Invalid("Hookwharf-Team", "is a header that an admin or host key must send, to name the team it acts for")

var errNoRight = apierror.Forbidden(ReasonScopeMissing, "this call has no entry in the authorization table, so it is denied")

// authorize checks caller against required. For an admin or host key that acts for a team, it returns a copy of caller
// with that team.
func (a *Authenticator) authorize(ctx context.Context, required *right, caller *Caller) (*Caller, error) {
	if required.credential == sessionOnly && caller.SessionID == 0 {
		return nil, apierror.Forbidden(ReasonScopeMissing, "this call needs a dashboard session, not an API key")
	}
	hasRole := required.anyCaller || slices.Contains(required.roles, caller.Role)
	switch {
	case !hasRole && (required.scope == "" || required.rolesOnly):
		return nil, newRoleError(required.roles)
	case required.credential == issuingKey:
		return caller, checkIssuer(ctx, caller)
	// An empty team header counts as present, and is refused: it must not widen a call to all teams.
	case hasRole && (required.scope == "" || len(headers.All(ctx, headers.Team)) == 0):
		return caller, nil
	case caller.Role == Admin || caller.Role == Host:
		return a.actForTeam(ctx, caller)
	}
	return caller, checkTeamCaller(ctx, required, caller)
}

func newRoleError(roles []Role) error {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return apierror.Forbidden(ReasonScopeMissing, "this call needs a key with the role %s", strings.Join(names, " or "))
}

func checkIssuer(ctx context.Context, caller *Caller) error {
	switch {
	case caller.SessionID != 0:
		return apierror.Forbidden(ReasonScopeMissing, "this call needs an API key, not a dashboard session")
	case headers.First(ctx, headers.IdempotencyKey) != "":
		return apierror.Invalid("Idempotency-Key", "cannot be honoured here: a key or link is shown once and only its hash is kept; leave the header out")
	}
	return nil
}

func (a *Authenticator) actForTeam(ctx context.Context, caller *Caller) (_ *Caller, err error) {
	acting := *caller
	if acting.Team = headers.First(ctx, headers.Team); acting.Team == "" {
		return nil, ErrTeamHeaderMissing
	}
	acting.TeamID, err = a.findTeam(ctx, caller, acting.Team)
	return &acting, err
}

func checkTeamCaller(ctx context.Context, required *right, caller *Caller) error {
	namedTeam := headers.First(ctx, headers.Team)
	switch {
	case caller.Role != "":
		return apierror.Forbidden(ReasonScopeMissing, "this call needs a team key with the scope %s, or an admin or host key", required.scope)
	case namedTeam != "" && namedTeam != caller.Team:
		return apierror.NotFound("team")
	case caller.IsTeamKey() && !caller.Has(required.scope):
		return apierror.Forbidden(ReasonScopeMissing, "this call needs the scope %s, which the key lacks", required.scope)
	case required.teamAdminOnly && !caller.TeamAdmin:
		return apierror.Forbidden(ReasonNotTeamAdmin, "only a team admin can list the team's keys and users")
	case caller.IsTeamKey() || required.scope == Read:
		return nil
	case !caller.TeamAdmin:
		return apierror.Forbidden(ReasonNotTeamAdmin, "only a team admin can make changes")
	case caller.ConfirmedUntil == nil:
		return apierror.Forbidden(ReasonUnconfirmed, "confirm your password to make changes")
	}
	return nil
}
