-- name: AddCounts
-- In key order, so that two replicas cannot deadlock on the installation's rows.
INSERT INTO hookwharf.rollups AS r
SELECT endpoint.id, width.seconds, date_bin(width.seconds * interval '1 second', to_timestamp(c.minute * 60), timestamptz '2000-01-01Z'),
       sum(c.delivered), sum(c.failed), sum(c.dead_lettered), sum(c.blocked), sum(c.duration_ms_sum), max(c.duration_ms_max)
FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[])
     AS c (endpoint_id, minute, delivered, failed, dead_lettered, blocked, duration_ms_sum, duration_ms_max)
CROSS JOIN LATERAL (VALUES (c.endpoint_id), (0)) AS endpoint (id)
CROSS JOIN (VALUES (60), (3600), (86400)) AS width (seconds)
GROUP BY 1, 2, 3
ORDER BY 1, 2, 3
ON CONFLICT (endpoint_id, bucket_seconds, bucket) DO UPDATE
SET delivered = r.delivered + excluded.delivered, failed = r.failed + excluded.failed,
    dead_lettered = r.dead_lettered + excluded.dead_lettered, blocked = r.blocked + excluded.blocked,
    duration_ms_sum = r.duration_ms_sum + excluded.duration_ms_sum,
    duration_ms_max = greatest(r.duration_ms_max, excluded.duration_ms_max);
