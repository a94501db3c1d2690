-- name: LockEventForErasure
SELECT team_id, erased FROM hookwharf.events WHERE id = $1 FOR NO KEY UPDATE;

-- name: AwaitSettling
-- Whoever is recording a preview holds this lock shared, and may not have seen the erasure.
SELECT pg_advisory_xact_lock(hashtextextended('hookwharf previews', 0));

-- name: ErasePreviews
-- Receivers echo what they are sent.
UPDATE hookwharf.attempts SET response_preview = NULL, response_headers = NULL, error_detail = NULL
WHERE event_id = $1 AND num_nonnulls(response_preview, response_headers, error_detail) > 0;

-- name: ErasePayload
UPDATE hookwharf.events SET payload = '', erased = true WHERE id = $1 AND NOT erased;
