package chab_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

var forbidden = []struct{ eventType, data string }{
	{succeeded, `{"operation":{"id":"op_1","provider_task_id":"t1"}}`},
	{succeeded, `{"operation":{"id":"op_1"},"raw_response":{}}`},
	{succeeded, `{"operation":{"callback_secret":"s"}}`},
	{succeeded, `{"operation":{"diagnostic_reference":{"stack":"…"}}}`},
	{succeeded, `{"operation":{"warnings":[{"provider":"p"}]}}`},
	{succeeded, `{"operation":{"warnings":[{"code":{"provider":"p"}}]}}`},
	{succeeded, `{"operation":{"warnings":[{"code":"a","code":"b"}]}}`},
	{succeeded, `{"operation":{"warnings":[["a"]]}}`},
	{succeeded, `{"operation":{},"settlement":{"ledger":{"id":1}}}`},
	{succeeded, `{"operation":{"provider_task_id":"t1"},"operation":{}}`},
	{succeeded, `{"operation":{},"Operation":{"id":"t1"}}`},
	{"credit.low", `{"threshold":"low","crossed_at":"2026-08-16T12:00:00Z","balance":3}`},
	{"credit.low", `{"threshold":"3","crossed_at":"2026-08-16T12:00:00Z"}`},
	{"credit.purchased", `{"threshold":"low","crossed_at":"2026-08-16T12:00:00Z"}`},
}

func TestNoWayOfEmittingGetsAForbiddenFieldToAReceiver(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e := k.endpoint()
	k.register("op_1", e.URL).OK()
	emitter, ctx := hookwharfv1.NewEmitServiceClient(h.Conn), h.Context(h.AdminKey)

	for _, bad := range forbidden {
		event := k.event(bad.eventType, object{"operation_id": "op_1", "data": json.RawMessage(bad.data)})
		h.Admin.Post("/v1/events", event).Refused(http.StatusUnprocessableEntity, "validation_failed")
		h.Admin.Post("/v1/events/batch", object{"events": []object{k.event(succeeded), event}}).
			Refused(http.StatusUnprocessableEntity, "validation_failed")
		k.Post(e.path+"/test", object{"type": bad.eventType, "data": event["data"]}).
			Refused(http.StatusUnprocessableEntity, "validation_failed")

		request := &hookwharfv1.EmitRequest{TeamId: tm.id, Type: bad.eventType, OwnerKeyId: k.id, Data: []byte(bad.data)}
		_, err := emitter.Emit(ctx, request)
		require.Equal(t, codes.InvalidArgument, status.Code(err), bad.data)
		stream, err := emitter.EmitStream(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(request))
		_, err = stream.Recv()
		require.Equal(t, codes.InvalidArgument, status.Code(err), bad.data)

		text, err := json.Marshal(event)
		require.NoError(t, err)
		_, err = h.DB.Exec(t.Context(), "SELECT hookwharf.emit($1::text)", string(text))
		require.NoError(t, err)
	}
	settle(t, h)
	require.Len(t, tm.Get("/v1/events?status=rejected").OK().List("data"), len(forbidden))
	require.Zero(t, k.Post(replays, object{"endpoint_id": e.id, "created_after": h.Now(t).Add(-time.Hour)}).OK().Int("data.count"))
	require.Empty(t, e.Requests())
}

func TestWhatAPlanChangeLetsPastIsBlocked(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e := k.endpoint()
	k.register("op_1", e.URL).OK()
	tm.Put(tm.path, object{"plan": "open"}).OK()

	var events []string
	for _, bad := range forbidden[:len(forbidden)-1] {
		events = append(events, k.emit(bad.eventType, object{"operation_id": "op_1", "data": json.RawMessage(bad.data)}))
	}
	for _, event := range events {
		blocked := tm.Attempt(event, "blocked")
		require.Equal(t, "payload_not_allowed", blocked.String("error_code"))
		k.Post(deliveries+"/"+blocked.String("id")+"/replay", nil).RequireStatus(http.StatusAccepted)
	}
	settle(t, h)
	require.Equal(t, "payload_not_allowed", tm.callback("op_1").String("data.callback.error_code"))
	require.Empty(t, e.Requests())
}
