-- name: LockAssignments
-- Replicas change the holders one at a time. The number is arbitrary.
SELECT pg_advisory_xact_lock(7526471089347521001);

-- name: DeleteExpiredReplicas
-- Heartbeats run on real time, also where a test has moved hookwharf.now(). One that lies further ahead than its
-- timeout was written before the clock stepped back, and would otherwise outlive its process by the whole step.
DELETE FROM hookwharf.replicas
WHERE heartbeat_expires_at <= statement_timestamp() OR heartbeat_expires_at > clock_timestamp() + 2 * $1::interval;

-- name: InsertReplica
-- With $3, it replaces a replica on the same address without waiting for its heartbeat to expire: this process could not
-- listen there if that one were alive. Should two hosts share a name, the other replica finds its row gone and joins again.
WITH replaced AS (DELETE FROM hookwharf.replicas WHERE $3 AND address = $2)
INSERT INTO hookwharf.replicas (heartbeat_expires_at, address)
VALUES (statement_timestamp() + $1::interval, nullif($2, ''))
RETURNING id;

-- name: RenewHeartbeat
-- Returns the replicas whose heartbeats have not expired, and the transaction's id.
UPDATE hookwharf.replicas SET heartbeat_expires_at = statement_timestamp() + $2::interval, senders = $3::text::jsonb
WHERE id = $1 AND heartbeat_expires_at > statement_timestamp()
RETURNING ARRAY(SELECT id FROM hookwharf.replicas r
                WHERE r.heartbeat_expires_at BETWEEN statement_timestamp() AND clock_timestamp() + 2 * $2::interval ORDER BY id),
          pg_current_xact_id()::text::bigint;

-- name: ReleaseOtherShards
UPDATE hookwharf.shards SET holder = NULL WHERE holder = $1 AND (1::bigint << shard) & $2 = 0;

-- name: TakeFreeShards
-- With n replicas, the one of rank r is assigned the shards that are r modulo n. Returns those that it holds now, and
-- whether that is all of them.
WITH self AS (
    SELECT count(*) AS replica_count, count(*) FILTER (WHERE id < $1) AS rank FROM hookwharf.replicas
    HAVING bool_or(id = $1)
), assigned AS (
    SELECT s.shard, s.holder FROM hookwharf.shards s, self WHERE s.shard % self.replica_count = self.rank
), taken AS (
    UPDATE hookwharf.shards s SET holder = $1 FROM assigned a
    WHERE s.shard = a.shard AND NOT EXISTS (SELECT FROM hookwharf.replicas r WHERE r.id = s.holder)
    RETURNING s.shard
)
SELECT coalesce(bit_or(1::bigint << shard), 0), count(*) = (SELECT count(*) FROM assigned),
       ARRAY(SELECT id FROM hookwharf.replicas ORDER BY id)
FROM (SELECT shard FROM taken UNION ALL SELECT shard FROM assigned WHERE holder = $1) held;

-- name: DeleteReplica
DELETE FROM hookwharf.replicas WHERE id = $1;
