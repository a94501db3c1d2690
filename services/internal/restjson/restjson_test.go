package restjson_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

var payloads = []string{
	`{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b"}`,
	"{\r\n\t\"a\" : [ 1E+2 , -0.0 ]\n}",
	`{"a":1,"a":2}`, `"\ud800"`, `"\u00e9é\/"`, `null`, `0`, `[]`,
}

func refusalOf(t *testing.T, err error) *apierror.Error {
	t.Helper()
	var refusal *apierror.Error
	require.ErrorAs(t, err, &refusal)
	return refusal
}

func TestPayloadsPassByteForByte(t *testing.T) {
	t.Parallel()
	for _, payload := range payloads {
		var request hookwharfv1.EmitRequest
		require.NoError(t, restjson.Unmarshal([]byte("\uFEFF {\"data\" :  "+payload+" , \"type\":\"a\"}\r\n"), &request))
		require.Equal(t, payload, string(request.GetData()))

		encoded, err := restjson.Marshal(&hookwharfv1.Event{Data: request.GetData()})
		require.NoError(t, err)
		require.Contains(t, string(encoded), `"data":`+payload+"}")
	}
}

func TestNullIsAPayloadOnlyInData(t *testing.T) {
	t.Parallel()
	var request hookwharfv1.EmitRequest
	require.NoError(t, restjson.Unmarshal([]byte(`{"data":null,"signal":null,"tags":null,"project_id":null,"type":null}`), &request))
	require.True(t, proto.Equal(&hookwharfv1.EmitRequest{Data: []byte("null")}, &request))
}

func TestBadFieldsAreRefusedByPath(t *testing.T) {
	t.Parallel()
	batch := func() proto.Message { return &hookwharfv1.EmitBatchRequest{} }
	endpoint := func() proto.Message { return &hookwharfv1.UpdateEndpointRequest{} }
	for _, c := range []struct {
		into        func() proto.Message
		input, want string
	}{
		{endpoint, `{"filtres":{}}`, "filtres is not a known field"},
		{endpoint, `{"eventTypes":[]}`, "eventTypes is not a known field"},
		{endpoint, `{"update_mask":"url"}`, "update_mask is not a known field"},
		{endpoint, `{"filters":{"project":[1]}}`, "filters.project is not a known field"},
		{endpoint, `{"a\u001b\u0000":1}`, `"a\x1b\x00" is not a known field`},
		{endpoint, `{"url":null,"\u0075rl":"b"}`, "url is given twice"},
		{endpoint, `{"headers":{"A":"1","A":"2"}}`, "headers.A is given twice"},
		{endpoint, `{"url":"\ud800"}`, "url must be Unicode text"},
		{endpoint, `{"url":7}`, "url must be a string of Unicode text"},
		{endpoint, `{"enabled":"true"}`, "enabled must be true or false"},
		{endpoint, `{"rate_limit":1e999}`, "rate_limit must be a number"},
		{endpoint, `{"max_concurrency":2147483648}`, "max_concurrency must be a whole number that fits 32 bits"},
		{endpoint, `{"retry_schedule":[1,2.5]}`, "retry_schedule[1] must be a whole number that fits 64 bits"},
		{endpoint, `{"event_types":{"values":[]}}`, "event_types must be an array"},
		{endpoint, `{"filters":[]}`, "filters must be an object"},
		{batch, `{"events":[{},{"tags":["a",null]}]}`, "events[1].tags[1] must be a string of Unicode text"},
		{batch, `{"events":[{},null]}`, "events[1] may not be null"},
		{batch, `{"events":[` + strings.Repeat("{},", 10_000) + `{}]}`, "events may hold at most 10000 values"},
	} {
		refusal := refusalOf(t, restjson.Unmarshal([]byte(c.input), c.into()))
		require.Equal(t, c.want, refusal.Message)
		require.Equal(t, apierror.ReasonValidation, refusal.Reason)
	}
}

