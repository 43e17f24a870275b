-- name: InsertSpace :one
INSERT INTO spaces (id, name, created_at) VALUES ($1, $2, $3) RETURNING *;

-- name: GetSpace :one
SELECT * FROM spaces WHERE id = $1;

-- name: ListSpaces :many
SELECT * FROM spaces WHERE id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') ORDER BY id LIMIT @max_rows;

-- name: UpdateSpace :exec
UPDATE spaces SET name = $2, operator_id = $3 WHERE id = $1;

-- name: HasChannels :one
SELECT EXISTS (SELECT FROM channels WHERE space_id = $1);

-- name: DeleteGrantsOnSpace :execrows
DELETE FROM grants WHERE id = ANY(ARRAY(SELECT g.id FROM grants g WHERE g.space_id = @space_id LIMIT @max_rows));

-- name: DeleteSpace :exec
DELETE FROM spaces WHERE id = $1;

-- name: InsertChannel :one
INSERT INTO channels (id, space_id, name, kind, topic, main_thread_id, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *;

-- name: GetChannel :one
SELECT sqlc.embed(c), s.operator_id FROM channels c JOIN spaces s ON s.id = c.space_id WHERE c.id = $1;

-- name: GetChannels :many
SELECT * FROM channels WHERE id = ANY(@ids::uuid[]);

-- name: ListChannels :many
SELECT * FROM channels
WHERE id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND (@space_id::uuid IS NULL OR space_id = @space_id)
  AND (@name::text = '' OR lower(name) = lower(@name))
ORDER BY id LIMIT @max_rows;

-- name: UpdateChannel :exec
UPDATE channels SET name = $2, topic = $3, read_only = $4, free_response = $5, retention = $6, archived_at = $7
WHERE id = $1;

-- name: ListUnreadChannels :many
SELECT c.id FROM channels c
LEFT JOIN read_marks r ON r.channel_id = c.id AND r.principal_id = @principal_id
WHERE c.id = ANY(@channel_ids::uuid[]) AND coalesce(r.seq, 0) < (
    SELECT e.seq FROM events e WHERE e.channel_id = c.id AND e.type = 'message.created' ORDER BY e.channel_id DESC, e.seq DESC LIMIT 1);

-- name: MarkChannelRead :exec
INSERT INTO read_marks (principal_id, channel_id, seq) VALUES ($1, $2, $3)
ON CONFLICT (principal_id, channel_id) DO UPDATE SET seq = greatest(read_marks.seq, excluded.seq);
