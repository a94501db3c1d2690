package schema_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/pgtest"
)

const servicesDirectory = "../.."

var (
	statementNamePattern = regexp.MustCompile(`(?m)^-- name: (\w+)$`)
	// A fragment that continues a WHERE clause.
	conditionPattern = regexp.MustCompile(`^(--.*\n)*AND\b`)
)

// setupStatements create what a package's other statements need beside the schema.
var setupStatements = map[string][]string{
	"relay": {"source.sql:CreateTables"},
}

// composeHistoryStatements returns the statements that the package history composes for each request, with every
// optional condition.
func composeHistoryStatements(p *sourcePackage) (statements []string) {
	joinConditions := func(fileName string) (conditions string) {
		for _, match := range statementNamePattern.FindAllStringSubmatch(p.sqlFiles[fileName], -1) {
			if fragment := p.lookUp(fileName, match[1]); conditionPattern.MatchString(fragment) {
				conditions += fragment
			}
		}
		return conditions
	}
	delivery := func(name string) string { return p.lookUp("deliveries.sql", name) }
	conditions := joinConditions("deliveries.sql")
	statements = append(statements, strings.ReplaceAll(delivery("Horizon"), "/* conditions */", conditions))
	for _, source := range []string{
		delivery("OfEvents") + conditions, delivery("OfReplay") + conditions,
		strings.ReplaceAll(delivery("Walk"), "/* conditions */", conditions+delivery("Newest")),
	} {
		statements = append(statements, delivery("Columns")+source+delivery("Newest")+delivery("Joined"))
	}

	event := func(name string) string { return p.lookUp("events.sql", name) }
	conditions = joinConditions("events.sql")
	for _, source := range []string{
		strings.ReplaceAll(event("Named"), "/* conditions */", conditions),
		strings.ReplaceAll(event("OfAllTeams"), "/* conditions */", conditions),
		strings.NewReplacer("/* table */", "hookwharf.events", "/* conditions */", conditions).Replace(event("TeamByTeam")),
		strings.ReplaceAll(event("TeamByTeam"), "/* table */", event("Unmatched")),
	} {
		statements = append(statements, strings.ReplaceAll(event("Columns"), "/* source */", source))
	}

	access := p.siblings["access"]
	addAccessRules := strings.NewReplacer("/* sees */", access.lookUp("access.sql", "Sees"), "/* in team */", access.lookUp("access.sql", "InTeam"))
	for i := range statements {
		statements[i] = addAccessRules.Replace(statements[i])
	}
	return statements
}

func prepareStatement(t *testing.T, conn *pgx.Conn, sql string) error {
	t.Helper()
	sql, _, err := pgx.NamedArgs{}.RewriteQuery(t.Context(), conn, sql, nil)
	require.NoError(t, err)
	_, err = conn.PgConn().Prepare(t.Context(), "", sql, nil)
	// The server reports this after it has checked the script's syntax.
	if err != nil && strings.Contains(err.Error(), "cannot insert multiple commands") {
		return nil
	}
	return err
}

func TestStatements_AllPrepareAgainstSchema(t *testing.T) {
	t.Parallel()
	packages, byName := map[string]*sourcePackage{}, map[string]*sourcePackage{}
	require.NoError(t, fs.WalkDir(os.DirFS(servicesDirectory), ".", func(path string, _ fs.DirEntry, err error) error {
		directory := filepath.Dir(path)
		if filepath.Ext(path) == ".sql" && filepath.Base(directory) != "migrations" && packages[directory] == nil {
			p := loadPackage(t, filepath.Join(servicesDirectory, directory))
			p.siblings, packages[directory], byName[filepath.Base(directory)] = byName, p, p
		}
		return err
	}))
	conn, err := pgtest.New(t).Acquire(t.Context())
	require.NoError(t, err)
	defer conn.Release()
	for packageName, names := range setupStatements {
		for _, name := range names {
			fileName, name, _ := strings.Cut(name, ":")
			_, err := conn.Exec(t.Context(), byName[packageName].lookUp(fileName, name))
			require.NoError(t, err)
		}
	}

	// Each statement's named parts, as "file.sql:Name".
	var prepared [][]string
	type failure struct {
		parts []string
		err   error
	}
	failures := map[string][]failure{}
	for directory, p := range packages {
		statements := p.listStatements()
		if p == byName["history"] {
			statements = append(statements, composeHistoryStatements(p)...)
		}
		// A named statement that no expression uses is prepared alone.
		for fileName, content := range p.sqlFiles {
			for _, match := range statementNamePattern.FindAllStringSubmatch(content, -1) {
				statements = append(statements, p.lookUp(fileName, match[1]))
			}
		}
		for _, sql := range statements {
			var parts []string
			for _, match := range nameCommentPattern.FindAllStringSubmatch(sql, -1) {
				parts = append(parts, match[1])
			}
			if err := prepareStatement(t, conn.Conn(), sql); err != nil {
				failures[directory] = append(failures[directory], failure{parts, err})
			} else {
				prepared = append(prepared, parts)
			}
		}
	}
	require.Greater(t, len(prepared), 200)

	// A fragment need not prepare alone, provided that a longer statement with all of its parts does.
	for directory, failed := range failures {
		for _, f := range failed {
			isFragment := slices.ContainsFunc(prepared, func(parts []string) bool {
				return len(parts) > len(f.parts) && !slices.ContainsFunc(f.parts, func(part string) bool { return !slices.Contains(parts, part) })
			})
			assert.True(t, isFragment, "%s: %s: %v", directory, strings.Join(f.parts, " + "), f.err)
		}
	}
}
