-- name: AttemptContext
-- sent_revision is NULL for an attempt that is in flight, or that the first release recorded, so the revision is then
-- found by time. Otherwise NULL means the queued revision: @margin keeps a change that raced with the lease from counting.
WITH used AS (
    SELECT r.revision, r.secret_version, r.older_secret_expiries FROM hookwharf.revisions r
    WHERE r.endpoint_id = @endpoint AND r.revision >= @queued_revision
      AND coalesce(r.revision = @sent_revision::integer,
                   r.revision = @queued_revision OR r.created_at <= @leased_at::timestamptz - @margin::interval)
    ORDER BY r.revision DESC LIMIT 1
)
SELECT used.revision,
       ARRAY(SELECT used.secret_version
             UNION SELECT key::integer FROM jsonb_each_text(used.older_secret_expiries) WHERE value::timestamptz > @leased_at
             UNION SELECT version FROM hookwharf.secrets
                   WHERE endpoint_id = @endpoint AND version < used.secret_version AND expires_at > @leased_at
             ORDER BY 1 DESC) AS live_secret_versions,
       coalesce(
           (SELECT secret_version FROM hookwharf.attempts
            WHERE event_id = @event AND endpoint_id = @endpoint AND series = @series AND attempt = @attempt),
           (SELECT secret_version FROM hookwharf.queue WHERE event_id = @event AND endpoint_id = @endpoint AND series = @series),
           (SELECT secret_version FROM hookwharf.revisions WHERE endpoint_id = @endpoint AND revision = @queued_revision)
       ) AS event_secret_version,
       coalesce((SELECT traceparent FROM hookwharf.events WHERE id = @event), '') AS trace_context
FROM used;
