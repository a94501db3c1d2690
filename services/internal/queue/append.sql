-- name: StoreEvents
SELECT * FROM hookwharf.store_events($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: AppendValidatedEvent
SELECT FROM hookwharf.append_events('{1}', ARRAY[$1::text], ARRAY[$2::text], ARRAY[$3::bytea], NULL, NULL, NULL, NULL, NULL, '{NULL}');

-- name: TeamsWithEmptyOutbox
SELECT team_id FROM unnest($1::bigint[]) AS requested (team_id)
WHERE (SELECT seq FROM hookwharf.outbox o WHERE o.team_id = requested.team_id ORDER BY seq DESC LIMIT 1) IS NULL;
