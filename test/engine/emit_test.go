package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const sqlEmit = "SELECT hookwharf.emit($1::text)"

func newKeyedEvent(data, key string) *hookwharfv1.EmitRequest {
	e := newEvent("acme", data)
	e.IdempotencyKey = key
	return e
}

func formatEventJSON(data, key string) string {
	return string(load.AppendJSON(nil, newKeyedEvent(data, key)))
}

func formatBatchJSON(events ...string) string {
	return `{"events":[` + strings.Join(events, ",") + `]}`
}

// listEmitMethods are all the ways in. Each emits one event and returns its id.
func (f *fixture) listEmitMethods() []func(data, key string) string {
	return []func(data, key string) string{
		func(data, key string) string {
			return f.Admin.Post("/v1/events", formatEventJSON(data, key)).RequireStatus(http.StatusAccepted).String("data.event.id")
		},
		func(data, key string) string {
			return f.Admin.Post("/v1/events/batch", formatBatchJSON(formatEventJSON(data, key))).RequireStatus(http.StatusAccepted).String("data.events.0.id")
		},
		func(data, key string) string {
			answer, err := f.grpc.Emit(f.ctx, newKeyedEvent(data, key))
			require.NoError(f.t, err)
			return answer.GetEvent().GetId()
		},
		func(data, key string) string {
			ids, err := f.emitStream(newKeyedEvent(data, key))
			require.ErrorIs(f.t, err, io.EOF)
			return ids[0]
		},
		func(data, key string) string { return queryValue[string](f, sqlEmit, formatEventJSON(data, key)) },
	}
}

// emitStream sends the events on one stream, and returns the ids that were answered and how the stream ended.
func (f *fixture) emitStream(events ...*hookwharfv1.EmitRequest) (ids []string, end error) {
	stream, err := f.grpc.EmitStream(f.ctx)
	require.NoError(f.t, err)
	for _, e := range events {
		_ = stream.Send(e) // Recv has the refusal
	}
	require.NoError(f.t, stream.CloseSend())
	for {
		answer, err := stream.Recv()
		if err != nil {
			return ids, err
		}
		ids = append(ids, answer.GetEvent().GetId())
	}
}

func TestIdempotencyKey_AppliesPerTeamToEveryEmitMethodForSevenDays(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	first := f.listEmitMethods()[0]("1", "k")
	f.waitUntilDrained()
	f.MoveTime(7*24*time.Hour - time.Hour)
	for _, emitMethod := range f.listEmitMethods() {
		require.Equal(t, first, emitMethod("1", "k"))
	}
	require.True(t, f.Admin.Post("/v1/events", formatEventJSON("1", "k")).Bool("data.event.duplicate"))
	f.Admin.Post("/v1/events", formatEventJSON("1.0", "k")).Refused(http.StatusConflict, "idempotency_key_conflict")
	f.Team("other", "open")
	require.False(t, f.Admin.Post("/v1/events", strings.Replace(formatEventJSON("2", "k"), "acme", "other", 1)).OK().Bool("data.event.duplicate"))

	f.MoveTime(2 * time.Hour)
	require.NotEqual(t, first, f.listEmitMethods()[2]("3", "k"))
	f.waitUntilDrained()
	require.Equal(t, []string{"1", "3"}, e.listBodies())
}

