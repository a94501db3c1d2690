package fanout

import (
	"context"
	"errors"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

const (
	// maxTeamVersions bounds the subscriptions that one team's turn compiles.
	maxTeamVersions = 2
	// unreadableDelay holds a team whose subscriptions this replica cannot decrypt.
	unreadableDelay = 5 * time.Second
)

// outboxRound is a round over the turns of one or more teams.
type outboxRound struct {
	*round
	// canLease is false if much time may pass between the read and the commit.
	canLease      bool
	isContended   bool
	limit         teamUsage
	teams         []*teamEvents
	subscriptions map[registry.SnapshotKey]*subscriptions
	callbacks     map[int64]*delivery.Revision // by endpoint
}

// teamEvents is a turn with the events that were read for it.
type teamEvents struct {
	*turn
	events       []*queue.OutboxEvent
	readLimit    int
	takenCount   int
	needsPayload bool
}

// read loads the turns' events with their subscriptions and callbacks.
func (r *outboxRound) read(ctx context.Context, turns []*turn, maxBytes int) error {
	var reads []queue.OutboxRead
	for _, t := range turns {
		if t.isDone = !r.assignment.HasTeam(t.TeamID); !t.isDone {
			read := t.OutboxRead
			read.MaxEvents = min(read.MaxEvents, max(maxEvents/len(turns), 1))
			reads, r.teams = append(reads, read), append(r.teams, &teamEvents{turn: t, readLimit: read.MaxEvents})
		}
	}
	if len(reads) == 0 {
		return nil
	}
	f := r.fanOut
	events, err := queue.ReadOutbox(ctx, f.DB, reads, maxBytes)
	if err != nil {
		return err
	}

	r.subscriptions, r.callbacks = map[registry.SnapshotKey]*subscriptions{}, map[int64]*delivery.Revision{}
	var missing []registry.SnapshotKey
	var callbackKeys []registry.Key
	for i, team := range r.teams {
		team.events = events[i]
		missingCount := 0
		for _, e := range team.events {
			key := registry.SnapshotKey{Team: e.TeamID, Version: e.RegistryVersion}
			if _, isListed := r.subscriptions[key]; !isListed {
				if r.subscriptions[key] = f.cache.get(key.Team, key.Version); r.subscriptions[key] == nil && missingCount < maxTeamVersions {
					missing, missingCount = append(missing, key), missingCount+1
				}
			}
			if e.CallbackID != 0 { // a callback has one revision
				callbackKeys = append(callbackKeys, registry.Key{Endpoint: e.CallbackID, Revision: 1})
			}
		}
	}
	if err := f.loadSubscriptions(ctx, missing, r.subscriptions); err != nil || len(callbackKeys) == 0 {
		return err
	}
	callbacks, err := registry.Revisions(ctx, f.DB, f.Keyring, f.Profiles, callbackKeys...)
	for _, callback := range callbacks {
		r.callbacks[callback.EndpointID] = callback
	}
	return err
}

// matchTurns takes each team's events in order, up to its share of what the earlier teams have left.
func (r *outboxRound) matchTurns() {
	remaining := r.limit
	for i, team := range r.teams {
		if i > 0 && (remaining.deliveryCount <= 0 || remaining.duration <= 0) {
			return
		}
		teamCount := len(r.teams) - i
		share := teamUsage{remaining.deliveryCount / teamCount, remaining.duration / time.Duration(teamCount)}
		var used teamUsage
		startedAt := time.Now()
		for _, e := range team.events {
			deliveryCount, isTaken := r.takeEvent(team, e)
			used = teamUsage{used.deliveryCount + deliveryCount, time.Since(startedAt)}
			if !isTaken {
				break
			}
			team.takenCount++
			if used.deliveryCount >= share.deliveryCount || used.duration >= share.duration {
				break
			}
		}
		remaining = teamUsage{remaining.deliveryCount - used.deliveryCount, remaining.duration - used.duration}
	}
}

// takeEvent adds e to the round, unless the team's turn must end before it.
func (r *outboxRound) takeEvent(team *teamEvents, e *queue.OutboxEvent) (deliveryCount int, isTaken bool) {
	s := r.subscriptions[registry.SnapshotKey{Team: e.TeamID, Version: e.RegistryVersion}]
	if s == nil {
		return 0, false
	}
	if s.err != nil {
		r.fanOut.Logger.Error("a team's events wait in the outbox", "team", e.TeamID, "error", s.err)
		team.retryDelay = unreadableDelay
		return 0, false
	}
	team.needsPayload = team.needsPayload || s.needsPayload || e.CallbackID != 0
	if e.Payload == nil && (team.needsPayload || !e.Validated) {
		return 0, false
	}
	if code := r.getRejection(e); code != "" {
		r.writes.Taken = append(r.writes.Taken, &e.Event)
		r.writes.Rejected = append(r.writes.Rejected, queue.Rejection{EventID: e.ID, Code: code})
		return 0, true
	}
	deliveries, err := r.match(&e.Event, s, r.callbacks[e.CallbackID])
	switch {
	case errors.Is(err, errNeedsSandbox):
		team.isIsolated = true
		return 0, false
	case err != nil:
		if !errors.Is(err, context.Canceled) {
			r.fanOut.Logger.Warn("a team's filters could not be evaluated, and will be retried", "team", e.TeamID, "error", err)
		}
		team.retryDelay = retryDelay
		return 0, false
	}
	r.writes.Taken = append(r.writes.Taken, &e.Event)
	r.addEvent(&e.Event, deliveries, r.canLease && e.RegistryVersion == e.CurrentVersion)
	return len(deliveries), true
}

// getRejection applies to a SQL emit the checks that the API makes before it commits, and returns the code of a failure.
func (r *outboxRound) getRejection(e *queue.OutboxEvent) string {
	switch {
	case e.RejectedCode != "":
		return e.RejectedCode
	case e.EndedCode == queue.CodeEventUnreadable:
		return apierror.ReasonValidation
	case e.Validated || e.Erased:
		return ""
	}
	if bad := r.profiles.ValidateStored(&e.Event.Event, e.IdempotencyKey, e.Tags, e.Profile); bad != nil {
		return apierror.OfField("", bad).Reason
	}
	return ""
}

// advance moves the turn past the events that were committed. Payloads are read next time if matching needs them, or if
// they are likely to be sent at once.
func (t *teamEvents) advance(hadNoQueuedDelivery bool) {
	t.hasProgressed, t.WithPayload = t.takenCount > 0, t.needsPayload || hadNoQueuedDelivery
	switch {
	case t.takenCount < len(t.events):
		t.FirstSeq = t.events[t.takenCount].Seq
		if t.takenCount > 0 {
			t.MaxEvents = t.takenCount + t.takenCount/4 + 1
		}
	case t.takenCount < t.readLimit || t.events[t.takenCount-1].Seq == t.LastSeq:
		t.isDone = true
	default:
		t.FirstSeq, t.MaxEvents = t.events[t.takenCount-1].Seq+1, min(2*t.MaxEvents, maxEvents)
	}
}
