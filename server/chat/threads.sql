-- name: GetThreadChannel :one
SELECT channel_id FROM threads WHERE id = $1;

-- name: GetThread :one
SELECT sqlc.embed(t), coalesce(last.thread_seq, 0)::bigint AS last_seq, coalesce(last.created_at, t.created_at)::timestamptz AS active_at
FROM threads t
LEFT JOIN LATERAL (SELECT thread_seq, created_at FROM messages WHERE thread_id = t.id ORDER BY thread_seq DESC LIMIT 1) last ON true
WHERE t.id = $1;

-- name: ListThreads :many
SELECT sqlc.embed(t), coalesce(last.thread_seq, 0)::bigint AS last_seq, coalesce(last.created_at, t.created_at)::timestamptz AS active_at
FROM threads t
LEFT JOIN LATERAL (SELECT thread_seq, created_at FROM messages WHERE thread_id = t.id ORDER BY thread_seq DESC LIMIT 1) last ON true
WHERE t.channel_id = @channel_id AND t.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff') AND t.kind = 'topic'
ORDER BY t.id DESC LIMIT @max_rows;

-- name: RenameThread :exec
UPDATE threads SET title = $2 WHERE id = $1;

-- name: MoveThread :exec
UPDATE threads SET channel_id = $2, parent_message_id = NULL WHERE id = $1;
