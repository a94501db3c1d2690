-- name: PageOfAudit
-- Only one branch runs, and each walks its own index. Team 1 is not a team to callers.
WITH bounded AS NOT MATERIALIZED (
    SELECT * FROM hookwharf.audit
    WHERE created_at >= coalesce($5::timestamptz, '-infinity') AND created_at < coalesce($6::timestamptz, 'infinity')
      AND (created_at, id) < (coalesce(($1::jsonb ->> 'at')::timestamptz, 'infinity'), coalesce(($1 ->> 'id')::bigint, 0)) /* keyset */
), found AS (
    (SELECT * FROM bounded WHERE $3::text = '' AND $4::text = '' ORDER BY created_at DESC, id DESC LIMIT $2) /* keyset */
    UNION ALL
    (SELECT * FROM bounded WHERE $3 <> '' AND $4 = '' AND actor = $3 ORDER BY created_at DESC, id DESC LIMIT $2) /* keyset */
    UNION ALL
    SELECT a.* FROM hookwharf.teams t
    CROSS JOIN LATERAL (
        SELECT * FROM bounded WHERE team_id = t.id AND ($3 = '' OR actor = $3) ORDER BY created_at DESC, id DESC LIMIT $2 /* keyset */
    ) a
    WHERE $4 <> '' AND t.public_id COLLATE "C" = $4 AND t.id <> 1
)
SELECT to_jsonb(found) || jsonb_build_object(
    'team_id', (SELECT public_id FROM hookwharf.teams t WHERE t.id = found.team_id AND t.id <> 1))
FROM found
ORDER BY created_at DESC, id DESC LIMIT $2 /* keyset */;
