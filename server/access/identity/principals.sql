-- name: InsertPrincipal :one
INSERT INTO principals (id, kind, handle, display_name, owner, created_at) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: GetPrincipal :one
SELECT * FROM principals WHERE id = $1;

-- name: ListPrincipals :many
SELECT * FROM principals
WHERE (@after::uuid IS NULL OR id > @after) AND disabled_at IS NULL AND (@handle::text = '' OR handle = @handle)
ORDER BY id LIMIT @max_rows;

-- name: FindPrincipals :many
SELECT id FROM principals WHERE handle = ANY(@handles::text[]) AND disabled_at IS NULL
ORDER BY array_position(@handles::text[], handle);

-- name: UpdatePrincipal :exec
UPDATE principals SET display_name = $2, owner = $3, disabled_at = $4 WHERE id = $1;

-- name: CountOwners :one
SELECT count(*) FROM principals WHERE owner AND disabled_at IS NULL;

-- name: InsertLogin :exec
INSERT INTO logins (user_id, password_hash) VALUES ($1, $2);

-- name: GetUser :one
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id WHERE p.id = $1;

-- name: GetUserByHandle :one
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id
WHERE p.handle = $1 AND p.kind = 'user';

-- name: ListUsers :many
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id
WHERE @after::uuid IS NULL OR p.id > @after ORDER BY p.id LIMIT @max_rows;

-- name: SetPassword :exec
UPDATE logins SET password_hash = $2 WHERE user_id = $1;

-- name: SetTOTP :exec
UPDATE logins SET totp_secret = $2, totp_pending = $3, totp_last_step = $4 WHERE user_id = $1;