func TestBrokenJSONIsMalformedWhereverItBreaks(t *testing.T) {
	t.Parallel()
	for _, input := range []string{
		`{`, `{"type":"a",}`, `{"data":{"a":}}`, `{"unknown":1,`, `{"type":7} x`, `{} {}`, `[]`, `null`, `"a"`, `type=a`,
		"{\"data\":\"\xff\"}", `{"data":` + strings.Repeat("[", 20_000),
	} {
		refusal := refusalOf(t, restjson.Unmarshal([]byte(input), &hookwharfv1.EmitRequest{}))
		require.Equal(t, restjson.ReasonMalformed, refusal.Reason, "%.40s", input)
	}
}

func TestTheMaskIsWhatTheBodyNames(t *testing.T) {
	t.Parallel()
	var request hookwharfv1.UpdateEndpointRequest
	require.NoError(t, restjson.Unmarshal(
		[]byte(`{"metadata":null,"event_types":[],"filters":{"projects":[9007199254740993]},"principal":null,"paused":false}`), &request))
	require.Equal(t, []string{"metadata", "event_types", "filters", "filters.projects", "principal", "paused"}, request.GetUpdateMask().GetPaths())
	require.Empty(t, request.GetMetadata())
	require.NotNil(t, request.GetEventTypes(), "an empty list is not an absent one")
	require.Nil(t, request.GetPrincipal())
	require.Equal(t, []int64{9007199254740993}, request.GetFilters().GetProjects())

	var blank hookwharfv1.UpdateEndpointRequest
	require.NoError(t, restjson.Unmarshal([]byte(" \n"), &blank))
	require.NotNil(t, blank.GetUpdateMask())
	require.Empty(t, blank.GetUpdateMask().GetPaths())
}

