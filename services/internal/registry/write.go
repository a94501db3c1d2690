package registry

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
)

//go:embed write.sql
var writeFile string

var (
	writeStatement     = postgres.Statements(writeFile)
	lockTeam           = writeStatement("LockTeam")
	lockTeamOfEndpoint = writeStatement("LockTeamOfEndpoint")
	bumpVersion        = writeStatement("BumpVersion")
	currentByID        = revisionColumns + "\n" + writeStatement("CurrentByID")
	currentByPublicID  = revisionColumns + "\n" + writeStatement("CurrentByPublicID")
	insertEndpoint     = writeStatement("InsertEndpoint")
	insertRevision     = writeStatement("InsertRevision")
	insertDisabled     = writeStatement("InsertDisabledSuccessors")
	advanceIfCurrent   = writeStatement("AdvanceIfCurrent")
	setDisabledReason  = writeStatement("SetDisabledReason")
	markDeleted        = writeStatement("MarkDeleted")
	deleteAllOfTeam    = writeStatement("DeleteAllOfTeam")
)

// ErrNotFound means that the endpoint does not exist, or is deleted.
var ErrNotFound = errors.New("no such endpoint")

// Lock serializes changes to a team's subscriptions until tx ends. Take it before reading what a change depends on,
// and before locking any of the team's endpoints.
func Lock(ctx context.Context, tx pgx.Tx, team int64) error {
	tag, err := tx.Exec(ctx, lockTeam, team)
	if err != nil {
		return fmt.Errorf("lock the registry: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return apierror.NotFound("team")
	}
	return nil
}

// Current returns an endpoint's current revision. It fails with ErrNotFound, or with the revision's Err.
func Current(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, endpoint int64) (*delivery.Revision, error) {
	return readCurrent(ctx, db, ring, profiles, currentByID, endpoint)
}

// Find is Current by team and public id. It finds no callback.
func Find(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, team int64, publicID string) (*delivery.Revision, error) {
	return readCurrent(ctx, db, ring, profiles, currentByPublicID, team, publicID)
}

func readCurrent(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, sql string, args ...any) (*delivery.Revision, error) {
	row, err := readCurrentRow(ctx, db, sql, args...)
	if err != nil {
		return nil, err
	}
	r := row.decode(ring, profiles)
	if r.Err != nil {
		return nil, r.Err
	}
	return r, nil
}

func readCurrentRow(ctx context.Context, db postgres.Querier, sql string, args ...any) (*revisionRow, error) {
	row, err := postgres.One[revisionRow](ctx, db, sql, args...)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read the current revision: %w", err)
	}
	return &row, nil
}

// Create stores a new endpoint with its first revision and secret. It sets r.EndpointID, and starts r.Number and
// r.SecretVersion at 1 unless they are set. With r.OperationID it makes a callback, which takes no lock.
func Create(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, r *delivery.Revision, secret string) error {
	var version int64
	if r.OperationID == "" {
		var err error
		if version, err = nextVersion(ctx, tx, r.TeamID); err != nil {
			return err
		}
	}
	r.Number, r.SecretVersion = max(r.Number, 1), max(r.SecretVersion, 1)
	r.DestinationType = cmp.Or(r.DestinationType, delivery.DestinationHTTP)
	err := tx.QueryRow(ctx, insertEndpoint, r.PublicID, r.TeamID, r.Profile, r.Number, r.OperationID).Scan(&r.EndpointID)
	if err != nil {
		return fmt.Errorf("store the endpoint: %w", err)
	}
	if err := storeRevision(ctx, tx, ring, r, version); err != nil {
		return err
	}
	return AddSecret(ctx, tx, ring, r.EndpointID, r.SecretVersion, secret)
}

// Revise makes r, a current revision that was read under Lock and then edited, the next one, and advances r.Number.
// Enabling, or a new URL, clears the record of earlier failures.
func Revise(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, profiles profile.Set, r *delivery.Revision) error {
	previous, err := Current(ctx, tx, ring, profiles, r.EndpointID)
	if err != nil {
		return err
	}
	version, err := advanceEndpoint(ctx, tx, transition{
		team: r.TeamID, from: Key{Endpoint: r.EndpointID, Revision: r.Number}, isCallback: r.OperationID != "",
		enabled: r.Enabled, blocksQueued: !r.Enabled && !isPrerendered(profiles, r.Profile), keepsURL: r.URL == previous.URL,
	})
	if err != nil {
		return err
	}
	r.Number++
	return storeRevision(ctx, tx, ring, r, version)
}

// isPrerendered reports whether a profile fixes its requests at fan-out. Disabling or deleting such an endpoint leaves
// its queued deliveries alone, and its secrets too, since an event that pinned one may have yet to be signed.
func isPrerendered(profiles profile.Set, name string) bool {
	_, ok := profiles[name].(profile.Prerenderer)
	return ok
}

