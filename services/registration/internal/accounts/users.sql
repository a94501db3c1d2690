-- name: UserObject
SELECT jsonb_build_object('id', it.public_id, 'team_id', t.public_id, 'email', it.email, 'role', it.role,
                          'has_password', it.password_hash IS NOT NULL,
                          'created_at', it.created_at, 'updated_at', it.updated_at)
FROM hookwharf.users it
JOIN hookwharf.teams t ON t.id = it.team_id

-- name: OneUser
WHERE it.team_id = $1 AND it.public_id = $2;

-- name: PageOfUsers
WHERE it.team_id = $3 AND it.public_id > coalesce($1::text, '') /* keyset */
ORDER BY it.public_id ASC LIMIT $2 /* keyset */;

-- name: MakeUserIfAbsent
-- The stand-in for the address is unique, and not valid: the same transaction must replace it.
INSERT INTO hookwharf.users (team_id, public_id, email, role) VALUES ($1, $2, gen_random_uuid(), 'member')
ON CONFLICT (team_id, public_id) DO NOTHING;

-- name: UpdateUser
UPDATE hookwharf.users SET email = $3, role = $4, updated_at = hookwharf.now() WHERE team_id = $1 AND public_id = $2;

-- name: PasswordHash
SELECT coalesce(password_hash, '') FROM hookwharf.users WHERE team_id = $1 AND public_id = $2;

-- name: SetPasswordAndSignOut
WITH changed AS (
    UPDATE hookwharf.users SET password_hash = nullif($3, '') WHERE team_id = $1 AND public_id = $2 RETURNING id
)
DELETE FROM hookwharf.sessions WHERE user_id = (SELECT id FROM changed);

-- name: DeleteUser
DELETE FROM hookwharf.users WHERE team_id = $1 AND public_id = $2;
