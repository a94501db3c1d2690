// Package shard divides the teams among the live materializers. One replica at a time fans out and schedules a team's
// deliveries, which makes an endpoint's limits exact without any write to enforce them.
package shard

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
)

const (
	heartbeatInterval = time.Second
	// heartbeatTimeout is how long the teams of a killed replica wait for another.
	heartbeatTimeout = 5 * time.Second
)

//go:embed shard.sql
var file string

var (
	statement             = postgres.Statements(file)
	lockAssignments       = statement("LockAssignments")
	deleteExpiredReplicas = statement("DeleteExpiredReplicas")
	insertReplica         = statement("InsertReplica")
	renewHeartbeat        = statement("RenewHeartbeat")
	releaseOtherShards    = statement("ReleaseOtherShards")
	takeFreeShards        = statement("TakeFreeShards")
	deleteReplica         = statement("DeleteReplica")
)

// Assignment is the shards that a replica holds. Statements that rely on it check that ReplicaID is active.
type Assignment struct {
	ReplicaID int64
	queue.Shards
	// Epoch counts the changes of the assignment.
	Epoch int64
}

// Member keeps one replica's heartbeat and assignment.
type Member struct {
	// Address, if set before Run, is the host name and address that this process listens on.
	Address string

	db     *postgres.Pool
	logger *slog.Logger

	// handover is held for reading while work relies on the assignment, which changes only under its write lock.
	handover   sync.RWMutex
	assignment atomic.Pointer[Assignment]
	// balancedAmong are the replicas among which the assignment is complete and final, or nil.
	balancedAmong []int64
	heartbeatXid  atomic.Int64
}

// NewMember returns a member that holds nothing yet.
func NewMember(db *postgres.Pool, logger *slog.Logger) *Member {
	m := &Member{db: db, logger: logger}
	m.assignment.Store(&Assignment{})
	return m
}

// GetAssignment returns the assignment, which may be handed over at any time.
func (m *Member) GetAssignment() Assignment { return *m.assignment.Load() }

// GetHeartbeatXid returns the transaction id of the last heartbeat.
func (m *Member) GetHeartbeatXid() int64 { return m.heartbeatXid.Load() }

// Hold returns the assignment, which is not handed over before release is called.
func (m *Member) Hold() (assignment Assignment, release func()) {
	m.handover.RLock()
	return m.GetAssignment(), m.handover.RUnlock
}

// TryHold is Hold for a caller that must not wait. During a handover it returns an assignment without shards.
func (m *Member) TryHold() (assignment Assignment, release func()) {
	if !m.handover.TryRLock() {
		return Assignment{}, func() {}
	}
	return m.GetAssignment(), m.handover.RUnlock
}

// Run renews the heartbeat until ctx ends, and then gives the shards up. describeSenders returns JSON for operators;
// onChange is called after each change of the assignment.
func (m *Member) Run(ctx context.Context, describeSenders func() string, onChange func()) {
	stage.Run(ctx, m.logger, "shards", nil, func(ctx context.Context) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		defer cancel()
		previous := m.GetAssignment()
		replicaID, shards, err := m.renew(ctx, previous, describeSenders())
		if err != nil {
			return 0, fmt.Errorf("renew the replica's heartbeat: %w", err)
		}
		if replicaID == previous.ReplicaID && shards == previous.Shards {
			return heartbeatInterval, nil
		}
		m.balancedAmong = nil // the next step releases what was given up
		m.setAssignment(replicaID, shards)
		onChange()
		return 0, nil
	})

	replicaID := m.GetAssignment().ReplicaID
	m.setAssignment(0, 0)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatInterval)
	defer cancel()
	if _, err := m.db.Exec(ctx, deleteReplica, replicaID); err != nil {
		m.logger.WarnContext(ctx, "could not hand the shards over; they are free when the heartbeat expires", "error", err)
	}
}

// renew returns the replica's id, which is 0 if its heartbeat has expired, and its shards. Each transaction is one
// round trip, so a frozen replica holds no lock.
func (m *Member) renew(ctx context.Context, current Assignment, senders string) (replicaID int64, shards queue.Shards, err error) {
	if current.ReplicaID == 0 {
		err := m.db.QueryRow(ctx, insertReplica, heartbeatTimeout, m.Address, current.Epoch == 0).Scan(&replicaID)
		return replicaID, 0, err
	}
	var replicaIDs []int64
	var xid int64
	err = m.db.QueryRow(ctx, renewHeartbeat, current.ReplicaID, heartbeatTimeout, senders).Scan(&replicaIDs, &xid)
	m.heartbeatXid.Store(xid)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, 0, nil
	}
	if err != nil || slices.Equal(replicaIDs, m.balancedAmong) {
		return current.ReplicaID, current.Shards, err
	}

	var isComplete bool
	batch := &pgx.Batch{}
	batch.Queue(lockAssignments)
	batch.Queue(deleteExpiredReplicas, heartbeatTimeout)
	batch.Queue(releaseOtherShards, current.ReplicaID, current.Shards)
	batch.Queue(takeFreeShards, current.ReplicaID).QueryRow(func(row pgx.Row) error { return row.Scan(&shards, &isComplete, &replicaIDs) })
	m.balancedAmong = nil
	if err := m.db.SendBatch(ctx, batch).Close(); err != nil {
		return 0, 0, err
	}
	if isComplete {
		m.balancedAmong = replicaIDs
	}
	return current.ReplicaID, shards, nil
}

func (m *Member) setAssignment(replicaID int64, shards queue.Shards) {
	m.handover.Lock()
	defer m.handover.Unlock()
	m.assignment.Store(&Assignment{ReplicaID: replicaID, Shards: shards, Epoch: m.GetAssignment().Epoch + 1})
}
