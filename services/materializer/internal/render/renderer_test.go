package render_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/render"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

// hookedProfile calls beforePrepare for each attempt.
type hookedProfile struct {
	profile.Profile

	beforePrepare func()
}

func (p hookedProfile) Prepare(a *profile.Attempt) (profile.Request, string) {
	p.beforePrepare()
	return p.Profile.Prepare(a)
}

type fixture struct {
	*render.Renderer

	rendered     chan lease.Rendered
	delayedTeams chan int64
	stop         func()
}

func startRenderer(t *testing.T, config render.Config) *fixture {
	t.Helper()
	f := &fixture{rendered: make(chan lease.Rendered, 1000), delayedTeams: make(chan int64, 1000)}
	config.Logger, config.OnFirstAttempt = enginetest.Logger, func(time.Duration) {}
	config.DelayTeam = func(teamID int64, _ time.Duration) { f.delayedTeams <- teamID }
	config.Dispatch = func(group []lease.Rendered) {
		for _, r := range group {
			f.rendered <- r
		}
	}
	f.Renderer = render.New(config)
	f.stop = enginetest.Start(t, f.Run)
	return f
}

func newLease(entry *endpointcache.Entry) *lease.Lease {
	source := &queue.Event{Event: delivery.Event{ID: ids.Event{1}, Type: "order.created", Payload: []byte(`{"n":1}`)}}
	return &lease.Lease{Entry: entry, Lease: queue.Lease{
		LeaseKey: queue.LeaseKey{Delivery: ids.Delivery{Event: source.ID, Endpoint: entry.EndpointID}, Generation: 1},
		TeamID:   entry.TeamID, Attempt: 1, Revision: 1, Size: len(source.Payload), LeasedAt: time.Now(), Source: source,
	}}
}

func TestRenderer_SignsTheRequestAndReleasesThePayload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, l := startRenderer(t, render.Config{}), newLease(enginetest.NewEntry(1, 1))
		f.Submit([]*lease.Lease{l})
		request := (<-f.rendered).Request
		require.Contains(t, string(request.GetBody()), `"data":{"n":1}`)
		require.Contains(t, request.GetHeaders(), "webhook-signature")
		require.Equal(t, l.Entry.URL, request.GetDestination().GetUrl())
		require.Equal(t, api.Egress_EGRESS_TEAM, request.GetDestination().GetEgress())
		require.Equal(t, 1, l.SentRevision)
		require.Nil(t, l.Source)
	})
}

func TestRenderer_ReturnsTheBlockedCodeWithoutARequest(t *testing.T) {
	for expectedCode, change := range map[string]func(*lease.Lease){
		"endpoint_disabled":        func(l *lease.Lease) { l.BlockedCode, l.Entry.Secrets = "endpoint_disabled", nil },
		"event_cancelled":          func(l *lease.Lease) { l.Source.EndedCode = "event_cancelled" },
		"secret_destroyed":         func(l *lease.Lease) { l.Entry.Secrets[0].ExpiresAt = &l.LeasedAt },
		"not_subscribed":           func(l *lease.Lease) { l.NeedsMatch, l.Entry.EventTypes = true, []string{"other.type"} },
		standard.CodeSecretInvalid: func(l *lease.Lease) { l.Entry.Secrets[0].Value = "whsec_!" },
	} {
		synctest.Test(t, func(t *testing.T) {
			f, l := startRenderer(t, render.Config{}), newLease(enginetest.NewEntry(1, 1))
			change(l)
			f.Submit([]*lease.Lease{l})
			require.Equal(t, lease.Rendered{Lease: l, BlockedCode: expectedCode}, <-f.rendered)
		})
	}
}

func TestRenderer_DelaysOnlyTheTeamWithCostlyRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const costlyCount = 200
		f, costly := startRenderer(t, render.Config{}), enginetest.NewEntry(1, 1)
		costly.Rules = hookedProfile{costly.Rules, func() { time.Sleep(20 * time.Millisecond) }}
		costly.Secrets = slices.Repeat(costly.Secrets, 10)
		var leases []*lease.Lease
		for range costlyCount {
			l := newLease(costly)
			l.Size, leases = 1<<20, append(leases, l)
		}
		startedAt := time.Now()
		f.Submit(append(leases, newLease(enginetest.NewEntry(2, 2))))
		require.EqualValues(t, 2, (<-f.rendered).Lease.TeamID)
		require.Equal(t, startedAt, time.Now())

		requestCount := 0
		for range costlyCount {
			if (<-f.rendered).Request != nil {
				requestCount++
			}
		}
		require.Positive(t, requestCount)
		require.Less(t, requestCount, costlyCount, "the leases that wait too long return unrendered")
		require.LessOrEqual(t, time.Duration(requestCount)*20*time.Millisecond, time.Since(startedAt)/2)
		require.Len(t, f.delayedTeams, requestCount)
		require.EqualValues(t, 1, <-f.delayedTeams)
	})
}

func TestRun_ReturnsEveryWaitingLeaseBeforeItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, entry := startRenderer(t, render.Config{}), enginetest.NewEntry(1, 1)
		entry.Rules = hookedProfile{entry.Rules, func() { time.Sleep(10 * time.Millisecond) }}
		f.Submit([]*lease.Lease{newLease(entry), newLease(entry), newLease(entry)})
		synctest.Wait()
		f.stop()
		require.Len(t, f.rendered, 3)
		require.NotNil(t, (<-f.rendered).Request)
		require.Nil(t, (<-f.rendered).Request)
	})
}

func TestRenderer_DelaysOnlyTheEndpointWithAnUnreadablePastRevision(t *testing.T) {
	d := enginetest.NewDatabase(t)
	delayedEndpoints := make(chan int64, 1)
	f := startRenderer(t, render.Config{
		DB: d.DB, Keyring: d.Keyring, Profiles: d.Profiles,
		DelayEndpoint: func(endpointID int64, _ time.Duration) { delayedEndpoints <- endpointID },
	})
	l := newLease(d.CreateEndpoint(d.CreateTeam("acme"), delivery.Settings{}))
	l.NeedsMatch, l.Revision = true, 2 // no such revision is stored
	f.Submit([]*lease.Lease{l})
	require.Equal(t, lease.Rendered{Lease: l}, enginetest.Receive(t, f.rendered))
	require.Empty(t, f.delayedTeams)
	require.Equal(t, l.Endpoint, enginetest.Receive(t, delayedEndpoints))
}
