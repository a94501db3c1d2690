// Package event states what a well-formed event is. The service and the outbox helpers both check with it.
package event

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// Limits on an event. A profile may set lower ones. JSON may nest 10,000 levels deep.
const (
	// MaxData leaves room for the envelope in a body of 1 MiB.
	MaxData = 1<<20 - 512
	// MaxChorusEvent bounds a base event: the payload with its wrapper, such as {"signal":…}.
	MaxChorusEvent = 258048
	MaxTeamID      = 128
	// MaxText bounds the type, each tag and every other string, in bytes.
	MaxText        = 255
	MaxTags        = 5
	MaxBatchEvents = 1000
	MaxBatchBytes  = 4 << 20
)

// The kinds of Chorus event. Each is also the name of the field that holds it.
const (
	Signal     = "signal"
	Transition = "transition"
	Approval   = "approval"
)

// Context is the optional routing data of a team event.
type Context struct {
	OrderingKey  string `json:"ordering_key,omitzero"`
	RequestID    string `json:"request_id,omitzero"`
	OperationID  string `json:"operation_id,omitzero"`
	ProjectID    *int64 `json:"project_id,omitzero"`
	ConnectionID string `json:"connection_id,omitzero"`
	Capability   string `json:"capability,omitzero"`
	OwnerKeyID   string `json:"owner_key_id,omitzero"`
}

// ContextOf picks the routing data out of an event.
func ContextOf(e *hookwharfv1.EmitRequest) Context {
	return Context{
		OrderingKey: e.GetOrderingKey(), RequestID: e.GetRequestId(), OperationID: e.GetOperationId(),
		ProjectID: e.ProjectId, ConnectionID: e.GetConnectionId(), Capability: e.GetCapability(),
		OwnerKeyID: e.GetOwnerKeyId(),
	}
}

// FieldError says what is wrong with one field of an event.
type FieldError struct {
	Field    string
	Problem  string // follows the field's name in a sentence
	TooLarge bool
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

// Invalid makes a FieldError.
func Invalid(field, format string, args ...any) *FieldError {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Oversized makes the FieldError for a payload past its limit.
func Oversized(field string, size, limit int) *FieldError {
	return &FieldError{Field: field, Problem: fmt.Sprintf("is %d bytes; the limit is %d", size, limit), TooLarge: true}
}

// Payload returns the field that holds the event's payload ("data", or a Chorus kind) and its bytes.
func Payload(e *hookwharfv1.EmitRequest) (field string, payload []byte) {
	switch {
	case len(e.GetSignal()) > 0:
		return Signal, e.GetSignal()
	case len(e.GetTransition()) > 0:
		return Transition, e.GetTransition()
	case len(e.GetApproval()) > 0:
		return Approval, e.GetApproval()
	}
	return "data", e.GetData()
}

// Validate checks all that can be known without the database. It returns nil for a well-formed event.
func Validate(e *hookwharfv1.EmitRequest) *FieldError {
	if bad := CheckText("idempotency_key", e.GetIdempotencyKey()); bad != nil {
		return bad
	}
	field, payload := Payload(e)
	if field == "data" {
		return validateTeamEvent(e)
	}
	others := len(e.GetData()) + len(e.GetSignal()) + len(e.GetTransition()) + len(e.GetApproval()) - len(payload)
	if others > 0 || e.GetTeamId() != "" || e.GetType() != "" || len(e.GetTags()) > 0 || ContextOf(e) != (Context{}) {
		return Invalid(field, "may come with no other field than idempotency_key")
	}
	if bad := checkJSON(field, payload, MaxChorusEvent-len(`{"":}`)-len(field)); bad != nil {
		return bad
	}
	_, bad := ParseChorus(field, payload)
	return bad
}

func validateTeamEvent(e *hookwharfv1.EmitRequest) *FieldError {
	if !ValidTeamID(e.GetTeamId()) {
		return Invalid("team_id", "must be 1 to %d of A-Z a-z 0-9 _ . : - and not begin with _", MaxTeamID)
	}
	if !ValidType(e.GetType()) {
		return Invalid("type", TypeRule)
	}
	if len(e.GetTags()) > MaxTags {
		return Invalid("tags", "may hold at most %d tags", MaxTags)
	}
	for _, tag := range e.GetTags() {
		if tag == "" {
			return Invalid("tags", "may not hold an empty tag")
		}
		if bad := CheckText("tags", tag); bad != nil {
			return bad
		}
	}
	for _, text := range [...][2]string{
		{"ordering_key", e.GetOrderingKey()},
		{"request_id", e.GetRequestId()},
		{"operation_id", e.GetOperationId()},
		{"connection_id", e.GetConnectionId()},
		{"capability", e.GetCapability()},
		{"owner_key_id", e.GetOwnerKeyId()},
	} {
		if bad := CheckText(text[0], text[1]); bad != nil {
			return bad
		}
	}
	return checkJSON("data", e.GetData(), MaxData)
}

// checkJSON reports why a payload is not one UTF-8 JSON value of at most limit bytes.
func checkJSON(field string, payload []byte, limit int) *FieldError {
	switch {
	case len(payload) == 0:
		return Invalid(field, "is required")
	case len(payload) > limit:
		return Oversized(field, len(payload), limit)
	case !ValidJSON(payload):
		return Invalid(field, "must be one JSON value in UTF-8, nested at most 10000 deep")
	}
	return nil
}

// ValidJSON reports whether payload is one JSON value in UTF-8. Repeated names and the escape of a lone surrogate are
// JSON, and pass.
func ValidJSON(payload []byte) bool {
	return utf8.Valid(payload) &&
		jsontext.Value(payload).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// CheckText holds a string of an event, such as its operation id, to MaxText bytes of one line.
func CheckText(field, text string) *FieldError {
	if len(text) > MaxText {
		return Invalid(field, "may be at most %d bytes", MaxText)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return Invalid(field, "must be UTF-8 text without control characters")
	}
	return nil
}

// ValidTeamID reports whether a caller may use id for a team. A leading underscore is reserved.
func ValidTeamID(id string) bool {
	return id != "" && len(id) <= MaxTeamID && id[0] != '_' &&
		!strings.ContainsFunc(id, func(r rune) bool { return r != ':' && !isNameRune(r) })
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-' || r == '.'
}
