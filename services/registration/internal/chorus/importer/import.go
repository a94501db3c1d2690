// Package importer brings a Chorus installation's webhooks and deliveries over from a file of JSON Lines, with
// their ids, secrets and signed bytes.
package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/jsonlines"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/admission"
)

//go:embed import.sql
var file string

var (
	statement      = postgres.Statements(file)
	endIfStalled   = statement("EndIfStalled")
	storedWebhook  = statement("StoredWebhook")
	backdate       = statement("Backdate")
	claimID        = statement("ClaimIDUnlessImported")
	ensureRevision = statement("EnsureRevision")
)

const (
	// maxLine has room for the largest body with every byte escaped.
	maxLine        = 4 << 20
	maxQuarantined = 1000 // ids in a report
)

// Job is one import.
type Job struct {
	DB       *postgres.Pool
	Keyring  *keyring.Ring
	Profiles profile.Set
	Actor    string
	DryRun   bool
}

// malformedError is what is wrong with a line, as opposed to the database.
type malformedError struct{ error }

func malformed(format string, args ...any) error { return malformedError{fmt.Errorf(format, args...)} }

type importer struct {
	Job

	tx      pgx.Tx
	report  *hookwharfv1.WebhookImport
	history *queue.Import

	webhooks   map[string]*webhook
	deliveries map[string]bool
}

// Run imports a file in one transaction, which a dry run or any malformed line rolls back.
func (j Job) Run(ctx context.Context, input io.Reader) (*hookwharfv1.WebhookImport, error) {
	tx, err := j.DB.Begin(ctx)
	if err != nil {
		return nil, fmt.Errorf("begin the import: %w", err)
	}
	defer tx.Rollback(ctx)
	// The tables grow within the transaction, unseen by the planner's statistics.
	settings := postgres.IndexedBatch()
	settings.Queue(endIfStalled)
	if err := tx.SendBatch(ctx, settings).Close(); err != nil {
		return nil, fmt.Errorf("begin the import: %w", err)
	}
	if err := registry.Lock(ctx, tx, ids.ChorusTeam); err != nil {
		return nil, err
	}
	im := &importer{
		Job: j, tx: tx, history: queue.NewImport(tx, ids.ChorusTeam), report: &hookwharfv1.WebhookImport{DryRun: j.DryRun},
		webhooks: map[string]*webhook{}, deliveries: map[string]bool{},
	}
	if err := im.read(ctx, input); err != nil {
		return nil, err
	}
	if err := im.finish(ctx); err != nil {
		return nil, err
	}
	if !j.DryRun {
		if err := tx.Commit(ctx); err != nil {
			return nil, fmt.Errorf("commit the import: %w", err)
		}
	}
	return im.report, nil
}

func (im *importer) read(ctx context.Context, input io.Reader) error {
	lines := jsonlines.NewScanner(input, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		l, err := parseLine(lines.Bytes())
		switch {
		case err != nil:
			err = malformedError{err}
		case l.Webhook != nil:
			err = im.addWebhook(ctx, l.Webhook)
		default:
			err = im.addDelivery(ctx, l.Delivery)
		}
		if err != nil {
			// A broken upload ends in half a line, which is not the file's fault.
			return cmp.Or(lines.Err(), atLine(number, err))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return atLine(number, malformed("longer than %d bytes", maxLine))
	}
	if lines.Err() == nil && len(im.webhooks) == 0 {
		return apierror.New(codes.InvalidArgument, apierror.ReasonValidation, "the file is empty; did the export fail?")
	}
	return lines.Err()
}

func atLine(number int, err error) error {
	if _, ok := errors.AsType[malformedError](err); ok {
		return apierror.New(codes.InvalidArgument, apierror.ReasonValidation, "line %d: %s; nothing was imported", number, err)
	}
	return fmt.Errorf("import line %d: %w", number, err)
}

func (im *importer) finish(ctx context.Context) error {
	r := im.report
	if err := im.history.Finish(ctx); err != nil {
		return err
	}
	problems, err := admission.Review(ctx, im.tx, im.Keyring, im.Profiles)
	for _, p := range problems {
		r.InvalidActive = append(r.InvalidActive, &hookwharfv1.InvalidWebhook{Id: p.ID, Reason: p.Reason})
	}
	return err
}
