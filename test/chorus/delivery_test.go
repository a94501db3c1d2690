package chorus

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEveryWayInSendsTheExactPayloadSignedWithSevenHeaders(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	k := h.create(receiver.URL+"/in?a=b", object{"transition_filters": object{}, "approval_events": []string{"denied"}})
	const odd = `"z":1, "a":1.10,"z":9007199254740993,"h":"<a>&","s":"a\u0000b\ud800"`

	ways := []func(kind, payload string) string{
		h.emit,
		func(kind, payload string) (id string) {
			require.NoError(t, h.DB.QueryRow(t.Context(), "SELECT hookwharf.emit($1::text)", `{"`+kind+`":`+payload+`}`).Scan(&id))
			return id
		},
		func(kind, payload string) string {
			fields := map[string][]byte{kind: []byte(payload)}
			accepted, err := hookwharfv1.NewEmitServiceClient(h.Conn).Emit(h.Context(h.AdminKey),
				&hookwharfv1.EmitRequest{Signal: fields["signal"], Transition: fields["transition"], Approval: fields["approval"]})
			require.NoError(t, err)
			return accepted.GetEvent().GetId()
		},
	}
	sent := 0
	for _, emit := range ways {
		for _, c := range []struct{ kind, payload, name string }{
			{"signal", `{"id":"signal:1", "signal_\u0074ype":"café alert",` + odd + `}`, "café alert"},
			{"signal", `{}`, "signal"},
			{"transition", `{"resource_kind":"run","to_state":"failed",` + odd + `}`, "transition.run"},
			{"approval", `{"event_type":"denied",` + odd + `}`, "approval.denied"},
		} {
			id := emit(c.kind, c.payload)
			sent++
			r := receiver.Wait(sent)[sent-1]
			require.Regexp(t, `^webhook_outbox_event:\w+ webhook_delivery:\w+ webhook:\w+$`, id+" "+deliveryOf(r)+" "+k.id)
			head := fmt.Sprintf(`{%q:%s,"event_id":%q,"delivery_id":%q,"webhook_id":%q,"timestamp":"`, c.kind, c.payload, id, deliveryOf(r), k.id)
			require.Regexp(t, "^"+regexp.QuoteMeta(head)+`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"}$`, string(r.Body))
			require.Equal(t, "/in?a=b", r.Path)
			for name, want := range map[string]string{
				"X-Hub-Signature-256": sign(k.secret, r.Body), "X-Chorus-Signature": sign(k.secret, r.Body),
				"X-GitHub-Event": c.name, "X-Chorus-Event": c.name,
				"X-Chorus-Event-ID": id, "X-Chorus-Attempt": "1", "Content-Type": "application/json",
			} {
				require.Equal(t, want, r.Header.Get(name), name)
			}
		}
	}
}

func TestAnEventCommitsWithItsProducerAndOutlivesAStoppedService(t *testing.T) {
	h := start(t, harness.Split())
	original, later := h.Receiver(), h.Receiver()
	k := h.create(original.URL, nil)
	h.Process(harness.Materializer).Stop()

	var committed string
	for _, end := range []string{"ROLLBACK", "COMMIT"} {
		tx, err := h.DB.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, tx.QueryRow(t.Context(), `SELECT hookwharf.emit('{"signal":{"id":"signal:1"}}')`).Scan(&committed))
		if end == "COMMIT" {
			require.NoError(t, tx.Commit(t.Context()))
		} else {
			require.NoError(t, tx.Rollback(t.Context()))
		}
	}
	require.Equal(t, []string{committed}, h.Admin.Get("/admin/webhooks/outbox?status=pending").Strings("data", "id"))
	require.Empty(t, h.Admin.Get("/admin/webhooks/outbox?status=materialized").List("data"))
	require.Equal(t, 1, h.metric("outbox.pending"))

	// All this comes between the commit and the fan-out.
	h.rotate(k, "rotate-once").OK()
	h.Admin.Patch(k.path(), object{"url": later.URL, "filters": object{"types": []string{"other"}}}).OK()
	h.Admin.Delete(k.path()).OK()
	h.create(later.URL, nil)

	h.Process(harness.Materializer).Start()
	r := original.Wait(1)[0]
	require.Equal(t, sign(k.secret, r.Body), r.Header.Get("X-Hub-Signature-256"))
	require.Equal(t, committed, h.await(deliveryOf(r), "delivered", 1).String("data.event_id"))
	require.Equal(t, 1, h.metric("deliveries.delivered"))
	require.Empty(t, later.Requests())
}

