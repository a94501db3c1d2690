-- Schedules the purge of the $1 oldest events from now on, at $2 events a second.
UPDATE hookwharf.events e SET expires_at = now(), purge_at = now() + oldest.row_index * interval '1 second' / $2
FROM (SELECT id, row_number() OVER (ORDER BY id) AS row_index FROM hookwharf.events ORDER BY id LIMIT $1) oldest
WHERE e.id = oldest.id
