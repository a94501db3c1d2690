// Package delivery holds the domain's types, which the services and the profiles share. It does no I/O.
package delivery

import (
	"time"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// Event is a stored event.
type Event struct {
	event.Context

	ID        ids.Event
	Team      string // the public id; not set for matching
	Type      string // for Chorus: signal, transition or approval
	Payload   []byte
	CreatedAt time.Time
	Test      bool
}
