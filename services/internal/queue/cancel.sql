-- name: InsertCancellation
INSERT INTO hookwharf.cancellations (created_after, created_before, team_id, types, emitter_id, created_by, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
RETURNING id;
