-- +goose Up

CREATE TYPE principal_kind AS ENUM ('user', 'app', 'agent');

CREATE TABLE principals (
    id           uuid PRIMARY KEY,
    kind         principal_kind NOT NULL,
    handle       text NOT NULL,
    display_name text NOT NULL,
    owner        boolean NOT NULL DEFAULT false CHECK (kind = 'user' OR NOT owner),
    created_at   timestamptz NOT NULL,
    disabled_at  timestamptz
);
-- A disabled user can come back, so only apps and agents give up their handle.
CREATE UNIQUE INDEX principals_handle ON principals (handle) WHERE kind = 'user' OR disabled_at IS NULL;
CREATE TRIGGER rights AFTER UPDATE ON principals FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- Bothy itself, as the author of notices.
INSERT INTO principals (id, kind, handle, display_name, created_at)
VALUES ('00000000-0000-7000-8000-000000000001', 'app', 'bothy', 'Bothy', now());

CREATE TABLE logins (
    user_id        uuid PRIMARY KEY REFERENCES principals,
    password_hash  text NOT NULL,
    -- Sealed under the token pepper. The pending one counts once it is confirmed.
    totp_secret    bytea,
    totp_pending   bytea,
    -- The time step of the last code that was accepted, so that none is accepted twice.
    totp_last_step bigint NOT NULL DEFAULT 0
);

CREATE TYPE token_kind AS ENUM ('ses', 'pat', 'app', 'agt', 'whi');

CREATE TABLE tokens (
    id            uuid PRIMARY KEY,
    principal_id  uuid NOT NULL REFERENCES principals,
    kind          token_kind NOT NULL,
    name          text NOT NULL,
    hash          bytea NOT NULL UNIQUE,
    scopes        text[] NOT NULL,
    created_at    timestamptz NOT NULL,
    stepped_up_at timestamptz,
    last_used_at  timestamptz,
    expires_at    timestamptz,
    revoked_at    timestamptz
);
CREATE INDEX tokens_principal ON tokens (principal_id, id);
CREATE TRIGGER rights AFTER UPDATE OF revoked_at ON tokens FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TYPE audit_outcome AS ENUM ('allow', 'deny');

CREATE TABLE audit_events (
    id          uuid PRIMARY KEY,
    occurred_at timestamptz NOT NULL,
    actor_id    uuid NOT NULL REFERENCES principals,
    action      text NOT NULL,
    outcome     audit_outcome NOT NULL,
    target_id   uuid,
    reason      text NOT NULL,
    count       integer NOT NULL,
    details     jsonb NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events EXECUTE FUNCTION refuse_change();

CREATE TABLE idempotency_keys (
    principal_id uuid NOT NULL REFERENCES principals,
    key          text NOT NULL,
    request_hash bytea NOT NULL,
    -- The row commits with the change; the answer follows. One that held a secret is never stored.
    answer       bytea,
    held_secret  boolean NOT NULL DEFAULT false,
    expires_at   timestamptz NOT NULL,
    PRIMARY KEY (principal_id, key)
);
CREATE INDEX idempotency_keys_expiry ON idempotency_keys (expires_at);
