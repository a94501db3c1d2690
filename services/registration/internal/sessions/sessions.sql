-- name: InsertSession
-- Each new row clears away some that have expired, so the table needs no upkeep.
WITH swept AS (
    DELETE FROM hookwharf.sessions WHERE id = ANY (ARRAY(
        SELECT id FROM hookwharf.sessions WHERE expires_at < hookwharf.now() LIMIT 100 FOR UPDATE SKIP LOCKED))
)
INSERT INTO hookwharf.sessions (token_hash, is_portal_link, key_id, team_id, user_id, actor, role, confirmed_at, expires_at)
VALUES ($1, $2, nullif($3::bigint, 0), nullif($4::bigint, 0), nullif($5::bigint, 0), $6, $7,
        CASE WHEN $8 THEN hookwharf.now() END, hookwharf.now() + make_interval(secs => $9))
RETURNING expires_at;

-- name: RedeemLinkIfLive
UPDATE hookwharf.sessions s
SET token_hash = $2, is_portal_link = false, signed_in_at = hookwharf.now(), expires_at = hookwharf.now() + make_interval(secs => $3)
FROM hookwharf.keys k
WHERE s.token_hash = $1 AND s.is_portal_link AND s.expires_at > hookwharf.now()
  AND k.id = s.key_id AND k.revoked_at IS NULL AND coalesce(k.expires_at > hookwharf.now(), true)
  AND NOT EXISTS (SELECT FROM hookwharf.teams t WHERE t.id = s.team_id AND t.deleted_at IS NOT NULL)
RETURNING s.expires_at;

-- name: Confirm
UPDATE hookwharf.sessions SET confirmed_at = hookwharf.now() WHERE id = $1;

-- name: DeleteSession
DELETE FROM hookwharf.sessions WHERE id = $1;

-- name: Describe
SELECT coalesce((SELECT email FROM hookwharf.users WHERE id = $1), (SELECT nullif(name, '') FROM hookwharf.keys WHERE id = $2), $3),
       EXISTS (SELECT FROM hookwharf.users WHERE id = $1 AND password_hash IS NOT NULL);

-- name: Principals
(SELECT jsonb_build_object('type', 'token', 'id', public_id, 'name', name) FROM hookwharf.keys
 WHERE team_id = $1 AND revoked_at IS NULL AND coalesce(expires_at > hookwharf.now(), true) ORDER BY id DESC LIMIT 1000)
UNION ALL
(SELECT jsonb_build_object('type', 'user', 'id', public_id, 'name', email) FROM hookwharf.users
 WHERE team_id = $1 AND role = 'admin' ORDER BY id DESC LIMIT 1000);

-- name: UserRow
SELECT id FROM hookwharf.users WHERE team_id = $1 AND public_id = $2;

-- name: UserByRow
SELECT team_id, password_hash FROM hookwharf.users WHERE id = $1 AND password_hash IS NOT NULL;

-- name: UsersByEmail
SELECT u.id, u.team_id, u.public_id, t.public_id AS team, u.password_hash
FROM hookwharf.users u
JOIN hookwharf.teams t ON t.id = u.team_id
WHERE lower(u.email) = lower($1) AND u.password_hash IS NOT NULL AND t.deleted_at IS NULL AND $2::text IN ('', t.public_id)
ORDER BY u.id LIMIT $3;

-- name: CountTry
-- SQL_ASCII returns the stored bytes. Conversion to UTF8 fails for a byte that the database's encoding leaves undefined.
WITH tried AS (
    SELECT sha256(convert_to(lower($1), 'SQL_ASCII')) AS hash
), swept AS (
    DELETE FROM hookwharf.password_tries WHERE subject = ANY (ARRAY(
        SELECT subject FROM hookwharf.password_tries
        WHERE expires_at < hookwharf.now() AND subject <> (SELECT hash FROM tried) LIMIT 100 FOR UPDATE SKIP LOCKED))
)
INSERT INTO hookwharf.password_tries AS t SELECT hash, 1, hookwharf.now() + make_interval(secs => $2) FROM tried
ON CONFLICT (subject) DO UPDATE
SET try_count = CASE WHEN t.expires_at > hookwharf.now() THEN t.try_count + 1 ELSE 1 END,
    expires_at = CASE WHEN t.expires_at > hookwharf.now() THEN t.expires_at ELSE excluded.expires_at END
RETURNING try_count, expires_at - hookwharf.now();

-- name: RefundTry
UPDATE hookwharf.password_tries SET try_count = greatest(try_count - 1, 0) WHERE subject = sha256(convert_to(lower($1), 'SQL_ASCII'));
