-- Inserts buckets of each size over the last $2, for the endpoints $1 and for the installation (endpoint 0).
INSERT INTO hookwharf.rollups (endpoint_id, bucket_seconds, bucket, delivered, failed, dead_lettered, blocked, duration_ms_sum, duration_ms_max)
SELECT p.id, size, bucket, 6 * size, 0, size / 16, 0, 72 * size, 12
FROM unnest(0::bigint || ARRAY(SELECT id FROM hookwharf.endpoints WHERE public_id = ANY ($1))) p (id), unnest('{60,3600,86400}'::integer[]) size,
     generate_series(date_trunc('day', now() - $2::interval, 'UTC'), now(), size * interval '1 second') bucket
ON CONFLICT DO NOTHING
