-- +goose Up

-- Deleted messages leave the index of their thread, so that a page costs the same however many there are.
-- The thread remembers what the next thread_seq and the count of its messages need of them.
ALTER TABLE threads
    ADD deleted_count          bigint NOT NULL DEFAULT 0,
    -- The thread_seq of the newest message that is deleted, and when that was posted.
    ADD last_deleted_seq       bigint NOT NULL DEFAULT 0,
    ADD last_deleted_posted_at timestamptz,
    -- The message whose text a title of the thread has repeated, and whether the present title does.
    -- Deleting that message takes such titles along.
    ADD title_source_id        uuid,
    ADD title_repeats          boolean NOT NULL DEFAULT false;

-- Rows of deleted messages may have been purged, but never the newest row of a thread.
UPDATE threads t
SET deleted_count = m.last_seq - m.live, last_deleted_seq = coalesce(m.last_deleted_seq, 0), last_deleted_posted_at = m.last_deleted_posted_at
FROM (
    SELECT thread_id, max(thread_seq) AS last_seq, count(*) FILTER (WHERE deleted_at IS NULL) AS live,
           max(thread_seq) FILTER (WHERE deleted_at IS NOT NULL) AS last_deleted_seq,
           max(created_at) FILTER (WHERE deleted_at IS NOT NULL) AS last_deleted_posted_at
    FROM messages GROUP BY thread_id
) m
WHERE m.thread_id = t.id AND m.live < m.last_seq;

CREATE INDEX threads_title_source ON threads (title_source_id) WHERE title_source_id IS NOT NULL;
CREATE INDEX events_titles ON events (thread_id) WHERE payload -> 'thread' ->> 'title' <> '';

ALTER TABLE messages DROP CONSTRAINT messages_thread_id_thread_seq_key;
CREATE UNIQUE INDEX messages_thread ON messages (thread_id, thread_seq) WHERE deleted_at IS NULL;

-- The end of each thread. The lower bound keeps the search off index entries that vacuum has yet to remove.
CREATE VIEW thread_ends AS
SELECT t.id AS thread_id,
       coalesce(last.thread_seq, t.last_deleted_seq)::bigint AS last_seq,
       (coalesce(last.thread_seq, t.last_deleted_seq) - t.deleted_count)::bigint AS message_count,
       coalesce(last.created_at, t.last_deleted_posted_at, t.created_at)::timestamptz AS active_at
FROM threads t
LEFT JOIN LATERAL (
    SELECT m.thread_seq, m.created_at FROM messages m
    WHERE m.thread_id = t.id AND m.thread_seq > t.last_deleted_seq AND m.deleted_at IS NULL ORDER BY m.thread_seq DESC LIMIT 1
) last ON true;

-- A key goes with its message. state tells a change of an alert group from new values, and is empty if unknown.
DELETE FROM message_slots s WHERE NOT EXISTS (SELECT FROM messages m WHERE m.id = s.message_id AND m.deleted_at IS NULL);
ALTER TABLE message_slots ADD state text NOT NULL DEFAULT '';
CREATE INDEX message_slots_message ON message_slots (message_id);

-- A receipt outlives its message, and a plain hash would confirm guesses at the deleted text. New receipts hold
-- 16 bytes of a MAC under the token pepper. The database has no pepper, so a worker converts the plain ones.
CREATE INDEX post_receipts_plain ON post_receipts (message_id) WHERE length(request_hash) = 32;

-- Retention removes a thread with its runs, unless a webhook posts there.
CREATE INDEX runs_thread ON runs (thread_id);
CREATE INDEX incoming_webhooks_thread ON incoming_webhooks (thread_id) WHERE thread_id IS NOT NULL;
