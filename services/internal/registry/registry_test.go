package registry_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/profiles"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

const endpointURL = "https://example.com/MARKER?key=MARKER"

type fixture struct {
	t        *testing.T
	db       *postgres.Pool
	ring     *keyring.Ring
	profiles profile.Set
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return &fixture{t: t, db: pgtest.New(t), ring: newRing(t), profiles: profiles.New(profiles.Config{})}
}

func newRing(t *testing.T) *keyring.Ring {
	ring, err := keyring.Parse(keyring.NewKey())
	require.NoError(t, err)
	return ring
}

func (f *fixture) runTransaction(run func(tx pgx.Tx) error) {
	f.t.Helper()
	require.NoError(f.t, pgx.BeginFunc(f.t.Context(), f.db, run))
}

func (f *fixture) exec(sql string, args ...any) {
	f.t.Helper()
	_, err := f.db.Exec(f.t.Context(), sql, args...)
	require.NoError(f.t, err)
}

func (f *fixture) countRows(from string) (rowCount int) {
	f.t.Helper()
	require.NoError(f.t, f.db.QueryRow(f.t.Context(), "SELECT count(*) FROM hookwharf."+from).Scan(&rowCount))
	return rowCount
}

func (f *fixture) createEndpoint(team int64, profileName string) *delivery.Revision {
	r := &delivery.Revision{PublicID: ids.Random("whe_"), TeamID: team, Profile: profileName, Enabled: true, URL: endpointURL, DestinationType: "queue"}
	f.runTransaction(func(tx pgx.Tx) error { return registry.Create(f.t.Context(), tx, f.ring, r, "secret") })
	return r
}

func (f *fixture) readEndpoint(ring *keyring.Ring, id int64) *delivery.Endpoint {
	f.t.Helper()
	endpoints, err := registry.ReadEndpoints(f.t.Context(), f.db, ring, f.profiles, []int64{id})
	require.NoError(f.t, err)
	return endpoints[id]
}

func TestSnapshots_ReturnsEnabledRevisionsOfEachKey(t *testing.T) {
	f := newFixture(t)
	first, second := f.createEndpoint(ids.OperatorTeam, profile.Standard), f.createEndpoint(ids.OperatorTeam, profile.Standard)
	webhook := f.createEndpoint(ids.ChorusTeam, profile.Chorus)
	f.runTransaction(func(tx pgx.Tx) error { return registry.Delete(t.Context(), tx, f.profiles, first.EndpointID) })

	expected := map[registry.SnapshotKey][]int64{
		{Team: ids.OperatorTeam, Version: 1}: {first.EndpointID},
		{Team: ids.OperatorTeam, Version: 2}: {first.EndpointID, second.EndpointID},
		{Team: ids.OperatorTeam, Version: 3}: {second.EndpointID},
		{Team: ids.ChorusTeam, Version: 1}:   {webhook.EndpointID},
	}
	keys := []registry.SnapshotKey{{Team: ids.OperatorTeam, Version: 0}}
	for key := range expected {
		keys = append(keys, key, key)
	}
	snapshots, err := registry.Snapshots(t.Context(), f.db, f.ring, f.profiles, keys)
	require.NoError(t, err)
	actual := map[registry.SnapshotKey][]int64{}
	for key, revisions := range snapshots {
		for _, r := range revisions {
			require.NoError(t, r.Err)
			require.Equal(t, endpointURL, r.URL)
			require.Equal(t, "queue", r.DestinationType)
			actual[key] = append(actual[key], r.EndpointID)
		}
	}
	require.Equal(t, expected, actual)
	require.Zero(t, f.countRows("revisions WHERE url <> 'https://example.com' OR position('MARKER' IN sealed_path) > 0"))
}

