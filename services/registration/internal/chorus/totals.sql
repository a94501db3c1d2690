-- name: DeadLetterCount
SELECT coalesce(sum(dead_lettered), 0)::bigint FROM hookwharf.tallies;

-- name: Totals
-- History comes from the tallies. Of the live rows, only those that are due are read beyond their index.
SELECT history.*, live.*,
       (SELECT count(*) FROM hookwharf.outbox WHERE team_id = 1) AS unmaterialized,
       (SELECT count(*) FROM hookwharf.events WHERE team_id = 1 AND rejected_code IS NOT NULL) AS rejected,
       (SELECT count(*) FROM hookwharf.attempts WHERE team_id = 1 AND leased_at IS NULL) AS unleased,
       (SELECT chorus_closed_by IS NULL FROM hookwharf.installation) AS open
FROM (
    SELECT coalesce(sum(materialized), 0)::bigint AS materialized, coalesce(sum(delivered), 0)::bigint AS delivered,
           coalesce(sum(dead_lettered), 0)::bigint AS dead_lettered, coalesce(sum(attempts), 0)::bigint AS attempts,
           coalesce(sum(replays), 0)::bigint AS replays
    FROM hookwharf.tallies
) history, (
    SELECT coalesce(sum(later.waiting), 0)::bigint AS waiting, coalesce(sum(due.ready), 0)::bigint AS ready,
           coalesce(sum(due.sending), 0)::bigint AS sending, coalesce(sum(due.expired), 0)::bigint AS expired
    FROM hookwharf.endpoints w
    CROSS JOIN LATERAL (
        SELECT count(*) AS waiting FROM hookwharf.queue q
        WHERE q.endpoint_id = w.id AND q.replay IN (false, true) AND q.due_at > (SELECT hookwharf.now())
    ) later
    CROSS JOIN LATERAL (
        SELECT count(*) FILTER (WHERE lease_until IS NULL) AS ready, count(lease_until) AS sending,
               count(*) FILTER (WHERE lease_until <= (SELECT hookwharf.now())) AS expired
        FROM hookwharf.live_deliveries q
        WHERE q.endpoint_id = w.id AND q.replay IN (false, true) AND q.due_at <= (SELECT hookwharf.now())
    ) due
    WHERE w.team_id = 1 AND w.operation_id IS NULL
) live;
