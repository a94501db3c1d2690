package importer

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/jsonlines"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/internal/timetext"
)

// maxCount keeps revisions and attempt numbers far from the end of their columns.
const maxCount = 1_000_000_000

// line holds one of the two. No error about a line quotes a value other than an id.
type line struct {
	Webhook  *webhookLine  `json:"webhook"`
	Delivery *deliveryLine `json:"delivery"`
}

type webhookLine struct {
	ID                string                    `json:"id"`
	URL               string                    `json:"url"`
	Secret            string                    `json:"secret"`
	Active            *bool                     `json:"active"`
	Deleted           bool                      `json:"deleted"`
	Signals           *bool                     `json:"signals"`
	Filters           *chorus.SignalFilters     `json:"filters"`
	TransitionFilters *chorus.TransitionFilters `json:"transition_filters"`
	ApprovalEvents    []string                  `json:"approval_events"`
	Revision          int                       `json:"revision"`
	SecretVersion     int                       `json:"secret_version"`
	CreatedAt         *time.Time                `json:"created_at"`
}

type deliveryLine struct {
	ID             string     `json:"id"`
	EventID        string     `json:"event_id"`
	WebhookID      string     `json:"webhook_id"`
	Status         string     `json:"status"`
	Attempts       int        `json:"attempts"`
	Body           string     `json:"body"`
	Signature      string     `json:"signature"`
	Kind           string     `json:"kind"`
	EventName      string     `json:"event_name"`
	URL            string     `json:"url"`
	Revision       int        `json:"revision"`
	SecretVersion  int        `json:"secret_version"`
	ResponseStatus *int       `json:"response_status"`
	CreatedAt      *time.Time `json:"created_at"`
	NextAttemptAt  *time.Time `json:"next_attempt_at"`

	// payload is the body's signal, transition or approval, which diagnostics summarize.
	payload []byte
}

var errNotNumber = errors.New("not a number")

var lineOptions = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFunc(unmarshalTime), json.UnmarshalFunc(unmarshalNumber[int]), json.UnmarshalFunc(unmarshalNumber[float64]))))

func unmarshalNumber[N int | float64](encoded []byte, into *N) error {
	if json.Unmarshal(jsonlines.NormalizeNumber(encoded), into) != nil {
		return errNotNumber // describe words the message by the field's type
	}
	return nil
}

func unmarshalTime(encoded []byte, into *time.Time) (err error) {
	var text string
	if json.Unmarshal(encoded, &text) != nil {
		return timetext.ErrSyntax
	}
	*into, err = timetext.Parse(text)
	return err
}

func parseLine(text []byte) (l line, err error) {
	if err := json.Unmarshal(text, &l, lineOptions); err != nil {
		return l, describe(err)
	}
	switch {
	case (l.Webhook == nil) == (l.Delivery == nil):
		return l, errors.New(`a line is either {"webhook": {…}} or {"delivery": {…}}`)
	case l.Webhook != nil:
		return l, l.Webhook.check()
	}
	return l, l.Delivery.check()
}

// describe stands in for the decoder's message, which may quote a secret.
func describe(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("%s appears twice", fieldAt(syntax.JSONPointer))
		}
		return fmt.Errorf("not one JSON value in UTF-8: it breaks at byte %d", syntax.ByteOffset+1)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok || wrong.JSONPointer == "":
		return errors.New("not a JSON object; the file is JSON Lines, one object a line")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%s is not a known field", fieldAt(wrong.JSONPointer))
	case errors.Is(err, timetext.ErrSyntax), errors.Is(err, timetext.ErrNoZone):
		return fmt.Errorf("%s %w", fieldAt(wrong.JSONPointer), wrong.Err)
	}
	wanted := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number",
		reflect.Float64: "a number", reflect.Slice: "a list",
	}
	expectedType := wrong.GoType
	if expectedType.Kind() == reflect.Pointer {
		expectedType = expectedType.Elem()
	}
	return fmt.Errorf("%s must be %s", fieldAt(wrong.JSONPointer), cmp.Or(wanted[expectedType.Kind()], "an object"))
}

func fieldAt(pointer jsontext.Pointer) string {
	return fmt.Sprintf("%.100q", strings.Join(slices.Collect(pointer.Tokens()), "."))
}