func TestIdempotencyKey_DefaultsToRequestHeader(t *testing.T) {
	f := startFixture(t)
	withKey := func(key string) *harness.Client { return f.Admin.With("Idempotency-Key", key) }
	first := withKey("k").Post("/v1/events", formatEventJSON("1", "")).OK().String("data.event.id")
	batch := withKey("k").Post("/v1/events/batch", formatBatchJSON(formatEventJSON("1", ""), formatEventJSON("2", "own"), formatEventJSON("3", ""))).OK()
	keys := func() []string {
		return queryValue[[]string](f, "SELECT array_agg(idempotency_key ORDER BY seq) FROM hookwharf.events")
	}
	require.Equal(t, []string{"k", "k:0", "own", "k:2"}, keys())

	ctx := metadata.AppendToOutgoingContext(f.ctx, "idempotency-key", "k")
	one, err := f.grpc.Emit(ctx, newKeyedEvent("1", ""))
	require.NoError(t, err)
	require.Equal(t, first, one.GetEvent().GetId())
	many, err := f.grpc.EmitBatch(ctx, &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{newKeyedEvent("1", "")}})
	require.NoError(t, err)
	require.Equal(t, batch.String("data.events.0.id"), many.GetEvents()[0].GetId())
	stream, err := f.grpc.EmitStream(ctx)
	require.NoError(t, err)
	_, err = stream.Recv()
	require.ErrorContains(t, err, "idempotency-key cannot key a stream")
	require.Len(t, keys(), 4)
}

func TestIdempotencyKey_ConcurrentUsesStoreOneEvent(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	const keys = 10
	for _, key := range newNumberPayloads(keys) {
		emitMethods := slices.Repeat(f.listEmitMethods(), 3)
		ids := make([]string, len(emitMethods))
		var callers sync.WaitGroup
		for i, emitMethod := range emitMethods {
			callers.Go(func() { ids[i] = emitMethod(key, key) })
		}
		callers.Wait()
		require.Len(t, slices.Compact(ids), 1)
	}

	statuses := make([]int, 12)
	var callers sync.WaitGroup
	for i, data := range newNumberPayloads(len(statuses)) {
		callers.Go(func() { statuses[i] = f.Admin.Post("/v1/events", formatEventJSON(data, "contested")).Status })
	}
	callers.Wait()
	slices.Sort(statuses)
	require.Equal(t, append([]int{http.StatusAccepted}, slices.Repeat([]int{http.StatusConflict}, len(statuses)-1)...), statuses)
	f.waitUntilDrained()
	require.Len(t, e.Requests(), keys+1)
}

func TestIdempotencyKey_LockBlocksNoOtherEmit(t *testing.T) {
	f := startFixture(t)
	tx := f.beginTransaction(sqlEmit, formatEventJSON("1", "held"))
	const waiters = 12
	var ended atomic.Int32
	var waiting sync.WaitGroup
	ids := make([]string, waiters)
	for i := range ids {
		waiting.Go(func() {
			for ids[i] == "" && t.Context().Err() == nil {
				answer, _ := f.grpc.Emit(f.ctx, newKeyedEvent("1", "held"))
				ids[i] = answer.GetEvent().GetId()
				ended.Add(1)
			}
		})
	}
	f.waitForLockWaiter()

	// Repeats that meet in a group are committed by themselves, as the waiters are.
	var others sync.WaitGroup
	for i := range 24 {
		others.Go(func() { f.listEmitMethods()[2]("2", fmt.Sprint("free-", i%2)) })
	}
	others.Wait()
	require.Zero(t, ended.Load(), "the others were answered before any waiter gave up")

	require.NoError(t, tx.Commit(t.Context()))
	waiting.Wait()
	require.Len(t, slices.Compact(ids), 1)
	require.Equal(t, 3, f.countRows("events"))
}

func TestEmitBatch_IsAtomicAndReportsFailedIndex(t *testing.T) {
	f := startFixture(t)
	f.listEmitMethods()[0]("1", "used")
	for field, bad := range map[string]string{
		"events[2].type":            `{"team_id":"acme","type":"no spaces","data":1}`,
		"events[2].team_id":         `{"team_id":"nobody","type":"a","data":1}`,
		"events[2].tags":            `{"team_id":"acme","type":"a","data":1,"tags":["1","2","3","4","5","6"]}`,
		"events[2].idempotency_key": formatEventJSON("2", "used"),
	} {
		answer := f.Admin.Post("/v1/events/batch", formatBatchJSON(formatEventJSON("1", "fresh"), formatEventJSON("2", ""), bad, formatEventJSON("3", "")))
		require.Equal(t, 4, answer.Status/100)
		require.Contains(t, answer.Value("error.details"), field)
	}
	f.Admin.Post("/v1/events/batch", formatBatchJSON(formatEventJSON("1", "twice"), formatEventJSON("2", "twice"))).RequireStatus(http.StatusConflict)
	require.Equal(t, 1, f.countRows("events"))

	answer := f.Admin.Post("/v1/events/batch", formatBatchJSON(formatEventJSON("9", "fresh"), formatEventJSON("9", "twice"), formatEventJSON("9", "twice"))).OK()
	require.Equal(t, answer.String("data.events.1.id"), answer.String("data.events.2.id"))
	require.Equal(t, 3, f.countRows("events"), "a refused batch keeps no key")
}

