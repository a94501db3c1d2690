package filter

import (
	"container/list"
	"sync"
)

// shareCount is the number of shares in a cache. A team that holds more than one is the first to lose entries.
const shareCount = 32

// programCache holds compiled programs by their text, within a capacity in bytes. An entry belongs to the team that
// added it. A team can use all the free capacity, but its additions evict other teams' entries only while it is within
// its share. It is safe for concurrent use.
type programCache struct {
	mutex                    sync.Mutex
	capacityBytes, sizeBytes int
	entries                  map[string]*cacheEntry
	recency                  list.List // of *cacheEntry, most recently used first
	teams                    map[int64]*teamEntries
	// overShare has fewer than shareCount members, which bounds the search for the largest.
	overShare map[*teamEntries]struct{}
}

type teamEntries struct {
	teamID    int64
	sizeBytes int
	recency   list.List
}

type cacheEntry struct {
	text                      string
	program                   *program
	team                      *teamEntries
	cacheElement, teamElement *list.Element
}

func (e *cacheEntry) getSizeBytes() int { return len(e.text) + e.program.sizeBytes }

func newProgramCache(capacityBytes int) *programCache {
	return &programCache{
		capacityBytes: capacityBytes, entries: map[string]*cacheEntry{},
		teams: map[int64]*teamEntries{}, overShare: map[*teamEntries]struct{}{},
	}
}

// get returns nil if text is not cached.
func (c *programCache) get(text string) *program {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.getLocked(text)
}

// appendAll appends the program of each text to programs. It returns false if any is not cached.
func (c *programCache) appendAll(programs []*program, texts []string) ([]*program, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, text := range texts {
		p := c.getLocked(text)
		if p == nil {
			return nil, false
		}
		programs = append(programs, p)
	}
	return programs, true
}

func (c *programCache) getLocked(text string) *program {
	entry := c.entries[text]
	if entry == nil {
		return nil
	}
	c.recency.MoveToFront(entry.cacheElement)
	entry.team.recency.MoveToFront(entry.teamElement)
	return entry.program
}

func (c *programCache) add(teamID int64, text string, p *program) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry := &cacheEntry{text: text, program: p, team: c.teams[teamID]}
	if c.entries[text] != nil || entry.getSizeBytes() > c.capacityBytes {
		return
	}
	if entry.team == nil {
		entry.team = &teamEntries{teamID: teamID}
		c.teams[teamID] = entry.team
	}
	entry.cacheElement, entry.teamElement = c.recency.PushFront(entry), entry.team.recency.PushFront(entry)
	c.entries[text] = entry
	c.addSize(entry.team, entry.getSizeBytes())
	for c.sizeBytes > c.capacityBytes {
		c.evictEntry()
	}
}

// evictEntry removes the least recently used entry of the team that is furthest over its share, or else of the cache.
func (c *programCache) evictEntry() {
	candidates, largestBytes := &c.recency, 0
	for team := range c.overShare {
		if team.sizeBytes > largestBytes {
			candidates, largestBytes = &team.recency, team.sizeBytes
		}
	}
	entry, _ := candidates.Back().Value.(*cacheEntry)
	c.recency.Remove(entry.cacheElement)
	entry.team.recency.Remove(entry.teamElement)
	delete(c.entries, entry.text)
	c.addSize(entry.team, -entry.getSizeBytes())
}

func (c *programCache) addSize(team *teamEntries, deltaBytes int) {
	c.sizeBytes += deltaBytes
	team.sizeBytes += deltaBytes
	if team.sizeBytes > c.capacityBytes/shareCount {
		c.overShare[team] = struct{}{}
	} else {
		delete(c.overShare, team)
	}
	if team.recency.Len() == 0 {
		delete(c.teams, team.teamID)
	}
}
