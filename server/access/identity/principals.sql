-- name: InsertPrincipal :one
INSERT INTO principals (id, kind, handle, display_name, owner, created_at) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: GetPrincipal :one
SELECT * FROM principals WHERE id = $1;

-- name: ListPrincipals :many
SELECT * FROM principals WHERE id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND disabled_at IS NULL ORDER BY id LIMIT @max_rows;

-- name: FindPrincipals :many
SELECT p.* FROM unnest(@handles::text[]) WITH ORDINALITY want (handle, place)
JOIN principals p ON p.id = (SELECT found.id FROM principals found WHERE found.handle = want.handle AND found.disabled_at IS NULL)
ORDER BY want.place;

-- name: ListGrantTargets :many
SELECT subject_id, space_id, channel_id FROM grants WHERE subject_id = ANY(@subject_ids::uuid[]) AND revoked_at IS NULL;

-- name: UpdatePrincipal :exec
UPDATE principals SET display_name = $2, owner = $3, disabled_at = $4 WHERE id = $1;

-- name: HasOtherOwner :one
SELECT EXISTS (SELECT FROM principals WHERE owner AND disabled_at IS NULL AND id <> $1);

-- name: InsertLogin :exec
INSERT INTO logins (user_id, password_hash) VALUES ($1, $2);

-- name: GetUser :one
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id WHERE p.id = $1;

-- name: GetUserByHandle :one
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id
WHERE p.handle = $1 AND p.kind = 'user';

-- name: ListUsers :many
SELECT sqlc.embed(p), sqlc.embed(l) FROM principals p JOIN logins l ON l.user_id = p.id
WHERE p.id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') ORDER BY p.id LIMIT @max_rows;

-- name: SetPassword :exec
UPDATE logins SET password_hash = $2 WHERE user_id = $1;

-- name: SetTOTP :exec
UPDATE logins SET totp_secret = $2, totp_pending = $3, totp_last_step = $4 WHERE user_id = $1;
