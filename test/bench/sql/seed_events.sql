-- Inserts $3 events of team $1 and type $2 with payload $5, evenly spaced over the last $4.
INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, payload)
SELECT hookwharf.event_id_floor(e.created_at), t.id, -n, t.registry_version, e.created_at, e.created_at + interval '720 hours',
       e.created_at + interval '720 hours', octet_length($5::bytea), $2, $5
FROM hookwharf.teams t, generate_series(1, $3::integer) n,
     LATERAL (SELECT now() - $4::interval + $4::interval / ($3 + 1) * n AS created_at) e
WHERE t.public_id = $1
