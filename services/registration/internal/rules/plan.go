package rules

import (
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// Plan is what a team's plan allows. A nil limit is no limit.
type Plan struct {
	ID                     string
	Profile                string
	MaxEndpoints           int
	MaxProjectFilters      *int
	MaxOperationKeyFilters *int
	MaxFamilyFilters       *int
	MaxReplaySeconds       *int64
	MaxReplayEvents        *int
	// EndpointDefaults is JSON for delivery.ParseSettings.
	EndpointDefaults []byte
}

// RequireWebhooks refuses a plan that has no endpoints.
func (p *Plan) RequireWebhooks() error {
	if p.MaxEndpoints == 0 {
		return apierror.Forbidden("paid_plan_required", "the plan %s has no webhook endpoints; move the team to one that has", p.ID)
	}
	return nil
}
