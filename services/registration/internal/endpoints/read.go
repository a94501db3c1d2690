package endpoints

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
	"github.com/hookwharf/hookwharf/services/registration/internal/paging"
	"github.com/hookwharf/hookwharf/services/registration/internal/settings"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

// maxBacklog is where counting a backlog stops, so that a dead receiver does not make a list slow.
const maxBacklog = 10_000

var (
	columns         = statement("Columns") + "\n"
	oneEndpoint     = columns + statement("One")
	pageOfEndpoints = columns + "AND" + access.InTeam + "AND" + access.Sees + statement("Page")
)

type row struct {
	registry.StoredURL

	ID                                int64
	PublicID, Team, Profile           string
	Revision, SecretVersion           int32
	Enabled                           bool
	Description, Metadata             string
	ExternalID, DisabledReason        *string
	EventTypes                        []string
	Filters, Settings, SealedSettings []byte
	PrincipalType, PrincipalID        string
	Headers, SigningKey               []byte
	Health                            string
	Backlog                           int64
	CreatedAt, UpdatedAt              time.Time
	FailingSince, DeletedAt           *time.Time
}

// GetEndpoint implements the EndpointService.
func (s *Service) GetEndpoint(ctx context.Context, r *hookwharfv1.GetEndpointRequest) (*hookwharfv1.EndpointResponse, error) {
	v := access.ViewerFrom(ctx)
	found, err := v.Endpoint(ctx, s.store.DB, r.GetId())
	if err != nil {
		return nil, err
	}
	endpoint, err := s.read(ctx, s.store.DB, found.ID, r.GetIncludeDeleted())
	return &hookwharfv1.EndpointResponse{Endpoint: endpoint}, err
}

// ListEndpoints implements the EndpointService.
func (s *Service) ListEndpoints(ctx context.Context, r *hookwharfv1.ListEndpointsRequest) (*hookwharfv1.ListEndpointsResponse, error) {
	v := access.ViewerFrom(ctx)
	return s.list(ctx, v, r)
}

// ListAllEndpoints implements the EndpointService.
func (s *Service) ListAllEndpoints(ctx context.Context, r *hookwharfv1.ListAllEndpointsRequest) (*hookwharfv1.ListEndpointsResponse, error) {
	caller := auth.CallerFrom(ctx)
	acting := *caller
	if r.GetTeamId() != "" {
		var err error
		if acting.TeamID, err = auth.FindTeam(ctx, r.GetTeamId()); err != nil {
			return nil, err
		}
	}
	return s.list(ctx, access.Viewer{Caller: &acting},
		&hookwharfv1.ListEndpointsRequest{Limit: r.GetLimit(), Cursor: r.GetCursor(), Health: r.GetHealth()})
}

// list spans all teams for a viewer that has none.
func (s *Service) list(ctx context.Context, v access.Viewer, r *hookwharfv1.ListEndpointsRequest) (*hookwharfv1.ListEndpointsResponse, error) {
	window, err := paging.Open[int64](r)
	err = cmp.Or(err, validate.Name("external_id", r.GetExternalId()),
		validate.Filter("health", r.GetHealth(), "healthy", "failing", "paused", "disabled"))
	if err != nil {
		return nil, err
	}
	rows, err := s.search(ctx, s.store.DB, window.Orient(pageOfEndpoints), v.Args(pgx.NamedArgs{
		"deleted": r.GetIncludeDeleted(), "external_id": r.GetExternalId(), "health": r.GetHealth(),
		"after": window.After, "fetch": window.Fetch(),
	}))
	if err != nil {
		return nil, err
	}
	rows, page := paging.Cut(window, rows, func(e row) int64 { return e.ID })
	answer := &hookwharfv1.ListEndpointsResponse{Page: page, Endpoints: make([]*hookwharfv1.Endpoint, len(rows))}
	for i := range rows {
		if answer.Endpoints[i], err = rows[i].show(s.store.Keyring, s.profiles); err != nil {
			return nil, err
		}
	}
	return answer, nil
}

func (s *Service) read(ctx context.Context, db postgres.Querier, id int64, deleted bool) (*hookwharfv1.Endpoint, error) {
	rows, err := s.search(ctx, db, oneEndpoint, pgx.NamedArgs{"id": id, "deleted": deleted})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, apierror.NotFound("endpoint")
	}
	return rows[0].show(s.store.Keyring, s.profiles)
}

func (s *Service) search(ctx context.Context, db postgres.Querier, sql string, args pgx.NamedArgs) ([]row, error) {
	args["pausable"], args["max_backlog"] = s.profiles.ListPausable(), maxBacklog
	return postgres.Search[row](ctx, db, sql, args)
}

func (e *row) show(ring *keyring.Ring, profiles profile.Set) (*hookwharfv1.Endpoint, error) {
	shown := &hookwharfv1.Endpoint{
		Id: e.PublicID, TeamId: e.Team, Enabled: e.Enabled,
		EventTypes: nullable.List(e.EventTypes), Filters: &hookwharfv1.EndpointFilters{},
		SecretGeneration: e.SecretVersion, Profile: e.Profile, Revision: e.Revision,
		Principal:   &hookwharfv1.Principal{Type: e.PrincipalType, Id: cmp.Or(e.PrincipalID, e.Team)},
		Description: e.Description, Metadata: []byte(e.Metadata), ExternalId: e.ExternalID,
		Health: e.Health, DisabledReason: e.DisabledReason, FailingSince: nullable.Stamp(e.FailingSince),
		Backlog: min(e.Backlog, maxBacklog), BacklogCapped: e.Backlog > maxBacklog,
		CreatedAt: timestamppb.New(e.CreatedAt), UpdatedAt: timestamppb.New(e.UpdatedAt), DeletedAt: nullable.Stamp(e.DeletedAt),
	}
	if err := e.showSettings(shown, ring, profiles); err != nil {
		return nil, err
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(e.Filters, shown.GetFilters()); err != nil {
		return nil, fmt.Errorf("decode the filters of endpoint %s: %w", e.PublicID, err)
	}
	if e.SigningKey != nil {
		key, err := ring.Open(keyring.SecretLabel(e.ID, int(e.SecretVersion)), e.SigningKey)
		if err != nil {
			return nil, err
		}
		public, err := webhook.PublicKey(string(key))
		if err != nil {
			return nil, err
		}
		shown.PublicKey = &public
	}
	return shown, nil
}

// showSettings sets the URL, the header names and the settings in force. Of settings that a later build has written,
// it shows those that this build knows.
func (e *row) showSettings(shown *hookwharfv1.Endpoint, ring *keyring.Ring, profiles profile.Set) (err error) {
	if shown.Url, err = e.Decrypt(ring, e.ID); err != nil {
		return err
	}
	headers, err := registry.DecryptHeaders(ring, e.ID, e.Headers)
	if err != nil {
		return err
	}
	shown.HeaderNames = slices.Sorted(maps.Keys(headers))

	r := &delivery.Revision{EndpointID: e.ID, PublicID: e.PublicID}
	r.Settings, _ = delivery.ParseSettings(e.Settings)
	err = registry.DecryptSettings(ring, r, e.SealedSettings)
	if _, isPartial := errors.AsType[*apierror.Error](err); err != nil && !isPartial {
		return err
	}
	team, isKnown := profiles[e.Profile].(profile.TeamProfile)
	return settings.Show(shown, r.Settings, isKnown && team.Policy().Tunable)
}
