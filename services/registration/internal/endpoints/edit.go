package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/settings"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	maxDescription = 1024
	maxMetadata    = 4 << 10
)

var (
	setDetails = statement("SetDetails")
	// principalRow finds the key or user that an endpoint may be bound to.
	principalRow = map[string]string{
		delivery.PrincipalToken: statement("LiveTeamKey"),
		delivery.PrincipalUser:  statement("TeamAdmin"),
	}
)

// edit is what a create or an update asks for. A field that is named and not set goes back to its default; one that is
// not named is not set.
type edit struct {
	*hookwharfv1.UpdateEndpointRequest

	viewer access.Viewer
	mask   fieldmask.Mask
	// hadUserinfo: Auth was taken from the URL.
	hadUserinfo bool
}

// newEdit validates what depends on neither the profile nor the stored endpoint.
func newEdit(v access.Viewer, request *hookwharfv1.UpdateEndpointRequest) (edit, error) {
	mask, err := fieldmask.Read(request)
	if err != nil {
		return edit{}, err
	}
	e := edit{UpdateEndpointRequest: proto.CloneOf(request), viewer: v, mask: mask}
	mask.ClearUnnamed(e.UpdateEndpointRequest)
	if invalid := delivery.ValidateHeaders(e.GetHeaders()); invalid != nil {
		return e, invalid
	}
	err = cmp.Or(e.normalizeURLs(), checkDescription(e.GetDescription()), checkMetadata(e.metadata()), validate.Name("external_id", e.GetExternalId()))
	return e, err
}

func (e edit) metadata() jsontext.Value {
	if given := jsontext.Value(e.GetMetadata()); len(given) > 0 && string(given) != "null" {
		return given
	}
	return jsontext.Value("{}")
}

func checkDescription(text string) error {
	if len(text) > maxDescription || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return apierror.Invalid("description", "may be at most %d bytes, with no control characters but tabs and line breaks", maxDescription)
	}
	return nil
}

func checkMetadata(value jsontext.Value) error {
	if len(value) > maxMetadata || value.Kind() != '{' || !value.IsValid() {
		return apierror.Invalid("metadata", "must be a JSON object of at most %d bytes, with no name given twice", maxMetadata)
	}
	return nil
}

// apply checks the named fields that a revision holds, and sets them in r. The URL has been checked.
func (e edit) apply(ctx context.Context, tx pgx.Tx, r *delivery.Revision, of *rules.Rules, plan *rules.Plan) (err error) {
	if e.hadUserinfo && !of.Tunable {
		return apierror.Invalid("url", "may not hold a user name or password on a %s endpoint", of.Name)
	}
	previousURL := r.URL
	for _, field := range e.mask.Fields {
		switch field {
		case "url":
			r.URL = e.GetUrl()
		case "enabled":
			if e.Enabled == nil && r.EndpointID != 0 {
				return apierror.Invalid(field, "must be true or false")
			}
			r.Enabled = e.Enabled == nil || e.GetEnabled()
		case "event_types":
			r.EventTypes, err = of.EventTypes(e.GetEventTypes())
		case "filters":
			r.Filters, err = of.Filters(e.GetFilters(), plan)
		case "headers":
			r.HeaderNames = slices.Sorted(maps.Keys(e.GetHeaders()))
		case "principal":
			r.Principal, err = e.principal(ctx, tx, of)
		}
		if err != nil {
			return err
		}
	}
	change := settings.Change{Request: e.UpdateEndpointRequest, Mask: e.mask, Rules: of, PreviousURL: previousURL, URL: r.URL}
	if r.Settings, err = change.Apply(r.Settings); err != nil {
		return err
	}
	if invalid := r.ValidateHeaderSources(); invalid != nil {
		return invalid
	}
	return nil
}

// principal is the one that the edit asks for, or else the caller.
func (e edit) principal(ctx context.Context, tx pgx.Tx, of *rules.Rules) (delivery.Principal, error) {
	v, asked := e.viewer, e.GetPrincipal()
	team := delivery.Principal{Type: delivery.PrincipalTeam}
	own := team
	switch {
	case !of.Bound:
	case v.IsTeamKey():
		own = delivery.Principal{Type: delivery.PrincipalToken, ID: v.Actor, Ref: v.KeyID}
	case v.UserID != 0:
		own = delivery.Principal{Type: delivery.PrincipalUser, ID: v.Actor, Ref: v.UserID}
	}
	wanted := delivery.Principal{Type: asked.GetType(), ID: asked.GetId()}
	switch {
	case asked == nil || own != team && wanted.Type == own.Type && wanted.ID == own.ID:
		return own, nil
	case of.Bound && v.IsTeamKey():
		return own, apierror.Forbidden(auth.ReasonNotTeamAdmin, "only a team admin or an admin or host key can set principal")
	case wanted.Type == delivery.PrincipalTeam && (wanted.ID == "" || wanted.ID == v.Team):
		return team, nil
	case !of.Bound:
		return own, apierror.Invalid("principal", "is always the team on a %s endpoint", of.Name)
	case principalRow[wanted.Type] == "":
		return own, apierror.Invalid("principal.type", "must be token or user, or team with this team's id")
	}
	if err := validate.Name("principal.id", wanted.ID); err != nil {
		return own, err
	}
	err := tx.QueryRow(ctx, principalRow[wanted.Type], v.TeamID, wanted.ID).Scan(&wanted.Ref)
	if errors.Is(err, pgx.ErrNoRows) {
		return own, apierror.Invalid("principal.id", "must name a live key of this team for a token, or one of its admins for a user")
	}
	if err != nil {
		return own, fmt.Errorf("find the principal: %w", err)
	}
	return wanted, nil
}

// saveDetails writes the named fields that live beside the revisions.
func (e edit) saveDetails(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, r *delivery.Revision) error {
	if e.mask.Has("headers") {
		if err := registry.SaveHeaders(ctx, tx, ring, r.EndpointID, e.GetHeaders()); err != nil {
			return err
		}
	}
	if err := registry.SaveEncryptedSettings(ctx, tx, ring, r); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, setDetails, pgx.NamedArgs{
		"id": r.EndpointID, "named": e.mask.Fields, "description": e.GetDescription(), "metadata": string(e.metadata()),
		"external_id": e.GetExternalId(),
	})
	if postgres.State(err) == postgres.UniqueViolation {
		return apierror.Conflict("external_id_conflict", "external_id is taken by another of the team's endpoints")
	}
	if err != nil {
		return fmt.Errorf("store the endpoint's details: %w", err)
	}
	return nil
}
