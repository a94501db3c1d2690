package accounts

import (
	"cmp"
	"context"
	_ "embed"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed auditlog.sql
var auditFile string

var pageOfAudit = postgres.Statements(auditFile)("PageOfAudit")

// ListAudit implements the AccountService.
func (s *Service) ListAudit(ctx context.Context, r *hookwharfv1.ListAuditRequest) (*hookwharfv1.ListAuditResponse, error) {
	if err := cmp.Or(
		validate.Name("actor", r.GetActor()), validate.Name("team_id", r.GetTeamId()),
		validate.Time("created_after", r.GetCreatedAfter()), validate.Time("created_before", r.GetCreatedBefore()),
	); err != nil {
		return nil, err
	}
	entries, page, err := list(ctx, s.db, r, ageOf[int64, *hookwharfv1.AuditEntry], pageOfAudit,
		r.GetActor(), r.GetTeamId(), nullable.Time(r.GetCreatedAfter()), nullable.Time(r.GetCreatedBefore()))
	return &hookwharfv1.ListAuditResponse{Entries: entries, Page: page}, err
}
