-- name: ReadPaused
SELECT paused FROM hookwharf.installation;

-- name: SetPausedIfChanged
UPDATE hookwharf.installation SET paused = $1 WHERE paused <> $1;

-- name: ReadClock
SELECT hookwharf.now();

-- name: FindEmitter
SELECT id FROM hookwharf.keys WHERE public_id = $1 AND role IN ('admin', 'host', 'emitter');

-- name: CountOfAllTeams
SELECT count(*) FROM (
    SELECT FROM hookwharf.events
    WHERE id >= hookwharf.event_id_floor($1) AND id < hookwharf.event_id_floor($2) AND team_id <> 1
      AND coalesce(type = ANY ($3::text[]), true) AND ($4::bigint IS NULL OR emitter_id = $4) AND rejected_code IS NULL
    LIMIT $5
) matching;

-- name: CountOfTeam
SELECT count(*) FROM (
    SELECT FROM hookwharf.events
    WHERE id >= hookwharf.event_id_floor($1) AND id < hookwharf.event_id_floor($2) AND team_id = $6
      AND coalesce(type = ANY ($3::text[]), true) AND ($4::bigint IS NULL OR emitter_id = $4) AND rejected_code IS NULL
    LIMIT $5
) matching;

-- name: ListCancellations
SELECT c.id, c.created_after, c.created_before, t.public_id AS team, c.types, k.public_id AS emitter, c.created_by, c.created_at
FROM hookwharf.cancellations c
LEFT JOIN hookwharf.teams t ON t.id = c.team_id
LEFT JOIN hookwharf.keys k ON k.id = c.emitter_id
WHERE c.id < coalesce($1::bigint, 9223372036854775807) /* keyset */
ORDER BY c.id DESC /* keyset */
LIMIT $2;
