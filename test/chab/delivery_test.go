package chab_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/internal/api"
)

const offsetTime = "2006-01-02T15:04:05-07:00"

func TestEnvelopeAndSignature(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.connectedKey()
	e := k.endpoint()
	const data = `{"operation": {"id": "op_1", "status": "succeeded", "operation_key": "research.deep", "family": "research",
		"result_available": true, "result_url": "/v1/operations/op_1/result", "public_error_code": null,
		"warnings": ["<a>&\u0000"], "diagnostic_reference": null}, "settlement": {"credits": 1.10}}`
	operation := h.Admin.Post("/v1/events", `{"team_id":"123","type":"operation.succeeded","request_id":"req_123","operation_id":"op_1",
		"project_id":7,"connection_id":"shop","capability":"orders.read","owner_key_id":"`+k.id+`","data":`+data+`}`).OK().String("data.event.id")
	e.Wait(1)
	credit := k.emit("credit.low")
	verifier, err := webhook.NewChab(e.secret)
	require.NoError(t, err)

	for i, want := range []struct{ id, eventType, rest string }{
		{operation, succeeded, `"request_id":"req_123","operation_id":"op_1","project_id":7,"connection_id":"shop","data":` + data},
		{credit, "credit.low", `"request_id":null,"operation_id":null,"project_id":null,"connection_id":null,` +
			`"data":{"crossed_at":"2026-08-16T12:00:00+00:00","threshold":"low"}`},
	} {
		attempt, request := tm.Attempt(want.id, "delivered"), e.Requests()[i]
		created, attempted := timeAt(k.Get("/v1/events/"+want.id), "data.event.created_at").UTC(), timeAt(attempt, "attempted_at").UTC()
		require.Equal(t, fmt.Sprintf(`{"id":%q,"type":%q,"version":"2026-08-16","created_at":%q,"team_id":123,%s,`+
			`"meta":{"attempt":1,"attempted_at":%q,"replay":false,"api_version":"v1"}}`,
			want.id, want.eventType, created.Format(offsetTime), want.rest, attempted.Format(offsetTime)), string(request.Body))
		require.Equal(t, "application/json", request.Header.Get("Content-Type"))
		require.Equal(t, want.id, request.Header.Get("Chab-Event-Id"))
		require.Equal(t, attempt.String("id"), request.Header.Get("Chab-Delivery-Id"))
		require.Equal(t, strconv.FormatInt(attempted.Unix(), 10), request.Header.Get("Chab-Timestamp"))
		requireSigned(t, request, e.secret, "1")

		_, err = verifier.Verify(request.Header, request.Body)
		require.NoError(t, err)
		request.Header.Set("Chab-Timestamp", strconv.FormatInt(attempted.Add(-6*time.Minute).Unix(), 10))
		request.Header.Set("Chab-Signature", "v1="+signature(e.secret, request))
		_, err = verifier.Verify(request.Header, request.Body)
		require.Error(t, err, "a timestamp outside five minutes")
	}
}

func snapshot(request harness.Request) string {
	return string(request.Body[:bytes.LastIndex(request.Body, []byte(`"meta":`))])
}

func TestFiveAttemptsEachWithItsOwnRecordThenADeadLetter(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e, elsewhere := k.endpoint(), h.Receiver()
	e.Next(harness.Status(http.StatusGone), harness.Status(http.StatusFound, "Location", elsewhere.URL),
		harness.Status(http.StatusTooManyRequests, "Retry-After", "3600"), harness.Drop, harness.Status(http.StatusBadRequest))
	event := k.emit(succeeded)

	var records []*harness.Response
	var factors []float64
	for i, seconds := range []float64{30, 90, 270, 810} {
		failed := tm.Attempts(event, "failed", i+1)[0]
		delay := timeAt(failed, "next_attempt_at").Sub(timeAt(failed, "finished_at"))
		require.InEpsilon(t, seconds, delay.Seconds(), 0.15)
		records, factors = append(records, failed), append(factors, delay.Seconds()/seconds)
		require.InDelta(t, factors[0], factors[i], 0.001, "the jitter is the same for each retry")
		h.MoveTime(delay)
	}
	dead := tm.Attempt(event, "dead_lettered")
	require.Nil(t, dead.Value("next_attempt_at"))
	settle(t, h)
	require.Len(t, e.Requests(), 5)
	require.Empty(t, elsewhere.Requests())

	records = append(records, dead)
	seen := map[string]bool{}
	for i, request := range e.Requests() {
		id, body := request.Header.Get("Chab-Delivery-Id"), open(t, request)
		require.False(t, seen[id])
		seen[id] = true
		record := k.Get(deliveries + "/" + id).OK()
		require.JSONEq(t, string(records[i].Body), record.Raw("data.delivery"), "a record keeps its status and retry time")
		require.Equal(t, []any{410.0, 302.0, 429.0, nil, 400.0}[i], record.Value("data.delivery.response_status"))
		require.Equal(t, i+1, body.Meta.Attempt)
		require.Equal(t, timeAt(records[i], "attempted_at").Unix(), body.Meta.AttemptedAt.Unix())
		require.Equal(t, event, request.Header.Get("Chab-Event-Id"))
		require.Equal(t, snapshot(e.Requests()[0]), snapshot(request))
		requireSigned(t, request, e.secret, "1")
	}
	require.Len(t, k.Get(deliveries).OK().List("data"), 5)
	require.True(t, k.Get(e.path).Bool("data.endpoint.enabled"))

	replay := k.Post(deliveries+"/"+dead.String("id")+"/replay", nil).RequireStatus(http.StatusAccepted)
	request := e.Wait(6)[5]
	require.Equal(t, replay.String("data.delivery.id"), request.Header.Get("Chab-Delivery-Id"))
	require.Equal(t, snapshot(e.Requests()[0]), snapshot(request))
	require.True(t, open(t, request).Meta.Replay)
	require.True(t, tm.Attempt(event, "delivered").Bool("replay"))
}

