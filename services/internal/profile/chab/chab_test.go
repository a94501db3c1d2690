package chab_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/chab"
)

func attempt(eventType, data string) *profile.Attempt {
	return &profile.Attempt{
		Number: 1, Now: time.Unix(1782561601, 0),
		Event:    &delivery.Event{Team: "123", Type: eventType, Payload: []byte(data), CreatedAt: time.Unix(1782561600, 5)},
		Revision: &delivery.Revision{Principal: delivery.Principal{Type: delivery.PrincipalTeam}},
		Secrets:  []delivery.Secret{{Version: 1, Value: "one"}}, SecretVersion: 1,
	}
}

func TestExamplesAreAdmitted(t *testing.T) {
	t.Parallel()
	for _, eventType := range chab.EventTypes {
		require.Nil(t, chab.New().ValidateEvent(&delivery.Event{Type: eventType, Payload: chab.Example(eventType)}), eventType)
	}
	require.Nil(t, chab.Example("invoice.paid"))
}

func TestAllowlistNamesTheFieldAndBlocksTheAttempt(t *testing.T) {
	t.Parallel()
	const operation, credit = chab.OperationFailed, chab.CreditLow
	for _, c := range []struct{ eventType, data, want string }{
		{"invoice.paid", `{}`, "type must be one of"},
		{operation, `null`, "data.operation is required"},
		{operation, `[]`, "data has the wrong JSON type"},
		{operation, `{"operation":{},"raw":1}`, "data.raw is not an allowed"},
		{operation, `{"operation":{"provider_task_id":"t"}}`, "data.operation.provider_task_id is not an allowed"},
		{operation, `{"operation":{"ID":"t"}}`, "data.operation.ID is not an allowed"},
		{operation, `{"operation":{"\u0000":1}}`, `data.operation.\x00 is not an allowed`},
		{operation, `{"operation":{"id":"a","\u0069d":"b"}}`, "data.operation.id is given twice"},
		{operation, `{"operation":{},"operation":{}}`, "data.operation is given twice"},
		{operation, `{"operation":{"status":{"raw":1}}}`, "data.operation.status must be a string"},
		{operation, `{"operation":{"warnings":["a",{"raw":1}]}}`, "data.operation.warnings.1.raw is not an allowed"},
		{operation, `{"operation":{"warnings":["a",1]}}`, "data.operation.warnings.1 must be a string, or an object"},
		{operation, `{"operation":{"result_available":"yes"}}`, "data.operation.result_available has the wrong"},
		{operation, `{"operation":{},"settlement":{"ledger":[1]}}`, "data.settlement.ledger must be a string, number"},
		{operation, `{"operation":{},"settlement":{"a":1,"a":2}}`, "data.settlement.a is given twice"},
		{operation, `{"operation":{},"settlement":"paid"}`, "data.settlement has the wrong"},
		{credit, `{"threshold":"low","crossed_at":"2026-08-16T12:00:00Z","balance":3}`, "data.balance is not an allowed"},
		{credit, `{"threshold":"3 left","crossed_at":"2026-08-16T12:00:00Z"}`, "data.threshold must be"},
		{credit, `{"threshold":"low","crossed_at":"3 left"}`, "data.crossed_at must be"},
	} {
		a := attempt(c.eventType, c.data)
		require.ErrorContains(t, chab.New().ValidateEvent(a.Event), c.want, c.data)
		request, code := chab.New().Prepare(a)
		require.Equal(t, chab.CodePayloadNotAllowed, code, c.data)
		require.Empty(t, request.Body)
	}
}

func TestEnvelopeSplicesTheData(t *testing.T) {
	t.Parallel()
	const data = `{"settlement": {"credits":1.10}, "operation":{"warnings":["<a>\u0000\ud800"]}}`
	a := attempt(chab.OperationSucceeded, data)
	a.Event.RequestID, a.Event.ProjectID = `r"1`, new(int64(7))
	request, code := chab.New().Prepare(a)
	require.Empty(t, code)
	want := `{"id":"evt_00000000000000000000000000000000","type":"operation.succeeded","version":"2026-08-16",` +
		`"created_at":"2026-06-27T12:00:00+00:00","team_id":123,"request_id":"r\"1","operation_id":null,"project_id":7,` +
		`"connection_id":null,"data":` + data +
		`,"meta":{"attempt":1,"attempted_at":"2026-06-27T12:00:01+00:00","replay":false,"api_version":"v1"}}`
	require.Equal(t, want, string(request.Body))
	require.Equal(t, 10*time.Second, request.Timeout)
}

func TestTeamIDIsANumberOnlyWhenItReadsBack(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{
		"0": `0`, "-5": `-5`, "90": `90`, "007": `"007"`, "-": `"-"`, "-0": `"-0"`, "1.5": `"1.5"`, "1e3": `"1e3"`, "acme": `"acme"`,
	} {
		a := attempt(chab.OperationFailed, `{"operation":{}}`)
		a.Event.Team = id
		request, _ := chab.New().Prepare(a)
		require.Contains(t, string(request.Body), `"team_id":`+want+`,`)
	}
}

