-- name: GetThreadChannel :one
SELECT channel_id FROM threads WHERE id = $1;

-- name: GetThreads :many
SELECT sqlc.embed(t), e.last_seq, e.message_count, e.active_at, (SELECT c.space_id FROM channels c WHERE c.id = t.channel_id) AS space_id
FROM threads t CROSS JOIN LATERAL (SELECT * FROM thread_ends WHERE thread_id = t.id LIMIT 1) e
WHERE t.id = ANY(@ids::uuid[]);

-- name: ListThreads :many
SELECT sqlc.embed(t), e.last_seq, e.message_count, e.active_at, (SELECT c.space_id FROM channels c WHERE c.id = t.channel_id) AS space_id
FROM threads t CROSS JOIN LATERAL (SELECT * FROM thread_ends WHERE thread_id = t.id LIMIT 1) e
WHERE t.channel_id = @channel_id AND t.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff') AND t.kind = 'topic'
ORDER BY t.id DESC LIMIT @max_rows;

-- name: ListTitleSources :many
SELECT m.id, m.content_md FROM messages m WHERE m.id = ANY(ARRAY(
    SELECT unnest(ARRAY[t.title_source_id, t.parent_message_id,
                        (SELECT f.id FROM messages f WHERE f.thread_id = t.id AND f.thread_seq = 1 AND f.deleted_at IS NULL)])
    FROM threads t WHERE t.id = $1))
ORDER BY m.id;

-- name: RenameThread :exec
-- An earlier source stays, because earlier events have the earlier title.
UPDATE threads SET title = @title, title_source_id = coalesce(@source_id::uuid, title_source_id), title_repeats = @source_id::uuid IS NOT NULL
WHERE id = @id;

-- name: MoveThread :exec
UPDATE threads SET channel_id = $2, parent_message_id = NULL WHERE id = $1;
