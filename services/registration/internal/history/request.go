package history

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/access"
	"github.com/hookwharf/hookwharf/services/registration/internal/sentrequest"
)

//go:embed request.sql
var requestFile string

var selectAttemptContext = postgres.Statements(requestFile)("AttemptContext")

// revisionRaceMargin is longer than any transaction that creates a revision.
const revisionRaceMargin = time.Minute

// attemptContext is the state of an endpoint when an attempt was leased.
type attemptContext struct {
	Revision           int
	LiveSecretVersions []int // newest first
	EventSecretVersion int
	TraceContext       string
}

// GetSentRequest implements the DeliveryService.
func (s *Service) GetSentRequest(ctx context.Context, r *hookwharfv1.GetDeliveryRequest) (*hookwharfv1.SentRequestResponse, error) {
	viewer := access.ViewerFrom(ctx)
	a, err := findAttempt(ctx, s.db, viewer, r.GetId())
	if err != nil {
		return nil, err
	}
	if a.LeasedAt == nil || a.Status == string(delivery.Blocked) {
		return nil, apierror.New(codes.NotFound, apierror.ReasonNotFound, "this attempt is %s: no request was sent", a.Status)
	}
	source, err := s.loadRequestSource(ctx, a, mayRotateSecret(viewer.Caller))
	if err != nil {
		return nil, err
	}
	request, err := sentrequest.Rebuild(source)
	return &hookwharfv1.SentRequestResponse{Request: request}, err
}

// mayRotateSecret reports whether the caller could replace the secret of an endpoint that it sees. Only such a caller
// is shown signatures, which would let another one forge a request within the receiver's tolerance.
func mayRotateSecret(caller *auth.Caller) bool {
	if caller.IsTeamKey() {
		return caller.Has(auth.Write)
	}
	return caller.Role == auth.Admin || caller.Role == auth.Host || caller.TeamAdmin && caller.ConfirmedUntil != nil
}

func (s *Service) loadRequestSource(ctx context.Context, a *attempt, withSecrets bool) (*sentrequest.Source, error) {
	args := pgx.NamedArgs{
		"event": a.EventID, "endpoint": a.EndpointID, "series": a.Series, "attempt": a.Attempt, "leased_at": a.LeasedAt,
		"queued_revision": a.Revision, "sent_revision": a.SentRevision, "margin": revisionRaceMargin,
	}
	if a.Live {
		args["margin"] = time.Duration(0)
	}
	state, err := postgres.One[attemptContext](ctx, s.db, selectAttemptContext, args)
	if err != nil {
		return nil, access.Missing("request", err)
	}
	revisions, err := registry.Revisions(ctx, s.db, s.ring, s.profiles, registry.Key{Endpoint: a.EndpointID, Revision: state.Revision})
	if err != nil {
		return nil, err
	}
	if len(revisions) == 0 {
		return nil, apierror.NotFound("request")
	}
	revision := revisions[0]
	if revision.Err != nil {
		return nil, revision.Err
	}
	teamProfile, ok := s.profiles[revision.Profile].(profile.TeamProfile)
	if !ok {
		return nil, fmt.Errorf("endpoint %s has the profile %s, which is not a team's", revision.PublicID, revision.Profile)
	}
	e, err := s.loadSentEvent(ctx, a.EventID)
	if err != nil {
		return nil, err
	}
	source := &sentrequest.Source{
		Profile: teamProfile, TraceContext: state.TraceContext, ResponseHeaders: a.ResponseHeaders,
		Attempt: profile.Attempt{
			Delivery: a.getDeliveryID(), Number: int(a.Attempt), Replay: a.Replay, Now: *a.LeasedAt, Event: e, Revision: revision,
			SecretVersion: state.EventSecretVersion,
		},
	}
	for _, version := range state.LiveSecretVersions {
		source.Attempt.Secrets = append(source.Attempt.Secrets, delivery.Secret{Version: version})
	}
	if withSecrets {
		err = s.loadSecrets(ctx, source)
	}
	return source, err
}

// loadSentEvent returns an event, without its payload if that is erased or the caller could not be sent it now.
func (s *Service) loadSentEvent(ctx context.Context, id ids.Event) (*delivery.Event, error) {
	caller, err := s.audience(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := s.readEvent(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if !caller.sees(stored) {
		stored.Payload = nil
	}
	return stored.forProfile(), nil
}

// loadSecrets fills in those of the source's secrets that are still stored.
func (s *Service) loadSecrets(ctx context.Context, source *sentrequest.Source) error {
	revision := source.Attempt.Revision
	endpoints, err := registry.ReadEndpoints(ctx, s.db, s.ring, s.profiles, []int64{revision.EndpointID})
	current := endpoints[revision.EndpointID]
	if err != nil || current == nil {
		return err
	}
	for i, live := range source.Attempt.Secrets {
		for _, stored := range current.Secrets {
			if stored.Version == live.Version {
				source.Attempt.Secrets[i] = stored.Secret
			}
		}
	}
	// Only the current custom secret is stored, and a later revision may have replaced it.
	if custom := current.Settings.CustomSignature; custom != nil && current.Number == revision.Number {
		source.CustomSecret = custom.Secret
	}
	return nil
}
