// Package render turns leases into signed requests. Each team with work has a goroutine of its own and a share of the
// processor time, so that one team's large bodies and many signatures delay neither claims nor another team.
package render

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/batch"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/internal/workers"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
)

const (
	// A team's requests are dispatched in groups of maxGroupSize, or of what timeSlice renders.
	maxGroupSize = 128
	timeSlice    = 5 * time.Millisecond
	// A request is costly if its signatures hash more than costlyBytes in all, which is more than one signature over
	// the largest body. Its team then waits costlyDelayFactor times as long as it took, so it gets a quarter of a core.
	costlyBytes       = 2 << 20
	costlyDelayFactor = 3
	// A lease that has waited for maxQueueTime returns to the queue unrendered.
	maxQueueTime = time.Second
	idleWorkers  = 16
)

// Config is what a Renderer needs.
type Config struct {
	DB       *postgres.Pool
	Keyring  *keyring.Ring
	Profiles profile.Set
	Filters  *filter.Evaluator
	Logger   *slog.Logger
	// Dispatch takes the results. DelayTeam stops new leases for a team that is over its share.
	Dispatch  func([]lease.Rendered)
	DelayTeam func(teamID int64, delay time.Duration)
	// DelayEndpoint stops new leases for an endpoint whose request cannot be rendered yet.
	DelayEndpoint func(endpointID int64, delay time.Duration)
	// OnFirstAttempt gets the time from an event's emit to the start of its first attempt.
	OnFirstAttempt func(delay time.Duration)
}

// Renderer is the stage.
type Renderer struct {
	Config
	// unloaded are the jobs that need a read from the database first.
	unloaded *batch.Queue[*job]
	workers  *workers.Pool
	ctx      context.Context //nolint:containedctx // the lifetime of the workers, which Run ends
	stop     context.CancelFunc

	mu sync.Mutex
	// jobs holds the waiting jobs of each team that has a goroutine.
	jobs map[int64][]*job
}

// job is a lease with what the loader has read for it.
type job struct {
	*lease.Lease
	submittedAt time.Time
	authority   *delivery.Authority
	// pastRevision is the delivery's own, if the request needs it and the endpoint has changed since.
	pastRevision *delivery.Revision
}

// New returns a renderer. Call Run once.
func New(config Config) *Renderer {
	// The schedule bounds the number of leases, and their bytes.
	limits := batch.Limits{Items: 1000, Bytes: 1000, Capacity: 1 << 30}
	r := &Renderer{
		Config: config, unloaded: batch.New(limits, func(*job) int { return 1 }), workers: workers.New(idleWorkers),
		jobs: map[int64][]*job{},
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r
}

// Submit starts rendering leases. It does not block, and must not be called once Run's context has ended.
func (r *Renderer) Submit(leases []*lease.Lease) {
	jobs := make([]job, len(leases))
	var loaded, unloaded []*job
	now := time.Now()
	for i, l := range leases {
		j := &jobs[i]
		j.Lease, j.submittedAt = l, now
		if j.needsLoad() {
			unloaded = append(unloaded, j)
		} else {
			loaded = append(loaded, j)
		}
	}
	if len(unloaded) > 0 {
		_ = r.unloaded.Offer(unloaded...) // it is neither full nor closed
	}
	r.enqueue(loaded)
}

// Run loads what jobs need until ctx ends, and then returns the leases that are still waiting.
func (r *Renderer) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { r.stop(); r.unloaded.Close() })()
	r.runLoader(ctx)
	r.workers.Stop()
}

func (r *Renderer) enqueue(jobs []*job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range jobs {
		waiting, isRunning := r.jobs[j.TeamID]
		r.jobs[j.TeamID] = append(waiting, j)
		if !isRunning {
			teamID := j.TeamID
			r.workers.Go(func() { r.renderTeam(teamID) })
		}
	}
}

// takeJobs returns nil, and ends the team's goroutine, if it has none.
func (r *Renderer) takeJobs(teamID int64) []*job {
	r.mu.Lock()
	defer r.mu.Unlock()
	jobs := r.jobs[teamID]
	if r.jobs[teamID] = nil; jobs == nil {
		delete(r.jobs, teamID)
	}
	return jobs
}

func (r *Renderer) renderTeam(teamID int64) {
	for jobs := r.takeJobs(teamID); jobs != nil; jobs = r.takeJobs(teamID) {
		for len(jobs) > 0 {
			rendered, delay := r.renderGroup(jobs)
			if delay > 0 {
				r.DelayTeam(teamID, delay)
			}
			r.Dispatch(rendered)
			jobs = jobs[len(rendered):]
			if delay > 0 {
				wait.Sleep(r.ctx, delay)
			}
		}
	}
}

// renderGroup renders at least the first job, and returns how long the team must then wait.
func (r *Renderer) renderGroup(jobs []*job) (rendered []lease.Rendered, delay time.Duration) {
	rendered = make([]lease.Rendered, 0, min(len(jobs), maxGroupSize))
	startedAt := time.Now()
	for now := startedAt; len(rendered) < cap(rendered) && delay == 0 && now.Sub(startedAt) < timeSlice; {
		j := jobs[len(rendered)]
		if now.Sub(j.submittedAt) >= maxQueueTime || r.ctx.Err() != nil {
			rendered = append(rendered, lease.Rendered{Lease: j.Lease})
			j.Source = nil
			continue
		}
		result := lease.Rendered{Lease: j.Lease}
		if err := stage.RecoverPanic(func() error { result = r.render(j); return nil }); err != nil {
			r.Logger.Error("rendering a request failed, and its delivery waits", "endpoint", j.Endpoint, "error", err)
			r.DelayEndpoint(j.Endpoint, unreadableDelay)
		}
		rendered = append(rendered, result)
		j.Source, j.Prerendered = nil, nil // the lease outlives the payload
		previous := now
		now = time.Now()
		if j.Size*len(j.Entry.Secrets) > costlyBytes {
			delay = costlyDelayFactor * now.Sub(previous)
		}
	}
	return rendered, delay
}
