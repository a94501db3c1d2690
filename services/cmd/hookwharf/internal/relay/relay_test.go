package relay_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/pkg/outbox"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/relay"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

type fixture struct {
	*relay.Relay

	t              *testing.T
	source, target *postgres.Pool
}

func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	target := pgtest.New(t)
	_, err := target.Exec(t.Context(), "INSERT INTO hookwharf.teams (public_id, plan_id) VALUES ('acme', 'open')")
	require.NoError(t, err)
	return attach(t, emptySource(t), target)
}

func emptySource(t *testing.T) *postgres.Pool {
	t.Helper()
	source, err := postgres.Open(t.Context(), testdb.Empty(t).URL, 4)
	require.NoError(t, err)
	t.Cleanup(source.Close)
	return source
}

func attach(t *testing.T, source, target *postgres.Pool) *fixture {
	t.Helper()
	r, err := relay.New(t.Context(), source, target, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return &fixture{Relay: r, t: t, source: source, target: target}
}

func (f *fixture) exec(db postgres.Querier, sql string, args ...any) {
	f.t.Helper()
	_, err := db.Exec(f.t.Context(), sql, args...)
	require.NoError(f.t, err)
}

func (f *fixture) emit(db postgres.Querier, data string) {
	f.t.Helper()
	f.exec(db, outbox.Statement, `{"team_id":"acme","type":"a","data":`+data+`}`)
}

func (f *fixture) drain() relay.Counts {
	f.t.Helper()
	counts, err := f.Drain(f.t.Context())
	require.NoError(f.t, err)
	return counts
}

func (f *fixture) texts(db postgres.Querier, sql string) []string {
	f.t.Helper()
	rows, _ := db.Query(f.t.Context(), sql)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f.t, err)
	return texts
}

func (f *fixture) arrived() []string {
	return f.texts(f.target, "SELECT convert_from(payload, 'UTF8') FROM hookwharf.events WHERE rejected_code IS NULL ORDER BY seq")
}

func (f *fixture) waiting() []string {
	return f.texts(f.source, "SELECT convert_from(payload, 'UTF8') FROM hookwharf.relay_outbox ORDER BY seq")
}

// refuseDeletes makes a round fail after the one before it has committed, as a crash between the two would.
func (f *fixture) refuseDeletes() (allow func()) {
	f.exec(f.source, `
		CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not now'; END $$;
		CREATE TRIGGER refuse BEFORE DELETE ON hookwharf.relay_outbox FOR EACH ROW EXECUTE FUNCTION refuse()`)
	return func() { f.exec(f.source, "DROP FUNCTION refuse CASCADE") }
}

func TestSeveralRelaysForwardEachRowOnceAndInOrder(t *testing.T) {
	f := start(t)
	want := make([]string, 2500)
	for i := range want {
		want[i] = fmt.Sprint(i)
	}
	f.exec(f.source, `SELECT hookwharf.emit(format('{"team_id":"acme","type":"a","data":%s}', n)) FROM generate_series(0, 2499) n`)
	var relays errgroup.Group
	for range 3 {
		other := attach(t, f.source, f.target)
		relays.Go(func() error {
			_, err := other.Drain(t.Context())
			return err
		})
	}
	require.NoError(t, relays.Wait())
	require.Equal(t, want, f.arrived())
	require.Empty(t, f.waiting())
	require.Empty(t, f.texts(f.target, "SELECT id::text FROM hookwharf.relayed_batches"))
}

func TestARowThatCommitsLateIsForwardedAndOneRolledBackIsNot(t *testing.T) {
	f := start(t)
	begin := func(data string) pgx.Tx {
		tx, err := f.source.Begin(t.Context())
		require.NoError(t, err)
		t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
		f.emit(tx, data)
		return tx
	}
	late, abandoned := begin(`"late"`), begin(`"abandoned"`)
	f.emit(f.source, `"a\u0000 ~0"`)
	require.Equal(t, relay.Counts{Forwarded: 1}, f.drain())

	require.NoError(t, late.Commit(t.Context()))
	require.NoError(t, abandoned.Rollback(t.Context()))
	f.drain()
	require.Equal(t, []string{`"a\u0000 ~0"`, `"late"`}, f.arrived())
}

