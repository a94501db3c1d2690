package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	linkPath           = "/dashboard/link?token="
	defaultLinkSeconds = 15 * 60
	maxLinkSeconds     = 7 * 86400
)

var (
	userRow    = statement("UserRow")
	redeemLink = statement("RedeemLinkIfLive")
)

// CreatePortalLink implements the SessionService.
func (s *Service) CreatePortalLink(ctx context.Context, r *hookwharfv1.CreatePortalLinkRequest) (*hookwharfv1.PortalLink, error) {
	caller := auth.CallerFrom(ctx)
	g := grant{actor: cmp.Or(r.GetUserId(), r.GetActor()), role: cmp.Or(r.GetRole(), roleMember)}
	var err error
	if g.team, err = auth.FindTeam(ctx, r.GetTeamId()); err != nil {
		return nil, err
	}
	if err := cmp.Or(validate.Name("actor", r.GetActor()), validate.Name("user_id", r.GetUserId())); err != nil {
		return nil, err
	}
	switch {
	case (r.GetActor() == "") == (r.GetUserId() == ""):
		return nil, apierror.Invalid("actor", "or user_id, and only one of them, must say who the link is for")
	case g.role != roleAdmin && g.role != roleMember:
		return nil, apierror.Invalid("role", "must be admin or member")
	case r.GetUserId() != "":
		err := s.db.QueryRow(ctx, userRow, g.team, r.GetUserId()).Scan(&g.user)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, apierror.Invalid("user_id", "is not a user of this team")
		}
		if err != nil {
			return nil, fmt.Errorf("find the user: %w", err)
		}
	}
	return s.link(ctx, caller, g, r.ExpiresIn)
}

// CreateOperatorLink implements the SessionService.
func (s *Service) CreateOperatorLink(ctx context.Context, r *hookwharfv1.CreateOperatorLinkRequest) (*hookwharfv1.PortalLink, error) {
	caller := auth.CallerFrom(ctx)
	return s.link(ctx, caller, grant{actor: caller.Actor, role: roleAdmin}, r.ExpiresIn)
}

func (s *Service) link(ctx context.Context, caller *auth.Caller, g grant, expiresIn *int32) (*hookwharfv1.PortalLink, error) {
	seconds := *cmp.Or(expiresIn, new(int32(defaultLinkSeconds)))
	if seconds < 1 || seconds > maxLinkSeconds {
		return nil, apierror.Invalid("expires_in", "must be 1 to %d seconds", maxLinkSeconds)
	}
	g.token, g.isLink, g.key, g.lasts = auth.NewLinkToken(), true, caller.KeyID, time.Duration(seconds)*time.Second
	link := &hookwharfv1.PortalLink{Url: linkPath + g.token}
	err := pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) (err error) {
		if link.ExpiresAt, err = g.store(ctx, tx); err != nil {
			return err
		}
		return audit.Write(ctx, tx, caller.Actor, g.team, "portal_link.created", g.actor)
	})
	return link, err
}

// RedeemLink implements the SessionService.
func (s *Service) RedeemLink(ctx context.Context, r *hookwharfv1.RedeemLinkRequest) (*hookwharfv1.SignInResponse, error) {
	token := auth.NewSessionToken()
	var expiresAt time.Time
	err := s.db.QueryRow(ctx, redeemLink, auth.Hash(r.GetToken()), auth.Hash(token), Lifetime.Seconds()).Scan(&expiresAt)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, apierror.New(codes.Unauthenticated, "invalid_link", "this link was already used or has expired; ask for a new one")
	}
	if err != nil {
		return nil, fmt.Errorf("redeem the link: %w", err)
	}
	return &hookwharfv1.SignInResponse{Token: token, ExpiresAt: timestamppb.New(expiresAt)}, nil
}
