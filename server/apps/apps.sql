-- name: InsertApp :one
INSERT INTO apps (id, state, manifest, granted_scopes, event_subscriptions, installed_by, created_at)
VALUES ($1, 'active', $2, $3, $4, $5, $6) RETURNING *;

-- name: GetApp :one
SELECT sqlc.embed(a), sqlc.embed(p) FROM apps a JOIN principals p ON p.id = a.id WHERE a.id = $1;

-- name: ListApps :many
SELECT sqlc.embed(a), sqlc.embed(p) FROM apps a JOIN principals p ON p.id = a.id
WHERE a.id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND a.state <> 'uninstalled' ORDER BY a.id LIMIT @max_rows;

-- name: UpdateApp :exec
UPDATE apps SET state = $2, granted_scopes = $3, event_subscriptions = $4 WHERE id = $1;

-- name: IsHandleTaken :one
SELECT EXISTS (SELECT FROM principals WHERE handle = $1 AND (kind = 'user' OR disabled_at IS NULL));