func TestAStoredBatchIsNotStoredAgainHoweverLongItStaysInTheSource(t *testing.T) {
	f := start(t)
	f.emit(f.source, "1")
	allow := f.refuseDeletes()
	_, err := f.Drain(t.Context())
	require.ErrorContains(t, err, "not now")
	require.Equal(t, []string{"1"}, f.waiting())

	allow()
	pgtest.MoveTime(t, f.target, 365*24*time.Hour)
	f.emit(f.source, "2")
	f.drain()
	require.Equal(t, []string{"1", "2"}, f.arrived())
}

func TestACopyOfASourceDoesNotDisturbIt(t *testing.T) {
	f := start(t)
	twin := attach(t, emptySource(t), f.target)
	f.exec(twin.source, "UPDATE hookwharf.relay_source SET id = $1", f.texts(f.source, "SELECT id::text FROM hookwharf.relay_source")[0])
	twin = attach(t, twin.source, f.target)

	f.emit(f.source, `"original"`)
	allow := f.refuseDeletes()
	_, err := f.Drain(t.Context())
	require.Error(t, err)
	allow()
	twin.emit(twin.source, `"copy"`)
	twin.drain()
	f.drain()
	require.Equal(t, []string{`"original"`, `"copy"`}, f.arrived())
}

func TestRejectedRowsHoldNothingUp(t *testing.T) {
	f := start(t)
	for _, text := range []string{
		`{"team_id":"nobody","type":"a","data":1}`,
		`{"team_id":"acme","type":"a","data":2,"idempotency_key":"k","tags":["t"],"ordering_key":"o"}`,
		`{"team_id":"acme","type":"a","data":2,"idempotency_key":"k","tags":["t"],"ordering_key":"o"}`,
		`{"team_id":"acme","type":"a","data":3,"idempotency_key":"k"}`,
		`{"team_id":"acme","type":"a","data":4}`,
	} {
		f.exec(f.source, outbox.Statement, text)
	}
	require.Equal(t, relay.Counts{Forwarded: 5, Rejected: 2}, f.drain())
	require.Equal(t, []string{"2", "4"}, f.arrived())
	require.Equal(t, []string{"unknown_team", "idempotency_key_conflict"},
		f.texts(f.target, "SELECT rejected_code FROM hookwharf.events WHERE rejected_code IS NOT NULL ORDER BY seq"))
	require.Equal(t, []string{`k {t} {"ordering_key": "o"}`},
		f.texts(f.target, "SELECT concat_ws(' ', idempotency_key, tags, context) FROM hookwharf.events WHERE tags IS NOT NULL"))
}

func TestChorusRowsWaitWhileAdmissionIsClosed(t *testing.T) {
	f := start(t)
	f.exec(f.target, "UPDATE hookwharf.installation SET chorus_closed_by = 'webhook:bad'")
	f.exec(f.source, outbox.Statement, `{"signal":{}}`)
	f.emit(f.source, "1")
	f.drain()
	require.Equal(t, []string{"{}"}, f.waiting())

	f.exec(f.target, "UPDATE hookwharf.installation SET chorus_closed_by = NULL")
	f.drain()
	require.Equal(t, []string{"1", "{}"}, f.arrived())
}

func TestABatchIsBoundedInBytes(t *testing.T) {
	f := start(t)
	for range 6 {
		f.emit(f.source, `"`+strings.Repeat("x", 1000<<10)+`"`)
	}
	f.refuseDeletes()
	counts, err := f.Drain(t.Context())
	require.Error(t, err)
	require.Equal(t, 5, counts.Forwarded)
}

func TestTheSourceRefusesMalformedEventsAtEmit(t *testing.T) {
	f := start(t)
	_, err := f.source.Exec(t.Context(), outbox.Statement, `{"team_id":"_operator","type":"a","data":1}`)
	require.ErrorContains(t, err, "team_id must be")
}

func TestHookwharfsOwnDatabaseIsNoSource(t *testing.T) {
	t.Parallel()
	_, err := relay.Install(t.Context(), pgtest.New(t))
	require.ErrorIs(t, err, relay.ErrOwnDatabase)
}