func (w *webhookLine) check() error {
	switch {
	case slices.Contains([]string{"outbox", "deliveries", "dead-letters"}, w.ID):
		return fmt.Errorf("webhook.id may not be %s, which is a route", w.ID)
	case w.URL == "" || strings.ContainsRune(w.URL, 0):
		return errors.New("webhook.url is required, and may not hold NUL")
	case w.Secret == "":
		return errors.New("webhook.secret is required")
	}
	return cmp.Or(checkID("webhook.id", w.ID), checkCount("webhook.revision", w.Revision),
		checkCount("webhook.secret_version", w.SecretVersion), checkTime("webhook.created_at", w.CreatedAt))
}

var signatureForm = regexp.MustCompile(`^sha256=[0-9a-fA-F]{64}$`)

func (d *deliveryLine) check() error {
	statuses := []string{"pending", "leased", "sending", "failed", "delivered", "dead_letter"}
	err := cmp.Or(
		checkID("delivery.id", d.ID), checkID("delivery.event_id", d.EventID), checkID("delivery.webhook_id", d.WebhookID),
		checkCount("delivery.attempts", d.Attempts), checkCount("delivery.revision", d.Revision),
		checkCount("delivery.secret_version", d.SecretVersion),
		checkTime("delivery.created_at", d.CreatedAt), checkTime("delivery.next_attempt_at", d.NextAttemptAt))
	switch {
	case err != nil:
		return err
	case !slices.Contains(statuses, d.Status):
		return fmt.Errorf("delivery.status must be one of %s", strings.Join(statuses, ", "))
	case d.Kind != "" && !slices.Contains(kinds, d.Kind):
		return fmt.Errorf("delivery.kind must be one of %s", strings.Join(kinds, ", "))
	case d.Signature != "" && !signatureForm.MatchString(d.Signature):
		return errors.New("delivery.signature must be sha256= and 64 hex digits")
	case len(d.Body) > chorus.MaxBody:
		return fmt.Errorf("delivery.body is %d bytes; the limit is %d", len(d.Body), chorus.MaxBody)
	case d.ResponseStatus != nil && (*d.ResponseStatus < 100 || *d.ResponseStatus > 999):
		return errors.New("delivery.response_status must be an HTTP status")
	case strings.ContainsRune(d.URL, 0):
		return errors.New("delivery.url may not hold NUL")
	case d.EventName != "" && !event.ValidSignalType(d.EventName):
		return errors.New("delivery.event_name must be 1 to 256 characters that a header can hold")
	}
	return d.readBody()
}

var kinds = []string{event.Signal, event.Transition, event.Approval}

// readBody fills in what the line left to its body: the kind, the payload and the event's name.
func (d *deliveryLine) readBody() error {
	d.payload = []byte("{}")
	if d.Body != "" {
		var members map[string]jsontext.Value
		if json.Unmarshal([]byte(d.Body), &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			return errors.New("delivery.body must be a string that holds the signed JSON object; leave it out if that is lost")
		}
		if i := slices.IndexFunc(kinds, func(kind string) bool { return members[kind] != nil }); i >= 0 {
			d.Kind, d.payload = kinds[i], members[kinds[i]]
			if fields, bad := event.ParseChorus(d.Kind, d.payload); bad == nil {
				d.EventName = cmp.Or(d.EventName, chorus.EventName(d.Kind, fields))
			}
		}
	}
	d.Kind = cmp.Or(d.Kind, event.Signal)
	if d.sendable() && d.EventName == "" {
		return errors.New("delivery.event_name is required, since the body does not tell what X-GitHub-Event was")
	}
	return nil
}

// sendable reports that the delivery has yet to arrive, and that its exact request is known.
func (d *deliveryLine) sendable() bool {
	return d.Status != "delivered" && d.Body != "" && d.Signature != ""
}

func checkID(field, id string) error {
	if !chorus.ValidID(id) {
		return fmt.Errorf("%s is required, and must be at most %d visible ASCII characters other than / ? # %%", field, event.MaxChorusName)
	}
	return nil
}

func checkCount(field string, n int) error {
	if n < 0 || n > maxCount {
		return fmt.Errorf("%s must be 0 to %d", field, maxCount)
	}
	return nil
}

// checkTime keeps to the years that an event's id can spell.
func checkTime(field string, t *time.Time) error {
	if t != nil && (t.UTC().Year() < 2000 || t.UTC().Year() >= 4000) {
		return fmt.Errorf("%s must lie between the years 2000 and 4000", field)
	}
	return nil
}
