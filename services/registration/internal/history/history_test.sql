-- name: Empty
-- The statistics say that the tables are empty, as they do early in a burst.
ANALYZE;

-- name: Seed
-- Team 2 has three endpoints. The first got 60,000 events, a second apart. The second has a backlog of 30,000, of which
-- the oldest is in flight. The third got only the oldest 1,500, which are of their own type.
INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision) SELECT 'whe_' || n, 2, 'standard', 1 FROM generate_series(1, 3) n;
INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, enabled, url, secret_version)
SELECT id, 1, 2, 0, true, '', 1 FROM hookwharf.endpoints;
INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, tags, idempotency_key, rejected_code, payload)
SELECT hookwharf.event_id_floor(moment), 2, n, 0, moment, moment + interval '30 days', moment + interval '30 days', 1,
       CASE WHEN n = 7 THEN 'rare' WHEN n <= 1500 THEN 'old' ELSE 'common' END,
       CASE WHEN n <= 1500 THEN ARRAY['order:' || n] END, CASE WHEN n <= 1500 THEN 'key' || n END,
       CASE WHEN n = 8 THEN 'unfit' END, '1'
FROM generate_series(1, 60000) n, LATERAL (SELECT now() - interval '1 day' + n * interval '1 s' AS moment) m;
INSERT INTO hookwharf.unmatched_events SELECT 2, id FROM hookwharf.events WHERE seq = 9;
INSERT INTO hookwharf.attempts (event_id, endpoint_id, series, team_id, created_at, finished_at, attempt, generation, revision, secret_version, replay, status)
SELECT id, endpoint, 0, 2, created_at, created_at, 1, 1, 1, 1, false, CASE WHEN seq = 5 THEN 'dead_lettered' ELSE 'delivered' END
FROM hookwharf.events, (VALUES (1), (3)) e (endpoint) WHERE endpoint = 1 OR seq <= 1500 ORDER BY seq;
INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, attempt, lease_until)
SELECT id, 2, 2, created_at, created_at, 1, 1, 1, (seq = 30001)::integer, CASE WHEN seq = 30001 THEN now() END
FROM hookwharf.events WHERE seq > 30000;

-- name: SeedPast
-- Team 2 has also had 3,000 endpoints that were deleted long ago, and 3,000 callbacks. Another team's 2,000 events have
-- a tag that one of team 2's oldest has too.
WITH past AS (
    INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision, operation_id, deleted_at)
    SELECT 'past_' || n, 2, 'standard', 1, CASE WHEN n % 2 = 0 THEN 'op_' || n END, CASE WHEN n % 2 = 1 THEN now() - interval '1 year' END
    FROM generate_series(1, 6000) n
    RETURNING id
)
INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, until_version, enabled, url, secret_version)
SELECT id, 1, 2, 0, 0, false, '', 1 FROM past;
INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, tags, payload)
SELECT hookwharf.event_id_floor(moment), 3, -n, 0, moment, 'infinity', 'infinity', 1, 'other', ARRAY['shared'], '1'
FROM generate_series(1, 2000) n, LATERAL (SELECT now() - interval '1 day' - n * interval '1 s' AS moment) m;
UPDATE hookwharf.events SET tags = ARRAY['shared'] WHERE seq = 1501;

-- name: RowsRead
SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes);
