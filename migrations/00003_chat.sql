-- +goose Up

CREATE TABLE spaces (
    id          uuid PRIMARY KEY,
    name        text NOT NULL,
    operator_id uuid REFERENCES principals,
    created_at  timestamptz NOT NULL
);
CREATE TRIGGER rights AFTER UPDATE OR DELETE ON spaces FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TYPE channel_kind AS ENUM ('text', 'forum');

CREATE TABLE channels (
    id             uuid PRIMARY KEY,
    space_id       uuid NOT NULL CONSTRAINT channels_space REFERENCES spaces,
    name           text NOT NULL,
    kind           channel_kind NOT NULL,
    topic          text NOT NULL,
    read_only      boolean NOT NULL DEFAULT false,
    free_response  boolean NOT NULL DEFAULT false,
    main_thread_id uuid CHECK ((main_thread_id IS NULL) = (kind = 'forum')),
    -- Zero keeps messages for good.
    retention      interval NOT NULL DEFAULT '0',
    created_at     timestamptz NOT NULL,
    archived_at    timestamptz
);
CREATE UNIQUE INDEX channels_name ON channels (space_id, lower(name)) WHERE archived_at IS NULL;
CREATE TRIGGER rights AFTER UPDATE ON channels FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- The tables that a post writes have no foreign keys, which would cost a look-up per row. What they
-- refer to is never deleted, and is checked under the rights version.

CREATE TYPE thread_kind AS ENUM ('main', 'topic');

CREATE TABLE threads (
    id                uuid PRIMARY KEY,
    channel_id        uuid NOT NULL,
    kind              thread_kind NOT NULL,
    title             text NOT NULL,
    parent_message_id uuid,
    created_by        uuid NOT NULL,
    created_at        timestamptz NOT NULL
);
CREATE INDEX threads_channel ON threads (channel_id, id);
CREATE UNIQUE INDEX threads_parent ON threads (parent_message_id) WHERE parent_message_id IS NOT NULL;
CREATE TRIGGER rights AFTER UPDATE OF channel_id ON threads FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TYPE message_origin AS ENUM ('human', 'app', 'agent', 'system');

CREATE TABLE messages (
    id            uuid PRIMARY KEY,
    thread_id     uuid NOT NULL,
    author_id     uuid NOT NULL,
    -- NULL if the client chose none; the id then stands in.
    client_msg_id uuid,
    thread_seq    bigint NOT NULL,
    created_at    timestamptz NOT NULL,
    edited_at     timestamptz,
    -- A deleted message keeps its row, without text, so that its thread_seq is never used again.
    deleted_at    timestamptz,
    origin        message_origin NOT NULL,
    version       integer NOT NULL DEFAULT 1,
    mention_ids   uuid[],
    content_md    text NOT NULL,
    UNIQUE (thread_id, thread_seq)
);
-- Compressing a long text would take several times as long as storing it, under the log's lock.
ALTER TABLE messages ALTER content_md SET STORAGE EXTERNAL;
CREATE INDEX messages_deleted ON messages (deleted_at) WHERE deleted_at IS NOT NULL;
-- Streams and deliveries hold events that they have read ahead. This makes them drop the text.
CREATE TRIGGER rights AFTER UPDATE OF deleted_at ON messages FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

-- What a message said before an edit, for as long as an event names that version.
CREATE TABLE message_revisions (
    message_id  uuid NOT NULL,
    version     integer NOT NULL,
    edited_at   timestamptz,
    replaced_at timestamptz NOT NULL,
    mention_ids uuid[],
    content_md  text NOT NULL,
    PRIMARY KEY (message_id, version)
);
ALTER TABLE message_revisions ALTER content_md SET STORAGE EXTERNAL;
CREATE INDEX message_revisions_age ON message_revisions (replaced_at);

-- Proof that a post has happened, kept for good: per author for a client_msg_id, per webhook for a header.
CREATE TABLE post_receipts (
    owner_id     uuid NOT NULL,
    key          uuid NOT NULL,
    message_id   uuid NOT NULL,
    thread_id    uuid NOT NULL,
    request_hash bytea NOT NULL,
    PRIMARY KEY (owner_id, key)
);

-- The message that a webhook edits when it posts with the same key again.
CREATE TABLE message_slots (
    owner_id   uuid NOT NULL,
    key        uuid NOT NULL,
    message_id uuid NOT NULL,
    closed     boolean NOT NULL,
    PRIMARY KEY (owner_id, key)
);

CREATE TABLE read_marks (
    principal_id uuid NOT NULL REFERENCES principals,
    channel_id   uuid NOT NULL REFERENCES channels,
    seq          bigint NOT NULL,
    PRIMARY KEY (principal_id, channel_id)
);

CREATE TYPE grant_level AS ENUM ('read', 'write', 'trigger');

-- A grant on the instance names no space, and one on a space no channel.
CREATE TABLE grants (
    id         uuid PRIMARY KEY,
    subject_id uuid NOT NULL REFERENCES principals,
    space_id   uuid REFERENCES spaces ON DELETE CASCADE,
    channel_id uuid REFERENCES channels CHECK (channel_id IS NULL OR space_id IS NOT NULL),
    level      grant_level NOT NULL,
    manage     boolean NOT NULL,
    created_by uuid NOT NULL REFERENCES principals,
    created_at timestamptz NOT NULL,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX grants_subject ON grants (subject_id, space_id, channel_id) NULLS NOT DISTINCT WHERE revoked_at IS NULL;
CREATE TRIGGER rights AFTER INSERT OR UPDATE OR DELETE ON grants FOR EACH ROW EXECUTE FUNCTION raise_rights_version();

CREATE TYPE run_state AS ENUM ('queued', 'running', 'completed', 'failed');

CREATE TABLE runs (
    id         uuid PRIMARY KEY,
    agent_id   uuid NOT NULL REFERENCES principals,
    message_id uuid NOT NULL UNIQUE,
    thread_id  uuid NOT NULL,
    state      run_state NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL
);
CREATE INDEX runs_agent ON runs (agent_id, id);

-- Written by the first start.
CREATE TABLE instance (
    one                    boolean PRIMARY KEY DEFAULT true CHECK (one),
    pepper_fingerprint     bytea NOT NULL,
    master_key_fingerprint bytea NOT NULL,
    alerts_channel_id      uuid NOT NULL REFERENCES channels,
    maintenance            boolean NOT NULL DEFAULT false
);
CREATE TRIGGER rights AFTER UPDATE ON instance FOR EACH ROW EXECUTE FUNCTION raise_rights_version();
