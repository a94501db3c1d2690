package accounts

import (
	"cmp"
	"context"
	_ "embed"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/settings"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	defaultPlan  = "open"
	maxEndpoints = 100_000
	maxFilters   = 10_000
	maxReplay    = 100_000
	minRetention = 60
	maxRetention = 10 * 366 * 86400
)

//go:embed plans.sql
var plansFile string

var (
	planStatement = postgres.Statements(plansFile)
	planObject    = planStatement("PlanObject") + "\n"
	onePlan       = planObject + planStatement("OnePlan")
	pageOfPlans   = planObject + planStatement("PageOfPlans")
	makePlan      = planStatement("MakePlanIfAbsent")
	updatePlan    = planStatement("UpdatePlan")
	deletePlan    = planStatement("DeletePlan")
)

// PutPlan implements the AccountService.
func (s *Service) PutPlan(ctx context.Context, r *hookwharfv1.PutPlanRequest) (*hookwharfv1.Plan, error) {
	it := ofInstallation(ctx, "plan", r.GetId())
	if err := checkID("id", it.id); err != nil {
		return nil, err
	}
	return edit[*hookwharfv1.Plan]{
		subject: it, request: r, create: makePlan, read: onePlan,
		save: func(tx pgx.Tx, p *hookwharfv1.Plan, changed *[]string) error {
			if err := s.checkPlan(p); err != nil || len(*changed) == 0 {
				return err
			}
			defaults, err := s.parseEndpointDefaults(p)
			if err != nil {
				return err
			}
			_, err = tx.Exec(ctx, updatePlan, it.key(p.GetProfile(), p.GetMaxEndpoints(), p.MaxProjectFilters,
				p.MaxOperationKeyFilters, p.MaxFamilyFilters, p.MaxReplaySeconds, p.MaxReplayEvents,
				p.GetRetentionSeconds(), defaults)...)
			return err
		},
	}.commit(ctx, s.receipts)
}

func (s *Service) checkPlan(p *hookwharfv1.Plan) error {
	if p.GetId() == defaultPlan && p.GetProfile() != profile.Standard {
		return apierror.Invalid("profile", "of the plan %s stays %s, since operational events are sent under it", defaultPlan, profile.Standard)
	}
	return cmp.Or(
		validate.Choice("profile", p.GetProfile(), s.profiles.ListTeamProfiles(func(profile.TeamPolicy) bool { return true })...),
		validate.Range("max_endpoints", &p.MaxEndpoints, 0, maxEndpoints),
		validate.Range("max_project_filters", p.MaxProjectFilters, 0, maxFilters),
		validate.Range("max_operation_key_filters", p.MaxOperationKeyFilters, 0, maxFilters),
		validate.Range("max_family_filters", p.MaxFamilyFilters, 0, maxFilters),
		validate.Range("max_replay_seconds", p.MaxReplaySeconds, 0, maxRetention),
		validate.Range("max_replay_events", p.MaxReplayEvents, 0, maxReplay),
		validate.Range("retention_seconds", &p.RetentionSeconds, minRetention, maxRetention),
	)
}

// parseEndpointDefaults validates a plan's defaults as an endpoint's own settings, and returns them as stored JSON.
func (s *Service) parseEndpointDefaults(p *hookwharfv1.Plan) (string, error) {
	profileRules, err := rules.ForProfile(s.profiles, p.GetProfile())
	if err != nil {
		return "", err
	}
	defaults, err := settings.Change{Request: p.GetEndpointDefaults(), Rules: profileRules}.Apply(delivery.Settings{})
	if invalid, ok := errors.AsType[*apierror.Error](err); ok && len(invalid.Violations) > 0 {
		err = apierror.Invalid("endpoint_defaults."+invalid.Violations[0].Field, "%s", invalid.Violations[0].Message)
	}
	stored, encodeErr := json.Marshal(defaults)
	return string(stored), cmp.Or(err, encodeErr)
}

// GetPlan implements the AccountService.
func (s *Service) GetPlan(ctx context.Context, r *hookwharfv1.PlanRequest) (*hookwharfv1.Plan, error) {
	it := ofInstallation(ctx, "plan", r.GetId())
	return read[*hookwharfv1.Plan](ctx, s.db, it, onePlan)
}

// ListPlans implements the AccountService.
func (s *Service) ListPlans(ctx context.Context, r *hookwharfv1.ListPlansRequest) (*hookwharfv1.ListPlansResponse, error) {
	plans, page, err := list(ctx, s.db, r, (*hookwharfv1.Plan).GetId, pageOfPlans)
	return &hookwharfv1.ListPlansResponse{Plans: plans, Page: page}, err
}

// DeletePlan implements the AccountService.
func (s *Service) DeletePlan(ctx context.Context, r *hookwharfv1.PlanRequest) (*hookwharfv1.Removal, error) {
	it := ofInstallation(ctx, "plan", r.GetId())
	if it.id == defaultPlan {
		return nil, apierror.Conflict("plan_in_use", "%s is the default plan, and cannot be deleted", defaultPlan)
	}
	removal, err := remove(ctx, s.receipts, r, it, deletePlan)
	if postgres.State(err) == postgres.ForeignKeyViolation {
		return nil, apierror.Conflict("plan_in_use", "teams are on this plan; move them to another first")
	}
	return removal, err
}
