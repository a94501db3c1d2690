package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/registration/internal/expression"
)

const (
	// maxEventsPerCall is how many events one call replays.
	maxEventsPerCall = 5000
	// chunkSize is how many events one statement lists.
	chunkSize = 1000
	// maxLoadedBytes bounds the payloads that a scan holds at once, unless one payload is larger.
	maxLoadedBytes = 256 << 10
	// countedPastLimit is how far past a plan's limit a window is counted for its refusal.
	countedPastLimit = 10_000
	// maxIndexedTypes bounds the index ranges that a scan merges, each of which may give a whole chunk.
	maxIndexedTypes = 8
)

// scanCost is what a scan has used, or may use. filterTime includes the wait for the team's turns.
type scanCost struct {
	eventCount, payloadBytes int
	filterTime               time.Duration
}

var (
	// pageBudget ends a call that can return a cursor.
	pageBudget = scanCost{eventCount: 50_000, payloadBytes: 128 << 20, filterTime: 2 * time.Second}
	// countBudget ends one that must count its whole window, which is then refused.
	countBudget = scanCost{eventCount: 250_000, payloadBytes: 512 << 20, filterTime: 5 * time.Second}
)

var (
	nextInWindow = strings.Replace(statement("NextInWindow"), "/* is replayable */", queue.ReplayableCondition, 1)
	payloadsByID = statement("PayloadsByID")
)

// window is the events that a replay asks for.
type window struct {
	target        queue.ReplayTarget
	after, before time.Time
	lastScannedID ids.Event
	undelivered   bool
	// matchesEvent applies the subscription, apart from its expression. It reads the payload only if matchReadsPayload.
	matchesEvent      func(e *delivery.Event) bool
	matchReadsPayload bool
	indexedTypes      []string // if set, no other type can match
	// The scan stops once it has more than maxMatchCount matches, or has used its budget.
	maxMatchCount int
	budget        scanCost
}

// selection is what a scan found. An event whose filter exceeded a limit counts as a match.
type selection struct {
	events   []queue.ReplayEvent // the first maxEventsPerCall matches
	resumeID *ids.Event          // set when the window continues after them
	// matchCount is of all the matches seen, which are all that there are if isComplete.
	matchCount int
	isComplete bool
	cost       scanCost
}

// windowRow is a row of NextInWindow.
type windowRow struct {
	ID          ids.Event
	Type        string
	Context     event.Context
	Size        int
	IsCandidate bool
	// payload is set by loadPayloads.
	payload []byte
}

func (row *windowRow) toEvent() *delivery.Event {
	return &delivery.Event{ID: row.ID, Type: row.Type, Context: row.Context, Payload: row.payload}
}

// scanWindow holds a database connection only while a statement runs, and never while a filter does.
func (s *Service) scanWindow(ctx context.Context, w *window) (selection, error) {
	var found selection
	for !found.isComplete && !w.shouldStop(&found) {
		rows, err := postgres.Search[windowRow](ctx, s.store.DB, nextInWindow, w.target.AddArguments(pgx.NamedArgs{
			"after": w.after, "before": w.before, "at": w.lastScannedID,
			"undelivered": w.undelivered, "types": w.indexedTypes, "fetch": chunkSize,
		}))
		if err != nil {
			return found, fmt.Errorf("read the window: %w", err)
		}
		scannedCount, err := s.scanChunk(ctx, w, rows, &found)
		if err != nil {
			return found, err
		}
		found.isComplete = len(rows) < chunkSize && scannedCount == len(rows)
	}
	switch {
	case found.matchCount > maxEventsPerCall:
		found.resumeID = &found.events[maxEventsPerCall-1].ID
	case !found.isComplete:
		found.resumeID = &w.lastScannedID
	}
	return found, nil
}

func (w *window) shouldStop(found *selection) bool {
	return found.matchCount > w.maxMatchCount || found.cost.eventCount >= w.budget.eventCount || w.isFilterBudgetUsed(found)
}

func (w *window) isFilterBudgetUsed(found *selection) bool {
	return found.cost.payloadBytes >= w.budget.payloadBytes || found.cost.filterTime >= w.budget.filterTime
}

