-- Returns 1 until the last URL is encrypted; the service goes in the order of endpoint_id. A schema without sealed_path gives 0.
SELECT count(*) FROM (
    SELECT FROM hookwharf.revisions r
    WHERE r.endpoint_id = (SELECT max(endpoint_id) FROM hookwharf.revisions) AND to_jsonb(r) -> 'sealed_path' = 'null'
    LIMIT 1
) plaintext
