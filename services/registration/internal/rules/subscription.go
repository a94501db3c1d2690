package rules

import (
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

// EventTypes checks the types of a subscription, and returns them without repeats. Nil is every type.
func (r *Rules) EventTypes(list *hookwharfv1.StringList) ([]string, error) {
	types := delivery.Distinct(nullable.Strings(list))
	return types, r.ValidateEventTypes(types)
}

// Filters checks a subscription's filters, and returns them as a revision holds them. It does not compile the expression.
func (r *Rules) Filters(filters *hookwharfv1.EndpointFilters, plan *Plan) ([]byte, error) {
	return r.EncodeFilters(filters, profile.FilterLimits{
		PlanID: plan.ID, Projects: plan.MaxProjectFilters, OperationKeys: plan.MaxOperationKeyFilters, Families: plan.MaxFamilyFilters,
	})
}