// scanChunk adds the matches among rows to found. It returns fewer than len(rows) if the budget ends first.
func (s *Service) scanChunk(ctx context.Context, w *window, rows []windowRow, found *selection) (scannedCount int, err error) {
	needsPayload := w.matchReadsPayload || w.target.Revision.Expression != ""
	if !w.matchReadsPayload {
		for index := range rows {
			rows[index].IsCandidate = rows[index].IsCandidate && w.matchesEvent(rows[index].toEvent())
		}
	}
	loadedEnd := 0
	for index := range rows {
		row := &rows[index]
		if row.IsCandidate && needsPayload {
			if w.isFilterBudgetUsed(found) {
				return index, nil
			}
			if index >= loadedEnd {
				loadedCount, err := s.loadPayloads(ctx, rows[index:])
				if err != nil {
					return index, err
				}
				loadedEnd = index + loadedCount
			}
			found.cost.payloadBytes += row.Size
		}
		if row.IsCandidate && (!w.matchReadsPayload || w.matchesEvent(row.toEvent())) {
			if err := s.selectEvent(ctx, w, row.toEvent(), found); err != nil {
				return index, err
			}
		}
		row.payload = nil
		w.lastScannedID = row.ID
		found.cost.eventCount++
	}
	return len(rows), nil
}

// loadPayloads reads the payloads of the first candidates, up to maxLoadedBytes, and returns how many rows that covers.
// An event that was purged in the meantime stops being a candidate.
func (s *Service) loadPayloads(ctx context.Context, rows []windowRow) (rowCount int, err error) {
	rowsByID, eventIDs, totalBytes := map[ids.Event]*windowRow{}, []ids.Event{}, 0
	for ; rowCount < len(rows); rowCount++ {
		row := &rows[rowCount]
		if !row.IsCandidate {
			continue
		}
		if totalBytes += row.Size; totalBytes > maxLoadedBytes && len(eventIDs) > 0 {
			break
		}
		rowsByID[row.ID], row.IsCandidate = row, false
		eventIDs = append(eventIDs, row.ID)
	}
	payloads, err := postgres.Search[struct {
		ID      ids.Event
		Payload []byte
	}](ctx, s.store.DB, payloadsByID, eventIDs)
	if err != nil {
		return 0, fmt.Errorf("read payloads: %w", err)
	}
	for _, stored := range payloads {
		row := rowsByID[stored.ID]
		row.payload, row.IsCandidate = stored.Payload, true
	}
	return rowCount, nil
}

// selectEvent adds e to found, unless the endpoint's expression does not match it.
func (s *Service) selectEvent(ctx context.Context, w *window, e *delivery.Event, found *selection) error {
	startedAt := time.Now()
	result, err := s.evaluateFilter(ctx, w.target.Revision, e)
	found.cost.filterTime += time.Since(startedAt)
	if err != nil || result.Status == filter.NoMatch {
		return err
	}
	if found.matchCount++; found.matchCount <= maxEventsPerCall {
		found.events = append(found.events, newReplayEvent(e.ID, result))
	}
	return nil
}

// evaluateFilter returns Match for a revision without an expression.
func (s *Service) evaluateFilter(ctx context.Context, r *delivery.Revision, e *delivery.Event) (filter.Result, error) {
	if r.Expression == "" {
		return filter.Result{Status: filter.Match}, nil
	}
	results, err := expression.Evaluate(ctx, s.filters, r.TeamID, e, r.Expression)
	if err != nil {
		return filter.Result{}, err
	}
	return results[0], nil
}

// newReplayEvent blocks the replay of an event whose filter exceeded a limit, as fan-out blocks its first delivery.
func newReplayEvent(id ids.Event, result filter.Result) queue.ReplayEvent {
	if result.Status == filter.LimitExceeded {
		return queue.ReplayEvent{ID: id, BlockedCode: filter.CodeFailed, BlockedDetail: result.Detail}
	}
	return queue.ReplayEvent{ID: id}
}

// selectIndexedTypes returns the first of the lists that is a few exact types, each once, or nil if none is.
func selectIndexedTypes(lists ...[]string) []string {
	for _, types := range lists {
		if len(types) > 0 && len(types) <= maxIndexedTypes && !strings.Contains(strings.Join(types, ""), "*") {
			return slices.Compact(slices.Sorted(slices.Values(types)))
		}
	}
	return nil
}
