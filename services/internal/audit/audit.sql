-- name: Insert
INSERT INTO hookwharf.audit (actor, team_id, action, target, fields)
VALUES ($1, nullif($2::bigint, 0), $3, $4, coalesce($5::text[], '{}'));
