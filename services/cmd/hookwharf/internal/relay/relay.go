// Package relay brings events over from an application whose PostgreSQL is not Hookwharf's.
//
// Each round runs inside one transaction on Hookwharf's database, which locks the source's id, stores a batch of rows
// as events and records which rows those were. The next round deletes them from the source before it reads on. So a row
// is stored exactly once whichever process or connection dies, and several relays can serve one source.
package relay

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	// Polling is quick after a row, and slows down as the source stays empty.
	minPoll = 5 * time.Millisecond
	maxPoll = 250 * time.Millisecond

	retryDelay   = time.Second
	roundTimeout = 30 * time.Second
)

var (
	//go:embed target.sql
	targetFile      string
	targetStatement = postgres.Statements(targetFile)

	lockSource       = targetStatement("LockSource")
	chorusClosed     = targetStatement("ChorusClosed")
	forwardedBatches = targetStatement("ForwardedBatches")
	forgetBatches    = targetStatement("ForgetBatches")
	rememberBatch    = targetStatement("RememberBatch")
	storeEvents      = targetStatement("StoreEvents")

	anyRow          = sourceStatement("AnyRow")
	deleteForwarded = sourceStatement("DeleteForwarded")
	nextRows        = sourceStatement("NextRows")
)

// Relay serves one source.
type Relay struct {
	source, target *postgres.Pool
	id             [16]byte
	logger         *slog.Logger
}

// Counts say what a relay has stored. Rejected events are among those forwarded.
type Counts struct{ Forwarded, Rejected int }

// New checks Hookwharf's database, the target, and installs what the source lacks.
func New(ctx context.Context, source, target *postgres.Pool, logger *slog.Logger) (*Relay, error) {
	if err := schema.Check(ctx, target); err != nil {
		return nil, fmt.Errorf("check Hookwharf's database: %w", err)
	}
	id, err := Install(ctx, source)
	if err != nil {
		return nil, err
	}
	return &Relay{source: source, target: target, id: id, logger: logger}, nil
}

// Run forwards rows until ctx ends. It outlasts a database that is away, and stops at any other error.
func (r *Relay) Run(ctx context.Context) error {
	for delay, away := minPoll, false; ; {
		counts, err := r.Drain(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case postgres.Unavailable(err):
			if !away {
				r.logger.Warn("a database is away; trying again", "error", err)
			}
			delay = retryDelay
		case err != nil:
			return err
		case away:
			r.logger.Info("both databases answer again")
			delay = minPoll
		case counts.Forwarded > 0:
			delay = minPoll
		default:
			delay = min(delay+delay/4, maxPoll)
		}
		away = err != nil
		if !wait.Sleep(ctx, delay) {
			return nil
		}
	}
}

// Drain forwards rows until the source has none left that can go.
func (r *Relay) Drain(ctx context.Context) (total Counts, err error) {
	for {
		counts, err := r.round(ctx)
		if err != nil || counts.Forwarded == 0 {
			return total, err
		}
		total.Forwarded += counts.Forwarded
		total.Rejected += counts.Rejected
		if counts.Rejected > 0 {
			r.logger.Warn("events were rejected; GET /v1/events?status=rejected has each one's code", "events", counts.Rejected)
		}
	}
}

func (r *Relay) round(ctx context.Context) (counts Counts, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	var waiting bool
	if err := r.source.QueryRow(ctx, anyRow).Scan(&waiting); err != nil {
		return counts, fmt.Errorf("look for rows in the source: %w", err)
	}
	if !waiting {
		return counts, nil
	}
	err = pgx.BeginTxFunc(ctx, r.target, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		earlier, closed, err := r.lock(ctx, tx)
		if err != nil {
			return fmt.Errorf("lock the source's id: %w", err)
		}
		cleared, next, err := r.advance(ctx, earlier, closed)
		if err != nil {
			return fmt.Errorf("read the source: %w", err)
		}
		counts, err = r.store(ctx, tx, cleared, next)
		return err
	})
	if postgres.State(err) == admissionClosed {
		return Counts{}, nil // it closed during the round; the next one leaves Chorus's rows waiting
	}
	if err != nil {
		return Counts{}, fmt.Errorf("forward events: %w", err)
	}
	return counts, nil
}

// admissionClosed is the SQLSTATE that hookwharf.reject_event raises.
const admissionClosed = "55000"

// forwarded is a batch that is stored, and may still be in the source.
type forwarded struct {
	ID     int64
	Seqs   []int64
	RowIDs [][16]byte
	Old    bool
}

func (r *Relay) lock(ctx context.Context, tx pgx.Tx) (earlier []forwarded, closed bool, err error) {
	batch := postgres.IndexedBatch()
	batch.Queue(lockSource, r.id)
	batch.Queue(chorusClosed).QueryRow(func(row pgx.Row) error { return row.Scan(&closed) })
	batch.Queue(forwardedBatches, r.id).Query(func(rows pgx.Rows) (err error) {
		earlier, err = pgx.CollectRows(rows, pgx.RowToStructByPos[forwarded])
		return err
	})
	err = tx.SendBatch(ctx, batch).Close()
	return earlier, closed, err
}

// columns are rows of the source, as append_events takes them.
type columns struct {
	seqs                 []int64
	ids                  [][16]byte
	teams, types         []string
	keys, tags, contexts []*string
	payloads             [][]byte
}

func (c *columns) scan(rows pgx.Rows) error {
	var (
		seq                int64
		id                 [16]byte
		team, kind         string
		key, tags, context *string
		payload            []byte
	)
	_, err := pgx.ForEachRow(rows, []any{&seq, &id, &team, &kind, &key, &tags, &context, &payload}, func() error {
		c.seqs, c.ids, c.teams, c.types = append(c.seqs, seq), append(c.ids, id), append(c.teams, team), append(c.types, kind)
		c.keys, c.tags, c.contexts = append(c.keys, key), append(c.tags, tags), append(c.contexts, context)
		c.payloads = append(c.payloads, payload)
		return nil
	})
	return err
}

// advance durably deletes the earlier batches from the source, says which need no remembering, and reads the next.
func (r *Relay) advance(ctx context.Context, earlier []forwarded, skipChorus bool) (cleared []int64, next columns, err error) {
	batch := postgres.IndexedBatch()
	for _, f := range earlier {
		batch.Queue(deleteForwarded, f.Seqs, f.RowIDs).Exec(func(tag pgconn.CommandTag) error {
			// A batch that is not found here may belong to a copy of this database, which has the same id.
			if tag.RowsAffected() > 0 || f.Old {
				cleared = append(cleared, f.ID)
			}
			return nil
		})
	}
	batch.Queue(nextRows, event.MaxBatchEvents, event.MaxBatchBytes, skipChorus).Query(next.scan)
	err = r.source.SendBatch(ctx, batch).Close()
	return cleared, next, err
}

func (r *Relay) store(ctx context.Context, tx pgx.Tx, cleared []int64, next columns) (Counts, error) {
	counts := Counts{Forwarded: len(next.seqs)}
	batch := postgres.IndexedBatch()
	batch.Queue(forgetBatches, cleared)
	if counts.Forwarded > 0 {
		batch.Queue(rememberBatch, r.id, next.seqs, next.ids)
		batch.Queue(storeEvents, next.teams, next.types, next.payloads, next.keys, next.tags, next.contexts).
			Exec(func(tag pgconn.CommandTag) error {
				counts.Rejected = int(tag.RowsAffected())
				return nil
			})
	}
	err := tx.SendBatch(ctx, batch).Close()
	return counts, err
}
