-- name: QueueTestEvent
-- The event skips the outbox, so no other endpoint gets it.
WITH stored AS (
    INSERT INTO hookwharf.events (
        id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, test, type, context, payload)
    SELECT hookwharf.new_event_id(hookwharf.now()), t.id, nextval('hookwharf.event_seq'), t.registry_version,
           hookwharf.now(), expiry, expiry, octet_length(@payload::bytea), true, @type, @context::jsonb, @payload
    FROM hookwharf.teams t
    JOIN hookwharf.plans p ON p.id = t.plan_id,
    LATERAL (SELECT hookwharf.now() + p.retention_seconds * interval '1 second' AS expiry) x
    WHERE t.id = @team
    RETURNING id, team_id, created_at, size
)
INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size)
SELECT id, @endpoint, team_id, created_at, created_at, @revision, @secret_version, size FROM stored
RETURNING event_id;
