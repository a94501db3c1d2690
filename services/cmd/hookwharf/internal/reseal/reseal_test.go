package reseal_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/reseal"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/registry"
)

func ring(t *testing.T, list string) *keyring.Ring {
	t.Helper()
	r, err := keyring.Parse(list)
	require.NoError(t, err)
	return r
}

// seed stores an endpoint with that many generations of its secret, and the key check.
func seed(t *testing.T, db *postgres.Pool, keys *keyring.Ring, generations int) int64 {
	t.Helper()
	r := &delivery.Revision{PublicID: "whe_1", TeamID: ids.OperatorTeam, Profile: profile.Standard}
	require.NoError(t, pgx.BeginFunc(t.Context(), db, func(tx pgx.Tx) error {
		err := registry.Create(t.Context(), tx, keys, r, "secret")
		for version := 2; err == nil && version <= generations; version++ {
			err = registry.AddSecret(t.Context(), tx, keys, r.EndpointID, version, "secret")
		}
		return err
	}))
	_, err := db.Exec(t.Context(), "UPDATE hookwharf.installation SET sealed_key_check = $1", keys.Seal(keyring.CheckLabel, nil))
	require.NoError(t, err)
	return r.EndpointID
}

func TestALockedRowKeepsTheOldKeyNeededUntilALaterRun(t *testing.T) {
	t.Parallel()
	db, oldKey, newKey := pgtest.New(t), keyring.NewKey(), keyring.NewKey()
	const generations = 450
	endpoint, both := seed(t, db, ring(t, oldKey), generations), ring(t, newKey+","+oldKey)
	holder, err := db.Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "SELECT FROM hookwharf.secrets WHERE version = 7 FOR UPDATE")
	require.NoError(t, err)

	done, failure := reseal.Run(t.Context(), db, both)
	require.NoError(t, holder.Rollback(t.Context()))
	require.ErrorContains(t, failure, "still under an older key")
	require.Equal(t, reseal.Counts{Secrets: generations - 1, URLs: 1}, done)

	done, err = reseal.Run(t.Context(), db, both)
	require.NoError(t, err)
	require.Equal(t, reseal.Counts{Secrets: 1, Checks: 1}, done)
	for _, version := range []int{1, 7, generations} {
		secret, err := registry.Secret(t.Context(), db, ring(t, newKey), endpoint, version)
		require.NoError(t, err)
		require.Equal(t, "secret", secret)
	}
}

func TestAValueUnderAMissingKeyStopsTheRun(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	seed(t, db, ring(t, keyring.NewKey()), 1)
	_, err := reseal.Run(t.Context(), db, ring(t, keyring.NewKey()))
	require.ErrorIs(t, err, keyring.ErrUnknownKey)
}
