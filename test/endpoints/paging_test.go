package endpoints_test

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestPrevCursor_RetracesEveryList(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	const rowCount = 5
	teamPath, failing := "/admin/teams/"+tm.id, h.Receiver()
	failing.Always(harness.Status(400))
	var webhookID string
	for i := range rowCount {
		name := fmt.Sprint("row", i)
		tm.create(nil)
		for _, path := range []string{"/admin/teams/", "/admin/plans/", "/admin/event-types/", teamPath + "/connections/"} {
			tm.admin.Put(path+name, object{}).OK()
		}
		tm.admin.Put(teamPath+"/users/"+name, object{"email": name + "@example.com"}).OK()
		tm.key()
		h.Key("emitter")
		tm.admin.Post("/admin/cancellations", object{"created_after": time.Now().Add(-time.Hour), "event_types": []string{name}}).OK()
		webhookID = tm.admin.Post("/admin/webhooks", object{"url": failing.URL, "idempotency_key": "webhook-" + name, "active": i == rowCount-1}).OK().String("data.id")
	}
	for i := range rowCount {
		tm.emit("a", "1", object{"tags": []string{"t"}})
		tm.admin.Post("/v1/events", object{"signal": object{"id": fmt.Sprint("signal:", i)}}).OK()
	}
	tm.await(rowCount*rowCount, "status=delivered")
	var deadLetters []string
	harness.WaitUntil(t, func() bool {
		deadLetters = all(tm.admin, "/admin/webhooks/dead-letters?")
		return len(deadLetters) == rowCount
	})

	admin := tm.admin.With("Hookwharf-Team", tm.id)
	for _, path := range []string{
		endpoints + "?", deliveries + "?", deliveries + "?status=delivered&", deliveries + "?event_type=a&",
		"/v1/events?", "/v1/events?tag=t&", "/v1/events?type=a&", "/v1/event-types?", "/admin/endpoints?", "/admin/teams?", "/admin/plans?",
		"/admin/keys?", "/admin/audit?", "/admin/audit?team_id=" + tm.id + "&", "/admin/cancellations?",
		teamPath + "/keys?", teamPath + "/users?", teamPath + "/connections?",
		"/admin/webhooks?", "/admin/webhooks/outbox?", "/admin/webhooks/dead-letters?", "/admin/webhooks/" + webhookID + "/deliveries?",
		"/admin/webhooks/deliveries/" + deadLetters[0] + "/attempts?",
	} {
		// readPages follows one of the two cursors to its end, and returns the pages' rows and the last page.
		readPages := func(page *harness.Response, cursorName string) (rows []string, _ *harness.Response) {
			for rows = []string{page.Raw("data")}; page.Value("meta."+cursorName) != nil; rows = append(rows, page.Raw("data")) {
				page = admin.Get(path + "limit=2&cursor=" + url.QueryEscape(page.String("meta."+cursorName))).OK()
			}
			return rows, page
		}
		forward, lastPage := readPages(admin.Get(path+"limit=2").OK(), "next_cursor")
		require.Greater(t, len(forward), 1, path)
		backward, firstPage := readPages(lastPage, "prev_cursor")
		slices.Reverse(backward)
		require.Equal(t, forward, backward, path)
		require.True(t, firstPage.Bool("meta.has_more"), path)
		forwardAgain, _ := readPages(firstPage, "next_cursor")
		require.Equal(t, forward, forwardAgain, path)
	}
}