func TestEmitStream_PreservesOrderAndEndsAtFirstError(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{"ordered": true})
	var events []*hookwharfv1.EmitRequest
	for _, data := range newNumberPayloads(60) {
		events = append(events, newEvent("acme", data))
	}
	events[40].TeamId = "nobody"   // which only the database can tell
	events[50].Data = []byte("{,") // which is noticed sooner
	ids, end := f.emitStream(events...)
	require.Equal(t, codes.InvalidArgument, status.Code(end))
	require.ErrorContains(t, end, "team_id")
	require.Len(t, ids, 40)

	f.waitUntilDrained()
	require.Equal(t, newNumberPayloads(40), e.listBodies())
	for i, request := range e.Requests() {
		require.Equal(t, ids[i], request.Header.Get("Webhook-Id"))
	}
}

func TestEmitStream_EndsWhenKeyIsRevoked(t *testing.T) {
	f := startFixture(t)
	key := f.Admin.Post("/admin/keys", fields{"role": "emitter", "name": "shop"}).OK()
	ctx, cancel := context.WithCancel(f.Context(key.String("data.token")))
	defer cancel()
	stream, err := f.grpc.EmitStream(ctx)
	require.NoError(t, err)
	emit := func() error {
		_ = stream.Send(newEvent("acme", "1")) // Recv has the refusal
		_, err := stream.Recv()
		return err
	}
	require.NoError(t, emit())
	f.Admin.Delete("/admin/keys/" + key.String("data.id")).OK()
	harness.WaitUntil(t, func() bool { err = emit(); return err != nil }, "the stream ends")
	require.Equal(t, codes.Unauthenticated, status.Code(err))
}

func TestEmit_EnforcesSizeLimitsAtBoundary(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{"event_types": []string{"invoice.paid"}})
	text := func(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }
	largest := text(event.MaxData)
	for _, emitMethod := range f.listEmitMethods() {
		require.True(t, largest == string(e.Event(emitMethod(largest, "")).Body))
	}
	f.Admin.Post("/v1/events", formatEventJSON(text(event.MaxData+1), "")).RequireStatus(http.StatusRequestEntityTooLarge)

	unmatched := `{"team_id":"acme","type":"a","data":1}`
	full := slices.Repeat([]string{unmatched}, event.MaxBatchEvents)
	require.Len(t, f.Admin.Post("/v1/events/batch", formatBatchJSON(full...)).OK().List("data.events"), event.MaxBatchEvents)
	f.Admin.Post("/v1/events/batch", formatBatchJSON(append(full, unmatched)...)).RequireStatus(http.StatusRequestEntityTooLarge)
	f.Admin.Post("/v1/events/batch", formatBatchJSON()).Refused(http.StatusUnprocessableEntity, "validation_failed")

	largeEvents := slices.Repeat([]string{`{"team_id":"acme","type":"a","data":` + text(event.MaxBatchBytes/8) + `}`}, 8)
	f.Admin.Post("/v1/events/batch", formatBatchJSON(largeEvents...)).OK()
	f.Admin.Post("/v1/events/batch", formatBatchJSON(append(largeEvents, unmatched)...)).RequireStatus(http.StatusRequestEntityTooLarge)
	require.Equal(t, len(f.listEmitMethods())+len(full)+len(largeEvents), f.countRows("events"))
}
