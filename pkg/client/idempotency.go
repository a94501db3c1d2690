package client

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// repeatableVerbs begin the calls that read, or that set a state and so can be repeated as they are.
var repeatableVerbs = []string{"Get", "List", "Explain", "Put", "Update", "Erase"}

// makeRepeatable gives a call the idempotency key that all its attempts will share, unless the caller gave one. It
// reports whether the call may be sent again when its fate is unknown. The caller's request is not changed.
func makeRepeatable(method string, request any, headers metadata.MD) (any, bool) {
	if len(headers[keyHeader]) > 0 {
		// The service honours the header, or refuses it. A generated key in the request would take precedence over it.
		return request, true
	}
	switch request := request.(type) {
	case *hookwharfv1.EmitRequest, *hookwharfv1.CreateWebhookRequest, *hookwharfv1.RotateWebhookSecretRequest:
		return keyed(request.(proto.Message), newKey()), true
	case *hookwharfv1.EmitBatchRequest:
		batch, stem := &hookwharfv1.EmitBatchRequest{Events: slices.Clone(request.GetEvents())}, newKey()
		for i, event := range batch.GetEvents() {
			batch.Events[i] = keyed(event, fmt.Sprintf("%s-%03d", stem, i)).(*hookwharfv1.EmitRequest)
		}
		return batch, true
	}
	service, call := split(method)
	if service == "EndpointService" || service == "ReplayService" || service == "CallbackService" || call == "CreateCancellation" {
		headers.Set(keyHeader, newKey())
		return request, true
	}
	return request, slices.ContainsFunc(repeatableVerbs, func(verb string) bool { return strings.HasPrefix(call, verb) })
}

// newKey begins with the time, so that the service's index of keys grows at one end.
func newKey() string { return fmt.Sprintf("%x-%s", time.Now().UnixMilli(), rand.Text()) }

// keyed returns the request if it has an idempotency_key, and otherwise a shallow copy with this one.
func keyed(request proto.Message, key string) proto.Message {
	original := request.ProtoReflect()
	field := original.Descriptor().Fields().ByName("idempotency_key")
	if original.Has(field) {
		return request
	}
	copied := original.New()
	for other, value := range original.Range {
		copied.Set(other, value)
	}
	copied.Set(field, protoreflect.ValueOfString(key))
	return copied.Interface()
}

// derivedKey is the key for the step of a keyed command that starts at a cursor.
func derivedKey(key, cursor string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key+"\n"+cursor)))
}
