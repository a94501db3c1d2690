package accounts

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed teams.sql
var teamsFile string

var (
	teamStatement  = postgres.Statements(teamsFile)
	teamObject     = teamStatement("TeamObject") + "\n"
	oneTeam        = teamObject + teamStatement("OneTeam")
	pageOfTeams    = teamObject + teamStatement("PageOfTeams")
	findOrMakeTeam = teamStatement("FindOrMakeTeam")
	updateTeam     = teamStatement("UpdateTeam")
	deleteTeam     = teamStatement("DeleteTeam")
)

// PutTeam implements the AccountService.
func (s *Service) PutTeam(ctx context.Context, r *hookwharfv1.PutTeamRequest) (*hookwharfv1.Team, error) {
	caller := auth.CallerFrom(ctx)
	if err := checkID("team_id", r.GetTeamId()); err != nil {
		return nil, err
	}
	return idempotency.Mutate(ctx, s.receipts, r, nil, func(tx pgx.Tx) (*hookwharfv1.Team, error) {
		it := subject{actor: caller.Actor, kind: "team", id: r.GetTeamId()}
		var created bool
		if err := tx.QueryRow(ctx, findOrMakeTeam, it.id).Scan(&it.team, &created); err != nil {
			return nil, fmt.Errorf("make the team: %w", err)
		}
		return teamEdit(ctx, it, r).apply(ctx, tx, created)
	})
}

// UpdateTeam implements the AccountService.
func (s *Service) UpdateTeam(ctx context.Context, r *hookwharfv1.PutTeamRequest) (*hookwharfv1.Team, error) {
	it, err := ofOrdinaryTeam(ctx, r.GetTeamId())
	if err != nil {
		return nil, err
	}
	return teamEdit(ctx, it, r).commit(ctx, s.receipts)
}

func teamEdit(ctx context.Context, it subject, r *hookwharfv1.PutTeamRequest) edit[*hookwharfv1.Team] {
	save := func(tx pgx.Tx, team *hookwharfv1.Team, changed *[]string) error {
		noPlan := apierror.Invalid("plan", "is not the id of a plan; GET /admin/plans lists them")
		if checkID("plan", team.GetPlan()) != nil {
			return noPlan
		}
		if err := validate.Name("name", team.GetName()); err != nil || len(*changed) == 0 {
			return err
		}
		_, err := tx.Exec(ctx, updateTeam, it.team, team.GetName(), team.GetPlan(), team.GetPaused())
		if postgres.State(err) == postgres.ForeignKeyViolation {
			return noPlan
		}
		if err == nil && slices.Contains(*changed, "paused") {
			err = queue.NotifyTeamPauseChanged(ctx, tx, it.team)
		}
		return err
	}
	return edit[*hookwharfv1.Team]{subject: it, request: r, read: oneTeam, save: save}
}

// GetTeam implements the AccountService.
func (s *Service) GetTeam(ctx context.Context, r *hookwharfv1.TeamRequest) (*hookwharfv1.Team, error) {
	team, err := auth.FindTeam(ctx, r.GetTeamId())
	if err != nil {
		return nil, err
	}
	return ReadTeam(ctx, s.db, team, r.GetTeamId())
}

// ReadTeam returns a team that the caller is known to have the right to see.
func ReadTeam(ctx context.Context, db postgres.Querier, row int64, id string) (*hookwharfv1.Team, error) {
	return read[*hookwharfv1.Team](ctx, db, subject{team: row, kind: "team", id: id}, oneTeam)
}

// ListTeams implements the AccountService.
func (s *Service) ListTeams(ctx context.Context, r *hookwharfv1.ListTeamsRequest) (*hookwharfv1.ListTeamsResponse, error) {
	if err := validate.Name("prefix", r.GetPrefix()); err != nil {
		return nil, err
	}
	teams, page, err := list(ctx, s.db, r, (*hookwharfv1.Team).GetId, pageOfTeams, r.GetPrefix())
	return &hookwharfv1.ListTeamsResponse{Teams: teams, Page: page}, err
}

// DeleteTeam implements the AccountService.
func (s *Service) DeleteTeam(ctx context.Context, r *hookwharfv1.TeamRequest) (*hookwharfv1.Removal, error) {
	var it subject
	findTeam := func() (err error) {
		it, err = ofOrdinaryTeam(ctx, r.GetTeamId())
		return err
	}
	return idempotency.Mutate(ctx, s.receipts, r, findTeam, func(tx pgx.Tx) (*hookwharfv1.Removal, error) {
		if err := registry.Lock(ctx, tx, it.team); err != nil {
			return nil, err
		}
		if err := registry.DeleteTeam(ctx, tx, it.team); err != nil {
			return nil, err
		}
		if _, err := tx.Exec(ctx, deleteTeam, it.team); err != nil {
			return nil, fmt.Errorf("delete the team: %w", err)
		}
		return &hookwharfv1.Removal{Id: it.id, Deleted: true}, it.record(ctx, tx, "deleted")
	})
}

func ofOrdinaryTeam(ctx context.Context, id string) (subject, error) {
	it, err := ofTeam(ctx, id, "team", id)
	if it.team == ids.OperatorTeam {
		return it, apierror.Invalid("team_id", "is reserved: %s cannot be changed or deleted", id)
	}
	return it, err
}
