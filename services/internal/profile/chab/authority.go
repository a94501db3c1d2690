package chab

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

// The scopes that receiving takes.
const (
	ScopeWebhooks   = "api:webhooks:read"
	ScopeOperations = "api:operations:read"
	ScopeCredits    = "api:credits:read"
)

// The codes of Authorize: which authority is missing.
const (
	CodeTokenRemoved      = "token_access_removed"
	CodeScopeRemoved      = "scope_access_removed"
	CodeOwnerMismatch     = "operation_owner_mismatch"
	CodeProjectRemoved    = "project_access_removed"
	CodeConnectionRemoved = "connection_access_removed"
	CodeUserRemoved       = "user_access_removed"
)

// Resources are what an operation touches. A callback's revision holds its operation's in place of Filters.
type Resources struct {
	ProjectID    *int64 `json:"project_id,omitzero"`
	ConnectionID string `json:"connection_id,omitzero"`
	Capability   string `json:"capability,omitzero"`
}

// Authorize returns "" if the revision's principal, with authority a, may receive the event, and else the code under
// which the attempt is blocked. It does not read the payload.
func Authorize(r *delivery.Revision, a *delivery.Authority, e *delivery.Event) string {
	switch {
	case r.OperationID != "":
		return authorizeCallback(r, a, e)
	case resourcesOf(e).lacksCapability():
		return CodeConnectionRemoved
	case r.Principal.Type == delivery.PrincipalTeam:
		return ""
	case r.Principal.Type == delivery.PrincipalUser && !a.UserIsAdmin:
		return CodeUserRemoved
	case r.Principal.Type == delivery.PrincipalUser:
		return ""
	}
	scopes := []string{ScopeWebhooks, ScopeOperations}
	switch {
	case e.Test: // an example, which is nobody's operation or credit
		scopes = scopes[:1]
	case isCredit(e.Type):
		scopes[1] = ScopeCredits
	case e.OwnerKeyID != r.Principal.ID:
		return CodeOwnerMismatch
	}
	return resourcesOf(e).Authorize(a, scopes...)
}

// authorizeCallback checks both what the host registered and what the event says, so either may leave a field out.
// Whatever a connection-bound operation has lost, the code is the same.
func authorizeCallback(r *delivery.Revision, a *delivery.Authority, e *delivery.Event) string {
	if e.OwnerKeyID != "" && e.OwnerKeyID != r.Principal.ID {
		return CodeOwnerMismatch
	}
	var registered Resources
	if json.Unmarshal(r.Filters, &registered) != nil {
		return CodeConnectionRemoved
	}
	emitted := resourcesOf(e)
	registered.Capability = cmp.Or(registered.Capability, emitted.Capability)
	emitted.Capability = cmp.Or(emitted.Capability, registered.Capability)
	emitted.ConnectionID = cmp.Or(emitted.ConnectionID, registered.ConnectionID)
	if emitted.lacksCapability() {
		return CodeConnectionRemoved
	}
	code := cmp.Or(registered.Authorize(a, ScopeOperations), emitted.Authorize(a))
	if code != "" && emitted.ConnectionID != "" {
		return CodeConnectionRemoved
	}
	return code
}

func resourcesOf(e *delivery.Event) Resources {
	return Resources{ProjectID: e.ProjectID, ConnectionID: e.ConnectionID, Capability: e.Capability}
}

// lacksCapability reports whether the resources name a connection but no capability to check on it.
func (r Resources) lacksCapability() bool { return r.ConnectionID != "" && r.Capability == "" }

// Authorize returns "" if a key with authority a is live, has the scopes and may touch the resources, and else a code.
func (r Resources) Authorize(a *delivery.Authority, scopes ...string) string {
	capabilities, connected := a.Capabilities[r.ConnectionID]
	switch {
	case !a.KeyLive:
		return CodeTokenRemoved
	case slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(a.Scopes, scope) }):
		return CodeScopeRemoved
	case r.ProjectID != nil && a.Projects != nil && !slices.Contains(a.Projects, *r.ProjectID):
		return CodeProjectRemoved
	case r.ConnectionID != "" && (!connected || r.Capability != "" && !slices.Contains(capabilities, r.Capability)):
		return CodeConnectionRemoved
	}
	return ""
}
