package chorus

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

// CodeNotDurable marks a delivery whose exact request is not stored. It is never sent.
const CodeNotDurable = "LEGACY_DELIVERY_PAYLOAD_NOT_DURABLE"

// MaxBody bounds a signed request.
const MaxBody = 256 << 10

const timestampLayout = "2006-01-02T15:04:05.000Z"

// StoredRequest is the stored part of a delivery's request. Its strings are header values, so none holds a line break.
type StoredRequest struct {
	Signature string
	EventName string
	// Both are set on an imported delivery only. Other ids follow from the delivery's key.
	EventID, DeliveryID string
	// Bytes follow the event's payload in the body. Of an imported delivery, they are the whole body.
	Bytes []byte
}

// Encode gives the stored form: each string on a line, then the bytes.
func (f *StoredRequest) Encode() []byte {
	return append([]byte(f.Signature+"\n"+f.EventName+"\n"+f.EventID+"\n"+f.DeliveryID+"\n"), f.Bytes...)
}

func decodeStoredRequest(stored []byte) (f StoredRequest, ok bool) {
	for _, field := range [...]*string{&f.Signature, &f.EventName, &f.EventID, &f.DeliveryID} {
		var line []byte
		line, stored, ok = bytes.Cut(stored, []byte{'\n'})
		*field = string(line)
	}
	f.Bytes = stored
	return f, ok
}

// Prerender renders and signs the one request that a delivery will ever make.
func (*Profile) Prerender(d ids.Delivery, r *delivery.Revision, e *delivery.Event, secret string) []byte {
	tail := make([]byte, 0, 256)
	tail = append(tail, `,"event_id":"`...)
	tail = append(tail, ids.FormatEvent(ids.ChorusEventPrefix, d.Event)...)
	tail = append(tail, `","delivery_id":"`...)
	tail = append(tail, d.Format(ids.ChorusDeliveryPrefix)...)
	tail = append(tail, `","webhook_id":`...)
	tail, _ = jsontext.AppendQuote(tail, r.PublicID) // fails on invalid UTF-8 only, which a text column cannot hold
	tail = append(tail, `,"timestamp":"`...)
	tail = e.CreatedAt.UTC().AppendFormat(tail, timestampLayout)
	tail = append(tail, `"}`...)

	name := e.Type
	if fields, bad := event.ParseChorus(e.Type, e.Payload); bad == nil {
		name = EventName(e.Type, fields)
	}
	stored := StoredRequest{Signature: webhook.SignChorus(secret, joinBody(e, tail)), EventName: name, Bytes: tail}
	return stored.Encode()
}

// EventName is the value of X-GitHub-Event. A signal without a type goes by "signal".
func EventName(kind string, fields *event.Chorus) string {
	if kind == event.Signal {
		return cmp.Or(fields.SignalType, kind)
	}
	return kind + "." + cmp.Or(fields.ResourceKind, fields.ApprovalType)
}

func joinBody(e *delivery.Event, tail []byte) []byte {
	return slices.Concat([]byte(`{"`), []byte(e.Type), []byte(`":`), e.Payload, tail)
}

// Prepare joins the stored bytes. It renders nothing and signs nothing.
func (*Profile) Prepare(a *profile.Attempt) (request profile.Request, blockedCode string) {
	f, ok := decodeStoredRequest(a.Prerendered)
	if !ok {
		return request, CodeNotDurable
	}
	body := f.Bytes
	if f.DeliveryID == "" {
		body = joinBody(a.Event, f.Bytes)
		f.EventID = ids.FormatEvent(ids.ChorusEventPrefix, a.Delivery.Event)
		f.DeliveryID = a.Delivery.Format(ids.ChorusDeliveryPrefix)
	}
	return profile.Request{
		Headers: []string{
			"X-Hub-Signature-256", f.Signature,
			"X-Chorus-Event-ID", f.EventID,
			"X-Chorus-Delivery-ID", f.DeliveryID,
			"X-Chorus-Attempt", strconv.Itoa(a.Number),
			"X-GitHub-Event", f.EventName,
			"X-Chorus-Signature", f.Signature,
			"X-Chorus-Event", f.EventName,
		},
		Body:    body,
		Timeout: timeout,
	}, ""
}

// ValidID reports whether id can name a webhook, an event or a delivery: it fits a header and a path's segment, and
// three of them fit the room that a body reserves.
func ValidID(id string) bool {
	return id != "" && len(id) <= event.MaxChorusName && ascii.Visible(id) && !strings.ContainsAny(id, `/?#%`)
}
