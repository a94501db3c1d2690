-- name: TeamObject
SELECT jsonb_build_object(
    'id', it.public_id, 'name', it.name, 'plan', it.plan_id, 'paused', it.paused,
    'profile', (SELECT profile FROM hookwharf.plans WHERE id = it.plan_id),
    'created_at', it.created_at, 'updated_at', it.updated_at)
FROM hookwharf.teams it

-- name: OneTeam
WHERE it.id = $1 AND it.public_id = $2 AND it.deleted_at IS NULL;

-- name: PageOfTeams
-- Every character of an id sorts before "~".
WHERE it.public_id COLLATE "C" > coalesce($1::text, '') AND it.public_id COLLATE "C" BETWEEN $3::text AND $3 || '~' /* keyset */
  AND it.deleted_at IS NULL AND left(it.public_id, 1) <> '_'
ORDER BY it.public_id COLLATE "C" ASC LIMIT $2 /* keyset */;

-- name: FindOrMakeTeam
-- The idle update returns and locks a row that exists; only a row that it inserted has no xmax.
INSERT INTO hookwharf.teams AS t (public_id, plan_id) VALUES ($1, 'open')
ON CONFLICT (public_id) WHERE deleted_at IS NULL DO UPDATE SET name = t.name
RETURNING id, xmax = 0;

-- name: UpdateTeam
UPDATE hookwharf.teams SET name = $2, plan_id = $3, paused = $4, updated_at = hookwharf.now() WHERE id = $1;

-- name: DeleteTeam
WITH keys AS (
    UPDATE hookwharf.keys SET revoked_at = hookwharf.now() WHERE team_id = $1 AND revoked_at IS NULL
), users AS (
    DELETE FROM hookwharf.users WHERE team_id = $1
), connections AS (
    DELETE FROM hookwharf.connections WHERE team_id = $1
)
UPDATE hookwharf.teams SET deleted_at = hookwharf.now(), plan_id = NULL, paused = false WHERE id = $1;
