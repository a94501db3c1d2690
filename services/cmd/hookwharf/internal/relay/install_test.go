package relay_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/relay"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

// Lists the definitions of hookwharf.read_event and of the functions that it calls, directly or not.
const selectEventReader = `
	WITH RECURSIVE functions AS (SELECT oid, proname, prosrc FROM pg_proc WHERE pronamespace = 'hookwharf'::regnamespace),
	used AS (
		SELECT * FROM functions WHERE proname = 'read_event'
		UNION
		SELECT f.* FROM functions f JOIN used ON strpos(used.prosrc, 'hookwharf.' || f.proname || '(') > 0
	)
	SELECT pg_get_functiondef(oid) FROM used ORDER BY 1`

func TestInstall_SourceValidatesAsTargetDoes(t *testing.T) {
	f := start(t)
	expected := f.texts(f.target, selectEventReader)
	require.Greater(t, len(expected), 1)
	require.Equal(t, expected, f.texts(f.source, selectEventReader),
		"a migration that changes the validation must repeat all of it between the EVENT READER markers")
}

func TestInstall_ReplacesOlderFunctionsOnly(t *testing.T) {
	f := start(t)
	current := f.texts(f.source, selectEventReader)
	reinstallOver := func(build int) []string {
		f.exec(f.source, "ALTER FUNCTION hookwharf.read_event COST 7")
		f.exec(f.source, "UPDATE hookwharf.relay_source SET functions_digest = 'other', build = $1", build)
		_, err := relay.Install(t.Context(), f.source)
		require.NoError(t, err)
		return f.texts(f.source, selectEventReader)
	}
	require.Equal(t, current, reinstallOver(schema.Latest()-1))
	require.NotEqual(t, current, reinstallOver(schema.Latest()+1))
}

func TestInstall_EveryTableHasReplicaIdentity(t *testing.T) {
	require.Empty(t, pgtest.ListTablesWithoutReplicaIdentity(t, start(t).source))
}
