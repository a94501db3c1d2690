-- Who is who: plans, teams, keys, users, and the record of changes to them.

-- Every deadline is read from this one clock, so that skewed replicas agree and tests can move time.
CREATE FUNCTION hookwharf.now() RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement_timestamp()
$$;

-- One row: what holds for the whole installation.
CREATE TABLE hookwharf.installation (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    paused           boolean NOT NULL DEFAULT false,
    -- The id of an invalid active Chorus webhook. While it is set, Chorus admits nothing.
    chorus_closed_by text,
    -- A known text, sealed, by which a wrong encryption key is noticed at start-up.
    key_check        bytea
);
INSERT INTO hookwharf.installation DEFAULT VALUES;

-- A NULL limit is no limit.
CREATE TABLE hookwharf.plans (
    id                        text PRIMARY KEY,
    profile                   text NOT NULL CHECK (profile IN ('standard', 'chorus', 'chab')),
    max_endpoints             integer NOT NULL,
    max_project_filters       integer,
    max_operation_key_filters integer,
    max_family_filters        integer,
    max_replay_seconds        bigint,
    max_replay_events         integer,
    retention_seconds         bigint NOT NULL,
    -- Settings that new endpoints start with, shaped like revisions.settings.
    endpoint_defaults         jsonb NOT NULL DEFAULT '{}',
    created_at                timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at                timestamptz NOT NULL DEFAULT hookwharf.now()
);
INSERT INTO hookwharf.plans VALUES
    ('open',       'standard', 100,  100,  100,  10,   NULL,       NULL, 30 * 86400),
    ('chab-free',  'chab',     0,    0,    0,    0,    0,          0,    30 * 86400),
    ('chab-pro',   'chab',     3,    10,   25,   10,   7 * 86400,  500,  30 * 86400),
    ('chab-scale', 'chab',     10,   100,  100,  10,   30 * 86400, 5000, 90 * 86400),
    ('_chorus',    'chorus',   1000, NULL, NULL, NULL, NULL,       NULL, 30 * 86400);

-- A deleted team keeps its row, and its id is never used again.
CREATE TABLE hookwharf.teams (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    public_id        text NOT NULL,
    name             text NOT NULL DEFAULT '',
    plan_id          text REFERENCES hookwharf.plans,
    paused           boolean NOT NULL DEFAULT false,
    -- Counts changes to the team's subscriptions. Whoever makes one holds this row's lock.
    registry_version bigint NOT NULL DEFAULT 0,
    created_at       timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at       timestamptz NOT NULL DEFAULT hookwharf.now(),
    deleted_at       timestamptz,
    CHECK (plan_id IS NOT NULL OR deleted_at IS NOT NULL)
);
CREATE UNIQUE INDEX teams_public_id ON hookwharf.teams (public_id) WHERE deleted_at IS NULL;
CREATE INDEX teams_listed ON hookwharf.teams (public_id COLLATE "C");
-- Team 1 holds the installation's Chorus webhooks, team 2 receives its operational events.
INSERT INTO hookwharf.teams (public_id, name, plan_id) VALUES
    ('_chorus', 'Chorus', '_chorus'),
    ('_operator', 'Operator', 'open');

-- A key has a role in the installation, or else belongs to a team and has scopes.
CREATE TABLE hookwharf.keys (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    public_id    text NOT NULL UNIQUE,
    token_hash   bytea NOT NULL UNIQUE,
    name         text NOT NULL DEFAULT '',
    role         text CHECK (role IN ('admin', 'host', 'emitter', 'member')),
    team_id      bigint REFERENCES hookwharf.teams,
    scopes       text[] NOT NULL DEFAULT '{}',
    -- NULL is every project.
    projects     bigint[],
    -- From connection id to the list of capabilities granted on it.
    connections  jsonb NOT NULL DEFAULT '{}',
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT hookwharf.now(),
    last_used_at timestamptz,
    expires_at   timestamptz,
    revoked_at   timestamptz,
    CHECK ((role IS NULL) <> (team_id IS NULL))
);
CREATE INDEX keys_team ON hookwharf.keys (team_id, id);

CREATE TABLE hookwharf.users (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    team_id       bigint NOT NULL REFERENCES hookwharf.teams,
    public_id     text NOT NULL,
    email         text NOT NULL,
    role          text NOT NULL CHECK (role IN ('admin', 'member')),
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at    timestamptz NOT NULL DEFAULT hookwharf.now(),
    UNIQUE (team_id, public_id)
);
CREATE UNIQUE INDEX users_email ON hookwharf.users (lower(email), team_id);

-- A dashboard sign-in, or a link that has yet to become one.
CREATE TABLE hookwharf.sessions (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token_hash   bytea NOT NULL UNIQUE,
    is_link      boolean NOT NULL,
    -- The key that signed in or made the link; the session lasts no longer than it. NULL after a password sign-in.
    key_id       bigint REFERENCES hookwharf.keys,
    -- NULL for an operator.
    team_id      bigint REFERENCES hookwharf.teams,
    user_id      bigint REFERENCES hookwharf.users ON DELETE CASCADE,
    actor        text NOT NULL,
    -- The most that it may be: a user's session is an admin's only while the user is one.
    role         text NOT NULL CHECK (role IN ('admin', 'member')),
    signed_in_at timestamptz NOT NULL DEFAULT hookwharf.now(),
    -- When the password was last given.
    confirmed_at timestamptz,
    expires_at   timestamptz NOT NULL
);
CREATE INDEX sessions_user ON hookwharf.sessions (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX sessions_expiry ON hookwharf.sessions (expires_at);

-- Passwords tried in the present window, counted here so that the limit holds across replicas.
CREATE TABLE hookwharf.password_tries (
    -- The hash of what they were tried for: an email address at sign-in, a user when confirming.
    subject    bytea PRIMARY KEY,
    tries      integer NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX password_tries_expiry ON hookwharf.password_tries (expires_at);

CREATE TABLE hookwharf.connections (
    team_id    bigint NOT NULL REFERENCES hookwharf.teams,
    public_id  text NOT NULL,
    state      text NOT NULL CHECK (state IN ('active', 'disabled')),
    created_at timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at timestamptz NOT NULL DEFAULT hookwharf.now(),
    PRIMARY KEY (team_id, public_id)
);

CREATE TABLE hookwharf.event_types (
    name        text PRIMARY KEY,
    description text NOT NULL DEFAULT '',
    example     bytea,
    archived    boolean NOT NULL DEFAULT false,
    created_at  timestamptz NOT NULL DEFAULT hookwharf.now(),
    updated_at  timestamptz NOT NULL DEFAULT hookwharf.now()
);

CREATE TABLE hookwharf.audit (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    actor      text NOT NULL,
    team_id    bigint,
    action     text NOT NULL,
    target     text NOT NULL,
    -- The names of the fields that changed, never their values.
    fields     text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT hookwharf.now()
);
CREATE INDEX audit_actor ON hookwharf.audit (actor, created_at, id);
CREATE INDEX audit_team ON hookwharf.audit (team_id, created_at, id);
CREATE INDEX audit_time ON hookwharf.audit (created_at, id);
