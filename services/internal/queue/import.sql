-- name: EnsureImportedEvent
-- The event is already materialized. Its retention period, that of its team's plan, starts now.
WITH known AS (
    SELECT e.id, e.created_at FROM hookwharf.events e
    WHERE e.id = (SELECT event_id FROM hookwharf.imported_deliveries WHERE event_public_id = $1 LIMIT 1)
    FOR KEY SHARE
), inserted AS (
    INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, payload)
    SELECT hookwharf.new_event_id(t.created_at), $5::bigint, nextval('hookwharf.event_seq'), 0, t.created_at, t.expires_at,
           t.expires_at, octet_length($3::bytea), $2, $3
    FROM (SELECT least($4::timestamptz, hookwharf.now()) AS created_at,
                 hookwharf.now() + retention_seconds * interval '1 second' AS expires_at
          FROM hookwharf.plans WHERE id = (SELECT plan_id FROM hookwharf.teams WHERE id = $5)) t
    WHERE NOT EXISTS (SELECT FROM known)
    RETURNING id, created_at
)
SELECT *, false AS is_new FROM known UNION ALL SELECT *, true FROM inserted;

-- name: InsertImportedIDs
INSERT INTO hookwharf.imported_deliveries (event_id, endpoint_id, public_id, event_public_id) VALUES ($1, $2, $3, $4);

-- name: QueueImportedDelivery
-- Its earlier attempts count against its retry budget.
INSERT INTO hookwharf.queue (
    event_id, endpoint_id, team_id, created_at, revision, secret_version, attempt, failures, frozen, size, due_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, octet_length($8::bytea), greatest($9::timestamptz, hookwharf.now()));

-- name: InsertImportedAttempt
INSERT INTO hookwharf.attempts (
    event_id, endpoint_id, series, team_id, created_at, revision, secret_version, attempt, frozen, status, response_status,
    error_code, finished_at, generation, replay)
VALUES ($1, $2, 0, $3, $4, $5, $6, $7, $8, $9, $10, nullif($11::text, ''), hookwharf.now(), 0, false);

-- name: TallyImport
INSERT INTO hookwharf.tallies (materialized, delivered, dead_lettered, attempts) VALUES ($1, $2, $3, $2::bigint + $3::bigint);
