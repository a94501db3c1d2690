-- name: Columns
SELECT e.id, e.team_id, e.registry_version, e.type, e.tags, e.idempotency_key, e.size, e.test, e.erased, e.created_at,
       e.expires_at, coalesce(e.context, '{}') AS context, coalesce(e.rejected_code, e.ended_code) AS error_code,
       coalesce((SELECT public_id FROM hookwharf.teams WHERE id = e.team_id), e.context ->> 'team_id', '') AS team,
       CASE WHEN e.rejected_code IS NOT NULL THEN 'rejected'
            WHEN (SELECT true FROM hookwharf.outbox o WHERE o.team_id = e.team_id AND o.seq = e.seq) THEN 'pending'
            WHEN (SELECT true FROM hookwharf.unmatched_events u WHERE u.team_id = e.team_id AND u.event_id = e.id) THEN 'unmatched'
            ELSE 'materialized' END AS status,
       CASE WHEN @payload::boolean AND NOT e.erased THEN e.payload END AS payload
FROM (/* source */) wanted
CROSS JOIN LATERAL (SELECT * FROM hookwharf.event_states WHERE id = wanted.id LIMIT 1) e
ORDER BY e.id DESC /* keyset */;

-- A source gives the ids of at most @fetch events e that meet the conditions, newest first.

-- name: Named
SELECT e.id FROM unnest(@events::uuid[]) AS named (id)
CROSS JOIN LATERAL (SELECT * FROM hookwharf.events WHERE id = named.id LIMIT 1) e
WHERE /* in team */
/* conditions */
ORDER BY e.id DESC LIMIT @fetch /* keyset */

-- name: OfAllTeams
SELECT e.id FROM hookwharf.events e WHERE e.team_id <> ALL (@hidden::bigint[])
/* conditions */
ORDER BY e.id DESC LIMIT @fetch /* keyset */

-- name: TeamByTeam
-- The indexes of types and states begin with the team.
SELECT e.id FROM (
    SELECT id FROM hookwharf.teams WHERE @team::bigint = 0 AND id <> ALL (@hidden::bigint[]) UNION ALL SELECT @team
) t CROSS JOIN LATERAL (
    SELECT e.id FROM /* table */ e WHERE e.team_id = t.id
    /* conditions */
    ORDER BY e.id DESC LIMIT @fetch /* keyset */
) e
ORDER BY e.id DESC LIMIT @fetch /* keyset */

-- name: Unmatched
(SELECT u.team_id, u.event_id AS id FROM hookwharf.unmatched_events u)

-- name: NotBefore
AND e.id >= hookwharf.event_id_floor(@after)

-- name: Before
AND e.id < hookwharf.event_id_floor(@before)

-- name: PastCursor
AND e.id < @at::uuid /* keyset */

-- name: HasType
AND e.type = @type

-- name: IsRejected
AND e.rejected_code IS NOT NULL

-- These give the ids of the events that pass a filter, up to one more than @few.

-- name: WithTag
SELECT ARRAY(
    SELECT id FROM hookwharf.events
    WHERE tags IS NOT NULL AND hookwharf.with_team(tags, team_id) @> CASE
        WHEN @team::bigint = 0 THEN ARRAY[@tag::text] ELSE hookwharf.with_team(ARRAY[@tag], @team) END
    LIMIT @few::integer + 1
) AS ids;

-- name: WithKey
SELECT ARRAY(
    SELECT id FROM (SELECT id, team_id FROM hookwharf.events WHERE idempotency_key = @key OFFSET 0) e
    WHERE @team::bigint IN (0, e.team_id) LIMIT @few::integer + 1
) AS ids;

-- name: InOutbox
SELECT ARRAY(
    SELECT event_id FROM hookwharf.outbox WHERE team_id >= @team::bigint AND (@team = 0 OR team_id = @team) LIMIT @few::integer + 1
) AS ids;

-- name: Circumstances
-- Of each endpoint: its revision when the event was emitted, and what may hold its queue now.
SELECT e.id, e.public_id, e.revision, e.failing_since IS NOT NULL AS failing,
       t.paused AS held,
       coalesce((SELECT r.revision FROM hookwharf.revisions r
                 WHERE r.endpoint_id = e.id AND r.from_version <= $2 AND r.until_version > $2), 0) AS pinned,
       hookwharf.now() AS now
FROM hookwharf.endpoints e JOIN hookwharf.team_states t ON t.id = e.team_id
WHERE e.id = ANY ($1)
ORDER BY e.id;
