// Package browser_test uses the dashboard in headless Chromium, which it finds on PATH or at HOOKWHARF_TEST_CHROMIUM.
package browser_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const password = "a long password"

type object = map[string]any

// tab is a browser of its own. The test fails if a script throws, or if a page breaks the content security policy.
type tab struct {
	t   *testing.T
	h   *harness.Harness
	ctx context.Context //nolint:containedctx // chromedp keeps the browser in it
}

func newTab(t *testing.T, h *harness.Harness) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.WindowSize(1280, 800), chromedp.WSURLReadTimeout(harness.WaitTimeout),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if path := os.Getenv("HOOKWHARF_TEST_CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it will not start as root otherwise
	}
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	var mutex sync.Mutex
	var faults []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, event.ExceptionDetails.Text)
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				faults = append(faults, event.Entry.Text)
			}
		}
	}), "start Chromium: install it, or set HOOKWHARF_TEST_CHROMIUM")
	t.Cleanup(func() {
		mutex.Lock()
		defer mutex.Unlock()
		assert.Empty(t, faults)
	})
	return &tab{t, h, ctx}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.WaitTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return value
}

func evaluate[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// load does something that leads to another page, and returns that page's status.
func (b *tab) load(action chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.WaitTimeout)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, action)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *tab) open(path string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(b.h.URL + strings.TrimPrefix(path, b.h.URL)))
}

// focus moves to the link or button that reads so.
func (b *tab) focus(label string) {
	b.t.Helper()
	found := evaluate[bool](b, `(() => {
		const control = [...document.querySelectorAll("main a, main button, main summary, nav a, .who button")].find((c) => c.innerText.trim() === %q);
		control?.focus();
		return control === document.activeElement;
	})()`, label)
	require.True(b.t, found, "nothing reads %q in:\n%s", label, b.text("body"))
}

// press uses a link or button by keyboard.
func (b *tab) press(label string) int {
	b.t.Helper()
	b.focus(label)
	return b.load(chromedp.KeyEvent("\r"))
}

// fill types over what an input holds.
func (b *tab) fill(id, text string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, `{ const input = document.getElementById(%q); input.focus(); input.select(); }`, id)
	run(b, chromedp.KeyEvent(text))
}

func (b *tab) choose(id, value string) {
	b.t.Helper()
	require.Equal(b.t, value, evaluate[string](b, `{ const select = document.getElementById(%q); select.value = %q; select.value }`, id, value))
}

func (b *tab) tick(value string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, `document.querySelector('input[value=%q]').focus()`, value)
	run(b, chromedp.KeyEvent(" "))
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector(%q)?.innerText ?? ""`, selector)
}

// await does not reload: the page must bring itself up to date.
func (b *tab) await(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(harness.WaitTimeout); !strings.Contains(b.text(selector), text); time.Sleep(100 * time.Millisecond) {
		require.False(b.t, time.Now().After(deadline), "%s never read %q:\n%s", selector, text, b.text("main"))
	}
}

// signIn makes an admin of a team, and signs in as them without a mouse.
func (b *tab) signIn(team string) {
	b.t.Helper()
	email := "admin@" + team + ".example"
	b.h.Admin.Put("/admin/teams/"+team+"/users/u1", object{"email": email, "role": "admin", "password": password}).OK()
	b.open("/dashboard/sign-in")
	harness.WaitUntil(b.t, func() bool { return evaluate[string](b, `document.activeElement.id`) == "email" })
	b.load(chromedp.KeyEvent(email + "\t" + password + "\r"))
	require.Equal(b.t, "Endpoints", b.text("h1"))
}

func (b *tab) signInAsOperator() {
	b.t.Helper()
	b.open(b.h.Admin.Post("/admin/portal-links", object{}).OK().String("data.url"))
	b.press("Continue")
	require.Equal(b.t, "Overview", b.text("h1"))
}
