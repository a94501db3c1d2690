package endpoints_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// expensiveAboveOne is false for data 0, true for 1, and exceeds the memory limit for more.
var expensiveAboveOne = object{"expression": `data == 1 || data > 1 && [dyn(type)]` + strings.Repeat(`.map(a,dyn(a+a))`, 30) + `[0] != ''`}

func TestReplay_Filters(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *team){
		"a filter_failed attempt evaluates the current filter": testFilterFailedReplay,
		"a window blocks events whose filter exceeds a limit":  testWindowWithExceededLimit,
		"a window reads payloads in groups":                    testWindowWithLargePayloads,
	})
}

func testFilterFailedReplay(t *testing.T, tm *team) {
	endpointID, _ := tm.create(object{"filters": expensiveAboveOne})
	eventID := tm.emit("a.b", `2`)
	path := deliveries + "/" + tm.await(1, "status=blocked")[0].String("id") + "/replay"
	require.Equal(t, "blocked filter_failed", tm.outcome(eventID, endpointID))

	replayed := tm.Post(path, nil).RequireStatus(http.StatusAccepted)
	require.Equal(t, "blocked", replayed.String("data.delivery.status"))
	require.Equal(t, "filter_failed", replayed.String("data.delivery.error_code"))

	tm.patch(endpointID, object{"filters": object{"expression": "data > 5"}}).OK()
	tm.Post(path, nil).Refused(http.StatusConflict, "subscription_changed")
	require.Empty(t, tm.receiver.Requests())

	tm.patch(endpointID, object{"filters": object{"expression": "data > 1"}}).OK()
	tm.Post(path, nil).RequireStatus(http.StatusAccepted)
	tm.receiver.Event(eventID)
}

// replayAllPages follows the cursor, and returns the delivery ids in order.
func (tm *team) replayAllPages(request object) (deliveryIDs []string) {
	for {
		response := tm.Post(replays, request).RequireStatus(http.StatusAccepted)
		var pageIDs []string
		response.Decode("data.delivery_ids", &pageIDs)
		deliveryIDs = append(deliveryIDs, pageIDs...)
		if !response.Bool("data.has_more") {
			return deliveryIDs
		}
		request["cursor"] = response.String("data.next_cursor")
	}
}

func testWindowWithExceededLimit(t *testing.T, tm *team) {
	tm.emit("a.b", `0`)
	expensiveID, matchingID := tm.emit("a.b", `2`), tm.settled(tm.emit("a.b", `1`))
	endpointID, _ := tm.create(object{"filters": expensiveAboveOne})
	require.Len(t, tm.replayAllPages(object{"endpoint_id": endpointID}), 2)
	tm.Attempt(matchingID, "delivered")
	blocked := tm.Attempt(expensiveID, "blocked")
	require.Equal(t, "filter_failed", blocked.String("error_code"))
	require.True(t, blocked.Bool("replay"))
	require.Len(t, tm.receiver.Requests(), 1)

	tm.patch(endpointID, object{"filters": object{"expression": "data > 0"}}).OK()
	require.Len(t, tm.replayAllPages(object{"endpoint_id": endpointID}), 1)
	tm.receiver.Event(expensiveID)
}

func testWindowWithLargePayloads(t *testing.T, tm *team) {
	var expectedIDs, actualIDs []string
	for index, textLength := range []int{10, 300_000, 100_000, 100_000, 100_000, 10, 300_000, 10} {
		isSelected := index%3 != 2
		eventID := tm.emit("a.b", fmt.Sprintf(`{"text":%q,"selected":%t}`, strings.Repeat("a", textLength), isSelected))
		if tm.settled(tm.emit("other", `{"selected":true}`)); isSelected {
			expectedIDs = append(expectedIDs, eventID)
		}
	}
	endpointID, _ := tm.create(object{"paused": true, "event_types": []string{"a.*"}, "filters": object{"expression": "data.selected"}})
	for _, deliveryID := range tm.replayAllPages(object{"endpoint_id": endpointID}) {
		actualIDs = append(actualIDs, tm.Get(deliveries+"/"+deliveryID).OK().String("data.delivery.event_id"))
	}
	require.Equal(t, expectedIDs, actualIDs)
}

func TestReplay_DeadLetterOutlivesItsEvent(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for name, c := range map[string]struct{ planRetention, expectedRetention time.Duration }{
		"for 7 days":               {10 * day, 7 * day},
		"for the plan's retention": {day, day},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.Start(t)
			h.Admin.Put("/admin/plans/short", object{"retention_seconds": int(c.planRetention.Seconds())}).OK()
			tm := newTeam(t, h, "short")
			tm.receiver.Always(harness.Status(http.StatusInternalServerError))
			endpointID, _ := tm.create(object{"retry_schedule": []int{}, "paused": true})
			otherID, _ := tm.create(object{"url": h.Receiver().URL})
			eventID := tm.emit("a.b", `1`)
			deliveredPath := deliveries + "/" + tm.Attempt(eventID, "delivered").String("id") + "/replay"
			countWindow := func(id string) int {
				return tm.Post(replays, object{"endpoint_id": id, "only": "all", "dry_run": true}).OK().Int("data.count")
			}

			// The delivery becomes a dead letter an hour before its event expires.
			h.MoveTime(c.planRetention - time.Hour)
			tm.patch(endpointID, object{"paused": false}).OK()
			deadPath := deliveries + "/" + tm.Attempt(eventID, "dead_lettered").String("id") + "/replay"
			tm.patch(endpointID, object{"paused": true}).OK()

			h.MoveTime(c.expectedRetention - time.Hour)
			tm.Post(deliveredPath, nil).Refused(http.StatusConflict, "event_expired")
			require.Zero(t, countWindow(otherID))
			require.Equal(t, 1, countWindow(endpointID))
			require.Len(t, tm.replayAllPages(object{"endpoint_id": endpointID}), 1)
			tm.Post(deadPath, nil).RequireStatus(http.StatusAccepted)

			// The paused replays keep the event stored.
			h.MoveTime(2 * time.Hour)
			tm.Post(deadPath, nil).Refused(http.StatusConflict, "event_expired")
			require.Zero(t, countWindow(endpointID))
		})
	}
}
