-- A sealed value begins with the id of its key. Locked rows are skipped, so that no service ever deadlocks with this.

-- name: CountStale
SELECT (SELECT count(*) FROM hookwharf.secrets WHERE position(@current::bytea IN sealed) <> 1) AS secrets,
       (SELECT count(*) FROM hookwharf.endpoints WHERE position(@current::bytea IN headers) <> 1) AS headers,
       (SELECT count(*) FROM hookwharf.revisions WHERE position(@current::bytea IN sealed_path) <> 1) AS urls,
       (SELECT count(*) FROM hookwharf.endpoints WHERE position(@current::bytea IN sealed_settings) <> 1) AS settings,
       (SELECT count(*) FROM hookwharf.receipts WHERE position(@current::bytea IN sealed) <> 1) AS receipts,
       (SELECT count(*) FROM hookwharf.installation WHERE position(@current::bytea IN sealed_key_check) <> 1) AS checks;

-- name: LockStaleSecrets
SELECT endpoint_id AS endpoint, version, sealed FROM hookwharf.secrets
WHERE (endpoint_id, version) > (@endpoint::bigint, @version::integer) AND position(@current::bytea IN sealed) <> 1
ORDER BY endpoint_id, version LIMIT @limit
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ResealSecret
UPDATE hookwharf.secrets SET sealed = @sealed WHERE endpoint_id = @endpoint AND version = @version;

-- name: LockStaleHeaders
SELECT id AS endpoint, headers AS sealed FROM hookwharf.endpoints
WHERE id > @endpoint AND position(@current::bytea IN headers) <> 1
ORDER BY id LIMIT @limit
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ResealHeaders
UPDATE hookwharf.endpoints SET headers = @sealed WHERE id = @endpoint;

-- name: LockStaleURLs
SELECT endpoint_id AS endpoint, revision AS version, sealed_path AS sealed FROM hookwharf.revisions
WHERE (endpoint_id, revision) > (@endpoint::bigint, @version::integer) AND position(@current::bytea IN sealed_path) <> 1
ORDER BY endpoint_id, revision LIMIT @limit
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ResealURL
UPDATE hookwharf.revisions SET sealed_path = @sealed WHERE endpoint_id = @endpoint AND revision = @version;

-- name: LockStaleSettings
SELECT id AS endpoint, sealed_settings AS sealed FROM hookwharf.endpoints
WHERE id > @endpoint AND position(@current::bytea IN sealed_settings) <> 1
ORDER BY id LIMIT @limit
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ResealSettings
UPDATE hookwharf.endpoints SET sealed_settings = @sealed WHERE id = @endpoint;

-- name: LockStaleReceipts
SELECT actor, command, key, sealed FROM hookwharf.receipts
WHERE (actor, command, key) > (@actor::text, @command::text, @key::text) AND position(@current::bytea IN sealed) <> 1
ORDER BY actor, command, key LIMIT @limit
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ResealReceipt
UPDATE hookwharf.receipts SET sealed = @sealed WHERE actor = @actor AND command = @command AND key = @key;

-- name: LockStaleCheck
SELECT sealed_key_check AS sealed FROM hookwharf.installation WHERE position(@current::bytea IN sealed_key_check) <> 1
FOR NO KEY UPDATE;

-- name: ResealCheck
UPDATE hookwharf.installation SET sealed_key_check = @sealed;
