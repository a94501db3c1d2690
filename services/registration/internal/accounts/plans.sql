-- name: PlanObject
SELECT to_jsonb(it) || jsonb_build_object('endpoint_defaults', (
    SELECT coalesce(jsonb_object_agg(key, CASE WHEN jsonb_typeof(value) = 'array'
                                               THEN jsonb_build_object('values', value) ELSE value END), '{}')
    FROM jsonb_each(it.endpoint_defaults)))
FROM hookwharf.plans it

-- name: OnePlan
-- A plan whose id begins with _ belongs to a reserved team, and is hidden.
WHERE id = $1 AND NOT starts_with(id, '_');

-- name: PageOfPlans
WHERE id > coalesce($1::text, '') AND NOT starts_with(id, '_') /* keyset */
ORDER BY id ASC LIMIT $2 /* keyset */;

-- name: MakePlanIfAbsent
INSERT INTO hookwharf.plans (
    id, profile, max_endpoints, max_project_filters, max_operation_key_filters, max_family_filters, retention_seconds)
VALUES ($1, 'standard', 100, 100, 100, 10, 30 * 86400)
ON CONFLICT DO NOTHING;

-- name: UpdatePlan
UPDATE hookwharf.plans
SET profile = $2, max_endpoints = $3, max_project_filters = $4, max_operation_key_filters = $5, max_family_filters = $6,
    max_replay_seconds = $7, max_replay_events = $8, retention_seconds = $9, endpoint_defaults = $10,
    updated_at = hookwharf.now()
WHERE id = $1;

-- name: DeletePlan
DELETE FROM hookwharf.plans WHERE id = $1 AND NOT starts_with(id, '_');
