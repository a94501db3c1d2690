package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// Role is what a key may do in the installation. Team keys and teams' sessions have none.
type Role string

// The roles.
const (
	Admin   Role = "admin"
	Host    Role = "host"
	Emitter Role = "emitter"
	Member  Role = "member"
)

// Scope is what a team key may do.
type Scope = string

// The scopes.
const (
	Read       Scope = "api:webhooks:read"
	Write      Scope = "api:webhooks:write"
	Operations Scope = "api:operations:read"
	Credits    Scope = "api:credits:read"
)

// The public reasons for refusing a caller.
const (
	ReasonMissing      = "api_token_missing"
	ReasonInvalid      = "invalid_api_token"
	ReasonRevoked      = "api_token_revoked"
	ReasonExpired      = "api_token_expired"
	ReasonScopeMissing = "api_scope_missing"
	ReasonNotTeamAdmin = "team_admin_required"
	ReasonUnconfirmed  = "password_confirmation_required"
)

// OperatorTeam is the public id of the team that receives operational events.
const OperatorTeam = "_operator"

// Caller is who made a request. It may be shared between requests: do not change it.
type Caller struct {
	// Actor names the caller in the audit log: a key's or user's public id, or a portal link's actor.
	Actor string
	// KeyID is the key's row. It is 0 for a team's session; an operator's has that of the admin key behind it.
	KeyID int64
	Role  Role
	// TeamID and Team (the public id) are set for a team key, a team's session, and a key that acts for a team.
	TeamID int64
	Team   string

	// A team key's grants. Nil Projects is every project; Connections maps a connection to capabilities.
	Scopes      []string
	Projects    []int64
	Connections map[string][]string
	// BoundProfiles are those whose endpoints a team key sees only if they are bound to it.
	BoundProfiles []string

	// SessionID is set for a dashboard session, and UserID (the user's row) when that is a user's.
	SessionID int64
	UserID    int64
	TeamAdmin bool
	// ConfirmedUntil is set while a team's session may make changes.
	ConfirmedUntil *time.Time
}

// IsTeamKey reports whether the caller is a team's API key.
func (c *Caller) IsTeamKey() bool { return c.Role == "" && c.SessionID == 0 }

// SeesAll reports whether the caller sees all its team's endpoints, whoever they are bound to.
func (c *Caller) SeesAll() bool { return !c.IsTeamKey() }

// Has reports whether a team key has the scope.
func (c *Caller) Has(scope Scope) bool { return slices.Contains(c.Scopes, scope) }

// CallerFrom returns the authorized caller of the RPC, or nil in a public RPC.
func CallerFrom(ctx context.Context) *Caller {
	caller, _ := Require(ctx)
	return caller
}

// Require is CallerFrom with an error in place of a nil caller.
func Require(ctx context.Context) (*Caller, error) {
	if call, ok := ctx.Value(callKey{}).(*call); ok {
		return call.caller.Load(), nil
	}
	return nil, errMissing
}

// FindTeam returns the row of the team that a request names. Only an admin finds _operator, and nobody finds the team
// that holds Chorus's webhooks.
func FindTeam(ctx context.Context, publicID string) (int64, error) {
	call, _ := ctx.Value(callKey{}).(*call)
	return call.authenticator.findTeam(ctx, call.caller.Load(), publicID)
}

func (a *Authenticator) findTeam(ctx context.Context, caller *Caller, publicID string) (int64, error) {
	if publicID == OperatorTeam && caller.Role == Admin {
		return ids.OperatorTeam, nil
	}
	return a.findLiveTeam(ctx, publicID)
}

// LiveTeam is FindTeam for a team that is not reserved, whoever the caller is.
func LiveTeam(ctx context.Context, publicID string) (int64, error) {
	call, _ := ctx.Value(callKey{}).(*call)
	return call.authenticator.findLiveTeam(ctx, publicID)
}

func (a *Authenticator) findLiveTeam(ctx context.Context, publicID string) (int64, error) {
	if !event.ValidTeamID(publicID) {
		return 0, apierror.NotFound("team")
	}
	team, err := a.teams.find(ctx, []byte(publicID))
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, apierror.NotFound("team")
	}
	if err != nil {
		return 0, fmt.Errorf("find the team: %w", err)
	}
	return team.ID, nil
}
