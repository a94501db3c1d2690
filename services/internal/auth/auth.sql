-- name: KeysByHash
SELECT k.token_hash, k.public_id AS actor, k.id AS key_id, coalesce(k.role, '') AS role,
       coalesce(t.id, 0) AS team_id, coalesce(t.public_id, '') AS team, k.scopes, k.projects, k.connections,
       k.revoked_at IS NOT NULL OR t.deleted_at IS NOT NULL AS revoked,
       coalesce(k.expires_at <= hookwharf.now(), false) AS expired,
       coalesce(k.last_authenticated_at < hookwharf.now() - interval '1 minute', true) AS use_is_news
FROM hookwharf.keys k
LEFT JOIN hookwharf.teams t ON t.id = k.team_id
WHERE k.token_hash = ANY ($1::bytea[]);

-- name: LiveSessions
-- Signing in by link counts as giving the password, except on a plan whose profile is in $3.
SELECT s.token_hash, s.id AS session_id, s.actor, coalesce(s.user_id, 0) AS user_id,
       CASE WHEN s.team_id IS NULL THEN k.id ELSE 0 END AS key_id,
       CASE WHEN s.team_id IS NULL THEN k.role ELSE '' END AS role,
       coalesce(t.id, 0) AS team_id, coalesce(t.public_id, '') AS team,
       s.role = 'admin' AND coalesce(u.role, 'admin') = 'admin' AS team_admin,
       CASE WHEN confirmation.ends_at > hookwharf.now() THEN confirmation.ends_at END AS confirmed_until
FROM hookwharf.sessions s
LEFT JOIN hookwharf.keys k ON k.id = s.key_id
LEFT JOIN hookwharf.users u ON u.id = s.user_id
LEFT JOIN hookwharf.teams t ON t.id = s.team_id
LEFT JOIN hookwharf.plans p ON p.id = t.plan_id
CROSS JOIN LATERAL (
    SELECT greatest(s.confirmed_at, CASE WHEN p.profile <> ALL ($3::text[]) THEN s.signed_in_at END) + make_interval(secs => $2)
) AS confirmation (ends_at)
WHERE s.token_hash = ANY ($1::bytea[]) AND NOT s.is_portal_link AND s.expires_at > hookwharf.now() AND t.deleted_at IS NULL
  AND k.revoked_at IS NULL AND coalesce(k.expires_at > hookwharf.now(), true);

-- name: LiveTeams
SELECT id, public_id FROM hookwharf.teams
WHERE public_id = ANY (ARRAY(SELECT encode(unnest($1::bytea[]), 'escape'))) AND deleted_at IS NULL;

-- name: MarkUsed
UPDATE hookwharf.keys SET last_authenticated_at = hookwharf.now()
WHERE id IN (SELECT id FROM hookwharf.keys WHERE id = ANY ($1::bigint[]) FOR NO KEY UPDATE SKIP LOCKED);

-- name: EnsureAdminKey
WITH made AS (
    INSERT INTO hookwharf.keys (public_id, token_hash, name, role, created_by)
    VALUES ($1, $2, 'Configured admin key', 'admin', 'system')
    ON CONFLICT (token_hash) DO NOTHING
    RETURNING public_id
)
INSERT INTO hookwharf.audit (actor, action, target) SELECT 'system', 'key.created', public_id FROM made;
