package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

var (
	insertSecret  = writeStatement("InsertSecret")
	expireSecrets = writeStatement("ExpireSecrets")
	liveSecret    = writeStatement("LiveSecret")
	secretsByKey  = readStatement("SecretsByKey")
)

// AddSecret stores one generation of an endpoint's signing secret. A revision with that version puts it to use.
func AddSecret(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, endpoint int64, version int, secret string) error {
	sealed := ring.Seal(keyring.SecretLabel(endpoint, version), []byte(secret))
	if _, err := tx.Exec(ctx, insertSecret, endpoint, version, sealed); err != nil {
		return fmt.Errorf("store the secret: %w", err)
	}
	return nil
}

// ExpireSecrets gives the generations up to and including version the given time to live. One that already has an
// expiry keeps it, unless life is 0, which ends them all now.
func ExpireSecrets(ctx context.Context, tx pgx.Tx, endpoint int64, version int, life time.Duration) error {
	if _, err := tx.Exec(ctx, expireSecrets, endpoint, version, life.Microseconds(), life == 0); err != nil {
		return fmt.Errorf("expire secrets: %w", err)
	}
	return nil
}

// Secret returns one generation of a secret, or "" once it has expired or been destroyed.
func Secret(ctx context.Context, db postgres.Querier, ring *keyring.Ring, endpoint int64, version int) (string, error) {
	var sealed []byte
	err := db.QueryRow(ctx, liveSecret, endpoint, version).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the secret: %w", err)
	}
	plain, err := ring.Open(keyring.SecretLabel(endpoint, version), sealed)
	return string(plain), err
}

// SecretKey names one generation of an endpoint's secret.
type SecretKey struct {
	Endpoint int64
	Version  int
}

// OpenSecrets returns those of the named secrets that have not been destroyed.
func OpenSecrets(ctx context.Context, db postgres.Querier, ring *keyring.Ring, keys ...SecretKey) (map[SecretKey]string, error) {
	endpoints, versions := make([]int64, len(keys)), make([]int, len(keys))
	for i, key := range keys {
		endpoints[i], versions[i] = key.Endpoint, key.Version
	}
	secrets := make(map[SecretKey]string, len(keys))
	var key SecretKey
	var sealed []byte
	rows, _ := db.Query(ctx, secretsByKey, endpoints, versions) // the rows carry the error
	_, err := pgx.ForEachRow(rows, []any{&key.Endpoint, &key.Version, &sealed}, func() error {
		plain, err := ring.Open(keyring.SecretLabel(key.Endpoint, key.Version), sealed)
		secrets[key] = string(plain)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read secrets: %w", err)
	}
	return secrets, nil
}
