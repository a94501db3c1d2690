-- name: KeyCheck
SELECT sealed_key_check FROM hookwharf.installation;

-- name: SetKeyCheckOnce
UPDATE hookwharf.installation SET sealed_key_check = coalesce(sealed_key_check, $1) RETURNING sealed_key_check;

-- name: ProbeCommit
-- A row lock is written to the WAL, so this transaction commits as an emit does: it fails on a read-only server, and
-- waits for the disk and for a synchronous standby. Unlike an UPDATE, it leaves no dead row.
SELECT FROM hookwharf.installation FOR KEY SHARE SKIP LOCKED;
