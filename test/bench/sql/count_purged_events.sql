-- Seeded events have seq -1, -2, ... in the order in which they are purged.
SELECT -seq - 1 FROM hookwharf.events ORDER BY id LIMIT 1
