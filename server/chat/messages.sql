-- name: GetMessageThread :one
SELECT thread_id FROM messages WHERE id = $1;

-- name: GetMessage :one
SELECT sqlc.embed(m), sqlc.embed(author), t.channel_id, run.state AS trigger_state, grown.id AS reply_thread_id,
       coalesce((SELECT thread_seq FROM messages r WHERE r.thread_id = grown.id ORDER BY thread_seq DESC LIMIT 1), 0)::bigint AS reply_count
FROM messages m
JOIN threads t ON t.id = m.thread_id
JOIN principals author ON author.id = m.author_id
LEFT JOIN runs run ON run.message_id = m.id
LEFT JOIN threads grown ON grown.parent_message_id = m.id
WHERE m.id = $1;

-- name: ListMessages :many
SELECT sqlc.embed(m), sqlc.embed(author), t.channel_id, run.state AS trigger_state, grown.id AS reply_thread_id,
       coalesce((SELECT thread_seq FROM messages r WHERE r.thread_id = grown.id ORDER BY thread_seq DESC LIMIT 1), 0)::bigint AS reply_count
FROM messages m
JOIN threads t ON t.id = m.thread_id
JOIN principals author ON author.id = m.author_id
LEFT JOIN runs run ON run.message_id = m.id
LEFT JOIN threads grown ON grown.parent_message_id = m.id
WHERE m.id IN (
    SELECT id FROM messages page WHERE page.thread_id = @thread_id AND page.thread_seq < @before_seq AND page.deleted_at IS NULL
    ORDER BY page.thread_seq DESC LIMIT @max_rows)
ORDER BY m.thread_seq DESC;

-- name: DeleteMessages :many
WITH revisions AS (
    DELETE FROM message_revisions WHERE message_id = ANY(@ids::uuid[])
)
UPDATE messages SET deleted_at = @now::timestamptz, content_md = '', mention_ids = NULL
WHERE id = ANY(@ids::uuid[]) AND deleted_at IS NULL
RETURNING id, thread_id, version;

-- name: ListChannelsWithRetention :many
SELECT * FROM channels WHERE retention > '0';

-- name: ListOldMessages :many
SELECT old.id, t.id AS thread_id, old.thread_seq
FROM threads t, LATERAL (
    SELECT m.id, m.thread_seq FROM messages m
    WHERE m.thread_id = t.id AND m.thread_seq > CASE WHEN t.id = @from_thread::uuid THEN @after_seq::bigint ELSE 0 END
      AND m.created_at < @before::timestamptz AND m.deleted_at IS NULL
    ORDER BY m.thread_seq LIMIT @max_rows
) old
WHERE t.channel_id = @channel_id AND t.id >= coalesce(@from_thread::uuid, '00000000-0000-0000-0000-000000000000')
ORDER BY t.id, old.thread_seq LIMIT @max_rows;

-- name: PurgeRevisions :execrows
DELETE FROM message_revisions WHERE (message_id, version) IN (
    SELECT message_id, version FROM message_revisions WHERE replaced_at < @before::timestamptz LIMIT @max_rows);

-- name: PurgeDeletedMessages :execrows
-- The newest row of a thread stays, because the next thread_seq follows from it.
DELETE FROM messages WHERE id IN (
    SELECT id FROM messages gone
    WHERE gone.deleted_at < @before::timestamptz
      AND EXISTS (SELECT FROM messages later WHERE later.thread_id = gone.thread_id AND later.thread_seq > gone.thread_seq)
    LIMIT @max_rows);
