package main

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// measureBesideHangingEndpoints measures a healthy endpoint once 200 others, each with a backlog, hold requests that they never answer.
func measureBesideHangingEndpoints(r *run) sample {
	const teams, each, queued = 2, 100, 25
	release := make(chan struct{})
	r.t.Cleanup(func() { close(release) })
	var held atomic.Int64
	r.createEndpoint(r.startServices(allInOne), target{}, nil)
	r.createTeams(teams, each, target{isUncounted: true, respond: func(load.Mark) int {
		held.Add(1)
		<-release
		return http.StatusServiceUnavailable
	}})
	r.emitBatches(teams*each*queued, distributeEvents(teams, each))
	harness.WaitUntil(r.t, func() bool {
		return held.Load() >= teams*each && r.queryNumber("SELECT count(*) FROM hookwharf.outbox") == 0
	})
	return r.drive(pacedTraffic)
}

// draining is an endpoint that works off a seeded backlog.
type draining struct {
	requests atomic.Int64
	last     atomic.Int64 // Unix nanoseconds
}

// startDraining gives the team a healthy endpoint, and another with a backlog that is already going out.
func startDraining(r *run, backlog int) (*draining, *driver) {
	client, d := r.startServices(allInOne), &draining{}
	r.createEndpoint(client, target{}, object{"event_types": []string{"invoice.paid"}})
	behind := r.createEndpoint(client, target{isUncounted: true, respond: func(load.Mark) int {
		d.requests.Add(1)
		d.last.Store(time.Now().UnixNano())
		return http.StatusNoContent
	}}, object{"event_types": []string{seededType}, "paused": true})
	r.seedEvents(team, backlog, newPayload(seededSize))
	r.execSQL(readSQL("seed_queue"), []string{behind.id}, time.Duration(0), 0, 0)
	r.vacuumAndCheckpoint()
	healthy := r.driver(pacedTraffic)
	healthy.warm()
	client.Patch("/v1/webhooks/endpoints/"+behind.id, object{"paused": false}).OK()
	harness.WaitUntil(r.t, func() bool { return d.requests.Load() > 0 })
	return d, healthy
}

func measureBesideBacklog(r *run) sample {
	d, healthy := startDraining(r, scale(500_000))
	s := healthy.measure()
	s[drained] = float64(d.requests.Load())
	return s
}

// measureCancellation times the call up to its answer or the last cancelled request, whichever is later.
func measureCancellation(r *run) sample {
	d, healthy := startDraining(r, scale(1_000_000))
	var (
		calling  sync.WaitGroup
		answered time.Time
	)
	began := time.Now()
	calling.Go(func() {
		r.h.Admin.Post("/admin/cancellations", object{
			"created_after": began.Add(-seededAge * 2), "created_before": began, "event_types": []string{seededType},
		}).OK()
		answered = time.Now()
	})
	healthy.length = max(r.length, 2*time.Second)
	s := healthy.measure()
	calling.Wait()
	s[duration] = milliseconds(max(answered.Sub(began), time.Unix(0, d.last.Load()).Sub(began)))
	return s
}
