package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// The types in this file release a connection once, when its result has been consumed. pgxpool does not export its
// equivalents.

type releasingTx struct {
	pgx.Tx
	conn *pgxpool.Conn
}

func (t *releasingTx) Commit(ctx context.Context) error {
	defer t.conn.Release()
	return t.Tx.Commit(ctx)
}

func (t *releasingTx) Rollback(ctx context.Context) error {
	defer t.conn.Release()
	return t.Tx.Rollback(ctx)
}

type releasingResults struct {
	pgx.BatchResults
	release func()
	err     error
}

func (r *releasingResults) Close() error {
	if release := r.release; release != nil {
		r.release = nil
		defer release()
		r.err = r.BatchResults.Close()
	}
	return r.err
}

type releasingRows struct {
	pgx.Rows
	// Returns the error of the commit, if that is a separate statement.
	release   func() error
	commitErr error
}

func (r *releasingRows) Close() {
	if release := r.release; release != nil {
		r.release = nil
		r.Rows.Close()
		r.commitErr = release()
	}
}

func (r *releasingRows) Next() bool {
	if r.Rows.Next() {
		return true
	}
	r.Close()
	return false
}

func (r *releasingRows) Scan(targets ...any) error {
	err := r.Rows.Scan(targets...)
	if err != nil {
		r.Close()
	}
	return err
}

func (r *releasingRows) Err() error { return cmp.Or(r.Rows.Err(), r.commitErr) }

type firstRow struct{ rows pgx.Rows }

func (r firstRow) Scan(targets ...any) error {
	defer r.rows.Close()
	if !r.rows.Next() {
		return cmp.Or(r.rows.Err(), pgx.ErrNoRows)
	}
	if err := r.rows.Scan(targets...); err != nil {
		return err
	}
	r.rows.Close()
	return r.rows.Err()
}
