package history_test

import (
	"context"
	_ "embed"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/registration/internal/endpoints"
	"github.com/hookwharf/hookwharf/services/registration/internal/history"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
	"github.com/hookwharf/hookwharf/services/registration/internal/replay"
)

//go:embed history_test.sql
var file string

var statement = postgres.Statements(file)

// meter counts the rows that calls read. Its pool has one connection, which can be told to report its counters.
type meter struct {
	t  *testing.T
	db *postgres.Pool
}

func (m meter) exec(sql string) {
	_, err := m.db.Exec(m.t.Context(), sql)
	require.NoError(m.t, err)
}

func (m meter) total() (rows int) {
	m.exec("SELECT pg_stat_force_next_flush()")
	require.NoError(m.t, m.db.QueryRow(m.t.Context(), statement("RowsRead")).Scan(&rows))
	return rows
}

// check requires that a call finds want items, and reads fewer rows than most.
func (m meter) check(what any, want, most int, call func() (int, error)) {
	before, started := m.total(), time.Now()
	found, err := call()
	took := time.Since(started)
	require.NoError(m.t, err, "%v", what)
	read := m.total() - before
	m.t.Logf("%6d rows in %6.1f ms: %v", read, took.Seconds()*1000, what)
	assert.Equal(m.t, want, found, "%v", what)
	assert.Less(m.t, read, most, "rows read for %v", what)
}

func signIn(t *testing.T, db *postgres.Pool, pairs ...string) context.Context {
	token := auth.NewToken()
	require.NoError(t, auth.EnsureAdminKey(t.Context(), db, token))
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(append(pairs, "authorization", "Bearer "+token)...))
	signedIn, err := auth.New(db, auth.Config{}).Unary()(ctx, nil, &grpc.UnaryServerInfo{FullMethod: hookwharfv1.EventService_ListEvents_FullMethodName},
		func(ctx context.Context, _ any) (any, error) { return context.WithoutCancel(ctx), nil })
	require.NoError(t, err)
	return signedIn.(context.Context)
}

