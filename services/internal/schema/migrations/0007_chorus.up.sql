-- What Chorus's diagnostics and imports add to the data path. No delivery that succeeds writes to any of it.

CREATE INDEX attempts_chorus_dead ON hookwharf.attempts (finished_at)
    WHERE team_id = 1 AND status = 'dead_lettered' AND replayed_at IS NULL;
-- Deliveries that had ended when they were imported.
CREATE INDEX attempts_chorus_imported ON hookwharf.attempts (event_id) WHERE team_id = 1 AND leased_at IS NULL;

-- The ids that imported deliveries and their events brought with them. Retention deletes a row with its event.
CREATE TABLE hookwharf.imported_deliveries (
    event_id        uuid NOT NULL,
    endpoint_id     bigint NOT NULL,
    public_id       text NOT NULL UNIQUE,
    event_public_id text NOT NULL,
    PRIMARY KEY (event_id, endpoint_id)
);
CREATE INDEX imported_deliveries_event ON hookwharf.imported_deliveries (event_public_id);

-- Every delivery that was ever imported. These outlast its history, so that an old file sends nothing again.
CREATE TABLE hookwharf.imported_ids (public_id text PRIMARY KEY);