func TestEnvelopes(t *testing.T) {
	t.Parallel()
	for want, response := range map[string]proto.Message{
		`{"data":[{"id":9007199254740993,"actor":"<\"a\">","team_id":null,"action":"","target":"","fields":[],"created_at":"2026-07-14T08:00:00.5Z"}],` +
			`"meta":{"request_id":"r","next_cursor":null,"has_more":false,"limit":50,"prev_cursor":null}}`: &hookwharfv1.ListAuditResponse{
			Entries: []*hookwharfv1.AuditEntry{{
				Id: 9007199254740993, Actor: `<"a">`, CreatedAt: timestamppb.New(time.Date(2026, 7, 14, 8, 0, 0, 5e8, time.UTC)),
			}},
			Page: &hookwharfv1.Page{Limit: 50},
		},
		`{"data":{"webhook_dead_letters":0},"meta":{"request_id":"r"}}`: &hookwharfv1.Briefing{},
		`{"data":{"webhook_dead_letters":0,"recent_dead_letters":[]},"meta":{"request_id":"r"}}`: &hookwharfv1.Briefing{
			RecentDeadLetters: &hookwharfv1.WebhookDeliveryList{},
		},
	} {
		got, err := restjson.Envelope(response, "r")
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestBytesThatAreNotJSONNeverReachAResponse(t *testing.T) {
	t.Parallel()
	_, err := restjson.Marshal(&hookwharfv1.Event{Data: []byte(`1,"status":"forged"`)})
	require.ErrorContains(t, err, "Event.data does not hold JSON")
}

func TestSetText(t *testing.T) {
	t.Parallel()
	var request hookwharfv1.ListDeliveriesRequest
	require.NoError(t, restjson.SetText(&request, "limit", "7"))
	require.NoError(t, restjson.SetText(&request, "latest", "true"))
	require.NoError(t, restjson.SetText(&request, "created_after", "1970-01-01T01:00:05+01:00"))
	require.True(t, proto.Equal(&hookwharfv1.ListDeliveriesRequest{Limit: 7, Latest: true, CreatedAfter: &timestamppb.Timestamp{Seconds: 5}}, &request))

	require.EqualError(t, restjson.SetText(&request, "limt", "7"), "limt is not a known parameter")
	require.EqualError(t, restjson.SetText(&request, "status", "a", "b"), "status is given twice")
	require.EqualError(t, restjson.SetText(&request, "status", "\xff"), "status must be a string of Unicode text")
	require.ErrorContains(t, restjson.SetText(&request, "created_after", "yesterday"), "created_after must be an RFC 3339 time")
}

func TestEveryRouteUsesOnlyTypesThatHaveAJSONForm(t *testing.T) {
	t.Parallel()
	kinds := []protoreflect.Kind{
		protoreflect.StringKind, protoreflect.BytesKind, protoreflect.BoolKind, protoreflect.Int32Kind, protoreflect.Int64Kind,
		protoreflect.DoubleKind, protoreflect.MessageKind,
	}
	var check func(protoreflect.MessageDescriptor)
	check = func(message protoreflect.MessageDescriptor) {
		for _, field := range restjson.Fields(message) {
			require.Contains(t, kinds, field.Kind(), field.FullName())
			require.True(t, field.ContainingOneof() == nil || field.ContainingOneof().IsSynthetic(), field.FullName())
			require.True(t, !field.IsMap() || field.MapKey().Kind() == protoreflect.StringKind, field.FullName())
			if inner := field.Message(); inner != nil && inner.FullName() != "google.protobuf.Timestamp" {
				require.Equal(t, message.ParentFile().Package(), inner.ParentFile().Package(), field.FullName())
				check(inner)
			}
		}
	}
	for _, route := range apidoc.Routes() {
		check(route.Call.Input())
		check(route.Call.Output())
		if list, _ := restjson.Paged(route.Call.Output()); list != nil {
			require.Equal(t, 2, route.Call.Output().Fields().Len(), "the envelope of %s has room for a list and a page alone", route.Path)
		}
	}
}

// Any input is refused with a fault, or else survives the way out and back in.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"events":[{"team_id":"a","data":{"a" :1.0},"tags":["x"],"project_id":-1}]}`))
	f.Add([]byte(`{"url":"\u00e9","filters":{"projects":[1]},"headers":{"a":"b"},"rate_limit":0.5,"event_types":[],"metadata":{}}`))
	f.Add([]byte(`{"expires_at":"2026-07-14T08:00:00.1+02:00","connections":[{"id":"c"}],"projects":null}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, message := range []proto.Message{&hookwharfv1.EmitBatchRequest{}, &hookwharfv1.CreateEndpointRequest{}, &hookwharfv1.UpdateTeamKeyRequest{}} {
			if err := restjson.Unmarshal(input, message); err != nil {
				require.NotEmpty(t, refusalOf(t, err).Message)
				continue
			}
			_, err := proto.Marshal(message)
			require.NoError(t, err)
			first, err := restjson.Marshal(message)
			require.NoError(t, err)
			require.True(t, event.ValidJSON(first))
			again := message.ProtoReflect().New().Interface()
			require.NoError(t, restjson.Unmarshal(first, again))
			second, err := restjson.Marshal(again)
			require.NoError(t, err)
			require.Equal(t, string(first), string(second))
		}
	})
}

// Whatever the service takes for a payload, REST hands it unchanged.
func FuzzPayload(f *testing.F) {
	for _, payload := range payloads {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload string) {
		body := []byte(`{"data":` + payload + `}`)
		var request hookwharfv1.EmitRequest
		err := restjson.Unmarshal(body, &request)
		switch {
		case !event.ValidJSON(body):
			require.Equal(t, restjson.ReasonMalformed, refusalOf(t, err).Reason)
		case event.ValidJSON([]byte(payload)):
			require.NoError(t, err)
			require.Equal(t, jsontext.Value(strings.Trim(payload, " \t\r\n")), jsontext.Value(request.GetData()))
		}
	})
}
