package history

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
)

// audience is a caller that reads events. It sees those that it could be sent; an admin or host key sees all.
type audience struct {
	access.Viewer // its TeamID is 0 when it spans all teams

	// wire, if set, is the profile that must admit an event for its data to be shown.
	wire profile.Profile
	// authorized, if set, says whether an endpoint bound to the caller's key could receive an event.
	authorized func(e *delivery.Event) bool
}

func (s *Service) audience(ctx context.Context) (audience, error) {
	v := access.ViewerFrom(ctx)
	a := audience{Viewer: v}
	if v.Role == auth.Admin || v.Role == auth.Host {
		return a, nil
	}
	plan, err := v.Plan(ctx, s.db)
	if err != nil {
		return a, err
	}
	a.wire = s.profiles[plan.Profile]
	of, err := rules.ForProfile(s.profiles, plan.Profile)
	if err != nil || !of.Bound || v.SeesAll() {
		return a, err
	}
	own := &delivery.Revision{TeamID: v.TeamID, Principal: delivery.Principal{Type: delivery.PrincipalToken, ID: v.Actor, Ref: v.KeyID}}
	authorities, err := registry.Authorities(ctx, s.db, own)
	a.authorized = func(e *delivery.Event) bool {
		return (!e.Test || e.OwnerKeyID == v.Actor) && of.Authorize(own, authorities[0], e) == ""
	}
	return a, err
}

func (a audience) args() pgx.NamedArgs { return a.Args(pgx.NamedArgs{"payload": false}) }

func (a audience) sees(e *storedEvent) bool {
	return a.authorized == nil || a.authorized(e.forProfile())
}
