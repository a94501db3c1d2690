package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

const (
	page        = "../../../../../docs/configuration.md"
	tablesBegin = "<!-- From here to the next such mark, `make generate` writes the page. -->\n"
	tablesEnd   = "<!-- End of the generated part. -->\n"
)

func tables() string {
	var text strings.Builder
	config := Default()
	for _, group := range config.groups() {
		fmt.Fprintf(&text, "\n## %s\n\n| Flag and variable | Default | Read by | Meaning |\n|---|---|---|---|\n", group.title)
		for _, s := range group.settings {
			set := pflag.NewFlagSet("", pflag.ContinueOnError)
			s.define(set)
			value := set.Lookup(s.name).DefValue
			readBy := strings.ReplaceAll(strings.Trim(fmt.Sprint(s.readBy), "[]"), " ", ", ")
			fmt.Fprintf(&text, "| `--%s`<br>`%s` | %s | %s | %s |\n",
				s.name, Variable(s.name), when(value != "", "`"+value+"`"), readBy+when(readBy == "", "all"), s.usage)
		}
	}
	return text.String() + "\n"
}

func TestTheReferencePageMatchesTheSettings(t *testing.T) {
	t.Parallel()
	written, err := os.ReadFile(page)
	require.NoError(t, err)
	head, rest, _ := strings.Cut(string(written), tablesBegin)
	_, tail, found := strings.Cut(rest, tablesEnd)
	require.True(t, found)
	want := head + tablesBegin + tables() + tablesEnd + tail
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(written), "run `go test ./services/internal/config -update`")
}