func TestOnlyTheAttemptNumberChangesAcrossRetryTakeoverAndReplay(t *testing.T) {
	h := start(t)
	original, moved := h.Receiver(), h.Receiver()
	stale := make(chan struct{})
	original.Next(harness.Status(503), harness.Hold(stale, 200), harness.Status(400))
	k := h.create(original.URL+"/first", nil)
	h.signal()
	id := deliveryOf(original.Wait(1)[0])
	h.await(id, "pending", 1)

	h.rotate(k, "rotate-once").OK()
	h.MoveTime(6 * time.Second)
	original.Wait(2)
	h.await(id, "sending", 2)
	require.Equal(t, []string{id}, h.Admin.Get(k.path()+"/deliveries?status=sending").Strings("data", "id"))
	h.replay(id).Refused(409, "WEBHOOK_DELIVERY_NOT_REPLAYABLE")

	h.Admin.Patch(k.path(), object{"url": moved.URL}).OK()
	h.MoveTime(2 * time.Minute)
	h.await(id, "dead_letter", 3)
	close(stale)
	before := h.transitions(id)

	h.Admin.Delete(k.path()).OK()
	require.Equal(t, "pending", h.replay(id).OK().String("data.status"))
	require.Equal(t, 1, h.await(id, "delivered", 4).Int("data.secret_version"))

	requests := original.Requests()
	require.Len(t, requests, 4)
	require.Empty(t, moved.Requests())
	for i, r := range requests {
		require.Equal(t, strconv.Itoa(i+1), r.Header.Get("X-Chorus-Attempt"))
		r.Header.Del("X-Chorus-Attempt")
		require.Equal(t, "/first", r.Path)
		require.Equal(t, requests[0].Body, r.Body)
		require.Equal(t, requests[0].Header, r.Header)
	}
	require.Equal(t, sign(k.secret, requests[0].Body), requests[0].Header.Get("X-Hub-Signature-256"))

	// The 200 that came under the stale lease settled nothing.
	require.Equal(t, []string{
		"1:pending>leased", "1:leased>sending", "1:sending>pending",
		"2:pending>leased", "2:leased>sending", "2:sending>pending",
		"3:pending>leased", "3:leased>sending", "3:sending>dead_letter", "3:dead_letter>pending",
		"4:pending>leased", "4:leased>sending", "4:sending>delivered",
	}, h.transitions(id))
	require.Equal(t, before, h.transitions(id)[:len(before)])
	history := h.Admin.Get(deliveryPath(id) + "/attempts")
	require.Equal(t, "lease_expired", history.String("data.5.error_code"))
	require.Less(t, history.Int("data.5.lease_generation"), history.Int("data.6.lease_generation"))
	require.Less(t, history.Int("data.8.lease_generation"), history.Int("data.10.lease_generation"))
	require.Equal(t, 13, h.metric("attempt_events"))
	h.replay(id).Refused(409, "WEBHOOK_DELIVERY_NOT_REPLAYABLE")
}

func TestNewEventsUseTheNewRevisionAndQueuedOnesGoOn(t *testing.T) {
	h := start(t)
	old, current := h.Receiver(), h.Receiver()
	old.Next(harness.Status(500, "Retry-After", "200"))
	k := h.create(old.URL, nil)
	h.signal()
	queued := deliveryOf(old.Wait(1)[0])
	h.await(queued, "pending", 1)

	secret := h.rotate(k, "rotate-once").OK().String("data.secret")
	h.Admin.Patch(k.path(), object{"url": current.URL}).OK()
	h.signal()
	r := current.Wait(1)[0]
	require.Equal(t, sign(secret, r.Body), r.Header.Get("X-Hub-Signature-256"))
	require.Equal(t, 2, h.await(deliveryOf(r), "delivered", 1).Int("data.secret_version"))

	h.Admin.Patch(k.path(), object{"active": false}).OK()
	h.signal()
	h.MoveTime(5 * time.Minute)
	h.await(queued, "delivered", 2)
	h.settle()
	require.Len(t, h.Admin.Get(k.path()+"/deliveries").List("data"), 2)
}

// delays are those that a delivery's failures have been given, in seconds.
func (h installation) delays(delivery string) (seconds []int) {
	for _, row := range h.Admin.Get(deliveryPath(delivery) + "/attempts").List("data") {
		if row.Value("next_attempt_at") != nil {
			var from, to time.Time
			row.Decode("created_at", &from)
			row.Decode("next_attempt_at", &to)
			seconds = append(seconds, int(to.Sub(from).Round(time.Second).Seconds()))
		}
	}
	return seconds
}

