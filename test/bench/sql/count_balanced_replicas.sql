-- Counts the materializers that hold an equal share of the 64 shards among $1 replicas.
SELECT count(*) FROM (SELECT FROM hookwharf.shards WHERE holder IS NOT NULL GROUP BY holder HAVING count(*) = 64 / $1) balanced
