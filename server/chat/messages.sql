-- name: GetMessageThread :one
SELECT thread_id FROM messages WHERE id = $1;

-- name: GetMessage :one
SELECT sqlc.embed(m), sqlc.embed(author), t.channel_id, run.state AS trigger_state, grown.id AS reply_thread_id,
       coalesce((SELECT last_seq FROM thread_ends WHERE thread_id = grown.id), 0)::bigint AS reply_seq,
       coalesce(grown.deleted_count, 0)::bigint AS deleted_replies
FROM messages m
JOIN threads t ON t.id = m.thread_id
JOIN principals author ON author.id = m.author_id
LEFT JOIN runs run ON run.message_id = m.id
LEFT JOIN threads grown ON grown.parent_message_id = m.id
WHERE m.id = $1;

-- name: ListMessages :many
SELECT sqlc.embed(m), sqlc.embed(author), t.channel_id, run.state AS trigger_state, grown.id AS reply_thread_id,
       coalesce((SELECT last_seq FROM thread_ends WHERE thread_id = grown.id), 0)::bigint AS reply_seq,
       coalesce(grown.deleted_count, 0)::bigint AS deleted_replies
FROM messages m
JOIN threads t ON t.id = m.thread_id
JOIN principals author ON author.id = m.author_id
LEFT JOIN runs run ON run.message_id = m.id
LEFT JOIN threads grown ON grown.parent_message_id = m.id
WHERE m.id IN (
    SELECT id FROM messages page WHERE page.thread_id = @thread_id AND page.thread_seq < @before_seq AND page.deleted_at IS NULL
    ORDER BY page.thread_seq DESC LIMIT @max_rows)
ORDER BY m.thread_seq DESC;
