package emit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/batch"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/fanout"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
)

const (
	// groupLockTimeout is short because a whole group waits with the one request whose key is held elsewhere.
	groupLockTimeout  = 20 * time.Millisecond
	singleLockTimeout = 5 * time.Second
	groupTimeout      = 10 * time.Second
	// Full groups commit maxParallelGroups at a time. Otherwise one at a time makes them larger and cheaper.
	maxParallelGroups = 2
	// maxSingleCommits bounds the connections of the requests that commit alone, and again of those that wait for a key.
	maxSingleCommits = 2
	// eventOverhead is about what an event holds in memory beside its payload.
	eventOverhead = 1024
	// A request over maxSmallRequestBytes waits in a queue of its own, so that single events never wait behind batches.
	maxSmallRequestBytes = 32 << 10
	maxGroupBytes        = 1 << 20
	// A request over maxGroupBytes is followed by a delay of throttleFactor times its commit, while small ones arrive too.
	throttleFactor = 2
	// Past these, an emit gets 429.
	maxWaitingSmallBytes = 16 << 20
	maxWaitingLargeBytes = 48 << 20
)

var errStopping = apierror.New(codes.Unavailable, apierror.ReasonUnavailable, "this replica is stopping; retry the request")

// request is one call's events, waiting for their commit.
type request struct {
	events []queue.NewEvent
	size   int
	done   chan struct{}
	err    error
	// needsSingleCommit: the group's result does not apply to this request.
	needsSingleCommit bool
}

// Committer stores the events of concurrent callers in shared transactions, with their fan-out.
type Committer struct {
	db     *postgres.Pool
	fanOut *fanout.FanOut
	table  *lease.Table
	// Teams maps the public ids of recently seen teams to their internal ones.
	Teams *TeamDirectory

	small, large                     *batch.Queue[*request]
	singleCommitSlots, lockWaitSlots *semaphore.Weighted
	stopping                         chan struct{}
	lastSmallGroupAt                 atomic.Pointer[time.Time]
}

// NewCommitter returns a committer that stores nothing until it runs.
func NewCommitter(db *postgres.Pool, fanOut *fanout.FanOut, table *lease.Table) *Committer {
	newQueue := func(capacity int) *batch.Queue[*request] {
		limits := batch.Limits{Items: event.MaxBatchEvents, Bytes: maxGroupBytes, Capacity: capacity}
		return batch.New(limits, func(r *request) int { return r.size })
	}
	return &Committer{
		db: db, fanOut: fanOut, table: table, Teams: newTeamDirectory(),
		small: newQueue(maxWaitingSmallBytes), large: newQueue(maxWaitingLargeBytes),
		singleCommitSlots: semaphore.NewWeighted(maxSingleCommits), lockWaitSlots: semaphore.NewWeighted(maxSingleCommits),
		stopping: make(chan struct{}),
	}
}

// Commit stores events, all or none, and fills in their outcomes. After an error they must not be read.
func (c *Committer) Commit(ctx context.Context, events []queue.NewEvent) error {
	r := &request{events: events, done: make(chan struct{})}
	hasOneTeam := true
	for i := range events {
		r.size += len(events[i].Payload) + eventOverhead
		hasOneTeam = hasOneTeam && events[i].Team == events[0].Team
	}
	teamID, isKnown := c.Teams.GetID(events[0].Team)
	if isKnown && hasOneTeam {
		defer c.table.AwaitAdmission(ctx, teamID, len(events))()
	}
	waiting := c.small
	if r.size > maxSmallRequestBytes {
		waiting = c.large
	}
	switch err := waiting.Offer(r); {
	case errors.Is(err, batch.ErrFull):
		return apierror.RateLimited(time.Second, "too many events are waiting to be committed; retry shortly")
	case err != nil:
		return errStopping
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.needsSingleCommit {
		r.err = c.commitSingle(ctx, events)
	}
	if first := &events[0]; r.err == nil && first.TeamID != 0 && first.TeamID != teamID {
		c.Teams.put(first.Team, first.TeamID)
	}
	return r.err
}

// commitSingle first tries briefly. Only a request whose own key is held then joins those that wait long, so that the
// others of its group do not queue behind them.
func (c *Committer) commitSingle(ctx context.Context, events []queue.NewEvent) error {
	err := c.storeWithSlot(ctx, c.singleCommitSlots, groupLockTimeout, events)
	if postgres.State(err) == postgres.LockNotAvailable {
		err = c.storeWithSlot(ctx, c.lockWaitSlots, singleLockTimeout, events)
	}
	if postgres.State(err) == postgres.LockNotAvailable {
		busy := apierror.New(codes.Unavailable, apierror.ReasonUnavailable,
			"a transaction that is still open holds the same idempotency key; retry the request")
		busy.RetryAfter = time.Second
		return busy
	}
	return err
}

// storeWithSlot counts the wait for a slot against lockTimeout, down to groupLockTimeout.
func (c *Committer) storeWithSlot(ctx context.Context, slots *semaphore.Weighted, lockTimeout time.Duration, events []queue.NewEvent) error {
	startedAt := time.Now()
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	_, err := c.store(ctx, max(lockTimeout-time.Since(startedAt), groupLockTimeout), [][]queue.NewEvent{events}, true)
	return err
}

// store runs one transaction. reachedFanOut says whether the events themselves were inserted without an error.
func (c *Committer) store(ctx context.Context, lockTimeout time.Duration, requests [][]queue.NewEvent, useOutbox bool) (reachedFanOut bool, err error) {
	direct := c.fanOut.BeginDirect(useOutbox)
	err = queue.StoreEvents(ctx, c.db, lockTimeout, requests, queue.Planner{
		CheckedTeamIDs: c.listOrderedTeams(requests),
		Plan: func(stored []*queue.Event, hasEmptyOutbox map[int64]bool) *queue.FanOut {
			reachedFanOut = true
			return direct.Plan(stored, hasEmptyOutbox)
		},
	})
	direct.Finish(ctx, err)
	return reachedFanOut, err
}

// listOrderedTeams returns the teams in requests that are known to have ordered endpoints.
func (c *Committer) listOrderedTeams(requests [][]queue.NewEvent) (teamIDs []int64) {
	isSeen := map[string]bool{}
	for _, events := range requests {
		for i := range events {
			if team := events[i].Team; !isSeen[team] {
				isSeen[team] = true
				if teamID, isKnown := c.Teams.GetID(team); isKnown && c.fanOut.HasOrderedEndpoints(teamID) {
					teamIDs = append(teamIDs, teamID)
				}
			}
		}
	}
	return teamIDs
}

// Run commits groups until ctx ends, and then those that still wait.
func (c *Committer) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { c.small.Close(); c.large.Close(); close(c.stopping) })()
	emittedCounter.Add(ctx, 0) // so that the series exists
	var running sync.WaitGroup
	for _, waiting := range []*batch.Queue[*request]{c.small, c.large} {
		running.Go(func() { c.commitGroups(ctx, waiting) })
	}
	running.Wait()
}

