package postgres

import (
	"context"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	sqlBegin    = "BEGIN ISOLATION LEVEL READ COMMITTED"
	sqlCommit   = "COMMIT"
	sqlRollback = "ROLLBACK"

	rollbackTimeout = 5 * time.Second
)

var (
	sqlConfigureTransaction = statement("ConfigureTransaction")
	// VACUUM cannot run in a transaction block.
	vacuumPattern = regexp.MustCompile(`^(?:--.*\n)*VACUUM\b`)
)

// RunPipelined runs first, an IndexedBatch, and then the batch that next returns, in one transaction of two round
// trips. next is called after first's callbacks, and may return a nil batch to commit without further statements.
// The server ends the transaction if next takes longer than 5 seconds.
//
// An error rolls the transaction back. The exception, as with SendBatch, is an error that a callback of the second
// batch returns: COMMIT has been sent by then.
func (p *Pool) RunPipelined(ctx context.Context, first *pgx.Batch, next func() (*pgx.Batch, error)) error {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer releaseConnection(ctx, conn)

	opening := newTransactionBatch(conn)
	opening.Queue(pinPipelinedPlans)
	appendUnpinned(opening, first)
	if err := conn.SendBatch(ctx, opening).Close(); err != nil {
		return err
	}
	second, err := next()
	if err != nil {
		return err
	}
	closing := &pgx.Batch{}
	if second != nil {
		appendUnpinned(closing, second)
	}
	closing.Queue(sqlCommit)
	return conn.SendBatch(ctx, closing).Close()
}

// appendUnpinned appends source's statements to target, without the first statement of an IndexedBatch.
func appendUnpinned(target, source *pgx.Batch) {
	queries := source.QueuedQueries
	if len(queries) > 0 && queries[0].SQL == pinPlans {
		queries = queries[1:]
	}
	target.QueuedQueries = append(target.QueuedQueries, queries...)
}

// newTransactionBatch returns a batch that begins a transaction with the pool's settings.
func newTransactionBatch(conn *pgxpool.Conn) *pgx.Batch {
	batch := newBatch(sqlBegin)
	if isPooled(conn) {
		batch.Queue(sqlConfigureTransaction)
	}
	return batch
}

// releaseConnection rolls back an open transaction and releases conn. If the rollback fails, the pool closes conn.
func releaseConnection(ctx context.Context, conn *pgxpool.Conn) {
	if raw := conn.Conn().PgConn(); !raw.IsClosed() && !raw.IsBusy() && raw.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		_, _ = conn.Exec(ctx, sqlRollback)
	}
	conn.Release()
}

// Begin starts a read committed transaction.
func (p *Pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.BeginTx(ctx, pgx.TxOptions{}) }

// BeginTx starts a transaction, which is read committed unless options.IsoLevel is set.
func (p *Pool) BeginTx(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	if options.IsoLevel == "" {
		options.IsoLevel = pgx.ReadCommitted
	}
	conn, err := p.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	if isPooled(conn) {
		options.BeginQuery = "BEGIN ISOLATION LEVEL " + string(options.IsoLevel) + " " + string(options.AccessMode) + " " +
			string(options.DeferrableMode) + ";\n" + sqlConfigureTransaction
	}
	tx, err := conn.BeginTx(ctx, options)
	if err != nil {
		conn.Release()
		return nil, err
	}
	return &releasingTx{Tx: tx, conn: conn}, nil
}

// SendBatch runs batch in one round trip and one transaction.
func (p *Pool) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return sendBatch(ctx, conn, batch)
}

// sendBatch takes ownership of conn, which is released when the results are closed.
func sendBatch(ctx context.Context, conn *pgxpool.Conn, batch *pgx.Batch) pgx.BatchResults {
	prefixLength := 0
	if isPooled(conn) {
		wrapped := newTransactionBatch(conn)
		prefixLength = wrapped.Len()
		wrapped.QueuedQueries = append(wrapped.QueuedQueries, batch.QueuedQueries...)
		wrapped.Queue(sqlCommit)
		batch = wrapped
	}
	results := conn.SendBatch(ctx, batch)
	for range prefixLength {
		_, _ = results.Exec() // later calls on results return the same error
	}
	return &releasingResults{BatchResults: results, release: func() { releaseConnection(ctx, conn) }}
}

func sendStatement(ctx context.Context, conn *pgxpool.Conn, sql string, args []any) pgx.BatchResults {
	batch := &pgx.Batch{}
	batch.Queue(sql, args...)
	return sendBatch(ctx, conn, batch)
}

// Exec runs one statement in its own transaction. Behind a pooler, VACUUM keeps the default statement_timeout.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	if !isPooled(conn) || vacuumPattern.MatchString(sql) {
		defer conn.Release()
		return conn.Exec(ctx, sql, args...)
	}
	results := sendStatement(ctx, conn, sql, args)
	tag, _ := results.Exec() // Close returns the error
	return tag, results.Close()
}

// Query runs one statement in its own transaction. The returned rows are never nil, and also carry the error.
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return pgx.FailedBatchResults(&pgx.Batch{}, err).Query()
	}
	rows := &releasingRows{}
	if isPooled(conn) {
		results := sendStatement(ctx, conn, sql, args)
		rows.release = results.Close
		rows.Rows, err = results.Query()
	} else {
		rows.release = func() error { conn.Release(); return nil }
		rows.Rows, err = conn.Query(ctx, sql, args...)
	}
	if err != nil {
		rows.Close()
	}
	return rows, err
}

// QueryRow is Query for at most one row.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := p.Query(ctx, sql, args...) // the rows carry the error
	return firstRow{rows}
}
