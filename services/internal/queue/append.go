package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed append.sql
var appendFile string

var (
	appendStatement      = postgres.Statements(appendFile)
	storeEvents          = appendStatement("StoreEvents")
	teamsWithEmptyOutbox = appendStatement("TeamsWithEmptyOutbox")
	appendValidatedEvent = appendStatement("AppendValidatedEvent")
)

// Event is a stored event, with what fan-out and rendering read of its row.
type Event struct {
	delivery.Event
	TeamID          int64
	Seq             int64
	RegistryVersion int64
	CallbackID      int64 // 0 for none
	Size            int   // of the payload, which may not be loaded
	TraceContext    string
	IdempotencyKey  string
	Tags            []string
	// EndedCode says why the event may not be sent any more, if so.
	EndedCode string
	// TeamPaused is the state when the event was read or stored.
	TeamPaused bool
}

// NewEvent is a validated event to store. StoreEvents fills in the fields that the database assigns.
type NewEvent struct {
	Event
	EmitterID int64
	// AcceptingProfiles are the names of the profiles that can send the event, each between commas.
	AcceptingProfiles string

	// Stored is false for a duplicate, whose ID is that of the original, and for all events of a refused request.
	Stored, Duplicate bool
	// Refusal is one of the Refusal constants, or "idempotency_key_conflict". RefusalDetail is the webhook that closes
	// admission, or else the profile of the team's plan.
	Refusal, RefusalDetail string

	requestIndex int32
}

// The refusals of hookwharf.store_events.
const (
	RefusalUnknownTeam     = "unknown_team"
	RefusalAdmissionClosed = "admission_closed"
	RefusalWrongProfile    = "unfit"
)

type storedEvents struct {
	CreatedAt   time.Time
	IDs         pgtype.FlatArray[pgtype.UUID]
	Seqs        []int64
	OriginalIDs pgtype.FlatArray[pgtype.UUID]
	Refusals    pgtype.FlatArray[pgtype.Text]
	CallbackIDs pgtype.FlatArray[pgtype.Int8]
	TeamIDs     pgtype.FlatArray[pgtype.Int8]
	Versions    []int64
	Paused      []bool
	Details     []string
}

// Planner fans events out in the transaction that stores them.
type Planner struct {
	// CheckedTeamIDs are the teams of which Plan needs to know whether they have events in the outbox.
	CheckedTeamIDs []int64
	// Plan must account for every stored event: with deliveries, as unmatched, or as deferred to the outbox.
	Plan func(stored []*Event, hasEmptyOutbox map[int64]bool) *FanOut
}

// StoreEvents stores requests, each all or none, with their fan-out, in one durable transaction. No statement waits
// longer than lockTimeout for a lock.
func StoreEvents(ctx context.Context, db *postgres.Pool, lockTimeout time.Duration, requests [][]NewEvent, planner Planner) error {
	var events []*NewEvent
	for requestIndex, request := range requests {
		for i := range request {
			request[i].requestIndex = int32(requestIndex)
			events = append(events, &request[i])
		}
	}
	var teams []string
	teamIndexByID := map[string]int32{}
	teamIndexes := column(events, func(e **NewEvent) int32 {
		team := (*e).Team
		if teamIndexByID[team] == 0 {
			teams = append(teams, team)
			teamIndexByID[team] = int32(len(teams)) // SQL arrays start at 1
		}
		return teamIndexByID[team]
	})

	var result storedEvents
	store := postgres.IndexedBatch()
	store.Queue(storeEvents,
		column(events, func(e **NewEvent) int32 { return (*e).requestIndex }), teams, teamIndexes,
		column(events, func(e **NewEvent) string { return (*e).Type }),
		column(events, func(e **NewEvent) []byte { return (*e).Payload }),
		textColumn(events, func(e **NewEvent) string { return (*e).IdempotencyKey }),
		bytesColumn(events, func(e **NewEvent) []byte { return marshalIf(len((*e).Tags) > 0, &(*e).Tags) }),
		bytesColumn(events, func(e **NewEvent) []byte { return marshalIf((*e).Context != event.Context{}, &(*e).Context) }),
		pgtype.FlatArray[pgtype.Int8](column(events, func(e **NewEvent) pgtype.Int8 {
			return pgtype.Int8{Int64: (*e).EmitterID, Valid: (*e).EmitterID != 0}
		})),
		textColumn(events, func(e **NewEvent) string { return (*e).TraceContext }),
		column(events, func(e **NewEvent) string { return (*e).AcceptingProfiles }),
		lockTimeout.Milliseconds(),
	).Query(collectStruct(&result))
	var emptyOutboxes []struct{ TeamID int64 }
	if len(planner.CheckedTeamIDs) > 0 {
		store.Queue(teamsWithEmptyOutbox, planner.CheckedTeamIDs).Query(collectStructs(&emptyOutboxes))
	}

	err := db.RunPipelined(ctx, store, func() (*pgx.Batch, error) {
		hasEmptyOutbox := make(map[int64]bool, len(emptyOutboxes))
		for _, team := range emptyOutboxes {
			hasEmptyOutbox[team.TeamID] = true
		}
		writes := &pgx.Batch{}
		planner.Plan(result.apply(events, teamIndexes), hasEmptyOutbox).addStatements(writes)
		return writes, nil
	})
	if err != nil {
		return fmt.Errorf("store events: %w", err)
	}
	return nil
}

