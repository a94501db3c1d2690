// Package endpointcache keeps the endpoints that this replica schedules, decrypted. An entry cannot go stale unnoticed:
// a lease is made only in a transaction that finds the endpoint at the entry's revision.
package endpointcache

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

// LeaseGrace is how much longer a lease lasts than its request's timeout: half to start, half to report.
const LeaseGrace = 10 * time.Second

// Entry is an endpoint at one revision, with what the engine derives from it. It is immutable.
type Entry struct {
	*delivery.Endpoint
	// Rules is nil if the profile is unknown; Err is set then.
	Rules        profile.Profile
	Capabilities profile.Capabilities
	// Prerendered: Rules is a profile.Prerenderer.
	Prerendered bool
	Destination *api.Destination
}

// NewEntry derives an entry from an endpoint and its profile, which may be nil.
func NewEntry(endpoint *delivery.Endpoint, rules profile.Profile) *Entry {
	e := &Entry{Endpoint: endpoint, Rules: rules}
	if rules != nil {
		e.Capabilities = rules.Capabilities()
		_, e.Prerendered = rules.(profile.Prerenderer)
	}
	e.Destination = e.NewDestination(endpoint.Revision)
	return e
}

// NewDestination returns the destination of a request under revision.
func (e *Entry) NewDestination(revision *delivery.Revision) *api.Destination {
	destination := registry.NewDestination(e.Endpoint, revision)
	destination.Egress = api.Egress_EGRESS_TEAM
	if strings.HasPrefix(e.Team, "_") { // reserved teams are the operator's
		destination.Egress = api.Egress_EGRESS_OPERATOR
	}
	return destination
}

// GetLeaseDuration returns how long a lease on one of the endpoint's attempts lasts.
func (e *Entry) GetLeaseDuration() time.Duration { return e.Settings.Timeout() + LeaseGrace }

// IsPausable reports whether a pause holds the endpoint's deliveries. Those of a disabled one are claimed, and blocked.
func (e *Entry) IsPausable() bool { return e.Capabilities.Pausable && e.Enabled && !e.Deleted }

// HasSameReceiver reports whether what was learned of other's receiver applies to e. other may be nil.
func (e *Entry) HasSameReceiver(other *Entry) bool {
	return other != nil && other.URL == e.URL && other.Enabled == e.Enabled && other.BlockedBelow == e.BlockedBelow
}

// Cache is safe for concurrent use.
type Cache struct {
	db       *postgres.Pool
	keyring  *keyring.Ring
	profiles profile.Set

	mu      sync.RWMutex
	entries map[int64]*Entry
}

// New returns an empty cache.
func New(db *postgres.Pool, ring *keyring.Ring, profiles profile.Set) *Cache {
	return &Cache{db: db, keyring: ring, profiles: profiles, entries: map[int64]*Entry{}}
}

// Read returns those of the endpoints that exist, as they are now, by id. It does not change the cache.
func (c *Cache) Read(ctx context.Context, endpointIDs []int64) (map[int64]*Entry, error) {
	endpoints, err := registry.ReadEndpoints(ctx, c.db, c.keyring, c.profiles, endpointIDs)
	entries := make(map[int64]*Entry, len(endpoints))
	for id, endpoint := range endpoints {
		entries[id] = NewEntry(endpoint, c.profiles[endpoint.Profile])
	}
	return entries, err
}

// Get returns nil for an endpoint that is not cached.
func (c *Cache) Get(endpointID int64) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[endpointID]
}

// Put adds or replaces an entry.
func (c *Cache) Put(entry *Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[entry.EndpointID] = entry
}

// Remove drops entries.
func (c *Cache) Remove(endpointIDs []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range endpointIDs {
		delete(c.entries, id)
	}
}
