package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/test/harness"
)

const payload = `{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b","a":"\ud800"}`

// rawReceiver makes the team acme with an endpoint that is sent each event's data alone.
func rawReceiver(h *harness.Harness) *harness.Receiver {
	receiver := h.Receiver()
	h.Team("acme", "open").Post("/v1/webhooks/endpoints", object{"url": receiver.URL, "body": "raw"}).OK()
	return receiver
}

func TestEveryClientEmitsThePayloadAsItIs(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	receiver, sdk := rawReceiver(h), newSDK(t, h, h.AdminKey)
	line := `{"team_id":"acme","type":"a.b","data":` + payload + `}`

	h.Admin.Post("/v1/events", line).RequireStatus(202)
	h.Admin.Post("/v1/events/batch", `{"events":[`+line+`]}`).RequireStatus(202)
	_, err := sdk.Emit(t.Context(), &hookwharfv1.EmitRequest{TeamId: "acme", Type: "a.b", Data: []byte(payload)})
	require.NoError(t, err)
	output(t, h.Command("emit", "a.b", payload, "--team", "acme"))
	piped := h.Command("emit", "--file", "-")
	piped.Stdin = strings.NewReader("\uFEFF" + line + "\r\n\r\n")
	output(t, piped)

	for _, request := range receiver.Wait(5) {
		require.Equal(t, payload, string(request.Body)) // the bytes, not the value
	}
	count := 0
	request := &hookwharfv1.ListEventsRequest{Limit: 2}
	for event, err := range client.All(t.Context(), sdk.Events.ListEvents, request, (*hookwharfv1.ListEventsResponse).GetEvents) {
		require.NoError(t, err)
		require.Contains(t, string(h.Admin.Get("/v1/events/"+event.GetId()).OK().Body), payload)
		count++
	}
	require.Equal(t, 5, count)
}

// This is what grpcurl does: it knows only what the server tells it.
func TestAClientCanEmitByReflectionAlone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	receiver, conn := rawReceiver(h), h.Process(harness.Materializer).Dial()
	stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionv1.ServerReflectionRequest{
		MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "hookwharf.v1.EmitService"},
	}))
	answer, err := stream.Recv()
	require.NoError(t, err)
	var described descriptorpb.FileDescriptorProto
	require.NoError(t, proto.Unmarshal(answer.GetFileDescriptorResponse().GetFileDescriptorProto()[0], &described))
	file, err := protodesc.NewFile(&described, nil)
	require.NoError(t, err)

	method := file.Services().ByName("EmitService").Methods().ByName("Emit")
	request, response := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	require.NoError(t, protojson.Unmarshal([]byte(`{"team_id":"acme","type":"a.b","data":"eyJ0b3RhbCI6NDJ9"}`), request))
	require.NoError(t, conn.Invoke(h.Context(h.AdminKey), "/hookwharf.v1.EmitService/Emit", request, response))
	arrived := receiver.Wait(1)[0]
	require.JSONEq(t, `{"total":42}`, string(arrived.Body))
	require.Contains(t, protojson.Format(response), arrived.Header.Get("Webhook-Id"))
}

func TestAKeyedFileCanBeEmittedTwice(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	var lines strings.Builder
	for i := range 2100 {
		fmt.Fprintf(&lines, `{"type":"a.b","data":%d,"idempotency_key":"k%[1]d"}`+"\n", i)
	}
	path := filepath.Join(t.TempDir(), "events.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	for _, known := range []int{0, 2100} {
		require.Equal(t, fmt.Sprintf("Emitted 2100 events; %d already known by idempotency key.\n", known),
			string(output(t, h.Command("emit", "--file", path, "--team", "acme"))))
	}

	require.NoError(t, os.WriteFile(path, []byte("\n"+`{"type":"a.b","data":"other","idempotency_key":"k7"}`), 0o600))
	conflicting := h.Command("emit", "--file", path, "--team", "acme")
	message, _ := conflicting.CombinedOutput()
	require.Regexp(t, `line 2: .*idempotency_key_conflict`, string(message))
	require.Equal(t, 5, conflicting.ProcessState.ExitCode())
}