// ended waits until a delivery's attempt has ended, and returns the state that it left.
func (h installation) ended(delivery string, attempt int) (state string) {
	harness.WaitUntil(h.t, func() bool {
		for _, step := range h.transitions(delivery) {
			if to, found := strings.CutPrefix(step, strconv.Itoa(attempt)+":sending>"); found {
				state = to
			}
		}
		return state != ""
	}, "attempt %d of %s has ended", attempt, delivery)
	return state
}

func TestOnlyFailuresThatMayPassAreRetried(t *testing.T) {
	h := start(t)
	elsewhere := h.Receiver()
	cases := []struct {
		answer http.HandlerFunc
		state  string
		delay  []int
	}{
		{harness.Status(204), "delivered", nil},
		{harness.Drop, "pending", []int{5}},
		{harness.Status(408), "pending", []int{5}},
		{harness.Status(425), "pending", []int{5}},
		{harness.Status(429), "pending", []int{5}},
		{harness.Status(500), "pending", []int{5}},
		{harness.Status(599), "pending", []int{5}},
		{harness.Status(429, "Retry-After", "120"), "pending", []int{120}},
		{harness.Status(503, "Retry-After", "86400"), "pending", []int{300}},
		{harness.Status(503, "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), "pending", []int{300}},
		{harness.Status(503, "Retry-After", "0"), "pending", []int{5}},
		{harness.Status(503, "Retry-After", "-1"), "pending", []int{5}},
		{harness.Status(400, "Retry-After", "1"), "dead_letter", nil},
		{harness.Status(401), "dead_letter", nil},
		{harness.Status(404), "dead_letter", nil},
		{harness.Status(410), "dead_letter", nil},
		{harness.Status(302, "Location", elsewhere.URL), "dead_letter", nil},
	}
	receivers := make([]*harness.Receiver, len(cases))
	for i, c := range cases {
		receivers[i] = h.Receiver()
		receivers[i].Next(c.answer)
		h.create(receivers[i].URL, nil)
	}
	h.signal()
	for i, c := range cases {
		id := deliveryOf(receivers[i].Wait(1)[0])
		require.Equal(t, c.state, h.ended(id, 1), "case %d", i)
		require.Equal(t, c.delay, h.delays(id), "case %d", i)
	}
	require.Empty(t, elsewhere.Requests())
	for _, w := range h.Admin.All("/admin/webhooks?limit=5") {
		require.True(t, w.Bool("active"), "no answer turns a webhook off")
	}
}

func TestTheCapEndsADeliveryAndAReplayRenewsIt(t *testing.T) {
	for setting, budget := range map[string][]int{"": {5, 30}, "5": {5, 30, 300, 300}} {
		t.Run("cap="+setting, func(t *testing.T) {
			h := start(t, harness.Env("HOOKWHARF_CHORUS_MAX_ATTEMPTS="+setting))
			receiver := h.Receiver()
			receiver.Always(harness.Status(500))
			h.create(receiver.URL, nil)
			h.signal()
			id := deliveryOf(receiver.Wait(1)[0])
			attempt := 1
			for ; h.ended(id, attempt) == "pending"; attempt++ {
				h.MoveTime(time.Duration(budget[attempt-1]) * time.Second)
			}
			require.Equal(t, budget, h.delays(id))
			require.Equal(t, 500, h.await(id, "dead_letter", len(budget)+1).Int("data.response_status"))

			h.replay(id).OK()
			require.Equal(t, "pending", h.ended(id, attempt+1))
			require.Equal(t, append(budget, 5), h.delays(id))
		})
	}
}

func TestAReplayHastensADeliveryThatWaitsToRetry(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	receiver.Next(harness.Status(429, "Retry-After", "300"))
	h.create(receiver.URL, nil)
	h.signal()
	id := deliveryOf(receiver.Wait(1)[0])
	require.NotNil(t, h.await(id, "pending", 1).Value("data.next_attempt_at"))
	h.replay(id).OK()
	require.NotNil(t, h.await(id, "delivered", 2).Value("data.delivered_at"))
	require.Contains(t, h.transitions(id), "1:pending>pending")
	require.Equal(t, 7, h.metric("attempt_events"))
	require.Equal(t, 1, h.audited("webhook.delivery_replayed"))
}

func TestConcurrentReplaysSendOnce(t *testing.T) {
	h := start(t)
	receiver, release := h.Receiver(), make(chan struct{})
	receiver.Next(harness.Status(400), harness.Hold(release, 200))
	h.create(receiver.URL, nil)
	h.signal()
	id := deliveryOf(receiver.Wait(1)[0])
	h.await(id, "dead_letter", 1)
	answers := concurrently(10, func(int) *harness.Response { return h.replay(id) })
	close(release)
	require.Equal(t, map[int]int{200: 1, 409: 9}, statuses(answers))
	h.await(id, "delivered", 2)
	require.Equal(t, 0, h.metric("deliveries.dead_letter"))
}

func TestAReplayRepeatedUnderItsIdempotencyKeySendsOnce(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	receiver.Always(harness.Status(400))
	h.create(receiver.URL, nil)
	h.signal()
	id := deliveryOf(receiver.Wait(1)[0])
	h.await(id, "dead_letter", 1)

	keyed := h.Admin.With("Idempotency-Key", "replay-once")
	first := keyed.Post(deliveryPath(id)+"/replay", nil).OK().Raw("data")
	h.await(id, "dead_letter", 2)
	require.JSONEq(t, first, keyed.Post(deliveryPath(id)+"/replay", nil).OK().Raw("data"))
	keyed.Post(deliveryPath("another")+"/replay", nil).Refused(409, "IDEMPOTENCY_KEY_CONFLICT")
	h.settle()
	require.Len(t, receiver.Requests(), 2)
	require.Equal(t, 1, h.audited("webhook.delivery_replayed"))
}

func TestHistoryKeepsTheLastHundredTransitions(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	receiver.Always(harness.Status(400))
	h.create(receiver.URL, nil)
	h.signal()
	id := deliveryOf(receiver.Wait(1)[0])
	const sends = 29
	for attempt := 1; attempt < sends; attempt++ {
		h.await(id, "dead_letter", attempt)
		h.replay(id).OK()
	}
	h.await(id, "dead_letter", sends)
	steps := h.transitions(id)
	require.Len(t, steps, 100)
	require.Equal(t, []string{"4:dead_letter>pending", "29:sending>dead_letter"}, []string{steps[0], steps[99]})
	require.Len(t, h.Admin.All(deliveryPath(id)+"/attempts?limit=7"), 100)
	require.Equal(t, 26, h.Count(t, "attempts"))
	require.Equal(t, 1, h.metric("deliveries.dead_letter"))
}

func TestTheLargestEventFitsTheLargestRequest(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	h.create(receiver.URL, nil)
	padded := func(size int) string { return `{"p":"` + strings.Repeat("x", size-len(`{"signal":{"p":""}}`)) + `"}` }

	h.tryEmit("signal", padded(258049)).RequireStatus(http.StatusRequestEntityTooLarge)
	_, err := h.DB.Exec(t.Context(), "SELECT hookwharf.emit($1::text)", `{"signal":`+padded(258049)+`}`)
	require.Error(t, err)
	h.emit("signal", padded(258048))
	body := receiver.Wait(1)[0].Body
	require.Contains(t, string(body), padded(258048))
	require.LessOrEqual(t, len(body), 256<<10)
}

func TestAnEventThatCannotBeRoutedIsRefusedByName(t *testing.T) {
	h := start(t)
	for _, c := range [][3]string{
		{"signal", `[]`, "signal"},
		{"signal", `{"to_ring":"a","to_\u0072ing":"b"}`, "signal.to_ring"},
		{"signal", `{"id":"a","id":"b"}`, "signal.id"},
		{"signal", `{"to_ring":7}`, "signal.to_ring"},
		{"signal", `{"urgency":1.01}`, "signal.urgency"},
		{"signal", `{"urgency":"0.5"}`, "signal.urgency"},
		{"signal", `{"signal_type":"a\r\nX-Other: b"}`, "signal.signal_type"},
		{"signal", `{"signal_type":" padded"}`, "signal.signal_type"},
		{"signal", `{"signal_type":"` + strings.Repeat("x", 257) + `"}`, "signal.signal_type"},
		{"transition", `{"resource_kind":"job","to_state":"done"}`, "transition.resource_kind"},
		{"transition", `{"resource_kind":"run","to_state":"done"}`, "transition.to_state"},
		{"approval", `{"id":"approval:1"}`, "approval.event_type"},
	} {
		require.Equal(t, []string{c[2]}, fieldNames(h.tryEmit(c[0], c[1]).Refused(422, "validation_failed"), "error.details"), c[1])
	}
	require.Empty(t, h.Admin.Get("/admin/webhooks/outbox").List("data"))
}
