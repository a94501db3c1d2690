package chab

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

const (
	// MaxEnvelope bounds a request's body.
	MaxEnvelope = 64 << 10
	// frame is room for all of the largest envelope but its data and its request, operation and connection ids.
	frame   = 512
	version = "2026-08-16"
)

// maxData is the largest data that fits the envelope on any attempt. Quoting an id at most doubles it.
func maxData(c *event.Context) int {
	return MaxEnvelope - frame - 2*(len(c.RequestID)+len(c.OperationID)+len(c.ConnectionID))
}

// envelope renders webhook-event-envelope-v1. All before "meta" depends on the stored event alone.
func envelope(eventID string, a *profile.Attempt) []byte {
	e := a.Event
	b := make([]byte, 0, len(e.Payload)+MaxEnvelope-maxData(&e.Context))
	b = appendText(append(b, `{"id":`...), eventID)
	b = appendText(append(b, `,"type":`...), e.Type)
	b = appendTime(append(b, `,"version":"`+version+`","created_at":`...), e.CreatedAt)
	b = appendTeam(append(b, `,"team_id":`...), e.Team)
	b = appendText(append(b, `,"request_id":`...), e.RequestID)
	b = appendText(append(b, `,"operation_id":`...), e.OperationID)
	b = appendNumber(append(b, `,"project_id":`...), e.ProjectID)
	b = appendText(append(b, `,"connection_id":`...), e.ConnectionID)
	b = append(append(b, `,"data":`...), e.Payload...)
	b = strconv.AppendInt(append(b, `,"meta":{"attempt":`...), int64(a.Number), 10)
	b = appendTime(append(b, `,"attempted_at":`...), a.Now)
	b = strconv.AppendBool(append(b, `,"replay":`...), a.Replay)
	return append(b, `,"api_version":"v1"}}`...)
}

func appendText(b []byte, s string) []byte {
	if s == "" {
		return append(b, "null"...)
	}
	b, _ = jsontext.AppendQuote(b, s) // it fails only on bad UTF-8, which emit refuses
	return b
}

func appendNumber(b []byte, n *int64) []byte {
	if n == nil {
		return append(b, "null"...)
	}
	return strconv.AppendInt(b, *n, 10)
}

func appendTime(b []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(b, '"'), "2006-01-02T15:04:05"), `+00:00"`...)
}

// appendTeam writes a number when the id is one that reads back the same: not "007".
func appendTeam(b []byte, id string) []byte {
	digits := strings.TrimPrefix(id, "-")
	if id == "0" || digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == "" {
		return append(b, id...)
	}
	return appendText(b, id)
}
