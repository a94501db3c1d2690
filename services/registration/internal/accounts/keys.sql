-- name: KeyObject
SELECT jsonb_build_object('id', public_id, 'role', role, 'name', name, 'created_by', created_by, 'created_at', created_at,
                          'last_used_at', last_authenticated_at, 'expires_at', expires_at, 'revoked_at', revoked_at)
FROM hookwharf.keys

-- name: OneKey
WHERE public_id = $1 AND team_id IS NULL;

-- name: PageOfKeys
WHERE team_id IS NULL AND ($1::jsonb IS NULL OR (created_at, public_id) < (($1 ->> 'at')::timestamptz, $1 ->> 'id')) /* keyset */
ORDER BY created_at DESC, public_id DESC LIMIT $2 /* keyset */;

-- name: InsertKey
INSERT INTO hookwharf.keys (public_id, token_hash, created_by, name, expires_at, role) VALUES ($1, $2, $3, $4, $5, $6);

-- name: RevokeKeyIfLive
UPDATE hookwharf.keys SET revoked_at = hookwharf.now() WHERE public_id = $1 AND team_id IS NULL AND revoked_at IS NULL;

-- name: TeamKeyObject
SELECT jsonb_build_object(
    'id', it.public_id, 'team_id', t.public_id, 'name', it.name, 'scopes', it.scopes,
    'projects', CASE WHEN it.projects IS NOT NULL THEN jsonb_build_object('values', it.projects) END,
    'connections', (SELECT jsonb_agg(jsonb_build_object('id', key, 'capabilities', value) ORDER BY key COLLATE "C")
                    FROM jsonb_each(it.connections)),
    'created_by', it.created_by, 'created_at', it.created_at, 'last_used_at', it.last_authenticated_at,
    'expires_at', it.expires_at, 'revoked_at', it.revoked_at)
FROM hookwharf.keys it
JOIN hookwharf.teams t ON t.id = it.team_id

-- name: OneTeamKey
WHERE it.team_id = $1 AND it.public_id = $2;

-- name: PageOfTeamKeys
WHERE it.team_id = $3
  AND ($1::jsonb IS NULL OR (it.created_at, it.public_id) < (($1 ->> 'at')::timestamptz, $1 ->> 'id')) /* keyset */
ORDER BY it.created_at DESC, it.public_id DESC LIMIT $2 /* keyset */;

-- name: InsertTeamKey
INSERT INTO hookwharf.keys (team_id, public_id, token_hash, created_by, name, expires_at, scopes, projects, connections)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: UpdateTeamKey
UPDATE hookwharf.keys SET name = $3, expires_at = $4, scopes = $5, projects = $6, connections = $7
WHERE team_id = $1 AND public_id = $2;

-- name: RevokeTeamKeyIfLive
UPDATE hookwharf.keys SET revoked_at = hookwharf.now() WHERE team_id = $1 AND public_id = $2 AND revoked_at IS NULL;
