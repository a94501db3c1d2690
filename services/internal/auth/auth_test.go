package auth

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

// counted is the real database, with a count of its queries.
type counted struct {
	*postgres.Pool
	queries atomic.Int64
}

func (c *counted) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	c.queries.Add(1)
	return c.Pool.Query(ctx, sql, args...)
}

// rig is an Authenticator whose clock stands still until it is moved.
type rig struct {
	*Authenticator
	t     *testing.T
	db    *counted
	moved atomic.Int64
	admin string
}

func newRig(t *testing.T, config Config) *rig {
	t.Helper()
	r := &rig{t: t, db: &counted{Pool: pgtest.New(t)}, admin: NewToken()}
	r.Authenticator = New(r.db, config)
	start := time.Now()
	r.keys.now = func() time.Time { return start.Add(time.Duration(r.moved.Load())) }
	require.NoError(t, EnsureAdminKey(t.Context(), r.db, r.admin))
	return r
}

func (r *rig) exec(sql string, args ...any) {
	_, err := r.db.Exec(r.t.Context(), sql, args...)
	require.NoError(r.t, err)
}

func (r *rig) context(token string) context.Context {
	return metadata.NewIncomingContext(r.t.Context(), metadata.Pairs("authorization", "Bearer "+token))
}

// call returns the reason for which a token is refused, or "".
func (r *rig) call(token string) string {
	_, err := r.Unary()(r.context(token), nil, &grpc.UnaryServerInfo{FullMethod: "/hookwharf.v1.EventService/ListEvents"},
		func(ctx context.Context, _ any) (any, error) { return Require(ctx) })
	return reasonOf(err)
}

func reasonOf(err error) string {
	if refusal, ok := errors.AsType[*apierror.Error](err); ok {
		return refusal.Reason
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func TestEachBadKeyHasItsReason(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	assert.Equal(t, ReasonMissing, r.call(""))
	assert.Equal(t, ReasonInvalid, r.call(NewToken()))
	assert.Equal(t, ReasonInvalid, r.call(NewSessionToken()))
	assert.Empty(t, r.call(r.admin))

	r.exec(`UPDATE hookwharf.keys SET expires_at = hookwharf.now()`)
	r.moved.Add(int64(time.Second))
	assert.Equal(t, ReasonExpired, r.call(r.admin))

	r.exec(`UPDATE hookwharf.keys SET revoked_at = hookwharf.now()`)
	require.NoError(t, EnsureAdminKey(t.Context(), r.db, r.admin), "a restart does not bring it back")
	r.moved.Add(int64(time.Second))
	assert.Equal(t, ReasonRevoked, r.call(r.admin))
}

func TestTheProcessThatRevokesAKeyRefusesItAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	_, err := r.Unary()(r.context(r.admin), nil, &grpc.UnaryServerInfo{FullMethod: "/hookwharf.v1.AccountService/RevokeKey"},
		func(ctx context.Context, _ any) (any, error) {
			return r.db.Exec(ctx, `UPDATE hookwharf.keys SET revoked_at = now()`)
		})
	require.NoError(t, err)
	require.Equal(t, ReasonRevoked, r.call(r.admin))
}

func TestACrowdCostsOneLookup(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	crowd := func() int64 {
		before := r.db.queries.Load()
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { assert.Empty(t, r.call(r.admin)) })
		}
		callers.Wait()
		return r.db.queries.Load() - before
	}
	assert.EqualValues(t, 1, crowd(), "cold")
	assert.EqualValues(t, 0, crowd(), "warm")
	r.moved.Add(int64(refreshAfter))
	assert.EqualValues(t, 1, crowd(), "due for a refresh")
	r.moved.Add(int64(time.Hour))
	assert.EqualValues(t, 1, crowd(), "no longer trusted")
}

func TestATeamKeyIsRateLimitedAndARoleIsNot(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{TeamKeyRate: 2})
	key := NewToken()
	r.exec(`INSERT INTO hookwharf.keys (public_id, token_hash, team_id, created_by, scopes) VALUES ('key_1', $1, 2, 'test', $2)`,
		Hash(key), []string{Read})
	for range 4 {
		require.Empty(t, r.call(key))
	}
	assert.Equal(t, apierror.ReasonRateLimited, r.call(key))

	// Reading the key again must not refill its bucket.
	r.moved.Add(int64(time.Second))
	assert.Equal(t, []string{"", "", apierror.ReasonRateLimited}, []string{r.call(key), r.call(key), r.call(key)})
	for range 10 {
		require.Empty(t, r.call(r.admin))
	}
}

func TestUseIsRecordedOnceAMinute(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, r.Run(ctx)) })
	require.Empty(t, r.call(r.admin))
	require.Eventually(t, func() bool {
		var used bool
		return r.db.QueryRow(ctx, `SELECT last_authenticated_at IS NOT NULL FROM hookwharf.keys`).Scan(&used) == nil && used
	}, 30*time.Second, 10*time.Millisecond)
	stop()
	running.Wait()

	r.moved.Add(int64(time.Second))
	require.Empty(t, r.call(r.admin))
	assert.Empty(t, r.keys.used)

	pgtest.MoveTime(t, r.db.Pool, 61*time.Second)
	r.moved.Add(int64(time.Second))
	require.Empty(t, r.call(r.admin))
	assert.Len(t, r.keys.used, 1)
}

// endless is a client's stream that always has another message.
type endless struct {
	grpc.ServerStream
	ctx context.Context //nolint:containedctx // a stream carries its context
}

func (s endless) Context() context.Context { return s.ctx }
func (endless) RecvMsg(any) error          { return nil }

func TestRevokingAKeyEndsItsStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	err := r.Stream()(nil, endless{ctx: r.context(r.admin)}, &grpc.StreamServerInfo{FullMethod: "/hookwharf.v1.EmitService/EmitStream"},
		func(_ any, stream grpc.ServerStream) error {
			require.NoError(t, stream.RecvMsg(nil))
			r.exec(`UPDATE hookwharf.keys SET revoked_at = hookwharf.now()`)
			r.moved.Add(int64(time.Second))
			return stream.RecvMsg(nil)
		})
	assert.Equal(t, ReasonRevoked, reasonOf(err))
}

func TestOnlyTheServiceCredentialOpensDispatch(t *testing.T) {
	t.Parallel()
	const service = "a-service-credential"
	r := newRig(t, Config{ServiceToken: service})
	work := func(a *Authenticator, token string) string {
		return reasonOf(a.Stream()(nil, endless{ctx: r.context(token)}, &grpc.StreamServerInfo{FullMethod: "/hookwharf.internal.v1.DispatchService/Work"},
			func(any, grpc.ServerStream) error { return nil }))
	}
	assert.Empty(t, work(r.Authenticator, service))
	assert.Equal(t, ReasonInvalid, work(r.Authenticator, r.admin))
	assert.Equal(t, ReasonInvalid, work(New(r.db, Config{}), ""), "an unset credential admits nobody")
	assert.Equal(t, ReasonInvalid, r.call(service), "and it opens nothing else")
}
