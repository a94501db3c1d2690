package filter

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProgramCache_TeamOverItsShareEvictsOnlyItself(t *testing.T) {
	const entryBytes, capacityBytes = 100, 100 * 2 * shareCount
	cache := newProgramCache(capacityBytes)
	addEntry := func(teamID int64, index int) string {
		text := fmt.Sprintf("%d/%d", teamID, index)
		cache.add(teamID, text, &program{sizeBytes: entryBytes - len(text)})
		require.LessOrEqual(t, cache.sizeBytes, capacityBytes)
		return text
	}
	var otherTexts []string
	for teamID := range int64(shareCount) {
		otherTexts = append(otherTexts, addEntry(100+teamID, 0))
		for index := range 200 {
			for noisyTeamID := range int64(3) {
				addEntry(noisyTeamID, int(teamID)*200+index)
			}
		}
	}
	_, isCached := cache.appendAll(nil, otherTexts)
	require.True(t, isCached)
	require.Equal(t, capacityBytes, cache.sizeBytes, "free capacity is usable by any team")

	// Teams within their shares evict the least recently used entries.
	for teamID := range int64(4 * shareCount) {
		addEntry(1000+teamID, 0)
		require.NotNil(t, cache.get(otherTexts[0]))
	}
	require.Nil(t, cache.get(otherTexts[1]))
	require.Len(t, cache.teams, capacityBytes/entryBytes)
	require.Empty(t, cache.overShare)
}

func readLiveHeapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties every sync.Pool
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestProgram_SizeIsAnUpperBound(t *testing.T) {
	getCompiler()
	compileUnbounded("true")
	for _, expression := range []string{
		`true`,
		`data.currency == "EUR" && data.total > 100`,
		repeatJoined(`data.a==1`, 180, "||"),
		`data` + strings.Repeat(".a", 200),
		`data in ` + newArray("1", 1000),
		`data in [` + strings.NewReplacer(`"k`, "", `":`, "", "{", "", "}", "").Replace(newObject(500, "")) + `]`,
		`data in ` + newArray("[]", 600),
		repeatJoined(`data.all(a,a)`, 130, "||"),
		repeatJoined(`type.matches("a")`, 100, "||"),
		`type.matches("^[a-z]{400}$")`,
		`type.matches("^\\pL{900}$")`,
		`type.matches("(?:abcdefgh){1000}")`,
	} {
		programs, initialBytes := make([]*program, 4), readLiveHeapBytes()
		for index := range programs {
			programs[index] = compileUnbounded(expression)
			require.Nil(t, programs[index].invalid)
		}
		retainedBytes := (readLiveHeapBytes() - initialBytes) / len(programs)
		t.Logf("%.40s: retained=%d bound=%d", expression, retainedBytes, programs[0].sizeBytes)
		require.LessOrEqual(t, retainedBytes, programs[0].sizeBytes, expression)
		runtime.KeepAlive(programs)
	}
}