func TestRevision_UnreadableOneHasErrAndRefusesChange(t *testing.T) {
	f := newFixture(t)
	for cause, update := range map[string]string{
		`"/batch" is unknown`: `UPDATE hookwharf.revisions SET settings = '{"batch":{}}' WHERE endpoint_id = $1`,
		`"later" is unknown`:  `UPDATE hookwharf.endpoints SET profile = 'later' WHERE id = $1`,
	} {
		r := f.createEndpoint(ids.OperatorTeam, profile.Standard)
		f.exec(update, r.EndpointID)
		require.ErrorContains(t, f.readEndpoint(f.ring, r.EndpointID).Err, cause)
		err := pgx.BeginFunc(t.Context(), f.db, func(tx pgx.Tx) error { return registry.Revise(t.Context(), tx, f.ring, f.profiles, r) })
		require.ErrorContains(t, err, cause)

		f.runTransaction(func(tx pgx.Tx) error {
			_, err := registry.Disable(t.Context(), tx, r.EndpointID, "gone")
			return err
		})
		disabled := f.readEndpoint(f.ring, r.EndpointID)
		require.False(t, disabled.Enabled)
		require.ErrorContains(t, disabled.Err, cause, "the disabled revision keeps what is unknown")
	}
}

func TestRevision_MissingKeySetsErr(t *testing.T) {
	f := newFixture(t)
	endpoint := f.readEndpoint(newRing(t), f.createEndpoint(ids.ChorusTeam, profile.Chorus).EndpointID)
	require.ErrorIs(t, endpoint.Err, keyring.ErrUnknownKey)
	require.Empty(t, endpoint.URL, "the origin alone must not pass for the URL")
}

func TestDeleteTeam_KeepsURLAndErasesCredentials(t *testing.T) {
	f := newFixture(t)
	r := f.createEndpoint(ids.OperatorTeam, profile.Standard)
	r.Settings.Auth = &delivery.Auth{Type: delivery.AuthBasic, Username: "user", Password: new("password")}
	f.runTransaction(func(tx pgx.Tx) error {
		require.NoError(t, registry.Revise(t.Context(), tx, f.ring, f.profiles, r))
		return registry.SaveEncryptedSettings(t.Context(), tx, f.ring, r)
	})
	require.Equal(t, []string{"Authorization", "Basic dXNlcjpwYXNzd29yZA=="}, f.readEndpoint(f.ring, r.EndpointID).Headers)

	f.runTransaction(func(tx pgx.Tx) error { return registry.DeleteTeam(t.Context(), tx, ids.OperatorTeam) })
	deleted := f.readEndpoint(f.ring, r.EndpointID)
	require.NoError(t, deleted.Err)
	require.True(t, deleted.Deleted && !deleted.Enabled)
	require.Equal(t, 3, deleted.Number)
	require.Equal(t, endpointURL, deleted.URL)
	require.Zero(t, f.countRows("endpoints WHERE sealed_settings IS NOT NULL"))
}

func TestEncryptStoredURLs_EncryptsEveryRevisionInChunks(t *testing.T) {
	f := newFixture(t)
	const revisionCount = 1200
	id := f.createEndpoint(ids.OperatorTeam, profile.Standard).EndpointID
	f.runTransaction(func(tx pgx.Tx) error {
		return registry.SaveHeaders(t.Context(), tx, f.ring, id, map[string]string{"X-A": "1"})
	})
	f.exec(`WITH advanced AS (UPDATE hookwharf.endpoints SET revision = 1 + $2::integer)
		INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, enabled, url, secret_version)
		SELECT $1, n, 2, 0, true, 'https://example.com/MARKER/' || n, 1 FROM generate_series(2, 1 + $2) n`, id, revisionCount)
	var keys []registry.Key
	for i := range revisionCount {
		keys = append(keys, registry.Key{Endpoint: id, Revision: 2 + i})
	}
	for _, expectedPlaintextCount := range []int{700, 200, 0, 0} {
		_, err := registry.EncryptStoredURLs(t.Context(), f.db, f.ring)
		require.NoError(t, err)
		require.Equal(t, expectedPlaintextCount, f.countRows("revisions WHERE url LIKE '%MARKER%'"))
		revisions, err := registry.Revisions(t.Context(), f.db, f.ring, f.profiles, keys...)
		require.NoError(t, err)
		require.Len(t, revisions, revisionCount)
		for _, r := range revisions {
			require.Equal(t, fmt.Sprint("https://example.com/MARKER/", r.Number), r.URL)
		}
	}
	require.Equal(t, []string{"X-A"}, f.readEndpoint(f.ring, id).HeaderNames)
	require.Equal(t, 1, f.countRows("revisions WHERE header_names IS NOT NULL"))
}
