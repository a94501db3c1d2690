-- name: Sees
-- Whether the caller sees endpoint e as it is bound in revision r.
(@key::bigint = 0 OR (r.principal_type = 'team' AND e.profile <> ALL (@bound::text[]))
 OR (r.principal_type = 'token' AND r.principal_ref = @key))

-- name: InTeam
CASE WHEN @team::bigint = 0 THEN e.team_id <> ALL (@hidden::bigint[]) ELSE e.team_id = @team END

-- name: Endpoints
SELECT e.id, e.public_id, e.revision, e.deleted_at IS NOT NULL AS deleted,
       CASE WHEN @key::bigint <> 0 AND r.principal_type = 'token' THEN EXISTS (
           SELECT FROM hookwharf.revisions old
           WHERE old.endpoint_id = e.id AND (old.principal_type, old.principal_ref) <> (r.principal_type, r.principal_ref)
       ) ELSE false END AS rebound
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
WHERE e.team_id = @team AND e.operation_id IS NULL AND

-- name: Live
AND e.deleted_at IS NULL

-- name: RecentlyDeleted
-- ORDER BY selects the index on deleted_at. Without statistics, the one on all of the team's endpoints costs the same.
AND e.deleted_at > (
    SELECT hookwharf.now() - p.retention_seconds * interval '1 second'
    FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id WHERE t.id = @team)
ORDER BY e.deleted_at

-- name: ByPublicID
-- The subquery keeps the planner from walking all that the team has had.
AND e.id = (SELECT id FROM hookwharf.endpoints WHERE public_id = @id)

-- name: ByID
AND e.id = @id

-- name: PlanOfTeam
SELECT p.id, p.profile, p.max_endpoints, p.max_project_filters, p.max_operation_key_filters, p.max_family_filters,
       p.max_replay_seconds, p.max_replay_events, p.endpoint_defaults
FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id
WHERE t.id = $1 AND t.deleted_at IS NULL;
