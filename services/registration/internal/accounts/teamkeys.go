package accounts

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

// A key's grants are read before each attempt that is made under it, so they are kept small.
const (
	maxProjects     = 1000
	maxConnections  = 100
	maxCapabilities = 100
)

var (
	teamKeyObject  = keyStatement("TeamKeyObject") + "\n"
	oneTeamKey     = teamKeyObject + keyStatement("OneTeamKey")
	pageOfTeamKeys = teamKeyObject + keyStatement("PageOfTeamKeys")
	insertTeamKey  = keyStatement("InsertTeamKey")
	updateTeamKey  = keyStatement("UpdateTeamKey")
	revokeTeamKey  = keyStatement("RevokeTeamKeyIfLive")
)

// CreateTeamKey implements the AccountService.
func (s *Service) CreateTeamKey(ctx context.Context, r *hookwharfv1.CreateTeamKeyRequest) (*hookwharfv1.TeamKey, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "key", ids.Random(auth.KeyIDPrefix))
	if err != nil {
		return nil, err
	}
	columns, err := teamKeyColumns(&hookwharfv1.TeamKey{
		Name: r.GetName(), Scopes: r.GetScopes(), Projects: r.GetProjects(), Connections: r.GetConnections(),
		ExpiresAt: r.GetExpiresAt(),
	})
	if err != nil {
		return nil, err
	}
	key, token, err := mint[*hookwharfv1.TeamKey](ctx, s.db, it, insertTeamKey, oneTeamKey, columns...)
	if err != nil {
		return nil, err
	}
	key.Token = &token
	return key, nil
}

// UpdateTeamKey implements the AccountService.
func (s *Service) UpdateTeamKey(ctx context.Context, r *hookwharfv1.UpdateTeamKeyRequest) (*hookwharfv1.TeamKey, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "key", r.GetId())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(r.GetConnections(), func(a, b *hookwharfv1.ConnectionGrant) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return edit[*hookwharfv1.TeamKey]{
		subject: it, request: r, read: oneTeamKey,
		save: func(tx pgx.Tx, key *hookwharfv1.TeamKey, _ *[]string) error {
			if key.GetRevokedAt() != nil {
				return apierror.Conflict("key_revoked", "a revoked key cannot be changed; make a new one")
			}
			columns, err := teamKeyColumns(key)
			if err != nil {
				return err
			}
			_, err = tx.Exec(ctx, updateTeamKey, it.key(columns...)...)
			return err
		},
	}.commit(ctx, s.receipts)
}

// GetTeamKey implements the AccountService.
func (s *Service) GetTeamKey(ctx context.Context, r *hookwharfv1.TeamKeyRequest) (*hookwharfv1.TeamKey, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "key", r.GetId())
	if err != nil {
		return nil, err
	}
	return read[*hookwharfv1.TeamKey](ctx, s.db, it, oneTeamKey)
}

// ListTeamKeys implements the AccountService.
func (s *Service) ListTeamKeys(ctx context.Context, r *hookwharfv1.ListInTeamRequest) (*hookwharfv1.ListTeamKeysResponse, error) {
	team, err := auth.FindTeam(ctx, r.GetTeamId())
	if err != nil {
		return nil, err
	}
	keys, page, err := list(ctx, s.db, r, ageOf[string, *hookwharfv1.TeamKey], pageOfTeamKeys, team)
	return &hookwharfv1.ListTeamKeysResponse{Keys: keys, Page: page}, err
}

// RevokeTeamKey implements the AccountService.
func (s *Service) RevokeTeamKey(ctx context.Context, r *hookwharfv1.TeamKeyRequest) (*hookwharfv1.TeamKey, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "key", r.GetId())
	if err != nil {
		return nil, err
	}
	return revoke[*hookwharfv1.TeamKey](ctx, s.receipts, r, it, revokeTeamKey, oneTeamKey)
}

// teamKeyColumns checks a key, and returns its name, expiry, scopes, projects and connections as they are stored.
func teamKeyColumns(key *hookwharfv1.TeamKey) ([]any, error) {
	if err := cmp.Or(validate.Name("name", key.GetName()), validate.Time("expires_at", key.GetExpiresAt())); err != nil {
		return nil, err
	}
	scopes := []string{}
	for _, scope := range key.GetScopes() {
		if err := validate.Choice("scopes", scope, auth.Read, auth.Write, auth.Operations, auth.Credits); err != nil {
			return nil, err
		}
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	var projects []int64
	if key.GetProjects() != nil {
		projects = append([]int64{}, key.GetProjects().GetValues()...)
	}
	if len(projects) > maxProjects {
		return nil, apierror.Invalid("projects", "may hold at most %d ids; leave it out to grant every project", maxProjects)
	}
	connections, err := grantsByConnection(key.GetConnections())
	return []any{key.GetName(), nullable.Time(key.GetExpiresAt()), scopes, projects, connections}, err
}

func grantsByConnection(grants []*hookwharfv1.ConnectionGrant) (map[string][]string, error) {
	if len(grants) > maxConnections {
		return nil, apierror.Invalid("connections", "may hold at most %d grants", maxConnections)
	}
	byID := map[string][]string{}
	for _, grant := range grants {
		if err := checkID("connections.id", grant.GetId()); err != nil {
			return nil, err
		}
		if _, repeated := byID[grant.GetId()]; repeated {
			return nil, apierror.Invalid("connections", "names %s twice", grant.GetId())
		}
		if len(grant.GetCapabilities()) > maxCapabilities || slices.Contains(grant.GetCapabilities(), "") {
			return nil, apierror.Invalid("connections.capabilities", "may hold at most %d names, none of them empty", maxCapabilities)
		}
		for _, capability := range grant.GetCapabilities() {
			if err := validate.Name("connections.capabilities", capability); err != nil {
				return nil, err
			}
		}
		byID[grant.GetId()] = append([]string{}, grant.GetCapabilities()...)
	}
	return byID, nil
}
