package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

const (
	// urlChunkSize keeps a transaction's row locks to milliseconds.
	urlChunkSize = 500
	// urlChunkDelay leaves the database to other work between chunks.
	urlChunkDelay = 10 * time.Millisecond
	urlIdleDelay  = 10 * time.Second
)

var (
	lockPlaintextURLs = writeStatement("LockPlaintextURLs")
	setEncryptedURL   = writeStatement("SetEncryptedURL")
)

// StoredURL is a URL as the columns of a revision hold it. Its path and query are encrypted, since chat services put
// the credential there.
type StoredURL struct {
	// URL is the scheme, host and port, or the whole URL while SealedPath is nil.
	URL        string
	SealedPath []byte
}

// EncryptURL returns the stored form of url, which is valid in any revision of the endpoint.
func EncryptURL(ring *keyring.Ring, endpoint int64, url string) StoredURL {
	origin, remainder := delivery.SplitURL(url)
	return StoredURL{URL: origin, SealedPath: ring.Seal(keyring.URLLabel(endpoint), []byte(remainder))}
}

// Decrypt is the inverse of EncryptURL.
func (u StoredURL) Decrypt(ring *keyring.Ring, endpoint int64) (string, error) {
	if u.SealedPath == nil {
		return u.URL, nil
	}
	remainder, err := ring.Open(keyring.URLLabel(endpoint), u.SealedPath)
	if err != nil {
		return "", err
	}
	return u.URL + string(remainder), nil
}

type plaintextURLRow struct {
	EndpointID int64
	Revision   int
	URL        string
	Headers    []byte
}

// EncryptStoredURLs is a stage's step. It encrypts one chunk of the URLs that an earlier release stored in plaintext,
// and records the custom headers' names in the current revisions among them. Replicas may run it concurrently.
func EncryptStoredURLs(ctx context.Context, db *postgres.Pool, ring *keyring.Ring) (delay time.Duration, err error) {
	delay = urlIdleDelay
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		rows, err := postgres.Search[plaintextURLRow](ctx, tx, lockPlaintextURLs, urlChunkSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		delay = urlChunkDelay
		updates := &pgx.Batch{}
		for _, row := range rows {
			// Headers that cannot be decrypted are reported when the endpoint is read, and must not stop this stage.
			headers, _ := DecryptHeaders(ring, row.EndpointID, row.Headers)
			stored := EncryptURL(ring, row.EndpointID, row.URL)
			updates.Queue(setEncryptedURL, row.EndpointID, row.Revision, stored.URL, stored.SealedPath, slices.Sorted(maps.Keys(headers)))
		}
		return tx.SendBatch(ctx, updates).Close()
	})
	if err != nil {
		return 0, fmt.Errorf("encrypt stored URLs: %w", err)
	}
	return delay, nil
}
