package receivers_test

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/hookwharf/hookwharf/test/harness"
)

// allProfiles is a receiver that a standard endpoint, a Chab endpoint and a Chorus webhook deliver to.
type allProfiles struct {
	t         *testing.T
	h         *harness.Harness
	receiver  *harness.Receiver
	teams     map[string]*harness.Client
	webhookID string
}

// subscribeAllProfiles registers a new receiver under the name host.
func subscribeAllProfiles(t *testing.T, h *harness.Harness, host string) *allProfiles {
	t.Helper()
	p := &allProfiles{t: t, h: h, receiver: h.Receiver()}
	url := strings.Replace(p.receiver.URL, "127.0.0.1", host, 1)
	p.teams = map[string]*harness.Client{"standard": h.Team("standard", "open"), "chab": h.Team("chab", "chab-pro")}
	p.teams["standard"].Subscribe(url)
	key := h.Admin.Post("/admin/teams/chab/keys", object{"scopes": []string{"api:webhooks:read", "api:webhooks:write", "api:credits:read"}}).OK()
	h.As(key.String("data.token")).Post("/v1/webhooks/endpoints", object{"url": url, "event_types": []string{"credit.low"}}).OK()
	p.webhookID = h.Admin.Post("/admin/webhooks", object{"url": url, "idempotency_key": "all-profiles"}).OK().String("data.id")
	return p
}

func (p *allProfiles) emitEvents() {
	p.h.Admin.Emit("standard", "invoice.paid", `{}`)
	p.h.Admin.Emit("chab", "credit.low", `{"threshold":"low","crossed_at":"2026-08-16T12:00:00+00:00"}`)
	p.h.Admin.Post("/v1/events", object{"signal": object{"id": "signal:1", "signal_type": "alert"}}).OK()
}

// waitForFirstAttempts expects that each profile's only delivery has had exactly one attempt, with the given result.
func (p *allProfiles) waitForFirstAttempts(teamStatus, errorCode string) {
	p.t.Helper()
	for name, team := range p.teams {
		attempts := (&subscriber{Client: team, t: p.t}).waitForAttempts(1)
		first := attempts[len(attempts)-1]
		require.Equal(p.t, teamStatus, first.String("status"), name)
		require.Equal(p.t, errorCode, first.String("error_code"), name)
		require.Equal(p.t, 1, first.Int("attempt"), name)
	}
	harness.WaitUntil(p.t, func() bool {
		delivery := p.getChorusDelivery()
		return delivery != nil && delivery.String("error_code") == errorCode && (errorCode != "" || delivery.String("status") == "delivered")
	}, "the Chorus attempt has finished")
}

func (p *allProfiles) getChorusDelivery() *harness.Response {
	if deliveries := p.h.Admin.Get("/admin/webhooks/" + p.webhookID + "/deliveries").OK().List("data"); len(deliveries) > 0 {
		return deliveries[0]
	}
	return nil
}

// requireDeliveryAfterOutage emits during an outage that lasts an hour of database time, and then calls endOutage.
func (p *allProfiles) requireDeliveryAfterOutage(cause string, endOutage func()) {
	p.t.Helper()
	sender := p.h.Process(harness.Sender)
	p.emitEvents()
	harness.WaitUntil(p.t, func() bool { return strings.Contains(sender.Logs(), `"cause":"`+cause+`"`) }, "the local fault is logged")
	// Moving the clock expires the leases in flight, which is a different failure, so the materializer settles them first.
	materializer := p.h.Process(harness.Materializer)
	materializer.Stop()
	p.h.MoveTime(time.Hour)
	materializer.Start()
	endOutage()

	p.waitForFirstAttempts("delivered", "")
	require.Equal(p.t, 1, p.getChorusDelivery().Int("attempts"))
	require.Len(p.t, p.receiver.Requests(), 3)
	for name, team := range p.teams {
		require.Equal(p.t, []string{"healthy"}, team.Get("/v1/webhooks/endpoints").OK().Strings("data", "health"), name)
	}
	require.Positive(p.t, getLocalFaultCount(p.t, sender, cause))
}

func getLocalFaultCount(t *testing.T, sender *harness.Process, cause string) int {
	t.Helper()
	_, metrics := harness.Probe(sender.URL + "/metrics")
	match := regexp.MustCompile(`hookwharf_sender_local_faults_total\{cause="` + cause + `"\} (\d+)`).FindStringSubmatch(metrics)
	require.NotNil(t, match)
	count, _ := strconv.Atoi(match[1])
	return count
}

// serveDNS resolves every name to 127.0.0.1, and returns SERVFAIL where isFailing is true. The root's name is "".
func serveDNS(t *testing.T, isFailing func(name string) bool) harness.Option {
	t.Helper()
	return harness.DNS(t, func(name string) ([4]byte, dnsmessage.RCode) {
		if isFailing(name) {
			return [4]byte{}, dnsmessage.RCodeServerFailure
		}
		return [4]byte{127, 0, 0, 1}, dnsmessage.RCodeSuccess
	})
}

func TestLocalFault_ResolverOutageSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	var isDown atomic.Bool
	p := subscribeAllProfiles(t, harness.Start(t, harness.Split(), serveDNS(t, func(string) bool { return isDown.Load() })), "hook.test")
	isDown.Store(true)
	p.requireDeliveryAfterOutage("resolver", func() { isDown.Store(false) })
}

func TestLocalFault_UnresolvableNameSpendsAttempts(t *testing.T) {
	t.Parallel()
	var isDown atomic.Bool
	h := harness.Start(t, harness.Split(), serveDNS(t, func(name string) bool { return isDown.Load() && name != "" }))
	p := subscribeAllProfiles(t, h, "hook.test")
	isDown.Store(true)
	p.emitEvents()
	p.waitForFirstAttempts("failed", "dns_failure")
	require.Zero(t, getLocalFaultCount(t, h.Process(harness.Sender), "resolver"))
}

func TestLocalFault_ProxyOutageSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	// While it is down, the proxy closes every connection, as a load balancer without backends does.
	var isUp atomic.Bool
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := subscribeAllProfiles(t, harness.Start(t, harness.Split(), harness.Env("HOOKWHARF_EGRESS_PROXY=http://"+listener.Addr().String())), "127.0.0.1")
	proxy := &http.Server{DisableGeneralOptionsHandler: true, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if !isUp.Load() {
			return
		}
		upstream, err := net.Dial("tcp", strings.TrimPrefix(p.receiver.URL, "http://"))
		if err != nil {
			return
		}
		defer upstream.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	})}
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() { _ = proxy.Close() })
	p.requireDeliveryAfterOutage("proxy", func() { isUp.Store(true) })
}

func TestLocalFault_ProxyErrorForOneHostSpendsAttempts(t *testing.T) {
	t.Parallel()
	proxy := harness.NewReceiver(t)
	proxy.Always(harness.Status(http.StatusBadGateway))
	h := harness.Start(t, harness.Split(), harness.Env("HOOKWHARF_EGRESS_PROXY="+proxy.URL))
	p := subscribeAllProfiles(t, h, "127.0.0.1")
	p.emitEvents()
	p.waitForFirstAttempts("failed", "proxy_failure")
	require.Zero(t, getLocalFaultCount(t, h.Process(harness.Sender), "proxy"))
}
