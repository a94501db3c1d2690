-- name: PinPlans
-- set_config never returns NULL, so every call is evaluated and no row is sent.
SELECT WHERE 0 < num_nulls(
    set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
    set_config('enable_material', 'off', true), set_config('enable_memoize', 'off', true),
    set_config('join_collapse_limit', '1', true), set_config('plan_cache_mode', 'force_generic_plan', true))

-- name: AndCommitAsynchronously
OR set_config('synchronous_commit', 'off', true) IS NULL;

-- name: AndLimitIdleTime
OR set_config('idle_in_transaction_session_timeout', '5s', true) IS NULL;

-- name: PinSearch
SELECT WHERE 0 < num_nulls(
    set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true), set_config('enable_sort', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true), set_config('plan_cache_mode', 'force_custom_plan', true));

-- name: DescribeBackend
SELECT pg_backend_pid() AS pid, coalesce(inet_client_port(), -1) AS client_port,
       pg_postmaster_start_time() AS server_started_at,
       pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1 AS has_single_byte_encoding;

-- name: DisableTranscoding
-- PgBouncer tracks client_encoding for each client, so this is safe in transaction mode.
SELECT set_config('client_encoding', getdatabaseencoding(), false);

-- name: ConfigureSession
SELECT set_config('default_transaction_isolation', 'read committed', false),
       set_config('statement_timeout', '0', false), set_config('jit', 'off', false),
       CASE WHEN current_setting('synchronous_commit') <> 'remote_apply' THEN set_config('synchronous_commit', 'on', false) END;

-- name: ConfigureTransaction
-- The transaction-local equivalent of ConfigureSession. BEGIN sets the isolation level.
SELECT WHERE 0 < num_nulls(
    set_config('statement_timeout', '0', true), set_config('jit', 'off', true),
    CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN '' ELSE set_config('synchronous_commit', 'on', true) END);

-- name: IsBackendWorking
-- Whether the backend with PID $1 and client port $2, on the server started at $3, is executing a statement. A state
-- that is hidden or not tracked counts as executing.
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE pid = $1 AND coalesce(client_port = $2, true) AND pg_postmaster_start_time() = $3
      AND coalesce(state, '') NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client');

-- name: IsAnyBackendWorking
-- A pooler hides which backend serves a connection, so any long-running transaction of this role may be the one.
SELECT EXISTS (
    SELECT FROM pg_stat_activity
    WHERE usename = session_user AND datname = current_database() AND pid <> pg_backend_pid()
      AND coalesce(xact_start < now() - interval '500 milliseconds', true)
      AND coalesce(state, '') NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client');

-- name: TerminateBackend
-- Takes the parameters of IsBackendWorking.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = $1 AND client_port = $2 AND pg_postmaster_start_time() = $3 AND usename = session_user;
