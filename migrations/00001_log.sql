-- +goose Up

-- The one row that every write locks first. Holding it while seq is handed out is what makes seq
-- rise in commit order. Posting only locks it and never updates it, so it does not bloat while a
-- backup holds a snapshot.
CREATE TABLE log_head (
    one            boolean PRIMARY KEY DEFAULT true CHECK (one),
    -- Raised by every change to something that nodes cache.
    rights_version bigint NOT NULL DEFAULT 1,
    -- No seq up to here is handed out again, even when the log is empty.
    floor_seq      bigint NOT NULL DEFAULT 0,
    -- Retention has removed the events up to here.
    expired_seq    bigint NOT NULL DEFAULT 0
);
INSERT INTO log_head DEFAULT VALUES;

-- Where seq jumped forward. A cursor strictly between the two bounds is from a history that is gone.
CREATE TABLE seq_gaps (
    after_seq  bigint PRIMARY KEY,
    resume_seq bigint NOT NULL
);

-- An event about a message names a version of it and holds no text. So the text is stored once, and
-- deleting the message removes it from the log too.
CREATE TABLE events (
    seq             bigint PRIMARY KEY,
    occurred_at     timestamptz NOT NULL,
    id              uuid NOT NULL,
    actor_id        uuid NOT NULL,
    space_id        uuid NOT NULL,
    channel_id      uuid NOT NULL,
    thread_id       uuid,
    -- The only principal that may read the event, if there is one.
    audience_id     uuid,
    message_id      uuid,
    message_version integer NOT NULL,
    message_bytes   integer NOT NULL,
    type            text NOT NULL,
    payload         jsonb
);
CREATE INDEX events_new_messages ON events (channel_id, seq) WHERE type = 'message.created';

-- The last seq that was handed out.
CREATE VIEW log_end AS
SELECT greatest(floor_seq, (SELECT seq FROM events ORDER BY seq DESC LIMIT 1))::bigint AS seq, expired_seq, rights_version
FROM log_head WHERE one;

-- +goose StatementBegin
CREATE FUNCTION raise_rights_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Once per transaction is enough, however many rows it changes.
    IF current_setting('bothy.rights_raised', true) IS DISTINCT FROM 'on' THEN
        PERFORM set_config('bothy.rights_raised', 'on', true);
        UPDATE log_head SET rights_version = rights_version + 1 WHERE one;
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION refuse_stale_rights() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'rights have changed; the request will be decided again' USING ERRCODE = 'BY001';
END $$;
-- +goose StatementEnd
