-- What receivers need, and what is recorded of a request to one.

ALTER TABLE hookwharf.attempts
    -- The endpoint's revision when the request was rendered. NULL if that is `revision`, or if nothing was sent.
    ADD sent_revision    integer,
    ADD error_detail     text,
    -- Of a failed attempt only: names and values, alternating, redacted.
    ADD response_headers text[];

ALTER TABLE hookwharf.revisions
    -- The rest of the URL, sealed; `url` then holds only its scheme, host and port. While this is NULL, `url` is whole.
    ADD sealed_path      bytea,
    -- Selects the transport.
    ADD destination_type text NOT NULL DEFAULT 'http',
    -- The names of the custom headers, whose values are in endpoints.headers.
    ADD header_names     text[];
-- `migrate` has no encryption key, so registration encrypts these rows.
CREATE INDEX revisions_plaintext_url ON hookwharf.revisions (endpoint_id, revision) WHERE sealed_path IS NULL;

-- The current settings that have encrypted fields: a sealed JSON object, shaped like revisions.settings.
ALTER TABLE hookwharf.endpoints ADD sealed_settings bytea;

-- When each older secret that was live at the revision's creation expires, by version. It outlasts the secrets, so that a
-- rebuilt request has as many signatures as the one that was sent.
ALTER TABLE hookwharf.revisions ADD older_secret_expiries jsonb;
