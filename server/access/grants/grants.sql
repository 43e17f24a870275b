-- name: GetGrant :one
SELECT sqlc.embed(g), sqlc.embed(p) FROM grants g JOIN principals p ON p.id = g.subject_id WHERE g.id = $1;

-- name: GetGrantOn :one
SELECT * FROM grants
WHERE subject_id = @subject_id AND revoked_at IS NULL
  AND space_id IS NOT DISTINCT FROM @space_id AND channel_id IS NOT DISTINCT FROM @channel_id;

-- name: ListGrants :many
SELECT sqlc.embed(g), sqlc.embed(p) FROM grants g JOIN principals p ON p.id = g.subject_id
WHERE g.id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND g.revoked_at IS NULL
  AND (@subject_id::uuid IS NULL OR g.subject_id = @subject_id)
  AND (@space_id::uuid IS NULL OR g.space_id IS NULL OR g.space_id = @space_id)
  AND (@channel_id::uuid IS NULL OR g.channel_id IS NULL OR g.channel_id = @channel_id)
ORDER BY g.id LIMIT @max_rows;

-- name: InsertGrant :one
INSERT INTO grants (id, subject_id, space_id, channel_id, level, manage, created_by, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING *;

-- name: RevokeGrant :execrows
UPDATE grants SET revoked_at = @now::timestamptz WHERE id = @id AND revoked_at IS NULL;

-- name: RevokeGrantsOf :execrows
UPDATE grants SET revoked_at = @now::timestamptz
WHERE id = ANY(ARRAY(SELECT g.id FROM grants g WHERE g.subject_id = @subject_id AND g.revoked_at IS NULL LIMIT @max_rows));
