-- Subscriptions: endpoints, their immutable revisions, their secrets, and the receipts of commands.

-- A team endpoint, a Chorus webhook or a one-off callback. The row holds what changes; the rest is in its revisions.
CREATE TABLE hookwharf.endpoints (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    public_id       text NOT NULL UNIQUE,
    team_id         bigint NOT NULL REFERENCES hookwharf.teams,
    profile         text NOT NULL,
    -- The current one. Every change that a delivery could notice makes a new revision.
    revision        integer NOT NULL,
    -- Deliveries queued under an earlier revision are blocked. Disabling and deleting raise it, except for Chorus.
    blocked_below   integer NOT NULL DEFAULT 0,
    -- Set on a callback, which is outside the registry: an event finds it by this id.
    operation_id    text,
    description     text NOT NULL DEFAULT '',
    -- Kept as it was written.
    metadata        json NOT NULL DEFAULT '{}',
    external_id     text,
    disabled_reason text,
    -- Set while nothing but failures has come back.
    failing_since   timestamptz,
    -- Custom headers: a sealed JSON object.
    headers         bytea,
    created_at      timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at      timestamptz NOT NULL DEFAULT hookwharf.now(),
    deleted_at      timestamptz
);
CREATE INDEX endpoints_team ON hookwharf.endpoints (team_id, id) WHERE operation_id IS NULL;
-- Callbacks and deleted endpoints pile up, so reads have indexes that step over them.
CREATE INDEX endpoints_live ON hookwharf.endpoints (id) WHERE operation_id IS NULL AND deleted_at IS NULL;
CREATE INDEX endpoints_team_live ON hookwharf.endpoints (team_id, id) WHERE operation_id IS NULL AND deleted_at IS NULL;
CREATE INDEX endpoints_team_deleted ON hookwharf.endpoints (team_id, deleted_at)
    WHERE operation_id IS NULL AND deleted_at IS NOT NULL;
CREATE UNIQUE INDEX endpoints_operation ON hookwharf.endpoints (team_id, operation_id) WHERE operation_id IS NOT NULL;
CREATE UNIQUE INDEX endpoints_external_id ON hookwharf.endpoints (team_id, external_id)
    WHERE external_id IS NOT NULL AND deleted_at IS NULL;

-- A revision holds for the registry versions from from_version up to, but not including, until_version. Only
-- until_version is ever updated. Revisions are not purged: an event that is not yet committed may have pinned one.
CREATE TABLE hookwharf.revisions (
    endpoint_id    bigint NOT NULL REFERENCES hookwharf.endpoints,
    revision       integer NOT NULL,
    team_id        bigint NOT NULL,
    -- Both are 0 on a callback.
    from_version   bigint NOT NULL,
    until_version  bigint NOT NULL DEFAULT 9223372036854775807,
    enabled        boolean NOT NULL,
    url            text NOT NULL,
    secret_version integer NOT NULL,
    -- NULL is every type.
    event_types    text[],
    -- The profile's own.
    filters        jsonb NOT NULL DEFAULT '{}',
    settings       jsonb NOT NULL DEFAULT '{}',
    principal_type text NOT NULL DEFAULT 'team' CHECK (principal_type IN ('team', 'token', 'user')),
    principal_id   text NOT NULL DEFAULT '',
    -- keys.id or users.id: a user made again under the same public id is someone else.
    principal_ref  bigint NOT NULL DEFAULT 0,
    created_at     timestamptz NOT NULL DEFAULT hookwharf.now(),
    PRIMARY KEY (endpoint_id, revision)
);
CREATE INDEX revisions_snapshot ON hookwharf.revisions (team_id, until_version);

-- Signing secrets live apart from revisions so that they can be destroyed.
CREATE TABLE hookwharf.secrets (
    endpoint_id bigint NOT NULL REFERENCES hookwharf.endpoints,
    version     integer NOT NULL,
    sealed      bytea NOT NULL,
    -- Past this time the secret signs nothing, and it is destroyed once no lease is out (on a callback: once no
    -- delivery is live).
    expires_at  timestamptz,
    created_at  timestamptz NOT NULL DEFAULT hookwharf.now(),
    PRIMARY KEY (endpoint_id, version)
);
CREATE INDEX secrets_expiry ON hookwharf.secrets (expires_at) WHERE expires_at IS NOT NULL;

-- The answer to a command, kept for its retries. It names a secret and never holds one.
CREATE TABLE hookwharf.receipts (
    actor          text NOT NULL,
    command        text NOT NULL,
    key            text NOT NULL,
    fingerprint    bytea NOT NULL,
    sealed         bytea,
    endpoint_id    bigint,
    secret_version integer,
    expires_at     timestamptz,
    PRIMARY KEY (actor, command, key)
);
CREATE INDEX receipts_expiry ON hookwharf.receipts (expires_at) WHERE expires_at IS NOT NULL;
