-- name: FindLive
SELECT fingerprint, sealed, coalesce(endpoint_id, 0) AS endpoint, coalesce(secret_version, 0) AS secret_version
FROM hookwharf.receipts
WHERE actor = $1 AND command = $2 AND key = $3 AND coalesce(expires_at > hookwharf.now(), true);

-- name: ClaimUnlessLive
-- It waits for a transaction that holds the key, and locks a live receipt so that upkeep leaves it.
INSERT INTO hookwharf.receipts AS r (actor, command, key, fingerprint, expires_at)
VALUES ($1, $2, $3, '', hookwharf.now() + nullif($4::bigint, 0) * interval '1 second')
ON CONFLICT (actor, command, key) DO UPDATE SET fingerprint = excluded.fingerprint, expires_at = excluded.expires_at
WHERE r.expires_at <= hookwharf.now();

-- name: Complete
UPDATE hookwharf.receipts SET sealed = $4, endpoint_id = nullif($5::bigint, 0), secret_version = nullif($6::integer, 0)
WHERE actor = $1 AND command = $2 AND key = $3;
