-- name: NotifyEndpoints
INSERT INTO hookwharf.notifications (team_id, endpoint_id, purge) SELECT $1, unnest($2::bigint[]), $3;

-- name: NotifyPauseChanged
-- $1: a team, or NULL for all teams. $2: the profiles that can be paused, or NULL for all profiles.
-- Includes idle endpoints: a fan-out that this statement cannot see yet may be queueing their first delivery.
INSERT INTO hookwharf.notifications (team_id, endpoint_id)
SELECT team_id, id FROM hookwharf.endpoints
WHERE team_id BETWEEN coalesce($1::bigint, 0) AND coalesce($1, 9223372036854775807)
  AND coalesce(profile = ANY ($2::text[]), true) AND operation_id IS NULL AND deleted_at IS NULL;

-- name: NotifyPurgeOfEvent
INSERT INTO hookwharf.notifications (team_id, endpoint_id, purge)
SELECT DISTINCT team_id, endpoint_id, true FROM hookwharf.queue WHERE event_id = $1;

-- name: NotifyPurgeOfQueued
-- $1: a team, or NULL for all teams. $2: a team to exclude.
-- A loose index scan over endpoint_id, so the cost depends neither on backlogs nor on the number of idle endpoints.
WITH RECURSIVE queued AS (
    (SELECT endpoint_id, team_id FROM hookwharf.queue ORDER BY endpoint_id LIMIT 1)
    UNION ALL
    SELECT following.* FROM queued, LATERAL (
        SELECT q.endpoint_id, q.team_id FROM hookwharf.queue q
        WHERE q.endpoint_id > queued.endpoint_id ORDER BY q.endpoint_id LIMIT 1
    ) following
)
INSERT INTO hookwharf.notifications (team_id, endpoint_id, purge)
SELECT team_id, endpoint_id, true FROM queued WHERE team_id <> $2 AND team_id = coalesce($1, team_id);
