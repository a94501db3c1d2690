package dashboard_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// longHistory sends 100,000 events of the last 12 days to each of acme's ten endpoints. One in 50 failed, and the
// newest tenth waits for a retry tomorrow.
const longHistory = `
INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, tags, payload)
SELECT hookwharf.new_event_id(at), t.id, n, t.registry_version, at, at + interval '30 days', at + interval '30 days', 2,
       'type.n' || n % 7, ARRAY['order:' || n], '{}'
FROM hookwharf.teams t, generate_series(1, 100000) n, LATERAL (SELECT now() - (100001 - n) * interval '10 s') AS moment (at)
WHERE t.public_id = 'acme';

INSERT INTO hookwharf.attempts (event_id, endpoint_id, series, team_id, created_at, leased_at, finished_at, attempt, generation,
                                revision, secret_version, response_status, duration_ms, replay, status)
SELECT v.id, e.id, 0, v.team_id, v.created_at, v.created_at, v.created_at, 1, 1, 1, 1, CASE status WHEN 'delivered' THEN 200 ELSE 500 END, 40, false, status
FROM hookwharf.events v, hookwharf.endpoints e,
     LATERAL (SELECT CASE WHEN v.seq > 90000 THEN 'failed' WHEN v.seq % 50 = 0 THEN 'dead_lettered' ELSE 'delivered' END) AS s (status);

INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, attempt, failures, generation)
SELECT event_id, endpoint_id, team_id, created_at + interval '1 s', now() + interval '1 day', 1, 1, 2, 1, 1, 1
FROM hookwharf.attempts WHERE status = 'failed';

INSERT INTO hookwharf.rollups
SELECT id, width, date_bin(width * interval '1 s', now(), 'epoch') - age * width * interval '1 s', width / 10, 1, 0, 0, width * 4, 40
FROM (SELECT id FROM hookwharf.endpoints UNION ALL SELECT 0) e, (VALUES (60, 120), (3600, 288), (86400, 12)) AS spans (width, count),
     generate_series(0, count) AS age;`

// BenchmarkPages times each page on a history of a million attempts, and fails if its median is over 100 ms:
//
//	go test ./dashboard -run '^$' -bench Pages -benchtime 50x
func BenchmarkPages(b *testing.B) {
	h := harness.Start(b)
	acme := h.Team("acme", "open")
	var endpoint string
	for range 10 {
		endpoint = addEndpoint(h, acme)
	}
	for _, sql := range []string{longHistory, "VACUUM ANALYZE"} {
		_, err := h.DB.Exec(b.Context(), sql)
		require.NoError(b, err)
	}
	dead := acme.Get("/v1/webhooks/deliveries?status=dead_lettered&limit=1").OK()
	v := newVisitor(b, h)
	v.follow(h.Admin.Post("/admin/portal-links", object{}).OK().String("data.url"))
	lastWeek := url.QueryEscape(time.Now().UTC().Add(-7 * 24 * time.Hour).Format("2006-01-02T15:04"))

	for _, page := range [][2]string{
		{"endpoints", acmePath + "/endpoints"},
		{"endpoint", acmePath + "/endpoints/" + endpoint + "?span=week"},
		{"edit", acmePath + "/endpoints/" + endpoint + "/edit"},
		{"deliveries", acmePath + "/deliveries"},
		{"by-status", acmePath + "/deliveries?status=dead_lettered"},
		{"by-absent-status", acmePath + "/deliveries?status=delivering"},
		{"by-type", acmePath + "/deliveries?event_type=type.n3&endpoint_id=" + endpoint},
		{"by-absent-type", acmePath + "/deliveries?event_type=absent"},
		{"by-time", acmePath + "/deliveries?latest=true&created_before=" + lastWeek},
		{"delivery", acmePath + "/deliveries/" + dead.String("data.0.id")},
		{"events", acmePath + "/events"},
		{"by-tag", acmePath + "/events?q=order:17"},
		{"event", acmePath + "/events/" + dead.String("data.0.event_id")},
		{"overview", "/dashboard/operator"},
		{"teams", "/dashboard/operator/teams"},
		{"audit", "/dashboard/operator/audit"},
		{"chorus", "/dashboard/operator/chorus"},
		{"outbox", "/dashboard/operator/chorus/outbox"},
		{"dead-letters", "/dashboard/operator/chorus/dead-letters"},
	} {
		b.Run(page[0], func(b *testing.B) {
			v.t = b
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				require.Equal(b, http.StatusOK, v.get(page[1]).StatusCode)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "slowest-ms")
			require.Less(b, took[len(took)/2], 100*time.Millisecond)
		})
	}
}
