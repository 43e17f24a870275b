-- +goose Up

CREATE TABLE signing_keys (
    kid        text PRIMARY KEY,
    public_key bytea NOT NULL,
    -- The seed of the private key, sealed under the master key.
    sealed     bytea NOT NULL,
    signs_from timestamptz NOT NULL,
    -- Set once the key has a successor.
    not_after  timestamptz
);
CREATE TRIGGER rights AFTER INSERT OR UPDATE OR DELETE ON signing_keys FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- The moving part of a subscription. Workers change it without the log's lock, and not per delivery.
-- It outlives a deleted subscription until retention has removed the deliveries.
CREATE TABLE webhook_lanes (
    lane            integer PRIMARY KEY,
    -- Raised by each new lease, so that a worker which has lost its own can record nothing.
    epoch           bigint NOT NULL DEFAULT 0,
    -- By the clock of the database, the one that all nodes share.
    leased_until    timestamptz NOT NULL DEFAULT 'epoch',
    -- When the head may be tried again.
    due_at          timestamptz NOT NULL DEFAULT 'epoch',
    -- Raised when an owner changes the queue or makes it due, so that workers drop what they read ahead.
    nudges          bigint NOT NULL DEFAULT 0,
    failures        integer NOT NULL DEFAULT 0,
    -- Whether the current row of failures has had its notice.
    warned          boolean NOT NULL DEFAULT false,
    signing_key_kid text NOT NULL
) WITH (fillfactor = 50);
CREATE TRIGGER rights AFTER UPDATE OF nudges ON webhook_lanes FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TYPE subscription_state AS ENUM ('active', 'paused', 'disabled');

CREATE TABLE webhook_subscriptions (
    id                  uuid PRIMARY KEY,
    lane                integer NOT NULL UNIQUE REFERENCES webhook_lanes,
    app_id              uuid NOT NULL REFERENCES apps,
    url                 text NOT NULL,
    event_types         text[] NOT NULL,
    channel_ids         uuid[],
    include_own         boolean NOT NULL DEFAULT false,
    state               subscription_state NOT NULL DEFAULT 'active',
    state_cause         text NOT NULL DEFAULT '',
    -- The consumer queues the events after this one. While disabled: the last event before that.
    start_seq           bigint NOT NULL,
    hmac_enabled        boolean NOT NULL DEFAULT false,
    hmac_generation     integer NOT NULL DEFAULT 0,
    -- Until when the generation before also signs.
    hmac_previous_until timestamptz,
    header_names        text[],
    -- Sealed under the master key.
    headers             bytea,
    notify_channel_id   uuid REFERENCES channels,
    created_by          uuid NOT NULL REFERENCES principals,
    created_at          timestamptz NOT NULL
);
CREATE INDEX webhook_subscriptions_app ON webhook_subscriptions (app_id, id);
CREATE TRIGGER rights AFTER INSERT OR UPDATE OR DELETE ON webhook_subscriptions FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- How far the consumer has turned events into deliveries.
CREATE TABLE webhook_cursor (
    one       boolean PRIMARY KEY DEFAULT true CHECK (one),
    seq       bigint NOT NULL DEFAULT 0,
    -- Raised when a subscription takes events out of the consumer's hands, which voids a round under way.
    handovers bigint NOT NULL DEFAULT 0
);
INSERT INTO webhook_cursor DEFAULT VALUES;

-- A stretch of the log that the worker of a lane queues as it goes: a replay, or without since a catch-up.
CREATE TABLE webhook_backfills (
    lane      integer NOT NULL REFERENCES webhook_lanes ON DELETE CASCADE,
    id        uuid NOT NULL,
    after_seq bigint NOT NULL,
    until_seq bigint NOT NULL,
    since     timestamptz,
    PRIMARY KEY (lane, id)
);

-- The pending deliveries. They have a table of their own, so that finding a head and vacuuming cost the
-- same however long the history is. Like the history it has no foreign key, which is a look-up per row.
CREATE TABLE webhook_queue (
    seq        bigint NOT NULL,
    created_at timestamptz NOT NULL,
    event_id   uuid NOT NULL,
    lane       integer NOT NULL,
    -- The size of the event's text, which bounds reading ahead.
    text_bytes integer NOT NULL,
    attempts   integer NOT NULL DEFAULT 0,
    -- The number of the delivery's last entry in the history.
    entries    integer NOT NULL DEFAULT 0,
    replay     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (lane, seq)
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 5000);

CREATE TYPE delivery_status AS ENUM ('pending', 'succeeded', 'failed', 'dead');

-- An entry for each attempt, and for each end without one. A delivery that is not in the queue is what
-- its last entry says.
CREATE TABLE webhook_history (
    seq           bigint NOT NULL,
    created_at    timestamptz NOT NULL,
    started_at    timestamptz NOT NULL,
    event_id      uuid NOT NULL,
    lane          integer NOT NULL,
    entry         integer NOT NULL,
    attempts      integer NOT NULL,
    duration_ms   integer NOT NULL,
    -- Zero if no answer came.
    response_code integer NOT NULL,
    status        delivery_status NOT NULL,
    attempted     boolean NOT NULL,
    error         text NOT NULL
);
CREATE INDEX webhook_history_delivery ON webhook_history (lane, seq, entry);
CREATE INDEX webhook_history_given_up ON webhook_history (status, lane, seq) WHERE status IN ('failed', 'dead');

CREATE TABLE webhook_hours (
    lane        integer NOT NULL,
    hour        timestamptz NOT NULL,
    succeeded   bigint NOT NULL,
    failed      bigint NOT NULL,
    duration_ms bigint NOT NULL,
    PRIMARY KEY (lane, hour)
) WITH (fillfactor = 50);
