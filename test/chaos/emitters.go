package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/chaos/history"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	emitters     = 24
	largestBatch = 20
	emitTimeout  = 3 * time.Second
)

// way commits events and returns their ids.
type way func(context.Context, []*hookwharfv1.EmitRequest) ([]string, error)

// emit sends events evenly, at the rate that causes the wanted deliveries in the planned time. It returns when the
// trouble is over and enough were acknowledged.
func emit(troubled context.Context, c *cluster, record *recorder, planned time.Duration) {
	wanted := int64(*deliveries+steady-1) / steady
	ways, credentials, began := waysIn(c), c.Context(c.AdminKey), time.Now()
	var (
		numbers, acknowledged atomic.Int64
		running               sync.WaitGroup
	)
	for range emitters {
		running.Go(func() {
			for !c.t.Failed() && (troubled.Err() == nil || acknowledged.Load() < wanted) {
				count := 1 + rand.Int64N(largestBatch)
				first := numbers.Add(count) - count
				time.Sleep(time.Until(began.Add(planned / time.Duration(wanted) * time.Duration(first))))
				acknowledged.Add(emitBatch(credentials, c, record, ways, first, count))
			}
		})
	}
	running.Wait()
}

// emitBatch tries a batch with idempotency keys until it is acknowledged, by whichever way, and one without them once.
func emitBatch(ctx context.Context, c *cluster, record *recorder, ways []way, first, count int64) (acknowledged int64) {
	keyed := rand.IntN(2) == 0
	events, emits := make([]*hookwharfv1.EmitRequest, count), make([]history.Emit, count)
	for i := range events {
		mark := load.Mark{Number: uint64(first) + uint64(i), Emitted: time.Now()}
		e, from, topic := eventOf(mark)
		if keyed {
			e.IdempotencyKey = "event-" + strconv.FormatUint(mark.Number, 10)
		}
		events[i] = e
		emits[i] = history.Emit{Span: history.Span{Began: record.now(), Ended: history.Never}, Number: mark.Number, Team: from.id, Topic: topic}
	}
	defer record.emits(emits)
	persist(c.t, func() error {
		ctx, cancel := context.WithTimeout(ctx, emitTimeout)
		defer cancel()
		ids, err := ways[rand.IntN(len(ways))](ctx, events)
		if err != nil && keyed {
			return err
		}
		for i, id := range ids {
			emits[i].EventID, emits[i].Ended = bareID(id), record.now()
		}
		acknowledged = int64(len(ids))
		return nil
	})
	return acknowledged
}

// waysIn are REST to each gateway, gRPC to each materializer, and SQL.
func waysIn(c *cluster) (ways []way) {
	for _, gateway := range c.gateways {
		ways = append(ways, func(_ context.Context, events []*hookwharfv1.EmitRequest) ([]string, error) {
			response, err := answer(gateway.Try(http.MethodPost, "/v1/events/batch", load.AppendBatch(nil, events)))
			if err != nil {
				return nil, err
			}
			return response.Strings("data.events", "id"), nil
		})
	}
	for _, p := range c.Processes(harness.Materializer) {
		client := hookwharfv1.NewEmitServiceClient(p.Dial())
		ways = append(ways, func(ctx context.Context, events []*hookwharfv1.EmitRequest) (ids []string, err error) {
			response, err := client.EmitBatch(ctx, &hookwharfv1.EmitBatchRequest{Events: events})
			for _, accepted := range response.GetEvents() {
				ids = append(ids, accepted.GetId())
			}
			return ids, err
		})
	}
	return append(ways, func(ctx context.Context, events []*hookwharfv1.EmitRequest) (ids []string, err error) {
		texts := make([]string, len(events))
		for i, e := range events {
			texts[i] = string(load.AppendJSON(nil, e))
		}
		// Scan returns after the statement's commit.
		if err := c.DB.QueryRow(ctx, "SELECT array_agg(hookwharf.emit(event)) FROM unnest($1::text[]) event", texts).Scan(&ids); err != nil {
			return nil, err
		}
		return ids, nil
	})
}
