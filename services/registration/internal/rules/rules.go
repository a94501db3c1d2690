// Package rules applies a team profile's policy, and a plan's limits, to requests about endpoints. It does no I/O.
package rules

import (
	"fmt"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

// What a window replay takes.
const (
	OnlyAll         = "all"
	OnlyUndelivered = "undelivered"
)

// Rules are a team profile with its policy.
type Rules struct {
	profile.TeamProfile
	profile.TeamPolicy

	Name string
	// ReplayOnly is what a window replay takes by default.
	ReplayOnly string
}

// ForProfile returns the rules of a team's plan or endpoint. It fails if this build has no such team profile.
func ForProfile(profiles profile.Set, name string) (*Rules, error) {
	team, ok := profiles[name].(profile.TeamProfile)
	if !ok {
		return nil, registry.NewUnreadableError("this team's endpoints", fmt.Errorf("the profile %q is unknown", name))
	}
	rules := &Rules{TeamProfile: team, TeamPolicy: team.Policy(), Name: name, ReplayOnly: OnlyUndelivered}
	if rules.ReplaysDelivered {
		rules.ReplayOnly = OnlyAll
	}
	return rules, nil
}

// RequireTunable refuses a field that is used on a profile which fixes what it would change.
func (r *Rules) RequireTunable(field string, used bool) error {
	if used && !r.Tunable {
		return apierror.Invalid(field, "is for standard endpoints; the %s profile does not let it be set", r.Name)
	}
	return nil
}

// RequireEnabled refuses to send anything to a disabled endpoint.
func RequireEnabled(r *delivery.Revision) error {
	if !r.Enabled {
		return apierror.Conflict("endpoint_disabled", "the endpoint is disabled; enable it first")
	}
	return nil
}
