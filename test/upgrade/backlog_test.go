//go:build upgrade

package upgrade_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

var deliveryCount = flag.Int("deliveries", 1_000_000, "the size of the backlog to upgrade, a multiple of 10,000")

// waitForCount waits until count returns expected. It fails if count stops changing for harness.WaitTimeout.
func waitForCount(t *testing.T, expected int, count func() int, description string) {
	t.Helper()
	for last := count(); last != expected; time.Sleep(time.Second) {
		harness.WaitUntil(t, func() bool {
			previous := last
			last = count()
			return last != previous
		}, "%s: %d of %d", description, last, expected)
	}
}

func TestUpgrade_DeliversLargeBacklog(t *testing.T) {
	const teamCount, endpointsPerTeam, batchSize = 2, 5, 1000
	eventsPerTeam := *deliveryCount / teamCount / endpointsPerTeam
	require.Zero(t, *deliveryCount%(teamCount*endpointsPerTeam*batchSize), "-deliveries")

	// The path is an endpoint's index, and the body is an event's index.
	hasArrived := make([]atomic.Bool, *deliveryCount)
	var arrivedCount, duplicateCount atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		eventIndex, err := strconv.Atoi(string(body))
		endpointIndex, _ := strconv.Atoi(request.URL.Path[1:])
		switch {
		case err != nil:
			w.WriteHeader(http.StatusBadRequest)
		case hasArrived[endpointIndex*eventsPerTeam+eventIndex].Swap(true):
			duplicateCount.Add(1)
		default:
			arrivedCount.Add(1)
		}
	}))
	t.Cleanup(receiver.Close)

	// Without a sender, the old build fans events out and leases nothing.
	databaseURL := testdb.Empty(t).URL
	old := prepareInstallation(t, databaseURL, useOldBinary(t), harness.Split())
	old.Process(harness.Materializer).Start()
	startControlPlane(t, old)
	for teamIndex := range teamCount {
		teamID := fmt.Sprint("team", teamIndex)
		team := old.Team(teamID, "open")
		for i := range endpointsPerTeam {
			team.Post(endpointsPath, object{"url": fmt.Sprint(receiver.URL, "/", teamIndex*endpointsPerTeam+i), "body": "raw"}).OK()
		}
		for first := 0; first < eventsPerTeam; first += batchSize {
			events := make([]string, batchSize)
			for i := range events {
				events[i] = fmt.Sprintf(`{"team_id":%q,"type":"invoice.paid","data":%d}`, teamID, first+i)
			}
			old.Admin.Post("/v1/events/batch", `{"events":[`+strings.Join(events, ",")+`]}`).OK()
		}
	}
	waitForCount(t, *deliveryCount, func() int { return old.Count(t, "queue") }, "deliveries are queued")
	killProcesses(old)

	startedAt := time.Now()
	h := prepareInstallation(t, databaseURL)
	t.Logf("migrated %d queued deliveries in %s", *deliveryCount, time.Since(startedAt).Round(time.Millisecond))
	startedAt = time.Now()
	h.Launch()
	waitForCount(t, *deliveryCount, func() int { return int(arrivedCount.Load()) }, "deliveries have arrived")
	t.Logf("delivered them in %s, with %d duplicates", time.Since(startedAt).Round(time.Second), duplicateCount.Load())
	waitForCount(t, *deliveryCount, func() int { return h.Count(t, "deliveries WHERE status = 'delivered'") }, "deliveries are recorded")
}
