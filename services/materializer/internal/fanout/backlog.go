package fanout

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

// turn is one team's part of a round. It goes back to the backlog with what the round learned.
type turn struct {
	queue.OutboxRead
	// isIsolated: the team is served by a goroutine of its own, since its filters need the sandbox or its round failed.
	isIsolated bool
	// isDone: every event of the range is fanned out. Otherwise FirstSeq is that of the first one left.
	isDone bool
	// hasProgressed is false if the round reached its bounds before this team. The team then keeps its position.
	hasProgressed bool
	retryDelay    time.Duration
}

// backlog holds the teams that have events in the outbox, in turn. It is safe for concurrent use.
type backlog struct {
	hasWork wait.Signal
	cache   *subscriptionCache

	mu sync.Mutex
	// added holds, for each team that is waiting or in a round, the range that has been added since its turn was made.
	added map[int64]queue.OutboxRange
	// express holds teams that had no backlog and are cheap to serve. They get half of each shared round, so that they
	// do not wait for thousands of teams that arrived together.
	express, shared, isolated []*turn
	// unstarted holds the turns in shared that have never been taken, by team.
	unstarted map[int64]*turn
	delayed   map[*turn]time.Time
}

func newBacklog(cache *subscriptionCache) *backlog {
	return &backlog{cache: cache, hasWork: wait.NewSignal(), added: map[int64]queue.OutboxRange{}, unstarted: map[int64]*turn{}, delayed: map[*turn]time.Time{}}
}

func newEmptyRange(teamID int64) queue.OutboxRange {
	return queue.OutboxRange{TeamID: teamID, FirstSeq: math.MaxInt64}
}

func mergeRanges(a, b queue.OutboxRange) queue.OutboxRange {
	return queue.OutboxRange{TeamID: a.TeamID, FirstSeq: min(a.FirstSeq, b.FirstSeq), LastSeq: max(a.LastSeq, b.LastSeq)}
}

// add takes ranges that were found together.
func (b *backlog) add(ranges []queue.OutboxRange) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range ranges {
		isExpress := len(ranges) <= maxTeams/8 || b.cache.getVersions(r.TeamID)[0] != nil
		if known, isListed := b.added[r.TeamID]; isListed {
			b.added[r.TeamID] = mergeRanges(known, r)
			if t := b.unstarted[r.TeamID]; t != nil && isExpress { // it was found with a burst of teams, and is no part of it
				delete(b.unstarted, r.TeamID)
				index := slices.Index(b.shared, t)
				b.shared, b.express = slices.Delete(b.shared, index, index+1), append(b.express, t)
			}
			continue
		}
		b.added[r.TeamID] = newEmptyRange(r.TeamID)
		t := &turn{OutboxRead: queue.OutboxRead{OutboxRange: r, MaxEvents: maxEvents, WithPayload: true}}
		if isExpress {
			b.express = append(b.express, t)
		} else {
			b.shared, b.unstarted[r.TeamID] = append(b.shared, t), t
		}
	}
	b.hasWork.Notify()
}

// take removes up to limit turns from the shared or the isolated list. Each must be passed to finish.
func (b *backlog) take(isIsolated bool, limit int) []*turn {
	b.mu.Lock()
	defer b.mu.Unlock()
	for t, retryAt := range b.delayed {
		if time.Now().After(retryAt) {
			delete(b.delayed, t)
			b.enqueue(t)
		}
	}
	var turns []*turn
	takeFrom := func(list *[]*turn, limit int) {
		count := min(limit, len(*list))
		turns, *list = append(turns, (*list)[:count]...), (*list)[count:]
	}
	if isIsolated {
		takeFrom(&b.isolated, limit)
	} else {
		takeFrom(&b.express, max(limit/2, limit-len(b.shared)))
		takeFrom(&b.shared, limit-len(turns))
	}
	for _, t := range turns {
		t.OutboxRange, b.added[t.TeamID] = mergeRanges(t.OutboxRange, b.added[t.TeamID]), newEmptyRange(t.TeamID)
		t.isDone, t.hasProgressed, t.retryDelay = false, false, 0
		delete(b.unstarted, t.TeamID)
	}
	return turns
}

// getIdleDelay returns how long the caller of take may wait for hasWork.
func (b *backlog) getIdleDelay() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	delay := time.Hour
	for _, retryAt := range b.delayed {
		delay = min(delay, time.Until(retryAt))
	}
	return delay
}

func (b *backlog) enqueue(t *turn) {
	if t.isIsolated {
		b.isolated = append(b.isolated, t)
	} else {
		b.shared = append(b.shared, t)
	}
}

func (b *backlog) finish(turns []*turn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var unserved []*turn
	for _, t := range turns {
		if t.isDone {
			t.OutboxRange = newEmptyRange(t.TeamID)
		}
		switch {
		case t.isDone && b.added[t.TeamID] == t.OutboxRange:
			delete(b.added, t.TeamID)
		case t.retryDelay > 0:
			b.delayed[t] = time.Now().Add(t.retryDelay)
		case t.isDone && !t.isIsolated:
			b.express = append(b.express, t)
		case !t.isDone && !t.hasProgressed && !t.isIsolated:
			unserved = append(unserved, t)
		default:
			b.enqueue(t)
		}
	}
	if len(unserved) > 0 {
		b.shared = append(unserved, b.shared...)
	}
	if len(b.express)+len(b.shared)+len(b.isolated) > 0 {
		b.hasWork.Notify()
	}
}
