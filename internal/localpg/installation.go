package localpg

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const oldestMajor = 15

// BinVariable names the directory of the PostgreSQL programs to use, in place of a search.
const BinVariable = "HOOKWHARF_POSTGRES_BIN"

// ErrNotInstalled means that no usable PostgreSQL server was found.
var ErrNotInstalled = errors.New("PostgreSQL 15 or newer is not installed: run `apt-get install postgresql` or " +
	"`brew install postgresql@18`, or name the directory of its programs in " + BinVariable)

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Find returns the directory of an installed server's programs: of the given major version, or the newest if that is 0.
func Find(major int) (string, error) {
	best, bestMajor := "", oldestMajor-1
	for _, dir := range candidates() {
		out, err := exec.Command(filepath.Join(dir, "postgres"), "--version").Output() //nolint:gosec // the user's own installation
		match := versionPattern.FindSubmatch(out)
		if err != nil || match == nil {
			continue
		}
		if found, _ := strconv.Atoi(string(match[1])); found > bestMajor && (major == 0 || found == major) {
			best, bestMajor = dir, found
		}
	}
	switch {
	case best != "":
		return best, nil
	case major != 0:
		return "", fmt.Errorf("the data was made by PostgreSQL %d, which is not installed; install it, or name the directory of its programs in %s", major, BinVariable)
	default:
		return "", ErrNotInstalled
	}
}

func candidates() []string {
	if dir := os.Getenv(BinVariable); dir != "" {
		dir, _ = filepath.Abs(dir)
		return []string{dir}
	}
	var dirs []string
	if path, err := exec.LookPath("postgres"); err == nil {
		// The other programs are beside the server itself, and not always beside a link to it.
		if path, err = filepath.EvalSymlinks(path); err == nil {
			dirs = append(dirs, filepath.Dir(path))
		}
	}
	home, _ := os.UserHomeDir()
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin", "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin",
		// Where `make run` puts one from conda-forge.
		"/opt/hookwharf/postgresql/bin", filepath.Join(home, ".local/share/hookwharf/postgresql/bin"),
	} {
		matches, _ := filepath.Glob(pattern)
		dirs = append(dirs, matches...)
	}
	return dirs
}
