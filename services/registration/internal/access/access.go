// Package access decides which of a team's endpoints a caller may see and change, and frames the commands on them.
package access

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed access.sql
var file string

var (
	statement = postgres.Statements(file)
	// Sees is an SQL condition on an endpoint e and one of its revisions r. It takes a Viewer's Args.
	Sees = "\n" + statement("Sees") + "\n"
	// InTeam is an SQL condition on a row e with a team_id, under the same Args. It lets a viewer span teams.
	InTeam = "\n" + statement("InTeam") + "\n"

	allEndpoints       = statement("Endpoints") + Sees
	liveEndpoints      = allEndpoints + statement("Live")
	keptEndpoints      = liveEndpoints + "\nUNION ALL (\n" + allEndpoints + statement("RecentlyDeleted") + ")"
	endpointByPublicID = allEndpoints + statement("ByPublicID")
	endpointByID       = allEndpoints + statement("ByID")
	planOfTeam         = statement("PlanOfTeam")
)

// Viewer is a caller that acts for a team.
type Viewer struct{ *auth.Caller }

// ViewerFrom returns the authorized caller. Its TeamID is 0 if it is an admin or host key that spans all teams.
func ViewerFrom(ctx context.Context) Viewer { return Viewer{auth.CallerFrom(ctx)} }

// Args adds the arguments of Sees and InTeam to a statement's others.
func (v Viewer) Args(args pgx.NamedArgs) pgx.NamedArgs {
	args["team"], args["key"], args["bound"] = v.TeamID, v.KeyID, v.BoundProfiles
	if v.SeesAll() {
		args["key"] = int64(0)
	}
	args["hidden"] = []int64{ids.ChorusTeam, ids.OperatorTeam}
	if v.Role == auth.Admin {
		args["hidden"] = []int64{ids.ChorusTeam}
	}
	return args
}

// Endpoint is one that the viewer sees.
type Endpoint struct {
	ID       int64
	PublicID string
	Revision int
	Deleted  bool
	// Rebound: the viewer is a key, and part of the history is someone else's.
	Rebound bool
}

// LiveEndpoints returns all that the viewer sees and that are not deleted.
func (v Viewer) LiveEndpoints(ctx context.Context, db postgres.Querier) ([]Endpoint, error) {
	return v.all(ctx, db, liveEndpoints)
}

// KeptEndpoints is LiveEndpoints, and those that were deleted within the plan's history period.
func (v Viewer) KeptEndpoints(ctx context.Context, db postgres.Querier) ([]Endpoint, error) {
	return v.all(ctx, db, keptEndpoints)
}

func (v Viewer) all(ctx context.Context, db postgres.Querier, sql string) ([]Endpoint, error) {
	found, err := postgres.Search[Endpoint](ctx, db, sql, v.Args(pgx.NamedArgs{}))
	if err != nil {
		return nil, fmt.Errorf("read the endpoints: %w", err)
	}
	return found, nil
}

// Endpoint finds one by its public id, even if it is deleted.
func (v Viewer) Endpoint(ctx context.Context, db postgres.Querier, publicID string) (Endpoint, error) {
	if validate.Name("id", publicID) != nil {
		return Endpoint{}, apierror.NotFound("endpoint")
	}
	return v.one(ctx, db, endpointByPublicID, publicID)
}

// Live is Endpoint for one that is not deleted.
func (v Viewer) Live(ctx context.Context, db postgres.Querier, publicID string) (Endpoint, error) {
	found, err := v.Endpoint(ctx, db, publicID)
	if found.Deleted {
		return Endpoint{}, apierror.NotFound("endpoint")
	}
	return found, err
}

// EndpointByID is Endpoint by row.
func (v Viewer) EndpointByID(ctx context.Context, db postgres.Querier, id int64) (Endpoint, error) {
	return v.one(ctx, db, endpointByID, id)
}

func (v Viewer) one(ctx context.Context, db postgres.Querier, sql string, id any) (Endpoint, error) {
	found, err := postgres.One[Endpoint](ctx, db, sql, v.Args(pgx.NamedArgs{"id": id}))
	return found, Missing("endpoint", err)
}

// Plan returns the plan of the viewer's team.
func (v Viewer) Plan(ctx context.Context, db postgres.Querier) (*rules.Plan, error) {
	plan, err := postgres.One[rules.Plan](ctx, db, planOfTeam, v.TeamID)
	return &plan, Missing("team", err)
}

// Command describes a change to an endpoint for its receipt. A retry is answered only
// while the caller still sees that endpoint.
func Command(ctx context.Context, name string, request proto.Message) (Viewer, idempotency.Command, error) {
	v := ViewerFrom(ctx)
	// A session's actor is the host's own name for a person, which another team, or a later user, may have too.
	scope := v.Actor
	if v.SessionID != 0 {
		scope = fmt.Sprintf("session %d", v.SessionID)
	}
	command, err := idempotency.FromHeader(ctx, scope, v.TeamID, name, request)
	command.Reauthorize = func(db postgres.Querier, endpoint int64) error {
		_, err := v.EndpointByID(ctx, db, endpoint)
		return err
	}
	return v, command, err
}

// Audit records the viewer's change.
func (v Viewer) Audit(ctx context.Context, tx pgx.Tx, action, target string, fields ...string) error {
	return audit.Write(ctx, tx, v.Actor, v.TeamID, action, target, fields...)
}

// Missing turns the error of a read of one row into the answer.
func Missing(what string, err error) error {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return apierror.NotFound(what)
	case err != nil:
		return fmt.Errorf("read the %s: %w", what, err)
	}
	return nil
}

// IsMissing reports whether err says that the viewer has no such object.
func IsMissing(err error) bool {
	refusal, ok := errors.AsType[*apierror.Error](err)
	return ok && refusal.Reason == apierror.ReasonNotFound
}
