package browser_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// flaws lists what would make a page hard to use on a phone, by keyboard or with a screen reader.
const flaws = `[
	document.documentElement.scrollWidth > document.documentElement.clientWidth && "it scrolls sideways",
	document.querySelectorAll("h1").length !== 1 && "it needs one h1",
	/ZgotmplZ|<nil>|<no value>/.test(document.body.innerHTML + document.body.innerText) && "a value was not rendered",
	...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].map((c) => !c.labels.length && !c.ariaLabel && "no label: " + c.outerHTML),
	...[...document.querySelectorAll("a, button")].map((c) => (!c.textContent.trim() || c.tabIndex < 0) && "unusable: " + c.outerHTML),
].filter(Boolean)`

// look checks the present page at a phone's width. With HOOKWHARF_TEST_SCREENSHOTS set to a directory, it also saves
// the page there wide and narrow, light and dark.
func (b *tab) look(name string) {
	b.t.Helper()
	assert.Empty(b.t, evaluate[[]string](b, flaws), name)
	dir := os.Getenv("HOOKWHARF_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, width := range []int64{1360, phone} {
		run(b, chromedp.EmulateViewport(width, 720))
		run(b, chromedp.EmulateViewport(width, evaluate[int64](b, `document.documentElement.scrollHeight`)))
		for _, scheme := range []string{"light", "dark"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			require.NoError(b.t, err)
			path := filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
			require.NoError(b.t, os.WriteFile(path, run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

const phone = 390

func (b *tab) tour(base string, stops ...string) {
	b.t.Helper()
	for i := 0; i < len(stops); i += 2 {
		assert.Equal(b.t, http.StatusOK, b.open(base+stops[i+1]), stops[i])
		b.look(stops[i])
	}
}

func TestEveryPageIsWholeAndFitsAPhone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	b := newTab(t, h)
	run(b, chromedp.EmulateViewport(phone, 720))
	b.tour("/dashboard", "sign-in", "/sign-in", "sign-in-operator", "/sign-in/operator", "link", "/link?token=used")
	b.press("Continue")
	b.look("link-used")

	b.signInAsOperator()
	b.tour("/dashboard/operator", "empty-overview", "", "empty-teams", "/teams", "empty-chorus", "/chorus",
		"empty-outbox", "/chorus/outbox", "empty-dead-letters", "/chorus/dead-letters")
	h.Team("acme", "open")
	b.tour("/dashboard/teams/acme", "empty-endpoints", "/endpoints", "empty-deliveries", "/deliveries", "empty-events", "/events",
		"empty-event-types", "/event-types")

	s := furnish(t, h)
	b.tour("/dashboard/operator", "overview", "", "teams", "/teams", "audit", "/audit", "chorus", "/chorus", "outbox", "/chorus/outbox",
		"dead-letters", "/chorus/dead-letters", "webhook", "/chorus/webhooks/"+s.webhook, "chorus-delivery", "/chorus/deliveries/"+s.deadLetter)
	b.tour("/dashboard/teams/lab", "chab-new", "/endpoints/new")

	b.signIn("acme")
	endpoint := "/endpoints/" + s.billing
	b.tour("/dashboard/teams/acme", "endpoints", "/endpoints", "endpoint", endpoint, "endpoint-failing", "/endpoints/"+s.failing+"?span=week",
		"new", "/endpoints/new", "edit", endpoint+"/edit", "test", endpoint+"/test", "delete", endpoint+"/delete",
		"deliveries", "/deliveries", "delivery", "/deliveries/"+s.failure, "request", "/deliveries/"+s.failure+"/request",
		"events", "/events", "event", "/events/"+s.event,
		"event-types", "/event-types", "rotate", endpoint+"/rotate")
	b.press("Rotate secret")
	b.look("secret")
	b.tour("/dashboard/teams/acme", "replay", endpoint+"/replay")
	b.tick("all")
	b.press("Count the events")
	b.look("replay-counted")
	b.press(b.text("#send button"))
	b.look("progress")

	b.open("/dashboard/teams/acme/endpoints/new")
	b.fill("url", "ftp://127.0.0.1/")
	b.press("Create endpoint")
	b.look("new-refused")
	_, err := h.DB.Exec(t.Context(), `UPDATE hookwharf.sessions SET confirmed_at = NULL, signed_in_at = '2000-01-01'`)
	require.NoError(t, err)
	b.press("Create endpoint")
	b.look("confirm")
	assert.Equal(t, http.StatusNotFound, b.open("/dashboard/teams/acme/endpoints/whe_absent"))
	b.look("error")
}
