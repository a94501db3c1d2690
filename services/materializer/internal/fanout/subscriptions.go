package fanout

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

// subscriptions are a team's compiled matchers at one registry version. They never change.
type subscriptions struct {
	version  int64
	matchers []profile.Matcher
	// unmatchable are the revisions of a profile that this replica does not know.
	unmatchable []*delivery.Revision
	// secrets sign at fan-out, for the profiles that do so.
	secrets                  map[registry.SecretKey]string
	needsPayload, hasOrdered bool
	// err says why the team's events cannot be fanned out by this replica.
	err  error
	size int // estimated, in bytes
}

// loadSubscriptions compiles and caches the subscriptions under keys, with one query.
func (f *FanOut) loadSubscriptions(ctx context.Context, keys []registry.SnapshotKey, into map[registry.SnapshotKey]*subscriptions) error {
	if len(keys) == 0 {
		return nil
	}
	snapshots, err := registry.Snapshots(ctx, f.DB, f.Keyring, f.Profiles, keys)
	if err != nil {
		return err
	}
	for _, key := range keys {
		s, secretKeys := f.compile(key.Version, snapshots[key])
		if len(secretKeys) > 0 {
			s.secrets, s.err = registry.OpenSecrets(ctx, f.DB, f.Keyring, secretKeys...)
			if s.err != nil && !errors.Is(s.err, keyring.ErrUnknownKey) {
				return s.err
			}
		}
		if into[key] = s; s.err == nil {
			f.cache.add(key.Team, s)
		}
	}
	return nil
}

// compile also returns the secrets that prerendering needs.
func (f *FanOut) compile(version int64, revisions []*delivery.Revision) (s *subscriptions, secretKeys []registry.SecretKey) {
	const subscriptionsOverhead, revisionOverhead, typeOverhead = 512, 768, 128
	s = &subscriptions{version: version, size: subscriptionsOverhead}
	byProfile := map[string][]*delivery.Revision{}
	for _, r := range revisions {
		s.size += revisionOverhead + len(r.URL) + 2*len(r.Filters)
		for _, eventType := range r.EventTypes {
			s.size += typeOverhead + len(eventType)
		}
		s.needsPayload, s.hasOrdered = s.needsPayload || r.Expression != "", s.hasOrdered || r.Settings.Ordered
		switch f.Profiles[r.Profile].(type) {
		case nil:
			s.unmatchable = append(s.unmatchable, r)
			continue
		case profile.Prerenderer:
			secretKeys = append(secretKeys, registry.SecretKey{Endpoint: r.EndpointID, Version: r.SecretVersion})
		}
		byProfile[r.Profile] = append(byProfile[r.Profile], r)
	}
	for name, profileRevisions := range byProfile {
		matcher := f.Profiles[name].NewMatcher(profileRevisions)
		s.matchers, s.needsPayload = append(s.matchers, matcher), s.needsPayload || matcher.NeedsPayload()
	}
	return s, secretKeys
}

// The cache is bounded in teams and in bytes.
const maxCachedTeams, maxCachedBytes = 50_000, 48 << 20

// recentVersions holds a team's last two versions: around a change, events that pinned either are in the outbox together.
type recentVersions [2]*subscriptions

func (r recentVersions) getSize() (size int) {
	for _, s := range r {
		if s != nil {
			size += s.size
		}
	}
	return size
}

// subscriptionCache keeps the subscriptions of the teams that had events most recently. It is safe for concurrent use.
type subscriptionCache struct {
	mu    sync.Mutex
	teams *simplelru.LRU[int64, recentVersions]
	size  int
}

func newSubscriptionCache() *subscriptionCache {
	c := &subscriptionCache{}
	// It fails only for a size below one.
	c.teams, _ = simplelru.NewLRU(maxCachedTeams, func(_ int64, evicted recentVersions) { c.size -= evicted.getSize() })
	return c
}

func (c *subscriptionCache) getVersions(teamID int64) recentVersions {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached, _ := c.teams.Get(teamID)
	return cached
}

// get returns nil for a version that is not cached.
func (c *subscriptionCache) get(teamID, version int64) *subscriptions {
	for _, s := range c.getVersions(teamID) {
		if s != nil && s.version == version {
			return s
		}
	}
	return nil
}

func (c *subscriptionCache) add(teamID int64, s *subscriptions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, _ := c.teams.Peek(teamID)
	current := recentVersions{s, previous[0]}
	c.teams.Add(teamID, current)
	c.size += current.getSize() - previous.getSize()
	for c.size > maxCachedBytes && c.teams.Len() > 1 {
		c.teams.RemoveOldest()
	}
}
