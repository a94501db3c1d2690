-- name: LimitLockWait
SELECT set_config('lock_timeout', '500ms', true);

-- name: MarkFailingIfHealthy
UPDATE hookwharf.endpoints SET failing_since = $2, failing_seconds = 0 WHERE id = $1 AND failing_since IS NULL;

-- name: MarkHealthyIfFailing
UPDATE hookwharf.endpoints SET failing_since = NULL WHERE id = $1 AND failing_since IS NOT NULL;

-- name: MarkDeadLetterReportedIfDue
UPDATE hookwharf.endpoints SET dead_letter_reported_at = $2
WHERE id = $1 AND coalesce(abs(extract(epoch FROM $2::timestamptz - dead_letter_reported_at)) >= $3::float8, true);

-- name: AddFailingTimeUnlessInterrupted
-- The interval from $2 to $3 counts only if no pause began or ended in it. An endpoint's own pause makes a revision.
-- A repeated transaction stores its change twice, so the sum is limited to the time since failing_since.
UPDATE hookwharf.endpoints e
SET failing_seconds = least(
    e.failing_seconds + greatest(extract(epoch FROM $3::timestamptz - greatest($2::timestamptz, e.failing_since)), 0),
    greatest(extract(epoch FROM $3::timestamptz - e.failing_since), e.failing_seconds))
WHERE e.id = $1 AND e.failing_since IS NOT NULL
  AND NOT EXISTS (SELECT FROM hookwharf.teams t WHERE t.id = e.team_id AND t.pause_changed_at >= $2)
  AND NOT EXISTS (SELECT FROM hookwharf.installation i WHERE i.pause_changed_at >= $2)
  AND NOT EXISTS (
      SELECT FROM hookwharf.revisions paused
      JOIN hookwharf.revisions next ON next.endpoint_id = paused.endpoint_id AND next.revision = paused.revision + 1
      WHERE paused.endpoint_id = e.id AND paused.settings @> '{"paused": true}' AND next.created_at >= $2)
RETURNING failing_seconds, failing_since;
