SELECT format('    %6s ms %7s calls %8s rows %9s pages %6s MB WAL %s%s', round(total_exec_time), calls, rows,
              shared_blks_hit + shared_blks_read, round(wal_bytes / 1e6, 1), CASE WHEN NOT toplevel THEN '(nested) ' END,
              left(regexp_replace(query, '\s+', ' ', 'g'), 110))
FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%' ORDER BY total_exec_time DESC LIMIT 14
