-- name: ConnectionObject
SELECT jsonb_build_object('id', it.public_id, 'team_id', t.public_id, 'state', it.state,
                          'created_at', it.created_at, 'updated_at', it.updated_at)
FROM hookwharf.connections it
JOIN hookwharf.teams t ON t.id = it.team_id

-- name: OneConnection
WHERE it.team_id = $1 AND it.public_id = $2;

-- name: PageOfConnections
WHERE it.team_id = $3 AND it.public_id > coalesce($1::text, '') /* keyset */
ORDER BY it.public_id ASC LIMIT $2 /* keyset */;

-- name: MakeConnectionIfAbsent
INSERT INTO hookwharf.connections (team_id, public_id, state) VALUES ($1, $2, 'active') ON CONFLICT DO NOTHING;

-- name: UpdateConnection
UPDATE hookwharf.connections SET state = $3, updated_at = hookwharf.now() WHERE team_id = $1 AND public_id = $2;

-- name: DeleteConnectionAndGrants
WITH stripped AS (
    UPDATE hookwharf.keys SET connections = connections - $2::text WHERE team_id = $1 AND connections ? $2
)
DELETE FROM hookwharf.connections WHERE team_id = $1 AND public_id = $2;