// Disable takes the lock, disables an endpoint with a reason that its owner sees, and blocks its queued deliveries. It
// reports false, and changes nothing, if the endpoint is already disabled or deleted.
func Disable(ctx context.Context, tx pgx.Tx, endpoint int64, reason string) (bool, error) {
	row, err := lockCurrentRow(ctx, tx, endpoint)
	if errors.Is(err, ErrNotFound) || err == nil && !row.Enabled {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := storeDisabledCopy(ctx, tx, row, true); err != nil {
		return false, err
	}
	if _, err := tx.Exec(ctx, setDisabledReason, endpoint, reason); err != nil {
		return false, fmt.Errorf("record why the endpoint is disabled: %w", err)
	}
	return true, nil
}

// Delete takes the lock, disables an endpoint permanently, and ends its secrets and encrypted settings. It also deletes
// an endpoint whose revision this process cannot read.
func Delete(ctx context.Context, tx pgx.Tx, profiles profile.Set, endpoint int64) error {
	row, err := lockCurrentRow(ctx, tx, endpoint)
	if err != nil {
		return err
	}
	prerendered := isPrerendered(profiles, row.Profile)
	if err := storeDisabledCopy(ctx, tx, row, !prerendered); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, markDeleted, endpoint); err != nil {
		return fmt.Errorf("delete the endpoint: %w", err)
	}
	if prerendered {
		return nil
	}
	return ExpireSecrets(ctx, tx, endpoint, row.SecretVersion, 0)
}

// DeleteTeam takes the lock and deletes all of a team's endpoints and callbacks. It leaves the team's own row to the
// caller.
func DeleteTeam(ctx context.Context, tx pgx.Tx, team int64) error {
	version, err := nextVersion(ctx, tx, team)
	if err != nil {
		return err
	}
	endpoints, err := postgres.One[struct{ Deleted, ToPurge []int64 }](ctx, tx, deleteAllOfTeam, team, version)
	if err == nil {
		_, err = tx.Exec(ctx, insertDisabled, endpoints.Deleted)
	}
	if err != nil {
		return fmt.Errorf("delete the team's endpoints: %w", err)
	}
	return queue.NotifyEndpoints(ctx, tx, team, true, endpoints.ToPurge...)
}

func lockCurrentRow(ctx context.Context, tx pgx.Tx, endpoint int64) (*revisionRow, error) {
	if _, err := tx.Exec(ctx, lockTeamOfEndpoint, endpoint); err != nil {
		return nil, fmt.Errorf("lock the registry: %w", err)
	}
	return readCurrentRow(ctx, tx, currentByID, endpoint)
}

func storeDisabledCopy(ctx context.Context, tx pgx.Tx, row *revisionRow, blocksQueued bool) error {
	_, err := advanceEndpoint(ctx, tx, transition{
		team: row.TeamID, from: Key{Endpoint: row.EndpointID, Revision: row.Revision}, isCallback: row.OperationID != "",
		blocksQueued: blocksQueued, keepsURL: true,
	})
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, insertDisabled, []int64{row.EndpointID}); err != nil {
		return fmt.Errorf("store the disabled revision: %w", err)
	}
	return nil
}

// transition describes the step from an endpoint's current revision to the next.
type transition struct {
	team                                        int64
	from                                        Key
	isCallback, enabled, blocksQueued, keepsURL bool
}

// advanceEndpoint closes the current revision, and returns the registry version from which the next one holds.
func advanceEndpoint(ctx context.Context, tx pgx.Tx, t transition) (version int64, err error) {
	if version, err = nextVersion(ctx, tx, t.team); err != nil {
		return 0, err
	}
	if t.isCallback {
		version = 0
	}
	tag, err := tx.Exec(ctx, advanceIfCurrent, t.from.Endpoint, t.from.Revision, version, t.enabled, t.blocksQueued, t.keepsURL)
	if err != nil {
		return 0, fmt.Errorf("advance the endpoint: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return 0, fmt.Errorf("revision %d of endpoint %d is not the current one", t.from.Revision, t.from.Endpoint)
	}
	return version, queue.NotifyEndpoints(ctx, tx, t.team, t.blocksQueued, t.from.Endpoint)
}

func nextVersion(ctx context.Context, tx pgx.Tx, team int64) (version int64, err error) {
	if err := tx.QueryRow(ctx, bumpVersion, team).Scan(&version); err != nil {
		return 0, fmt.Errorf("advance the registry: %w", err)
	}
	return version, nil
}

func storeRevision(ctx context.Context, tx pgx.Tx, ring *keyring.Ring, r *delivery.Revision, version int64) error {
	settings, err := json.Marshal(r.Settings.WithoutEncrypted())
	if err != nil {
		return fmt.Errorf("encode settings: %w", err)
	}
	url := EncryptURL(ring, r.EndpointID, r.URL)
	_, err = tx.Exec(ctx, insertRevision, pgx.NamedArgs{
		"endpoint": r.EndpointID, "revision": r.Number, "team": r.TeamID, "version": version, "enabled": r.Enabled,
		"url": url.URL, "sealed_path": url.SealedPath, "secret_version": r.SecretVersion, "event_types": r.EventTypes,
		"filters": string(r.Filters), "settings": string(settings), "header_names": r.HeaderNames, "destination_type": r.DestinationType,
		"principal_type": r.Principal.Type, "principal_id": r.Principal.ID, "principal_ref": r.Principal.Ref,
	})
	if err != nil {
		return fmt.Errorf("store the revision: %w", err)
	}
	return nil
}
