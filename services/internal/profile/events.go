package profile

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// ToEvent returns the event that a valid request is stored as, and the prefix of its public id.
func (s Set) ToEvent(request *hookwharfv1.EmitRequest) (e delivery.Event, idPrefix string) {
	field, payload := event.Payload(request)
	if request.GetTeamId() == "" {
		for _, p := range s {
			if capabilities := p.Capabilities(); slices.Contains(capabilities.PayloadFields, field) {
				return delivery.Event{Team: capabilities.ReservedTeam, Type: field, Payload: payload}, cmp.Or(capabilities.EventPrefix, ids.EventPrefix)
			}
		}
	}
	return delivery.Event{Context: event.ContextOf(request), Team: request.GetTeamId(), Type: request.GetType(), Payload: payload}, ids.EventPrefix
}

// ValidateStored checks an event that was stored without validation, as the API would have. profileName is that of its
// team's plan; a deleted team has none.
func (s Set) ValidateStored(e *delivery.Event, idempotencyKey string, tags []string, profileName string) *event.FieldError {
	request := &hookwharfv1.EmitRequest{
		TeamId: e.Team, Type: e.Type, Data: e.Payload, IdempotencyKey: idempotencyKey, Tags: tags, OrderingKey: e.OrderingKey,
		RequestId: e.RequestID, OperationId: e.OperationID, ProjectId: e.ProjectID, ConnectionId: e.ConnectionID,
		Capability: e.Capability, OwnerKeyId: e.OwnerKeyID,
	}
	p := s[profileName]
	if p != nil && slices.Contains(p.Capabilities().PayloadFields, e.Type) {
		request = &hookwharfv1.EmitRequest{IdempotencyKey: idempotencyKey}
		message := request.ProtoReflect()
		message.Set(message.Descriptor().Fields().ByName(protoreflect.Name(e.Type)), protoreflect.ValueOfBytes(e.Payload))
	}
	if bad := event.Validate(request); bad != nil || p == nil {
		return bad
	}
	return p.ValidateEvent(e)
}
