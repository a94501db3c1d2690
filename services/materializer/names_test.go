package materializer_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/profile/profiles"
)

var (
	comment = regexp.MustCompile(`(?m)(^|\s)(//|-- ).*$`)
	// teamNumber matches a team's id that is compared with, or set to, a positive literal. Team 0 is no team.
	teamNumber = regexp.MustCompile(`(?i)team(_?id|\.id)?\s*(==?|!=|<>|:=?|IN\s*\()\s*[1-9]`)
)

func TestEngineSource_NamesNoProfileAndNoTeamByNumber(t *testing.T) {
	// A name counts at the start of a word, of a snake_case part or of a CamelCase part.
	var patterns []string
	for name := range profiles.New(profiles.Config{}) {
		patterns = append(patterns, `(^|[^A-Za-z])`+name, strings.ToUpper(name[:1])+name[1:])
	}
	profileName := regexp.MustCompile(strings.Join(patterns, "|"))
	for _, violation := range []string{"p == profile.Chab", "profile = 'standard'", "chorus_closed_by", "team_id = 1", "TeamID: 2"} {
		require.True(t, profileName.MatchString(violation) || teamNumber.MatchString(violation), violation)
	}

	for _, root := range []string{".", "../internal/queue"} {
		fileCount, files := 0, os.DirFS(root)
		require.NoError(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
			isSource := strings.HasSuffix(path, ".go") || strings.HasSuffix(path, ".sql")
			if err != nil || !isSource || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/enginetest/") {
				return err
			}
			source, err := fs.ReadFile(files, path)
			for line := range strings.Lines(comment.ReplaceAllString(string(source), "")) {
				assert.NotRegexp(t, profileName, line, "%s/%s names a profile", root, path)
				assert.NotRegexp(t, teamNumber, line, "%s/%s names a team by number", root, path)
			}
			fileCount++
			return err
		}))
		require.Positive(t, fileCount)
	}
}
