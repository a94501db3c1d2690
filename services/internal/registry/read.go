// Package registry reads and changes subscriptions: endpoints, their immutable revisions and their secrets.
package registry

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
)

//go:embed read.sql
var readFile string

var (
	readStatement     = postgres.Statements(readFile)
	revisionColumns   = readStatement("RevisionColumns")
	enabledAtVersions = revisionColumns + "\n" + readStatement("EnabledAtVersions")
	revisionsByKey    = revisionColumns + "\n" + readStatement("RevisionsByKey")
)

// Key names a revision.
type Key struct {
	Endpoint int64
	Revision int
}

// SnapshotKey names a team's subscriptions at one registry version.
type SnapshotKey struct{ Team, Version int64 }

// Snapshots returns the enabled revisions under each key, ordered by endpoint, in one query. A key without any is
// absent. The stored answer never changes. A revision that this process cannot read has its Err set.
func Snapshots(
	ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, keys []SnapshotKey,
) (map[SnapshotKey][]*delivery.Revision, error) {
	keys = delivery.Distinct(keys)
	teams, versions := make([]int64, len(keys)), make([]int64, len(keys))
	for i, key := range keys {
		teams[i], versions[i] = key.Team, key.Version
	}
	rows, err := postgres.All[revisionRow](ctx, db, enabledAtVersions, teams, versions)
	if err != nil {
		return nil, fmt.Errorf("read snapshots: %w", err)
	}
	snapshots := make(map[SnapshotKey][]*delivery.Revision, len(keys))
	for i := range rows {
		key := SnapshotKey{Team: rows[i].TeamID, Version: rows[i].SnapshotVersion}
		snapshots[key] = append(snapshots[key], rows[i].decode(ring, profiles))
	}
	return snapshots, nil
}

// Snapshot is Snapshots for one key.
func Snapshot(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, team, version int64) ([]*delivery.Revision, error) {
	key := SnapshotKey{Team: team, Version: version}
	snapshots, err := Snapshots(ctx, db, ring, profiles, []SnapshotKey{key})
	return snapshots[key], err
}

// Revisions returns those of the named revisions that exist, in no order. One that this process cannot read has its
// Err set.
func Revisions(ctx context.Context, db postgres.Querier, ring *keyring.Ring, profiles profile.Set, keys ...Key) ([]*delivery.Revision, error) {
	endpoints, numbers := make([]int64, len(keys)), make([]int, len(keys))
	for i, key := range keys {
		endpoints[i], numbers[i] = key.Endpoint, key.Revision
	}
	rows, err := postgres.All[revisionRow](ctx, db, revisionsByKey, endpoints, numbers)
	if err != nil {
		return nil, fmt.Errorf("read revisions: %w", err)
	}
	revisions := make([]*delivery.Revision, len(rows))
	for i := range rows {
		revisions[i] = rows[i].decode(ring, profiles)
	}
	return revisions, nil
}

type revisionRow struct {
	StoredURL

	EndpointID, TeamID, PrincipalRef, SnapshotVersion int64
	PublicID, Profile, OperationID, DestinationType   string
	PrincipalType, PrincipalID, Expression            string
	Revision, SecretVersion                           int
	Enabled                                           bool
	EventTypes, HeaderNames                           []string
	Filters, Settings                                 []byte
}

func (row *revisionRow) decode(ring *keyring.Ring, profiles profile.Set) *delivery.Revision {
	r := &delivery.Revision{
		EndpointID: row.EndpointID, PublicID: row.PublicID, TeamID: row.TeamID, Profile: row.Profile, Number: row.Revision,
		Enabled: row.Enabled, SecretVersion: row.SecretVersion, EventTypes: row.EventTypes, Filters: row.Filters,
		Principal:   delivery.Principal{Type: row.PrincipalType, ID: row.PrincipalID, Ref: row.PrincipalRef},
		HeaderNames: row.HeaderNames, Expression: row.Expression, DestinationType: row.DestinationType, OperationID: row.OperationID,
	}
	var urlErr, settingsErr error
	r.URL, urlErr = row.Decrypt(ring, row.EndpointID)
	r.Settings, settingsErr = delivery.ParseSettings(row.Settings)
	switch {
	case urlErr != nil:
		r.Err = urlErr
	case profiles[row.Profile] == nil:
		r.Err = NewUnreadableError(row.PublicID, fmt.Errorf("its profile %q is unknown", row.Profile))
	case settingsErr != nil:
		r.Err = NewUnreadableError(row.PublicID, settingsErr)
	}
	return r
}
