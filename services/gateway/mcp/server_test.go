package mcp

import (
	"context"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// upstream answers with a response that has been over the wire, and records the call.
type upstream struct {
	grpc.ClientConnInterface

	response, request proto.Message
	headers           metadata.MD
}

func (u *upstream) Invoke(ctx context.Context, _ string, request, response any, _ ...grpc.CallOption) error {
	u.request = request.(proto.Message)
	u.headers, _ = metadata.FromOutgoingContext(ctx)
	wire, err := proto.Marshal(u.response)
	if err != nil {
		return err
	}
	return proto.Unmarshal(wire, response.(proto.Message))
}

func (u *upstream) call(t *testing.T, name, arguments string) (result *sdk.CallToolResult, text string) {
	t.Helper()
	near, far := sdk.NewInMemoryTransports()
	_, err := NewServer(u, "").Connect(t.Context(), far, nil)
	require.NoError(t, err)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	require.NoError(t, err)
	defer session.Close()
	result, err = session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: rawJSON(arguments)})
	require.NoError(t, err)
	return result, result.Content[0].(*sdk.TextContent).Text
}

func TestAStorageOnlyFieldWithholdsTheWholeResult(t *testing.T) {
	t.Parallel()
	leak := func(m proto.Message) {
		m.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "whsec_leaked"))
	}
	type list = hookwharfv1.ListWebhookDeliveriesResponse
	for name, spoil := range map[string]func(*list){
		"nothing":    nil,
		"response":   func(l *list) { leak(l) },
		"later row":  func(l *list) { leak(l.GetDeliveries()[1]) },
		"summary":    func(l *list) { leak(l.GetDeliveries()[1].GetPayloadSummary()) },
		"time":       func(l *list) { leak(l.GetDeliveries()[0].GetCreatedAt()) },
		"unredacted": func(l *list) { l.Deliveries[1].PayloadSummary.ContentRedacted = false },
	} {
		response := &list{Deliveries: []*hookwharfv1.WebhookDelivery{
			{Id: "first", CreatedAt: timestamppb.Now()}, {PayloadSummary: &hookwharfv1.WebhookPayloadSummary{ContentRedacted: true}},
		}}
		if spoil != nil {
			spoil(response)
		}
		result, text := (&upstream{response: response}).call(t, "chorus_webhook_deliveries", `{"id":"w"}`)
		if spoil == nil {
			require.False(t, result.IsError, text)
			require.Contains(t, text, "first")
			continue
		}
		require.True(t, result.IsError, name)
		require.Nil(t, result.StructuredContent)
		require.Contains(t, text, "response_withheld")
		require.NotRegexp(t, "first|leaked", text)
	}
}

func TestADeclaredFieldOutsideTheAllowlistIsRefused(t *testing.T) {
	t.Parallel()
	require.EqualError(t, checkAllowlist((&hookwharfv1.WebhookWithSecret{Secret: "s"}).ProtoReflect()), "WebhookWithSecret holds secret")
}

func TestTheAllowlistIsExactlyWhatDiagnosticToolsDeclare(t *testing.T) {
	t.Parallel()
	var check func(protoreflect.MessageDescriptor)
	check = func(message protoreflect.MessageDescriptor) {
		var names []string
		for _, field := range restjson.Fields(message) {
			names = append(names, string(field.Name()))
			if field.Message() != nil {
				check(field.Message())
			}
		}
		require.ElementsMatch(t, allowlist[message.Name()], names, message.Name())
	}
	for _, tool := range tools {
		if tool.is(diagnostic) {
			check(apidoc.Lookup(tool.method).Output())
		}
	}
}

func TestTeamAndKeyTravelAsHeaders(t *testing.T) {
	t.Parallel()
	u := upstream{response: &hookwharfv1.EndpointResponse{}}
	result, text := u.call(t, "endpoint_update", `{"id":"e","team":"acme","idempotency_key":"change-1","rate_limit":null}`)
	require.False(t, result.IsError, text)
	require.Equal(t, metadata.Pairs("hookwharf-team", "acme", "idempotency-key", "change-1"), u.headers)
	require.Equal(t, []string{"rate_limit"}, u.request.(*hookwharfv1.UpdateEndpointRequest).GetUpdateMask().GetPaths())
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"chorus_webhook_create", `{"url":"https://a.example"}`, "idempotency_key is required"},
		{"chorus_webhook_update", `{"id":"w","filtres":{}}`, "filtres is not a known field"},
		{"chorus_webhook_outbox", `{"team":"acme"}`, "team is not a known field"},
		{"endpoint_list", `{"team":7}`, "team must be a string"},
	} {
		var u upstream
		result, text := u.call(t, c[0], c[1])
		require.True(t, result.IsError)
		require.Contains(t, text, c[2])
		require.Nil(t, u.request)
	}
}
