package chab

import (
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookwharf/hookwharf/pkg/event"
)

// operationData and creditData are the allowlists: a name that is not a field here cannot reach a receiver.
type operationData struct {
	Operation *struct {
		ID                  text      `json:"id"`
		Status              text      `json:"status"`
		OperationKey        text      `json:"operation_key"`
		Family              text      `json:"family"`
		ResultAvailable     bool      `json:"result_available"`
		ResultURL           text      `json:"result_url"`
		PublicErrorCode     text      `json:"public_error_code"`
		Warnings            []warning `json:"warnings"`
		DiagnosticReference text      `json:"diagnostic_reference"`
	} `json:"operation"`
	Settlement map[string]scalar `json:"settlement"`
}

type creditData struct {
	Threshold string `json:"threshold"`
	CrossedAt string `json:"crossed_at"`
}

var (
	errNotText    = errors.New("must be a string")
	errNotWarning = errors.New("must be a string, or an object of code, message, field and severity")
	errNotScalar  = errors.New("must be a string, number, boolean or null: settlement is a flat object")
)

// text is a string or null that is checked and not kept.
type text struct{}

func (*text) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	if err == nil && value.Kind() != '"' && value.Kind() != 'n' {
		return errNotText
	}
	return err
}

// warning is a string, or the object of Chab's OpenAPI description. It is checked and not kept.
type warning struct{}

func (*warning) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '{' {
		return json.UnmarshalDecode(in, new(struct {
			Code     text `json:"code"`
			Message  text `json:"message"`
			Field    text `json:"field"`
			Severity text `json:"severity"`
		}))
	}
	err := new(text).UnmarshalJSONFrom(in)
	if errors.Is(err, errNotText) {
		return errNotWarning
	}
	return err
}

// scalar is any value that holds no other.
type scalar struct{}

func (*scalar) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	if err == nil && (value.Kind() == '{' || value.Kind() == '[') {
		return errNotScalar
	}
	return err
}

// Names are matched exactly and may not repeat. The escape of a lone surrogate is JSON, as it is for every profile.
var strict = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true))

func checkOperation(payload []byte) *event.FieldError {
	var data operationData
	if err := json.Unmarshal(payload, &data, strict); err != nil {
		return refusal(err)
	}
	if data.Operation == nil {
		return event.Invalid("data.operation", "is required on a Chab plan, and must be an object")
	}
	return nil
}

func checkCredit(payload []byte) *event.FieldError {
	var data creditData
	if err := json.Unmarshal(payload, &data, strict); err != nil {
		return refusal(err)
	}
	if data.Threshold != "low" && data.Threshold != "exhausted" {
		return event.Invalid("data.threshold", "must be low or exhausted")
	}
	if _, err := time.Parse(time.RFC3339, data.CrossedAt); err != nil {
		return event.Invalid("data.crossed_at", "must be an RFC 3339 time")
	}
	return nil
}

// refusal names the field that the decoder stopped at, and never quotes a value.
func refusal(err error) *event.FieldError {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		return event.Invalid(fieldAt(bad.JSONPointer), "is given twice")
	}
	bad, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return event.Invalid("data", "must be one JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return event.Invalid(fieldAt(bad.JSONPointer), "is not an allowed field on a Chab plan")
	case errors.Is(err, errNotText), errors.Is(err, errNotWarning), errors.Is(err, errNotScalar):
		return event.Invalid(fieldAt(bad.JSONPointer), "%v", bad.Err)
	}
	return event.Invalid(fieldAt(bad.JSONPointer), "has the wrong JSON type for a Chab plan")
}

func fieldAt(pointer jsontext.Pointer) string {
	const longestName = 64
	field := "data"
	for name := range pointer.Tokens() {
		quoted := strconv.Quote(name[:min(len(name), longestName)])
		field += "." + quoted[1:len(quoted)-1]
	}
	return field
}