func TestReadsOfALongHistoryAreBoundedWithStaleAndFreshStatistics(t *testing.T) {
	t.Parallel()
	db, err := postgres.Open(t.Context(), pgtest.New(t).Config().ConnString(), 1)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	m, profiles := meter{t, db}, profile.NewSet(standard.New())
	m.exec(statement("Empty"))
	m.exec(statement("Seed"))
	m.exec(statement("SeedPast"))
	team, everyone := signIn(t, db, headers.Team, auth.OperatorTeam), signIn(t, db)
	reads := history.New(db, nil, profiles, filter.NewEvaluator(slog.Default()))
	replays := replay.New(idempotency.Store{DB: db}, profiles, filter.NewEvaluator(slog.Default()))
	managed := endpoints.New(idempotency.Store{DB: db}, profiles, nil, nil, nil)
	noon := timestamppb.New(time.Now().Add(-12 * time.Hour))

	type (
		deliveries = hookwharfv1.ListDeliveriesRequest
		events     = hookwharfv1.ListEventsRequest
	)
	// A page costs a few rows an item; a filter that is tested row by row costs its budget, with the lookups.
	const page, budget = 1000, 45_000
	for range 2 {
		for _, c := range []struct {
			request    *deliveries
			want, most int
		}{
			{&deliveries{}, 50, page},
			{&deliveries{EndpointId: "whe_3"}, 50, page},
			{&deliveries{CreatedBefore: noon}, 50, page},
			{&deliveries{Status: "dead_lettered"}, 2, page},
			{&deliveries{Status: "blocked", Latest: true}, 0, page},
			{&deliveries{Status: "pending"}, 50, page},
			{&deliveries{EventType: "rare"}, 2, page},
			{&deliveries{ReplayId: "rpl_999"}, 0, page},
			{&deliveries{Status: "delivering"}, 1, 12_000},
			{&deliveries{Status: "delivered"}, 50, budget},
			{&deliveries{Latest: true}, 50, budget},
			{&deliveries{EventType: "common"}, 50, budget},
			{&deliveries{EventType: "old"}, 0, budget},
		} {
			m.check(c.request, c.want, c.most, func() (int, error) {
				answer, err := reads.ListDeliveries(team, c.request)
				return len(answer.GetDeliveries()), err
			})
		}
		for _, c := range []struct {
			request *events
			want    int
		}{
			{&events{}, 50},
			{&events{CreatedBefore: noon}, 50},
			{&events{Type: "old"}, 50},
			{&events{Type: "rare"}, 1},
			{&events{Tag: "order:17"}, 1},
			{&events{IdempotencyKey: "key17"}, 1},
			{&events{Status: "rejected"}, 1},
			{&events{Status: "unmatched"}, 1},
			{&events{Status: "pending"}, 0},
			{&events{Status: "materialized"}, 50},
		} {
			for _, ctx := range []context.Context{team, everyone} {
				m.check(c.request, c.want, page, func() (int, error) {
					answer, err := reads.ListEvents(ctx, c.request)
					return len(answer.GetEvents()), err
				})
			}
		}
		m.check("a tag that another team uses much", 1, page, func() (int, error) {
			answer, err := reads.ListEvents(team, &events{Tag: "shared"})
			return len(answer.GetEvents()), err
		})
		m.check("get and explain", 3, page, func() (int, error) {
			first, err := reads.ListDeliveries(team, &deliveries{Limit: 1})
			require.NoError(t, err)
			_, err = reads.GetDelivery(team, &hookwharfv1.GetDeliveryRequest{Id: first.GetDeliveries()[0].GetId()})
			require.NoError(t, err)
			answer, err := reads.ExplainEvent(team, &hookwharfv1.ExplainEventRequest{Id: first.GetDeliveries()[0].GetEventId()})
			return len(answer.GetEndpoints()), err
		})
		m.check("a backlog", 10_000, 10_000+page, func() (int, error) {
			answer, err := managed.GetEndpoint(team, &hookwharfv1.GetEndpointRequest{Id: "whe_2"})
			return int(answer.GetEndpoint().GetBacklog()), err
		})
		m.check("a team's endpoints", 3, 10_000+page, func() (int, error) {
			answer, err := managed.ListEndpoints(team, &hookwharfv1.ListEndpointsRequest{})
			return len(answer.GetEndpoints()), err
		})
		m.check("all endpoints", 3, 10_000+page, func() (int, error) {
			answer, err := managed.ListAllEndpoints(everyone, &hookwharfv1.ListAllEndpointsRequest{})
			return len(answer.GetEndpoints()), err
		})
		m.check("a window of a rare type", 1, page, func() (int, error) {
			answer, err := replays.ReplayWindow(team, &hookwharfv1.ReplayWindowRequest{
				EndpointId: "whe_3", EventTypes: []string{"rare", "rare"}, Only: "all", DryRun: true,
			})
			return int(answer.GetCount()), err
		})
		m.check("a window", 5000, budget, func() (int, error) {
			answer, err := replays.ReplayWindow(team, &hookwharfv1.ReplayWindowRequest{EndpointId: "whe_3", CreatedAfter: noon})
			return len(answer.GetDeliveryIds()), err
		})
		m.exec("DELETE FROM hookwharf.queue WHERE replay")
		m.exec("VACUUM ANALYZE")
	}

	// Short pages skip nothing, and repeat nothing.
	seen, items := map[string]bool{}, 0
	var lastPage *hookwharfv1.ListDeliveriesResponse
	for request := (&deliveries{EventType: "old", Limit: 100}); ; {
		answer, err := reads.ListDeliveries(team, request)
		require.NoError(t, err)
		for _, d := range answer.GetDeliveries() {
			seen[d.GetId()], items = true, items+1
		}
		if request.Cursor = answer.GetPage().GetNextCursor(); request.GetCursor() == "" {
			lastPage = answer
			break
		}
	}
	require.Equal(t, []int{2 * 1499, 2 * 1499}, []int{len(seen), items})

	// The same holds backward, with a bounded read for each page.
	for current := lastPage; ; {
		for _, d := range current.GetDeliveries() {
			require.True(t, seen[d.GetId()])
			delete(seen, d.GetId())
		}
		request := &deliveries{EventType: "old", Limit: 100, Cursor: current.GetPage().GetPrevCursor()}
		if request.GetCursor() == "" {
			break
		}
		m.check(request, 0, budget, func() (_ int, err error) {
			current, err = reads.ListDeliveries(team, request)
			return 0, err
		})
	}
	require.Empty(t, seen)
}
