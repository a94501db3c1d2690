package browser_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// sights are the ids of what a tour visits.
type sights struct{ billing, failing, failure, event, webhook, deadLetter string }

// pastTraffic makes up a month of counters, with a daily rhythm and one outage, for the installation and its endpoints.
const pastTraffic = `
INSERT INTO hookwharf.rollups
SELECT e.id, width, bucket, total - failed, failed, failed / 40, 0, total * (70 + noise * 30 + outage * 150), 190 + noise * 120 + outage * 420
FROM (SELECT id, failing_since FROM hookwharf.endpoints UNION ALL SELECT 0, NULL) e,
     (VALUES (60, 60), (3600, 168), (86400, 30)) AS spans (width, count), generate_series(0, count) AS age,
     date_bin(width * interval '1 s', now() - age * width * interval '1 s', 'epoch') AS bucket,
     LATERAL (SELECT abs(sin(age * age * 12.9 + e.id * 3.7)) AS noise,
                     (age IN (8, 9) OR e.failing_since IS NOT NULL AND age < 20)::int AS outage) n,
     LATERAL (SELECT (width * (1.5 + cos(age / 3.8 + e.id) + noise / 2) / (e.id + 1))::bigint AS total) t,
     LATERAL (SELECT (total * CASE WHEN e.failing_since IS NULL THEN noise / 200 + outage * 0.22 ELSE outage END)::bigint AS failed) f
ON CONFLICT (endpoint_id, bucket_seconds, bucket) DO UPDATE
SET delivered = excluded.delivered, duration_ms_sum = excluded.duration_ms_sum, duration_ms_max = excluded.duration_ms_max`

// furnish gives the installation teams, endpoints, real deliveries of every outcome, and a past to chart.
func furnish(t *testing.T, h *harness.Harness) (s sights) {
	t.Helper()
	for id, team := range map[string]object{
		"acme": {"name": "Acme"}, "lab": {"name": "Research lab", "plan": "chab-pro"}, "storefront-eu": {"paused": true},
	} {
		h.Admin.Put("/admin/teams/"+id, team).OK()
	}
	h.Admin.Post("/admin/teams/lab/keys", object{"name": "Production"}).OK()
	types := [][2]string{
		{"invoice.paid", "An invoice was paid in full."}, {"invoice.created", "A draft invoice was made."},
		{"order.shipped", "An order left the warehouse."}, {"invoice.overdue", "An invoice is past its due date."},
		{"customer.updated", "A customer's details changed."}, {"refund.issued", "Money was returned to a customer."},
	}
	const data = `{"id":"inv_2041","customer":"cus_88","total":129.90,"currency":"EUR","lines":[{"sku":"team-plan","quantity":3}]}`
	for _, entry := range types {
		h.Admin.Put("/admin/event-types/"+entry[0], fmt.Sprintf(`{"description":%q,"example":%s}`, entry[1], data)).OK()
	}

	acme, healthy, flaky, broken := h.Admin.With("Hookwharf-Team", "acme"), h.Receiver(), h.Receiver(), h.Receiver()
	broken.Always(harness.Reply(http.StatusServiceUnavailable, `{"error":"upstream connect error","retry":true}`))
	flaky.Always(func(http.ResponseWriter, *http.Request) {
		time.Sleep(time.Duration(40+len(flaky.Requests())*37%70) * time.Millisecond)
	})
	add := func(endpoint object) string {
		return acme.Post("/v1/webhooks/endpoints", endpoint).OK().String("data.endpoint.id")
	}
	add(object{"url": healthy.URL + "/legacy", "event_types": []string{"refund.issued"}, "enabled": false})
	add(object{"url": healthy.URL + "/crm/ingest", "description": "CRM sync", "event_types": []string{"customer.updated"}, "paused": true})
	s.failing = add(object{
		"url": broken.URL + "/hooks/warehouse", "description": "Warehouse", "event_types": []string{"order.shipped"}, "retry_schedule": []int{1, 3600},
	})
	s.billing = add(object{
		"url": flaky.URL + "/webhooks/billing", "description": "Billing service", "event_types": []string{"invoice.*", "refund.issued"},
		"filters": object{"expression": "data.total > 0"}, "rate_limit": 200, "retry_schedule": []int{1},
	})
	add(object{"url": healthy.URL + "/collect/" + markup[:4] + "-a-path-that-is-long-enough-to-be-cut-short-on-any-screen", "description": "Analytics"})
	emit := func(i int) string {
		return h.Admin.Post("/v1/events", fmt.Sprintf(`{"team_id":"acme","type":%q,"tags":["order:%d"],"data":%s}`, types[i%6][0], 1040+i, data)).OK().String("data.event.id")
	}
	for i := range 8 {
		emit(i)
	}
	flaky.Wait(6)
	flaky.Next(harness.Reply(http.StatusBadGateway, "Bad gateway"))
	emit(9)
	s.event = emit(8)

	s.webhook = h.Admin.Post("/admin/webhooks", object{
		"url": flaky.URL + "/chorus/alerts", "idempotency_key": "alerts-v1", "filters": object{"rings": []string{"ops"}}, "approval_events": []string{"denied"},
	}).OK().String("data.id")
	flaky.Wait(8)
	flaky.Next(harness.Status(http.StatusUnauthorized), harness.Status(http.StatusNotFound))
	for i := range 4 {
		h.Admin.Post("/v1/events", object{"signal": object{"id": fmt.Sprint("signal:", 310+i), "signal_type": "alert", "to_ring": "ops"}}).OK()
	}
	harness.WaitUntil(t, func() bool {
		return h.Admin.Get("/briefing").Int("data.webhook_dead_letters") == 2 &&
			len(acme.Get("/v1/webhooks/deliveries?status=failed&endpoint_id="+s.failing).List("data")) == 4
	})
	s.deadLetter = h.Admin.Get("/briefing").String("data.recent_dead_letters.0.id")
	s.failure = acme.Get("/v1/webhooks/deliveries?status=failed&endpoint_id=" + s.failing).String("data.0.id")

	_, err := h.DB.Exec(t.Context(), `UPDATE hookwharf.endpoints SET failing_since = now() - interval '19 hours' WHERE public_id = $1`, s.failing)
	require.NoError(t, err)
	_, err = h.DB.Exec(t.Context(), pastTraffic)
	require.NoError(t, err)
	return s
}
