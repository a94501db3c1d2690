-- name: DeleteExpiredReceipts
DELETE FROM hookwharf.receipts WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM hookwharf.receipts WHERE expires_at <= hookwharf.now()
    ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED));

-- name: DeleteExpiredRollups
DELETE FROM hookwharf.rollups WHERE ctid = ANY (ARRAY(
    SELECT expired.row_ctid
    FROM (VALUES (60, interval '1 day'), (3600, interval '31 days'), (86400, interval '400 days')) AS width (seconds, retention)
    CROSS JOIN LATERAL (
        SELECT ctid AS row_ctid FROM hookwharf.rollups
        WHERE bucket_seconds = width.seconds AND bucket < hookwharf.now() - width.retention
        ORDER BY bucket LIMIT $1 FOR UPDATE SKIP LOCKED
    ) expired));

-- name: DestroySecretsAfterLastLease
-- A callback's secret waits for its last live delivery. A deleted endpoint's other sealed values go with its secrets.
WITH destroyed AS (
    DELETE FROM hookwharf.secrets WHERE ctid = ANY (ARRAY(
        SELECT s.ctid FROM hookwharf.secrets s
        JOIN hookwharf.endpoints e ON e.id = s.endpoint_id
        WHERE s.expires_at <= hookwharf.now() AND CASE
            WHEN e.operation_id IS NOT NULL THEN (SELECT true FROM hookwharf.live_deliveries q WHERE q.endpoint_id = e.id LIMIT 1)
            ELSE (SELECT true FROM hookwharf.live_deliveries q
                  WHERE q.team_id = e.team_id AND q.endpoint_id + 0 = e.id AND q.lease_until > '-infinity'
                    AND q.leased_at <= s.expires_at AND q.lease_until > hookwharf.now()
                  LIMIT 1)
        END IS NULL
        LIMIT $1 FOR UPDATE OF s SKIP LOCKED))
    RETURNING endpoint_id
), cleared AS (
    UPDATE hookwharf.endpoints SET headers = NULL, sealed_settings = NULL
    WHERE id = ANY (ARRAY(SELECT endpoint_id FROM destroyed)) AND deleted_at IS NOT NULL AND num_nonnulls(headers, sealed_settings) > 0
)
SELECT FROM destroyed;
