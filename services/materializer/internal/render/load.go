package render

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
)

const cachedRevisions = 4096

type revisionCache = lru.Cache[registry.Key, *delivery.Revision]

func (j *job) needsLoad() bool { return j.Entry.Capabilities.Authority || j.needsPastRevision() }

func (j *job) needsPastRevision() bool {
	return (j.Entry.Prerendered || j.NeedsMatch) && j.Revision != j.Entry.Number
}

// runLoader reads for many teams' jobs at once, until the queue is closed and empty.
func (r *Renderer) runLoader(ctx context.Context) {
	loading := stage.Start(r.Logger, "render")
	defer loading.Stop()
	revisions, _ := lru.New[registry.Key, *delivery.Revision](cachedRevisions) // fails only for a size below one
	untilClosed := context.WithoutCancel(ctx)
	for jobs, _ := r.unloaded.Take(untilClosed); jobs != nil; jobs, _ = r.unloaded.Take(untilClosed) {
		var err error
		loading.Retry(ctx, func(ctx context.Context) error {
			if err = r.loadAuthorities(ctx, jobs); err == nil {
				err = r.loadPastRevisions(ctx, revisions, jobs)
			}
			return err
		})
		if err == nil {
			r.enqueue(jobs)
			continue
		}
		unsent := make([]lease.Rendered, len(jobs))
		for i, j := range jobs {
			unsent[i].Lease = j.Lease
		}
		r.Dispatch(unsent)
	}
}

// loadAuthorities reads what each endpoint's principal may do at this moment, for the profiles that check it.
func (r *Renderer) loadAuthorities(ctx context.Context, jobs []*job) error {
	indexes := map[*endpointcache.Entry]int{}
	var revisions []*delivery.Revision
	for _, j := range jobs {
		if _, isListed := indexes[j.Entry]; j.Entry.Capabilities.Authority && !isListed {
			indexes[j.Entry], revisions = len(revisions), append(revisions, j.Entry.Revision)
		}
	}
	if len(revisions) == 0 {
		return nil
	}
	authorities, err := registry.Authorities(ctx, r.DB, revisions...)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if index, isListed := indexes[j.Entry]; isListed {
			j.authority = authorities[index]
		}
	}
	return nil
}

// loadPastRevisions leaves pastRevision nil for a revision that does not exist.
func (r *Renderer) loadPastRevisions(ctx context.Context, cache *revisionCache, jobs []*job) error {
	missing := map[registry.Key][]*job{}
	var keys []registry.Key
	for _, j := range jobs {
		if !j.needsPastRevision() {
			continue
		}
		key := registry.Key{Endpoint: j.Endpoint, Revision: j.Revision}
		if j.pastRevision, _ = cache.Get(key); j.pastRevision == nil {
			if missing[key] == nil {
				keys = append(keys, key)
			}
			missing[key] = append(missing[key], j)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	revisions, err := registry.Revisions(ctx, r.DB, r.Keyring, r.Profiles, keys...)
	if err != nil {
		return fmt.Errorf("read past revisions: %w", err)
	}
	for _, revision := range revisions {
		key := registry.Key{Endpoint: revision.EndpointID, Revision: revision.Number}
		if revision.Err == nil {
			cache.Add(key, revision)
		}
		for _, j := range missing[key] {
			j.pastRevision = revision
		}
	}
	return nil
}
