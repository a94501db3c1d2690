package emit

import lru "github.com/hashicorp/golang-lru/v2"

const maxKnownTeams = 50_000

// TeamDirectory remembers the internal ids of the teams that emitted most recently. An entry is a hint: a team that was
// deleted and made again has its old id until its next emit.
type TeamDirectory struct{ ids *lru.Cache[string, int64] }

func newTeamDirectory() *TeamDirectory {
	ids, _ := lru.New[string, int64](maxKnownTeams) // fails only for a size below one
	return &TeamDirectory{ids}
}

// GetID returns the internal id of the team with publicID, if it is known.
func (d *TeamDirectory) GetID(publicID string) (teamID int64, isKnown bool) {
	return d.ids.Get(publicID)
}

func (d *TeamDirectory) put(publicID string, teamID int64) { d.ids.Add(publicID, teamID) }
