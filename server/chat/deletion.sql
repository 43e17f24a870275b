-- name: DeleteRevisions :execrows
DELETE FROM message_revisions WHERE ctid = ANY(ARRAY(
    SELECT r.ctid FROM message_revisions r WHERE r.message_id = ANY(@message_ids::uuid[]) LIMIT @max_rows));

-- name: ListThreadsTitledFrom :many
SELECT id FROM threads WHERE title_source_id = ANY(@message_ids::uuid[]) LIMIT @max_rows;

-- name: RedactTitlesInEvents :execrows
UPDATE events SET payload = jsonb_set(payload, '{thread,title}', '""') WHERE seq = ANY(ARRAY(
    SELECT e.seq FROM unnest(@thread_ids::uuid[]) want, LATERAL (
        SELECT seq FROM events WHERE thread_id = want AND payload -> 'thread' ->> 'title' <> '' LIMIT @max_rows
    ) e LIMIT @max_rows));

-- name: ClearRepeatedTitles :exec
UPDATE threads SET title = CASE WHEN title_repeats THEN '' ELSE title END, title_source_id = NULL, title_repeats = false
WHERE id = ANY(@ids::uuid[]);

-- name: DeleteMessages :many
WITH deleted AS (
    UPDATE messages SET deleted_at = @now::timestamptz, content_md = '', mention_ids = NULL
    WHERE id = ANY(@ids::uuid[]) AND (deleted_at IS NULL) IS TRUE -- See GetLiveMessages.
    RETURNING id, thread_id, thread_seq, created_at, version
), keys AS (
    DELETE FROM message_slots WHERE message_id = ANY(@ids::uuid[])
), counted AS (
    UPDATE threads t
    SET deleted_count = t.deleted_count + d.messages, last_deleted_seq = greatest(t.last_deleted_seq, d.seq),
        last_deleted_posted_at = greatest(t.last_deleted_posted_at, d.posted_at)
    FROM (SELECT thread_id, count(*) AS messages, max(thread_seq) AS seq, max(created_at) AS posted_at FROM deleted GROUP BY thread_id) d
    WHERE t.id = d.thread_id
)
SELECT id, thread_id, version FROM deleted ORDER BY id;

-- name: ListChannelsWithRetention :many
SELECT * FROM channels WHERE retention > '0';

-- name: ListOldMessages :many
-- Messages age in the order of their thread_seq, so a thread whose first one is young needs no further look.
SELECT old.id, t.id AS thread_id, old.thread_seq
FROM threads t, LATERAL (
    SELECT m.id, m.thread_seq, m.created_at FROM messages m
    WHERE m.thread_id = t.id AND m.deleted_at IS NULL
      AND m.thread_seq > CASE WHEN t.id = @from_thread::uuid THEN @after_seq::bigint ELSE 0 END
      AND (SELECT f.created_at FROM messages f WHERE f.thread_id = t.id AND f.deleted_at IS NULL ORDER BY f.thread_seq LIMIT 1) < @before::timestamptz
    ORDER BY m.thread_seq LIMIT @max_rows
) old
WHERE t.channel_id = @channel_id AND t.id >= coalesce(@from_thread::uuid, '00000000-0000-0000-0000-000000000000')
  AND old.created_at < @before::timestamptz
ORDER BY t.id, old.thread_seq LIMIT @max_rows;

-- name: FilterOldMessages :many
SELECT m.id FROM messages m
WHERE m.id = ANY(@candidates::uuid[]) AND m.created_at < @before::timestamptz AND (SELECT channel_id FROM threads WHERE id = m.thread_id) = @channel_id::uuid;

-- name: ListOldEmptyThreads :many
SELECT t.id FROM threads t
WHERE t.channel_id = @channel_id AND t.id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000')
  AND t.kind = 'topic' AND t.created_at < @before::timestamptz AND (SELECT message_count FROM thread_ends WHERE thread_id = t.id) = 0
ORDER BY t.id LIMIT @max_rows;

-- name: FilterOldEmptyThreads :many
-- A thread that a webhook was set up for is kept for it.
SELECT t.id FROM unnest(@candidates::uuid[]) want, LATERAL (SELECT id, channel_id, created_at FROM threads WHERE id = want LIMIT 1) t
WHERE t.channel_id = @channel_id::uuid AND t.created_at < @before::timestamptz AND (SELECT message_count FROM thread_ends WHERE thread_id = t.id) = 0
  AND (SELECT w.id FROM incoming_webhooks w WHERE w.thread_id = t.id LIMIT 1) IS NULL;

-- name: DeleteThreads :exec
DELETE FROM threads WHERE id = ANY(@ids::uuid[]);

-- name: PurgeRevisions :execrows
DELETE FROM message_revisions WHERE (message_id, version) IN (
    SELECT message_id, version FROM message_revisions WHERE replaced_at < @before::timestamptz LIMIT @max_rows);

-- name: PurgeDeletedMessages :execrows
DELETE FROM messages WHERE id IN (SELECT id FROM messages gone WHERE gone.deleted_at < @before::timestamptz LIMIT @max_rows);
