// Package fanout turns events into deliveries. Matching is a pure function of an event and the registry version that
// it pinned, so doing it again gives the same deliveries. It runs in the emit's own transaction where it can (Direct),
// and otherwise from the outbox, for each team in turn. Both ways build a round.
package fanout

import (
	"log/slog"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/rollup"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

var (
	rejectedCounter, _ = otel.Meter("hookwharf").Int64Counter("hookwharf.events.rejected",
		metric.WithDescription("Events emitted by SQL that will not be sent, by code."))
	deliveryCounter, _ = otel.Meter("hookwharf").Int64Counter("hookwharf.deliveries.created",
		metric.WithDescription("Deliveries created by fan-out, by whether they were leased at once or queued."))
)

// Config is what fan-out needs.
type Config struct {
	DB        *postgres.Pool
	Keyring   *keyring.Ring
	Profiles  profile.Set
	Filters   *filter.Evaluator
	Logger    *slog.Logger
	Clock     *dbclock.Clock
	Shards    *shard.Member
	Table     *lease.Table
	Endpoints *endpointcache.Cache
	Rollups   *rollup.Recorder
	// Render takes the leases that a round has committed.
	Render func([]*lease.Lease)
	// OnDeferred is called after events have been committed to the outbox.
	OnDeferred func()
	// Resync is called after a failure, since the round may have committed.
	Resync func()
}

// FanOut is safe for concurrent use.
type FanOut struct {
	Config
	cache   *subscriptionCache
	backlog *backlog
	// countedTeams are the public ids of the teams whose events are added to hookwharf.tallies.
	countedTeams map[string]bool
}

// New returns a fan-out that knows of no event yet.
func New(config Config) *FanOut {
	cache := newSubscriptionCache()
	f := &FanOut{Config: config, cache: cache, backlog: newBacklog(cache), countedTeams: map[string]bool{}}
	for _, p := range config.Profiles {
		if capabilities := p.Capabilities(); capabilities.Totals {
			f.countedTeams[capabilities.ReservedTeam] = true
		}
	}
	return f
}
