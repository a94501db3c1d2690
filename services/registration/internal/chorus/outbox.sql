-- name: Events
SELECT e.id, e.type, e.payload, e.rejected_code, e.created_at,
       EXISTS (SELECT FROM hookwharf.outbox o WHERE o.team_id = e.team_id AND o.seq = e.seq) AS pending,
       (SELECT i.event_public_id FROM hookwharf.imported_deliveries i WHERE i.event_id = e.id LIMIT 1) AS imported_id
FROM (
    (SELECT id FROM hookwharf.events WHERE $1::text = '' AND team_id = 1 AND id < $2 ORDER BY id DESC LIMIT $3) /* keyset */
    UNION ALL
    (SELECT event_id FROM hookwharf.outbox WHERE $1 = 'pending' AND team_id = 1 AND event_id < $2 ORDER BY event_id DESC LIMIT $3) /* keyset */
    UNION ALL
    (SELECT id FROM hookwharf.events WHERE $1 = 'rejected' AND team_id = 1 AND id < $2 AND rejected_code IS NOT NULL /* keyset */
     ORDER BY id DESC LIMIT $3) /* keyset */
    UNION ALL
    (SELECT id FROM hookwharf.events e
     WHERE $1 = 'materialized' AND team_id = 1 AND id < $2 AND rejected_code IS NULL /* keyset */
       AND NOT EXISTS (SELECT FROM hookwharf.outbox o WHERE o.team_id = e.team_id AND o.seq = e.seq)
     ORDER BY id DESC LIMIT $3) /* keyset */
) page
JOIN hookwharf.events e USING (id)
ORDER BY e.id DESC /* keyset */;

-- name: ImportedEvent
SELECT event_id FROM hookwharf.imported_deliveries WHERE event_public_id = $1 LIMIT 1;