// marshalIf returns value as JSON if present, and nil otherwise.
func marshalIf(present bool, value any) []byte {
	if !present {
		return nil
	}
	encoded, _ := json.Marshal(value) // fails only for invalid UTF-8, which validation refuses
	return encoded
}

// apply copies the database's answer into events, and returns those that were stored.
func (s *storedEvents) apply(events []*NewEvent, teamIndexes []int32) []*Event {
	refusedRequests := map[int32]bool{}
	for i, refusal := range s.Refusals {
		if refusal.Valid {
			refusedRequests[events[i].requestIndex] = true
		}
	}
	stored := make([]*Event, 0, len(events))
	for i, e := range events {
		team := teamIndexes[i] - 1
		e.ID, e.Seq, e.CreatedAt = s.IDs[i].Bytes, s.Seqs[i], s.CreatedAt.Add(time.Duration(i)*time.Microsecond)
		e.TeamID, e.RegistryVersion, e.TeamPaused = s.TeamIDs[team].Int64, s.Versions[team], s.Paused[team]
		e.Size, e.CallbackID = len(e.Payload), elementAt(s.CallbackIDs, i).Int64
		e.Refusal, e.RefusalDetail = elementAt(s.Refusals, i).String, s.Details[team]
		original := elementAt(s.OriginalIDs, i)
		if e.Duplicate = original.Valid; e.Duplicate {
			e.ID = original.Bytes
		}
		if e.Stored = !e.Duplicate && !refusedRequests[e.requestIndex]; e.Stored {
			stored = append(stored, &e.Event)
		}
	}
	return stored
}

// elementAt returns the zero value for an index past the end of array.
func elementAt[Value any](array []Value, index int) (value Value) {
	if index < len(array) {
		return array[index]
	}
	return value
}

// AppendEvent adds an event that the service itself produced to the outbox, in tx.
func AppendEvent(ctx context.Context, tx pgx.Tx, team, eventType string, payload []byte) error {
	if _, err := queryIndexed[struct{}](ctx, tx, appendValidatedEvent, team, eventType, payload); err != nil {
		return fmt.Errorf("append a %s event: %w", eventType, err)
	}
	return nil
}

// eventRow holds the columns of an event that both the outbox's reader and a claim select.
type eventRow struct {
	EventID      ids.Event
	Type         string
	CreatedAt    time.Time
	Test         bool
	EndedCode    string
	TraceContext string
	Context      []byte
	Payload      []byte
}

// CodeEventUnreadable blocks a delivery whose event is missing, or has a context that cannot be decoded.
const CodeEventUnreadable = "event_unreadable"

func (r *eventRow) toEvent() Event {
	e := Event{
		Event:        delivery.Event{ID: r.EventID, Type: r.Type, Payload: r.Payload, CreatedAt: r.CreatedAt, Test: r.Test},
		TraceContext: r.TraceContext, EndedCode: r.EndedCode,
	}
	if r.Context != nil && json.Unmarshal(r.Context, &e.Context) != nil {
		e.EndedCode = CodeEventUnreadable
	}
	return e
}