func TestLargestAdmittedEventFitsTheEnvelope(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"", strings.Repeat(`"`, event.MaxText)} {
		a := attempt(chab.OperationSucceeded, "")
		a.Number, a.Event.Team = math.MaxInt32, strings.Repeat("t", event.MaxTeamID)
		a.Event.Context = event.Context{RequestID: id, OperationID: id, ConnectionID: id, Capability: id, ProjectID: new(int64(math.MinInt64))}
		a.Event.Payload = []byte(`{"operation":{}}` + strings.Repeat(" ", chab.MaxEnvelope))
		for bad := chab.New().ValidateEvent(a.Event); bad != nil; bad = chab.New().ValidateEvent(a.Event) {
			require.True(t, bad.TooLarge)
			a.Event.Payload = a.Event.Payload[:len(a.Event.Payload)-1]
		}
		request, code := chab.New().Prepare(a)
		require.Empty(t, code)
		require.True(t, jsontext.Value(request.Body).IsValid())
		require.LessOrEqual(t, len(request.Body), chab.MaxEnvelope)
		require.Greater(t, len(request.Body), chab.MaxEnvelope-100)
	}
}

func TestFiveAttemptsWithStableJitter(t *testing.T) {
	t.Parallel()
	property.Check(t, func(t *rapid.T) {
		d := ids.Delivery{Event: rapid.Make[ids.Event]().Draw(t, "event"), Endpoint: rapid.Int64().Draw(t, "endpoint")}
		outcome := rapid.SampledFrom([]delivery.Outcome{
			{Status: 302},
			{Status: 410},
			{Status: 429, RetryAfter: "3600"},
			{ErrorCode: "timeout"},
			{ErrorCode: delivery.CodeLeaseExpired},
		}).Draw(t, "outcome")
		for spent, seconds := range []float64{30, 90, 270, 810} {
			losses := rapid.IntRange(0, spent).Draw(t, "losses")
			verdict := chab.New().DecideRetry(delivery.Progress{Delivery: d, Failures: spent - losses, Losses: losses}, outcome)
			require.Equal(t, delivery.RetryDecision{Status: delivery.Failed, Delay: verdict.Delay}, verdict)
			require.InEpsilon(t, seconds, verdict.Delay.Seconds(), 0.15)
			d.Series++
			require.Equal(t, verdict, chab.New().DecideRetry(delivery.Progress{Delivery: d, Failures: spent}, outcome))
		}
		last := delivery.Progress{Delivery: d, Failures: 3, Losses: 1}
		require.Equal(t, delivery.DeadLettered, chab.New().DecideRetry(last, outcome).Status)
		require.Equal(t, delivery.Delivered, chab.New().DecideRetry(last, delivery.Outcome{Class: delivery.Success, Status: 204}).Status)
	})
}

func TestMatcherAgreesWithExplain(t *testing.T) {
	t.Parallel()
	filters := rapid.SampledFrom([]string{
		`{}`, `{"projects":[1]}`, `{"operation_keys":["examples.echo"]}`, `{"families":["research"]}`, `{"projects":"?"}`,
	})
	types := rapid.SampledFrom(chab.EventTypes)
	property.Check(t, func(t *rapid.T) {
		e := &delivery.Event{Type: types.Draw(t, "type")}
		e.Payload, e.OwnerKeyID, e.ProjectID = chab.Example(e.Type), "a", rapid.Ptr(rapid.Int64Range(1, 2), true).Draw(t, "project")
		var all, want []*delivery.Revision
		for range rapid.IntRange(0, 6).Draw(t, "endpoints") {
			r := &delivery.Revision{
				EventTypes: rapid.SliceOfN(types, 1, 7).Draw(t, "types"), Filters: []byte(filters.Draw(t, "filters")),
				Principal: delivery.Principal{Type: delivery.PrincipalToken, ID: rapid.StringMatching("[ab]").Draw(t, "key")},
			}
			if all = append(all, r); chab.New().Explain(r, e) == nil {
				want = append(want, r)
			}
		}
		matcher := chab.New().NewMatcher(all)
		if !matcher.NeedsPayload() {
			e.Payload = nil
		}
		require.Equal(t, want, matcher.Match(e, nil))
	})
}

func BenchmarkAdmitAndPrepare(b *testing.B) {
	data := strings.Replace(string(chab.Example(chab.OperationSucceeded)), `[]`, `["`+strings.Repeat("x", 750)+`"]`, 1)
	a := attempt(chab.OperationSucceeded, data)
	for b.Loop() {
		require.Nil(b, chab.New().ValidateEvent(a.Event))
		chab.New().Prepare(a)
	}
}
