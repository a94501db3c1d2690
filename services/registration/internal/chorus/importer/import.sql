-- name: EndIfStalled
-- An upload that stops must not keep the registry's lock.
SET LOCAL idle_in_transaction_session_timeout = '1min';

-- name: StoredWebhook
SELECT id, team_id, revision FROM hookwharf.endpoints WHERE public_id = $1;

-- name: Backdate
UPDATE hookwharf.endpoints SET created_at = least(created_at, $2) WHERE id = $1;

-- name: ClaimIDUnlessImported
INSERT INTO hookwharf.imported_ids VALUES ($1) ON CONFLICT DO NOTHING;

-- name: EnsureRevision
-- An earlier revision comes over only as a destination: no registry version includes it. Answers with its URL.
WITH added AS (
    INSERT INTO hookwharf.revisions (
        endpoint_id, revision, team_id, from_version, until_version, enabled, url, sealed_path, secret_version)
    VALUES ($1, $2, 1, 0, 0, true, $3, $4, $5)
    ON CONFLICT DO NOTHING
    RETURNING url, sealed_path
)
SELECT * FROM added UNION ALL SELECT url, sealed_path FROM hookwharf.revisions WHERE endpoint_id = $1 AND revision = $2;
