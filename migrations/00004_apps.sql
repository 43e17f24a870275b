-- +goose Up

CREATE TYPE app_state AS ENUM ('active', 'suspended', 'uninstalled');

CREATE TABLE apps (
    id                  uuid PRIMARY KEY REFERENCES principals,
    state               app_state NOT NULL,
    manifest            jsonb NOT NULL,
    granted_scopes      text[] NOT NULL,
    event_subscriptions text[] NOT NULL,
    installed_by        uuid NOT NULL REFERENCES principals,
    created_at          timestamptz NOT NULL
);
CREATE TRIGGER rights AFTER UPDATE ON apps FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TABLE incoming_webhooks (
    id                  uuid PRIMARY KEY,
    app_id              uuid NOT NULL REFERENCES apps ON DELETE RESTRICT,
    channel_id          uuid NOT NULL REFERENCES channels ON DELETE RESTRICT,
    thread_id           uuid REFERENCES threads ON DELETE RESTRICT,
    name                text NOT NULL,
    token_hash          bytea NOT NULL UNIQUE,
    previous_token_hash bytea,
    previous_expires_at timestamptz,
    template            text NOT NULL,
    group_alerts        boolean NOT NULL,
    -- Zero means that silence is no alarm.
    expect_every        interval NOT NULL,
    -- When silence becomes an alarm: the last post plus expect_every plus Bothy's downtime since.
    due_at              timestamptz,
    silent              boolean NOT NULL DEFAULT false,
    created_by          uuid NOT NULL REFERENCES principals ON DELETE RESTRICT,
    created_at          timestamptz NOT NULL,
    last_used_at        timestamptz,
    revoked_at          timestamptz
);
CREATE INDEX incoming_webhooks_channel ON incoming_webhooks (channel_id) WHERE revoked_at IS NULL;
CREATE INDEX incoming_webhooks_expected ON incoming_webhooks (id) WHERE expect_every > '0' AND revoked_at IS NULL;
CREATE TRIGGER rights AFTER UPDATE OF name, token_hash, template, group_alerts, expect_every, revoked_at
ON incoming_webhooks FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- When a node last looked for silent webhooks. A long pause since then was Bothy's own downtime.
CREATE TABLE silence_watch (
    one        boolean PRIMARY KEY DEFAULT true CHECK (one),
    checked_at timestamptz NOT NULL
);
INSERT INTO silence_watch (checked_at) VALUES ('epoch');

CREATE TABLE incoming_requests (
    webhook_id  uuid NOT NULL REFERENCES incoming_webhooks,
    id          uuid NOT NULL,
    received_at timestamptz NOT NULL,
    status      integer NOT NULL,
    format      text NOT NULL,
    code        text NOT NULL,
    error       text NOT NULL,
    PRIMARY KEY (webhook_id, id)
);
