package mcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// allowlist is all that a diagnostic result may hold. It repeats the .proto files on purpose: a field added there, or
// sent by a newer or faulty service, reaches no model until it is added here too.
var allowlist = map[protoreflect.Name][]string{
	"Timestamp": {"seconds", "nanos"},
	"Page":      {"next_cursor", "has_more", "limit", "prev_cursor"},

	"ListWebhookOutboxResponse":           {"events", "page"},
	"ListWebhookDeliveriesResponse":       {"deliveries", "page"},
	"ListWebhookDeliveryAttemptsResponse": {"attempts", "page"},
	"WebhookOutboxEvent":                  strings.Fields(`id kind aggregate_id status error_code created_at`),
	"WebhookPayloadSummary":               strings.Fields(`event_id aggregate_id signal_type retryable content_redacted`),
	"WebhookDelivery": strings.Fields(`id event_id webhook_id status attempts secret_version response_status error_code
		created_at updated_at next_attempt_at delivered_at payload_summary`),
	"WebhookAttemptTransition": strings.Fields(`delivery_id attempt lease_generation from_status to_status replay
		response_status error_code duration_ms next_attempt_at created_at`),

	"ListDeliveriesResponse": {"deliveries", "page"},
	"DeliveryResponse":       {"delivery"},
	"Delivery": strings.Fields(`id endpoint_id event_id event_type status attempt replay response_status response_preview
		error_code error_detail duration_ms next_attempt_at created_at series_id attempted_at finished_at test`),
}

// checkAllowlist refuses a result that holds anything outside the allowlist, at any depth. The error repeats no value.
func checkAllowlist(message protoreflect.Message) error {
	name := message.Descriptor().Name()
	if len(message.GetUnknown()) > 0 {
		return fmt.Errorf("%s holds an unknown field", name)
	}
	if summary, ok := message.Interface().(*hookwharfv1.WebhookPayloadSummary); ok && !summary.GetContentRedacted() {
		return errors.New("payload_summary is not marked content_redacted")
	}
	for field, value := range message.Range {
		var err error
		switch {
		case !slices.Contains(allowlist[name], string(field.Name())):
			err = fmt.Errorf("%s holds %s", name, field.Name())
		case field.Message() == nil:
		case field.IsList():
			for i := 0; i < value.List().Len() && err == nil; i++ {
				err = checkAllowlist(value.List().Get(i).Message())
			}
		default:
			err = checkAllowlist(value.Message())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
