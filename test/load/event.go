// Package load makes numbered events of every profile, sends them in and recognises them at a receiver, cheaply enough
// to share a machine with the service under test.
package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// The profiles.
const (
	Standard = "standard"
	Chorus   = "chorus"
	Chab     = "chab"
)

// Mark identifies an event from inside its payload, so that a receiver knows it before its emit has been answered.
type Mark struct {
	Number  uint64
	Emitted time.Time
}

const (
	markPrefix = `"mark-`
	markBytes  = 16
)

func (m Mark) appendTo(dst []byte) []byte {
	var raw [markBytes]byte
	binary.BigEndian.PutUint64(raw[:], m.Number)
	binary.BigEndian.PutUint64(raw[8:], uint64(m.Emitted.UnixNano()))
	return append(hex.AppendEncode(append(dst, markPrefix...), raw[:]), '"')
}

// FindMark reads the mark from a webhook's body.
func FindMark(body []byte) (Mark, bool) {
	var raw [markBytes]byte
	_, rest, _ := bytes.Cut(body, []byte(markPrefix))
	if len(rest) < 2*markBytes {
		return Mark{}, false
	}
	_, err := hex.Decode(raw[:], rest[:2*markBytes])
	return Mark{binary.BigEndian.Uint64(raw[:]), time.Unix(0, int64(binary.BigEndian.Uint64(raw[8:])))}, err == nil
}

// Events makes events that a profile accepts, with payloads as varied, and so as compressible, as an application's.
type Events struct {
	profile string
	head    string   // what comes before the mark
	tails   []string // what may follow it
}

// NewEvents prepares payloads of size bytes, or of the least that the profile allows.
func NewEvents(profile string, size int) *Events {
	events := &Events{profile: profile, head: `{"id":`, tails: make([]string, 32)}
	fields, item, end := `,"currency":"EUR","total":4217,"lines":[`, lineItem, `],"note":"%s"}`
	switch profile {
	case Chorus:
		fields = `,"signal_type":"alert","to_ring":"ops","urgency":0.9,"lines":[`
	case Chab:
		events.head = `{"operation":{"id":`
		fields = `,"status":"succeeded","operation_key":"examples.echo","family":"examples","result_available":true,` +
			`"result_url":"/v1/operations/op_1/result","public_error_code":null,"diagnostic_reference":null,"warnings":[`
		item, end = warning, `,"%s"]},"settlement":null}`
	}
	random := rand.New(rand.NewPCG(1, uint64(size)))
	room := size - len(events.head) - len(Mark{}.appendTo(nil)) - len(fmt.Sprintf(end, ""))
	for i := range events.tails {
		tail := []byte(fields + item(random))
		for next := item(random); len(tail)+1+len(next) <= room; next = item(random) {
			tail = append(append(tail, ','), next...)
		}
		rest := max(0, room-len(tail))
		events.tails[i] = string(tail) + fmt.Sprintf(end, phrase(random, rest)[:rest])
	}
	return events
}

// Payload is the data of the event with that mark.
func (e *Events) Payload(mark Mark) []byte {
	tail := e.tails[mark.Number%uint64(len(e.tails))]
	payload := append(make([]byte, 0, len(e.head)+64+len(tail)), e.head...)
	return append(mark.appendTo(payload), tail...)
}

// New makes the event with that mark. A Chorus event has no team.
func (e *Events) New(team string, mark Mark) *hookwharfv1.EmitRequest {
	switch e.profile {
	case Chorus:
		return &hookwharfv1.EmitRequest{Signal: e.Payload(mark)}
	case Chab:
		return &hookwharfv1.EmitRequest{
			TeamId: team, Type: "operation.succeeded", Data: e.Payload(mark),
			OperationId: "op_" + strconv.FormatUint(mark.Number, 10),
		}
	}
	return &hookwharfv1.EmitRequest{TeamId: team, Type: "invoice.paid", Data: e.Payload(mark)}
}

// AppendJSON spells an event as REST, SQL and the CLI take it. Its strings must need no escapes.
func AppendJSON(dst []byte, e *hookwharfv1.EmitRequest) []byte {
	dst = append(dst, '{')
	for _, field := range [...][2]string{
		{"team_id", e.GetTeamId()},
		{"type", e.GetType()},
		{"idempotency_key", e.GetIdempotencyKey()},
		{"ordering_key", e.GetOrderingKey()},
		{"operation_id", e.GetOperationId()},
		{"owner_key_id", e.GetOwnerKeyId()},
	} {
		if field[1] != "" {
			dst = append(append(append(dst, '"'), field[0]...), `":"`...)
			dst = append(append(dst, field[1]...), `",`...)
		}
	}
	if len(e.GetTags()) > 0 {
		dst = append(append(append(dst, `"tags":["`...), strings.Join(e.GetTags(), `","`)...), `"],`...)
	}
	if len(e.GetSignal()) > 0 {
		return append(append(append(dst, `"signal":`...), e.GetSignal()...), '}')
	}
	return append(append(append(dst, `"data":`...), e.GetData()...), '}')
}

var words = strings.Fields(`annual basic bulk credit discount express gift hosting install licence monthly overage plan
	premium refund region renewal seat service shipping storage support team transfer trial upgrade usage warranty`)

// phrase returns at least size bytes of words.
func phrase(random *rand.Rand, size int) string {
	text := words[random.IntN(len(words))]
	for len(text) < size {
		text += " " + words[random.IntN(len(words))]
	}
	return text
}

func lineItem(random *rand.Rand) string {
	return fmt.Sprintf(`{"sku":"%012x","name":%q,"quantity":%d,"price":%.2f}`,
		random.Uint64()>>16, phrase(random, 12), 1+random.IntN(20), 500*random.Float64())
}

func warning(random *rand.Rand) string {
	return fmt.Sprintf(`"%s, see %016x"`, phrase(random, 60), random.Uint64())
}

// AppendBatch spells the body of a batch.
func AppendBatch(dst []byte, events []*hookwharfv1.EmitRequest) []byte {
	dst = append(dst, `{"events":[`...)
	for _, e := range events {
		dst = append(AppendJSON(dst, e), ',')
	}
	return append(dst[:len(dst)-1], "]}"...)
}
