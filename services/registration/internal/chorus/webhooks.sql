-- name: Webhooks
SELECT e.id AS row, e.public_id, r.url, r.sealed_path, r.enabled, r.filters, r.revision, r.secret_version, e.created_at, e.updated_at,
       coalesce(e.public_id = (SELECT chorus_closed_by FROM hookwharf.installation), false) AS closes_admission
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
WHERE e.team_id = 1 AND e.operation_id IS NULL AND e.deleted_at IS NULL

-- name: ByID
AND e.public_id = $1;

-- name: Newest
AND e.id < coalesce($1::bigint, 9223372036854775807) ORDER BY e.id DESC LIMIT $2 /* keyset */;

-- name: RowEvenIfDeleted
SELECT id FROM hookwharf.endpoints WHERE public_id = $1 AND team_id = 1;