func (c *Committer) commitGroups(running context.Context, waiting *batch.Queue[*request]) {
	ctx := context.WithoutCancel(running)
	var parallel errgroup.Group
	parallel.SetLimit(maxParallelGroups - 1)
	expectedCount := 0
	for group, isFull := waiting.Take(ctx); group != nil; group, isFull = waiting.Gather(ctx, expectedCount) {
		expectedCount = max(len(group), expectedCount/2) // one small group among large ones is no sign of less traffic
		useOutbox := running.Err() != nil                // a stopping replica makes no more leases
		if waiting == c.small {
			c.lastSmallGroupAt.Store(new(time.Now()))
		} else if c.needsThrottle(group) {
			startedAt := time.Now()
			c.commitGroup(ctx, group, useOutbox)
			wait.Sleep(running, throttleFactor*time.Since(startedAt))
			continue
		}
		if !isFull || !parallel.TryGo(func() error { c.commitGroup(ctx, group, useOutbox); return nil }) {
			c.commitGroup(ctx, group, useOutbox)
		}
	}
	_ = parallel.Wait() // errors go to the callers
}

// needsThrottle reports whether group is so large that small requests, which have been arriving too, would wait for it
// in the database's log.
func (c *Committer) needsThrottle(group []*request) bool {
	lastSmallGroupAt := c.lastSmallGroupAt.Load()
	return group[0].size > maxGroupBytes && lastSmallGroupAt != nil && time.Since(*lastSmallGroupAt) < time.Second
}

func (c *Committer) commitGroup(ctx context.Context, all []*request, useOutbox bool) {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	group := separateRepeatedKeys(all)
	requests := make([][]queue.NewEvent, len(group))
	for i, r := range group {
		requests[i] = r.events
	}
	reachedFanOut, err := c.store(ctx, groupLockTimeout, requests, useOutbox)
	if reachedFanOut && isRolledBack(err) {
		_, err = c.store(ctx, groupLockTimeout, requests, true)
	}
	for _, r := range group {
		r.err, r.needsSingleCommit = err, isRolledBack(err)
	}
	// All are released after the commit, so that a repeat finds the first event's key.
	for _, r := range all {
		close(r.done)
	}
}

// isRolledBack reports whether the server refused the transaction for a cause that need not apply to all of it.
func isRolledBack(err error) bool {
	state := postgres.State(err)
	return state == postgres.LockNotAvailable || state == postgres.Deadlock || state != "" && !postgres.Unavailable(err)
}

// separateRepeatedKeys returns the group without each request that shares an idempotency key with an earlier one. If the
// earlier were refused, the later would have been compared with an event that was never stored.
func separateRepeatedKeys(group []*request) []*request {
	type teamKey struct{ team, key string }
	owners := map[teamKey]*request{}
	return slices.DeleteFunc(slices.Clone(group), func(r *request) bool {
		for i := range r.events {
			key := teamKey{r.events[i].Team, r.events[i].IdempotencyKey}
			if key.key == "" {
				continue
			}
			if owner, isTaken := owners[key]; isTaken && owner != r {
				r.needsSingleCommit = true
				return true
			}
			owners[key] = r
		}
		return false
	})
}