func TestAWaitingRetryHoldsNothingUpAndTakesTheCurrentURL(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, moved := tm.key(), h.Receiver()
	e := k.endpoint()
	e.Next(harness.Status(http.StatusInternalServerError))
	first := k.emit(succeeded)
	tm.Attempt(first, "failed")
	tm.Attempt(k.emit(succeeded), "delivered")

	k.Patch(e.path, object{"url": moved.URL}).OK()
	h.MoveTime(35 * time.Second)
	tm.Attempt(first, "delivered")
	require.Equal(t, []string{first}, received(moved))
}

// The test stands in for the sender, which shows the timeout without waiting for it.
func TestASendHasTenSecondsAndALostOneIsOneOfTheFive(t *testing.T) {
	t.Parallel()
	h := harness.Prepare(t, harness.Split())
	for _, role := range []string{harness.Registration, harness.Materializer, harness.Gateway} {
		h.Process(role).Start()
	}
	work, err := api.NewDispatchServiceClient(h.Conn).Work(h.Context(h.ServiceToken))
	require.NoError(t, err)
	require.NoError(t, work.Send(&api.WorkRequest{SenderId: "test", DestinationTypes: []string{"http"}, Capacity: &api.Capacity{Slots: 8, Bytes: 1 << 20}}))
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	k.endpoint()
	event := k.emit(succeeded)
	var leased *api.WorkResponse
	for len(leased.GetRequests()) == 0 {
		leased, err = work.Recv()
		require.NoError(t, err)
	}
	require.Equal(t, 10*time.Second, time.Duration(leased.GetRequests()[0].GetTimeoutNanos()))
	tm.Attempt(event, "delivering")

	h.MoveTime(time.Minute)
	lost := tm.Attempt(event, "failed")
	require.Equal(t, "lease_expired", lost.String("error_code"))
	require.InEpsilon(t, 30, timeAt(lost, "next_attempt_at").Sub(timeAt(lost, "finished_at")).Seconds(), 0.15)
	require.Equal(t, 2, tm.Attempt(event, "pending").Int("attempt"))
}

func TestOnlyARedactedPreviewOfTheResponseIsKept(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e := k.endpoint()
	e.Next(harness.Reply(http.StatusInternalServerError,
		"no such order\x00\xff want "+e.secret+` {"password":"hunter2"}`+strings.Repeat(" .", 1100)+"beyond-the-preview"))
	preview := tm.Attempt(k.emit(succeeded), "failed").String("response_preview")
	require.True(t, strings.HasPrefix(preview, "no such order \ufffd want [redacted] {\"password\":\"[redacted]\"} ."), preview)
	require.LessOrEqual(t, len(preview), 2048)
	for _, text := range []string{e.secret, "hunter2", "beyond-the-preview"} {
		requireInNoTable(t, h, text)
	}
}

func TestAnEnvelopeIsAtMost64KiB(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	for _, plan := range []string{"chab-pro", "chab-scale"} {
		k := newTeam(t, h, plan, plan).key()
		e := k.endpoint()
		sized := func(size int) object {
			const before, after = `{"operation":{"warnings":["`, `"]}}`
			return object{"data": json.RawMessage(before + strings.Repeat("x", size-len(before+after)) + after)}
		}
		h.Admin.Post("/v1/events", k.event(succeeded, sized(65025))).RequireStatus(http.StatusRequestEntityTooLarge)
		k.emit(succeeded, sized(65024))
		require.LessOrEqual(t, len(e.Wait(1)[0].Body), 64<<10)
	}
}
