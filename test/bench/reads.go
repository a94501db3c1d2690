package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// measureEndpointReads measures the reads of an installation with 100,000 endpoints in 1,000 teams.
func measureEndpointReads(r *run) sample {
	const endpointsPerTeam = 100
	client, endpointID := startOnFixture(r, "endpoints", allInOne, func(r *run, client *harness.Client) string {
		endpoints := make([]*target, endpointsPerTeam)
		runInParallel(r.t, len(endpoints), func(i int) { endpoints[i] = r.createEndpoint(client, target{isUncounted: true}, nil) })
		r.seedTeams(scale(999), endpointsPerTeam)
		r.stopProcesses()
		r.seedEvents(team, 1000, newPayload(seededSize))
		ids := listEndpointIDs(endpoints[:10])
		r.execSQL(readSQL("seed_attempts"), ids, 0, true)
		r.execSQL(readSQL("seed_rollups"), ids, seededAge)
		return ids[0]
	})
	return sample{readTime: measureSlowestRead(r, client, endpointID)}
}

func listEndpointIDs(endpoints []*target) (ids []string) {
	for _, endpoint := range endpoints {
		ids = append(ids, endpoint.id)
	}
	return ids
}

// measureSlowestRead makes each request 100 times, and returns the highest p99 in milliseconds. The endpoint must have
// seeded attempts.
func measureSlowestRead(r *run, client *harness.Client, endpointID string) (slowest float64) {
	const deliveries, pages = "/v1/webhooks/deliveries", "/dashboard/teams/" + team
	midpoint := time.Now().Add(-seededAge / 2).UTC()
	createdBefore := "&created_before=" + midpoint.Format(time.RFC3339)
	deadLetters := client.Get(deliveries + "?status=dead_lettered&endpoint_id=" + endpointID + createdBefore).OK()
	deliveryID, eventID := deadLetters.String("data.1.id"), deadLetters.String("data.1.event_id")

	measureRequest := func(name string, send func()) {
		latencies := make([]time.Duration, max(scale(100), 3))
		send() // prepares the statements
		for i := range latencies {
			startedAt := time.Now()
			send()
			latencies[i] = time.Since(startedAt)
		}
		percentile99 := milliseconds(quantile(latencies, 0.985)) // the 99th of 100
		r.t.Logf("    p50 %6.1f ms, p99 %6.1f ms  %.90s", milliseconds(quantile(latencies, 0.5)), percentile99, name)
		slowest = max(slowest, percentile99)
	}
	measurePaths := func(client *harness.Client, paths ...string) {
		for _, path := range paths {
			measureRequest(path, func() { client.Get(path).OK() })
		}
	}
	measurePaths(client,
		deliveries, deliveries+"?endpoint_id="+endpointID+createdBefore, deliveries+"?status=dead_lettered", deliveries+"?status=pending",
		deliveries+"?status=blocked", deliveries+"?latest=true", deliveries+"?event_type="+seededType, deliveries+"?event_id="+eventID,
		deliveries+"/"+deliveryID, "/v1/events", "/v1/events?type="+seededType+createdBefore, "/v1/events?status=unmatched",
		"/v1/events?tag=order:17", "/v1/events/"+eventID, "/v1/events/"+eventID+"/explain", "/v1/webhooks/endpoints",
		"/v1/webhooks/endpoints/"+endpointID)
	measurePaths(r.h.Admin, "/admin/teams", "/admin/endpoints", "/admin/endpoints?health=failing", "/admin/endpoints?health=disabled",
		"/admin/endpoints?health=paused",
		"/admin/health-metrics", "/briefing")
	measurePaths(harness.NewClient(r.t, r.metricsURL, ""), "/metrics")
	browser := signInToDashboard(r)
	for _, path := range []string{
		"/dashboard/operator", pages + "/endpoints", pages + "/endpoints/" + endpointID, pages + "/deliveries",
		pages + "/deliveries/" + deliveryID, pages + "/events", pages + "/events/" + eventID,
	} {
		measureRequest(path, func() { getPage(r, browser, path) })
	}
	measureRequest("replay one delivery", func() { client.Post(deliveries+"/"+deliveryID+"/replay", nil).OK() })
	measureRequest("replay ten seconds", func() {
		client.Post("/v1/webhooks/replays", object{
			"endpoint_id": endpointID, "only": "all", "created_after": midpoint, "created_before": midpoint.Add(10 * time.Second),
		}).OK()
	})
	return slowest
}

// signInToDashboard returns a client with an operator's session cookie.
func signInToDashboard(r *run) *http.Client {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	link, err := url.Parse(r.h.Admin.Post("/admin/portal-links", object{}).OK().String("data.url"))
	require.NoError(r.t, err)
	response, err := browser.PostForm(r.url+link.Path, link.Query())
	require.NoError(r.t, err)
	require.NoError(r.t, response.Body.Close())
	return browser
}

func getPage(r *run, browser *http.Client, path string) {
	response, err := browser.Get(r.url + path)
	require.NoError(r.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(r.t, err)
	require.Equal(r.t, http.StatusOK, response.StatusCode, path)
	require.Equal(r.t, path, response.Request.URL.Path, "unexpected redirect")
}
