// Package ids spells the public identifiers and reads them back.
package ids

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
)

// The internal ids of the reserved teams.
const (
	NoTeam       int64 = 0 // of a rejected event that named no existing team
	ChorusTeam   int64 = 1
	OperatorTeam int64 = 2
)

// Prefixes of the ids that are derived from an event's.
const (
	EventPrefix          = "evt_"
	ChorusEventPrefix    = "webhook_outbox_event:"
	AttemptPrefix        = "del_"
	SeriesPrefix         = "ser_"
	ChorusDeliveryPrefix = "webhook_delivery:"
)

// Random returns prefix followed by 128 random bits or more.
func Random(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// Event is an event's id as stored. It is an alias so that the driver takes it for a uuid without reflection.
type Event = [16]byte

// FormatEvent spells an event's id.
func FormatEvent(prefix string, id Event) string { return prefix + hex.EncodeToString(id[:]) }

// ParseEvent is the inverse of FormatEvent.
func ParseEvent(prefix, text string) (Event, bool) {
	id, _, ok := parse(prefix, text, 0)
	return id, ok
}

// Delivery names one event on its way to one endpoint. Its public ids contain the key, so they need no index.
type Delivery struct {
	Event    Event
	Endpoint int64
	Series   int64 // 0 from fan-out, else the replay's number
}

// Format spells the delivery's id.
func (d Delivery) Format(prefix string) string { return format(prefix, d.Event, d.Endpoint, d.Series) }

// FormatAttempt spells the id of one of its attempts.
func (d Delivery) FormatAttempt(attempt int) string {
	return format(AttemptPrefix, d.Event, d.Endpoint, d.Series, int64(attempt))
}

// ParseDelivery is the inverse of Format.
func ParseDelivery(prefix, text string) (Delivery, bool) {
	id, numbers, ok := parse(prefix, text, 2)
	if !ok {
		return Delivery{}, false
	}
	return Delivery{id, numbers[0], numbers[1]}, true
}

// ParseAttempt is the inverse of FormatAttempt.
func ParseAttempt(text string) (d Delivery, attempt int, ok bool) {
	id, numbers, ok := parse(AttemptPrefix, text, 3)
	if !ok || numbers[2] < 0 || numbers[2] > math.MaxInt32 {
		return Delivery{}, 0, false
	}
	return Delivery{id, numbers[0], numbers[1]}, int(numbers[2]), true
}

func format(prefix string, id Event, numbers ...int64) string {
	raw := append(make([]byte, 0, 48), id[:]...)
	for _, n := range numbers {
		raw = binary.AppendVarint(raw, n)
	}
	return prefix + hex.EncodeToString(raw)
}

func parse(prefix, text string, count int) (id Event, numbers []int64, ok bool) {
	raw, err := hex.DecodeString(strings.TrimPrefix(text, prefix))
	if err != nil || len(raw) < len(id) {
		return id, nil, false
	}
	raw = raw[copy(id[:], raw):]
	for range count {
		n, size := binary.Varint(raw)
		if size <= 0 {
			return id, nil, false
		}
		numbers, raw = append(numbers, n), raw[size:]
	}
	// Only one spelling is the id.
	return id, numbers, format(prefix, id, numbers...) == text
}
