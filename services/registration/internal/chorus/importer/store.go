package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/audit"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
)

// webhook is one that the file has named.
type webhook struct {
	*webhookLine

	row            int64
	storedRevision int
}

func (im *importer) addWebhook(ctx context.Context, l *webhookLine) error {
	if im.webhooks[l.ID] != nil {
		return malformed("webhook %s appears twice", l.ID)
	}
	l.Revision, l.SecretVersion = max(l.Revision, 1), max(l.SecretVersion, 1)
	w := &webhook{webhookLine: l}
	im.webhooks[l.ID] = w

	var team int64
	switch err := im.tx.QueryRow(ctx, storedWebhook, l.ID).Scan(&w.row, &team, &w.storedRevision); {
	case errors.Is(err, pgx.ErrNoRows):
		return im.createWebhook(ctx, w)
	case err != nil:
		return fmt.Errorf("look for the webhook: %w", err)
	case team != ids.ChorusTeam:
		return malformed("%s is the id of a team's endpoint", l.ID)
	}
	im.report.Known++
	return nil
}

// createWebhook stores what the file says, within the bounds or not.
func (im *importer) createWebhook(ctx context.Context, w *webhook) error {
	subscription := chorus.Subscription{
		NoSignals: w.Signals != nil && !*w.Signals, Signals: w.Filters, Transitions: w.TransitionFilters, Approvals: w.ApprovalEvents,
	}
	filters, err := subscription.Encode()
	if err != nil {
		return err
	}
	r := &delivery.Revision{
		PublicID: w.ID, TeamID: ids.ChorusTeam, Profile: profile.Chorus, Number: w.Revision, SecretVersion: w.SecretVersion,
		Enabled: (w.Active == nil || *w.Active) && !w.Deleted, URL: w.URL, Filters: filters,
	}
	const untranslatableCharacter = "22P05"
	if err := registry.Create(ctx, im.tx, im.Keyring, r, w.Secret); postgres.State(err) == untranslatableCharacter {
		return malformed("the webhook's filters may not hold NUL")
	} else if err != nil {
		return err
	}
	w.row, w.storedRevision = r.EndpointID, r.Number
	if _, err := im.tx.Exec(ctx, backdate, w.row, w.CreatedAt); err != nil {
		return fmt.Errorf("date the webhook: %w", err)
	}
	if w.Deleted {
		if err := registry.Delete(ctx, im.tx, im.Profiles, w.row); err != nil {
			return err
		}
	} else if bad := admission.Check(r.URL, r.Filters); bad != nil && !r.Enabled {
		im.report.InvalidInactive = append(im.report.InvalidInactive, &hookwharfv1.InvalidWebhook{Id: w.ID, Reason: bad.Error()})
	}
	im.report.Webhooks++
	return audit.Write(ctx, im.tx, im.Actor, ids.NoTeam, "webhook.imported", w.ID)
}

func (im *importer) addDelivery(ctx context.Context, d *deliveryLine) error {
	w := im.webhooks[d.WebhookID]
	if w == nil {
		return malformed("no earlier line has the webhook %s; webhooks come before their deliveries", d.WebhookID)
	}
	if im.deliveries[d.ID] {
		return malformed("delivery %s appears twice", d.ID)
	}
	im.deliveries[d.ID] = true

	claimed, err := im.tx.Exec(ctx, claimID, d.ID)
	if err != nil {
		return fmt.Errorf("look for the delivery: %w", err)
	}
	if claimed.RowsAffected() == 0 {
		im.report.Known++
		return nil
	}
	if err := im.pinDestination(ctx, w, d); err != nil {
		return err
	}
	return im.storeDelivery(ctx, w, d)
}

// pinDestination makes sure that the delivery's revision exists and has its URL.
func (im *importer) pinDestination(ctx context.Context, w *webhook, d *deliveryLine) error {
	d.Revision, d.SecretVersion = cmp.Or(d.Revision, w.Revision), cmp.Or(d.SecretVersion, w.SecretVersion)
	if d.Revision > min(w.Revision, w.storedRevision) {
		return malformed("delivery.revision is %d, and webhook %s was imported at an earlier one", d.Revision, w.ID)
	}
	if !d.sendable() {
		d.Revision = w.storedRevision
		return nil
	}
	if d.URL == "" && d.Revision != w.Revision {
		return malformed("delivery.url is required, since the delivery is of an earlier revision than its webhook")
	}
	d.URL = cmp.Or(d.URL, w.URL)
	encrypted := registry.EncryptURL(im.Keyring, w.row, d.URL)
	stored, err := postgres.One[registry.StoredURL](ctx, im.tx, ensureRevision, w.row, d.Revision, encrypted.URL, encrypted.SealedPath, d.SecretVersion)
	if err != nil {
		return fmt.Errorf("store the delivery's destination: %w", err)
	}
	url, err := stored.Decrypt(im.Keyring, w.row)
	if err != nil {
		return err
	}
	if url != d.URL {
		return malformed("revision %d of webhook %s has another URL; give the delivery the revision of its event's time", d.Revision, w.ID)
	}
	return nil
}

func (im *importer) storeDelivery(ctx context.Context, w *webhook, d *deliveryLine) error {
	row := &queue.ImportedDelivery{
		PublicID: d.ID, EventPublicID: d.EventID, EventType: d.Kind, Payload: d.payload, CreatedAt: d.CreatedAt,
		EndpointID: w.row, Revision: d.Revision, SecretVersion: d.SecretVersion, AttemptCount: d.Attempts,
		ResponseStatus: d.ResponseStatus, NextAttemptAt: d.NextAttemptAt,
	}
	if d.sendable() {
		row.Prerendered = (&chorus.StoredRequest{
			Signature: d.Signature, EventName: d.EventName, EventID: d.EventID, DeliveryID: d.ID, Bytes: []byte(d.Body),
		}).Encode()
	}
	switch {
	case d.Status == "delivered":
		im.report.Delivered++
		row.Status = delivery.Delivered
	case !d.sendable():
		if im.report.Quarantined++; im.report.Quarantined <= maxQuarantined {
			im.report.QuarantinedIds = append(im.report.QuarantinedIds, d.ID)
		}
		row.Status, row.ErrorCode = delivery.DeadLettered, chorus.CodeNotDurable
	case d.Status == "dead_letter":
		im.report.DeadLetters++
		row.Status = delivery.DeadLettered
	default:
		im.report.Queued++
	}
	err := im.history.AddDelivery(ctx, row)
	if errors.Is(err, queue.ErrDuplicateDelivery) {
		return malformed("event %s already has a delivery to webhook %s", d.EventID, w.ID)
	}
	return err
}
