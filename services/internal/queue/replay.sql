-- name: IsReplayable
-- A condition on the event e. "+ 0" keeps the planner from starting at the endpoint's whole history.
(e.expires_at > hookwharf.now() OR (
    SELECT true FROM hookwharf.attempts dead
    WHERE dead.event_id = e.id AND dead.endpoint_id + 0 = @endpoint::bigint AND dead.status = 'dead_lettered'
      AND @dead_letter_seconds::bigint > 0
      AND dead.finished_at > (
          SELECT hookwharf.now() - least(@dead_letter_seconds, p.retention_seconds) * interval '1 second'
          FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id WHERE t.id = @team::bigint)
    LIMIT 1) IS NOT NULL)

-- name: QueueIfReplayable
-- The lock keeps retention from removing an event before it can see the new row. Older events are due first.
WITH locked AS (
    SELECT e.id, e.size, requested.blocked_code, requested.blocked_detail, (SELECT nextval('hookwharf.replay_series')) AS series,
           hookwharf.now() - (cardinality(@events::uuid[]) - requested.position) * interval '1 microsecond' AS created_at
    FROM unnest(@events::uuid[], @blocked_codes::text[], @blocked_details::text[])
        WITH ORDINALITY AS requested (id, blocked_code, blocked_detail, position)
    CROSS JOIN LATERAL (
        SELECT id, size FROM hookwharf.events e
        WHERE e.id = requested.id AND /* is replayable */
        FOR KEY SHARE OF e
    ) e
), queued AS (
    INSERT INTO hookwharf.queue (event_id, endpoint_id, series, team_id, created_at, due_at, revision, secret_version, size, replay)
    SELECT id, @endpoint, series, @team, created_at, created_at, @revision::integer, @secret_version::integer, size, true
    FROM locked WHERE blocked_code = ''
), blocked AS (
    INSERT INTO hookwharf.attempts (
        event_id, endpoint_id, series, team_id, created_at, finished_at, attempt, generation, revision, secret_version,
        replay, status, error_code, error_detail)
    SELECT id, @endpoint, series, @team, created_at, hookwharf.now(), 1, 0, @revision, @secret_version,
           true, 'blocked', blocked_code, blocked_detail
    FROM locked WHERE blocked_code <> ''
)
SELECT id AS event, @endpoint AS endpoint, series FROM locked ORDER BY id;

-- name: LockEventUnlessExpired
-- Retention leaves a held event alone, and then sees its queue row.
SELECT FROM hookwharf.events WHERE id = $1 AND expires_at > hookwharf.now() FOR KEY SHARE;

-- name: MakeDueIfWaitingToRetry
UPDATE hookwharf.queue SET due_at = hookwharf.now(), failures = 0, losses = 0, replay = true
WHERE event_id = $1 AND endpoint_id = $2 AND series = 0 AND attempt = $3 AND lease_until IS NULL AND failures + losses > 0;

-- name: MarkReplayed
WITH marked AS (
    UPDATE hookwharf.attempts SET replayed_at = hookwharf.now()
    WHERE event_id = $1 AND endpoint_id = $2 AND series = 0 AND attempt = $3 AND replayed_at IS NULL
    RETURNING true
)
INSERT INTO hookwharf.tallies (replays) SELECT 1 FROM marked;

-- name: RequeueIfDeadLetter
WITH dead AS (
    SELECT * FROM hookwharf.attempts
    WHERE event_id = $1 AND endpoint_id = $2 AND series = 0 AND attempt = $3
      AND status = 'dead_lettered' AND replayed_at IS NULL AND frozen IS NOT NULL
    FOR UPDATE
), marked AS (
    UPDATE hookwharf.attempts a SET replayed_at = hookwharf.now(), frozen = NULL
    FROM dead
    WHERE a.event_id = $1 AND a.endpoint_id = $2 AND a.series = 0 AND a.attempt = $3
), counted AS (
    INSERT INTO hookwharf.tallies (dead_lettered, replays) SELECT -1, 1 FROM dead
)
INSERT INTO hookwharf.queue (
    event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, attempt, generation, replay, frozen)
SELECT event_id, endpoint_id, team_id, hookwharf.now(), hookwharf.now(), revision, secret_version,
       (SELECT greatest(size, octet_length(dead.frozen)) FROM hookwharf.events WHERE id = $1), attempt, generation, true, frozen
FROM dead;

-- name: DeleteAttemptsBefore
WITH deleted AS (
    DELETE FROM hookwharf.attempts WHERE event_id = $1 AND endpoint_id = $2 AND series = 0 AND attempt < $3
    RETURNING replayed_at
)
INSERT INTO hookwharf.tallies (attempts, replays) SELECT -count(*), -count(replayed_at) FROM deleted HAVING count(*) > 0;
