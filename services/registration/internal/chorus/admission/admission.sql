-- name: ActiveSizes
-- What an event's snapshot holds of each active webhook, oldest first. Sealing adds 32 bytes to a value.
SELECT e.public_id AS id, s.sealed IS NOT NULL AS has_secret,
       octet_length(json_build_array(e.public_id, r.url, r.filters, r.revision, r.secret_version)::text)
           + coalesce(octet_length(r.sealed_path) - 32, 0) + coalesce(octet_length(s.sealed) - 32, 0) AS size
FROM hookwharf.revisions r
JOIN hookwharf.endpoints e ON e.id = r.endpoint_id
LEFT JOIN hookwharf.secrets s ON s.endpoint_id = r.endpoint_id AND s.version = r.secret_version
WHERE r.team_id = 1 AND r.until_version = 9223372036854775807 AND r.enabled
ORDER BY r.endpoint_id;

-- name: Version
SELECT registry_version FROM hookwharf.teams WHERE id = 1;

-- name: ClosedBy
SELECT coalesce(chorus_closed_by, '') FROM hookwharf.installation;

-- name: SetClosedBy
UPDATE hookwharf.installation SET chorus_closed_by = nullif($1, '') WHERE chorus_closed_by IS DISTINCT FROM nullif($1, '');
