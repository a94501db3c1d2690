package health

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

//go:embed health.sql
var file string

var (
	statement                       = postgres.Statements(file)
	limitLockWait                   = statement("LimitLockWait")
	markFailingIfHealthy            = statement("MarkFailingIfHealthy")
	markHealthyIfFailing            = statement("MarkHealthyIfFailing")
	markDeadLetterReportedIfDue     = statement("MarkDeadLetterReportedIfDue")
	addFailingTimeUnlessInterrupted = statement("AddFailingTimeUnlessInterrupted")
)

const (
	typeDisabled = "endpoint.disabled"
	// Why the service disables an endpoint.
	reasonGone    = "gone"
	reasonFailing = "failing"
)

// application is one change being applied, under its team's lock.
type application struct {
	*Applier
	queue.HealthChange
	tx       pgx.Tx
	endpoint *delivery.Endpoint
	// hasSameReceiver is false once the endpoint has had its URL changed, or has been disabled, since the request.
	hasSameReceiver bool
}

func (a *Applier) applyTeam(ctx context.Context, tx pgx.Tx, teamID int64, changes []queue.HealthChange) error {
	if _, err := tx.Exec(ctx, limitLockWait); err != nil {
		return fmt.Errorf("limit the wait for locks: %w", err)
	}
	// A deleted team cannot be locked, and its endpoints are disabled already.
	if err := registry.Lock(ctx, tx, teamID); err != nil && !errors.As(err, new(*apierror.Error)) {
		return err
	}
	changes, err := queue.TakeHealthChanges(ctx, tx, changes)
	if err != nil {
		return err
	}
	var endpointIDs []int64
	var keys []registry.Key
	for _, change := range changes {
		endpointIDs, keys = append(endpointIDs, change.Endpoint), append(keys, registry.Key{Endpoint: change.Endpoint, Revision: change.Revision})
	}
	endpoints, err := registry.ReadEndpoints(ctx, tx, a.Keyring, a.Profiles, delivery.Distinct(endpointIDs))
	if err != nil {
		return err
	}
	revisions, err := registry.Revisions(ctx, tx, a.Keyring, a.Profiles, delivery.Distinct(keys)...)
	if err != nil {
		return err
	}
	sentURLs := map[registry.Key]string{}
	for _, revision := range revisions {
		sentURLs[registry.Key{Endpoint: revision.EndpointID, Revision: revision.Number}] = revision.URL
	}
	for i, change := range changes {
		endpoint := endpoints[change.Endpoint]
		if endpoint == nil {
			continue
		}
		hasSameReceiver := endpoint.BlockedBelow <= change.Revision && endpoint.URL == sentURLs[keys[i]]
		if err := (&application{a, change, tx, endpoint, hasSameReceiver}).apply(ctx); err != nil {
			return fmt.Errorf("apply %s to endpoint %s: %w", change.Kind, endpoint.PublicID, err)
		}
	}
	return nil
}

func (a *application) apply(ctx context.Context) error {
	switch {
	case a.Kind == kindCallbackBlocked:
		return a.emitEvent(ctx, a.Kind, time.Time{}, "")
	case a.Kind == kindDeadLettered:
		return a.emitIfChanged(ctx, a.Kind, time.Time{}, markDeadLetterReportedIfDue, a.ObservedAt, reportInterval.Seconds())
	case !a.hasSameReceiver:
		return nil
	case a.Kind == kindRecovered:
		return a.emitIfChanged(ctx, a.Kind, a.Since, markHealthyIfFailing)
	case a.Kind == kindGone:
		return a.disable(ctx, reasonGone, a.Since)
	}
	if err := a.emitIfChanged(ctx, kindFailing, a.Since, markFailingIfHealthy, a.Since); err != nil || a.Kind == kindFailing {
		return err
	}
	var failingSeconds float64
	var failingSince time.Time
	err := a.tx.QueryRow(ctx, addFailingTimeUnlessInterrupted, a.Endpoint, a.Since, a.ObservedAt).Scan(&failingSeconds, &failingSince)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil || failingSeconds < disableAfter.Seconds():
		return err
	}
	return a.disable(ctx, reasonFailing, failingSince)
}

// emitIfChanged runs an update of the endpoint, and emits an event if it changed the row.
func (a *application) emitIfChanged(ctx context.Context, eventType string, failingSince time.Time, update string, args ...any) error {
	tag, err := a.tx.Exec(ctx, update, append([]any{a.Endpoint}, args...)...)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	if eventType == kindFailing {
		// The attempt may have been settled by another replica. The holder's next success must clear the mark.
		if err := queue.NotifyEndpoints(ctx, a.tx, a.TeamID, false, a.Endpoint); err != nil {
			return err
		}
	}
	return a.emitEvent(ctx, eventType, failingSince, "")
}

func (a *application) disable(ctx context.Context, reason string, failingSince time.Time) error {
	changed, err := registry.Disable(ctx, a.tx, a.Endpoint, reason)
	if err != nil || !changed {
		return err
	}
	a.endpoint.BlockedBelow = a.endpoint.Number + 1 // for the later changes of this transaction
	if err := audit.Write(ctx, a.tx, "system", a.TeamID, typeDisabled, a.endpoint.PublicID, "enabled"); err != nil {
		return err
	}
	return a.emitEvent(ctx, typeDisabled, failingSince, reason)
}

// eventData is the data of an operational event. It holds no URL and nothing that a receiver sent.
type eventData struct {
	TeamID         string    `json:"team_id,omitzero"`
	EndpointID     string    `json:"endpoint_id"`
	Profile        string    `json:"profile"`
	OperationID    string    `json:"operation_id,omitzero"`
	EventID        string    `json:"event_id"`
	DeliveryID     string    `json:"delivery_id"`
	ResponseStatus int       `json:"response_status,omitzero"`
	ErrorCode      string    `json:"error_code,omitzero"`
	FailingSince   time.Time `json:"failing_since,omitzero"`
	DisabledReason string    `json:"disabled_reason,omitzero"`
}

func (a *application) emitEvent(ctx context.Context, eventType string, failingSince time.Time, disabledReason string) error {
	endpoint := a.endpoint
	if endpoint.Team == auth.OperatorTeam { // an event about the operator's own endpoint could cause another
		return nil
	}
	var capabilities profile.Capabilities
	if rules := a.Profiles[endpoint.Profile]; rules != nil {
		capabilities = rules.Capabilities()
	}
	data := eventData{
		EndpointID: endpoint.PublicID, Profile: endpoint.Profile, OperationID: endpoint.OperationID,
		EventID: ids.FormatEvent(cmp.Or(capabilities.EventPrefix, ids.EventPrefix), a.Event), DeliveryID: a.FormatAttempt(a.Attempt),
		ResponseStatus: a.ResponseStatus, ErrorCode: a.ErrorCode, FailingSince: failingSince.UTC(), DisabledReason: disabledReason,
	}
	if capabilities.ReservedTeam == "" {
		data.TeamID = endpoint.Team
	}
	if capabilities.DeliveryPrefix != "" {
		data.DeliveryID = a.Format(capabilities.DeliveryPrefix)
	}
	payload, err := json.Marshal(data)
	if err != nil {
		return err
	}
	return queue.AppendEvent(ctx, a.tx, auth.OperatorTeam, eventType, payload)
}
