package chab_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestConnectionEvent_RequiresCapabilityFromEitherSide(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.connectedKey()
	requireInvalid(t, h.Admin.Post("/v1/events", k.event(succeeded, object{"connection_id": "shop"})), "capability")

	connectionOnly := object{"connection_id": "shop"}
	for operationID, testCase := range map[string]struct {
		callback, event object
		expectedStatus  string
	}{
		"from_callback":     {connected, connectionOnly, "delivered"},
		"from_event":        {connectionOnly, connected, "delivered"},
		"neither":           {connectionOnly, connectionOnly, "blocked"},
		"event_connection":  {nil, connectionOnly, "blocked"},
		"callback_only":     {connectionOnly, nil, "blocked"},
		"event_not_granted": {connectionOnly, object{"capability": "orders.write"}, "blocked"},
	} {
		receiver := h.Receiver()
		k.register(operationID, receiver.URL, testCase.callback).OK()
		k.emit(succeeded, testCase.event, object{"operation_id": operationID})
		harness.WaitUntil(t, func() bool {
			return len(receiver.Requests()) > 0 || tm.callback(operationID).String("data.callback.error_code") == "connection_access_removed"
		}, operationID)
		require.Equal(t, testCase.expectedStatus == "delivered", len(receiver.Requests()) > 0, operationID)
	}

	persistent := k.endpoint()
	eventID := k.emit(succeeded, connectionOnly, object{"operation_id": "without_callback"})
	require.Equal(t, "connection_access_removed", tm.Attempt(eventID, "blocked").String("error_code"))
	require.Empty(t, persistent.Requests())

	// A persistent endpoint is checked against the callback's capability, by either way of emitting.
	inheriting := k.event(succeeded, connectionOnly, object{"operation_id": "from_callback", "idempotency_key": "rest"})
	firstID := h.Admin.Post("/v1/events", inheriting).OK().String("data.event.id")
	require.Equal(t, firstID, h.Admin.Post("/v1/events", inheriting).OK().String("data.event.id"))
	encoded, err := json.Marshal(merged(inheriting, object{"idempotency_key": "sql"}))
	require.NoError(t, err)
	_, err = h.DB.Exec(t.Context(), "SELECT hookwharf.emit($1::text)", string(encoded))
	require.NoError(t, err)
	persistent.Wait(2)
	tm.Patch(k.path, object{"connections": []object{{"id": "shop", "capabilities": []string{"orders.write"}}}}).OK()
	eventID = k.emit(succeeded, connectionOnly, object{"operation_id": "from_callback"})
	require.Equal(t, "connection_access_removed", tm.Attempt(eventID, "blocked").String("error_code"))
}

func TestWarnings_AcceptObjects(t *testing.T) {
	t.Parallel()
	k := newTeam(t, harness.Start(t), "123", "chab-pro").key()
	e := k.endpoint()
	const data = `{"operation":{"warnings":["text",{"code":"partial","message":"m","field":null,"severity":"warning"}]}}`
	k.emit(succeeded, object{"data": json.RawMessage(data)})
	require.JSONEq(t, data, string(open(t, e.Wait(1)[0]).Data))
}
