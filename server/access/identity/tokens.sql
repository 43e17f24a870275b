-- name: InsertToken :one
INSERT INTO tokens (id, principal_id, kind, name, hash, scopes, created_at, stepped_up_at, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING *;

-- name: GetBearer :one
-- IS TRUE keeps the planner off the index of live tokens.
SELECT sqlc.embed(t), sqlc.embed(p), a.state AS app_state, a.granted_scopes,
       (SELECT rights_version FROM log_head WHERE one) AS rights_version
FROM tokens t
JOIN principals p ON p.id = t.principal_id
LEFT JOIN apps a ON a.id = p.id
WHERE t.hash = $1 AND (t.revoked_at IS NULL) IS TRUE AND p.disabled_at IS NULL;

-- name: GetToken :one
SELECT * FROM tokens WHERE id = $1;

-- name: ListTokens :many
SELECT * FROM tokens
WHERE principal_id = @principal_id AND id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND kind <> 'ses' AND revoked_at IS NULL
ORDER BY id LIMIT @max_rows;

-- name: TouchToken :exec
UPDATE tokens SET last_used_at = @now::timestamptz WHERE id = @id;

-- name: StepUpToken :exec
UPDATE tokens SET stepped_up_at = @now::timestamptz WHERE id = @id;

-- name: RevokeToken :execrows
UPDATE tokens SET revoked_at = @now::timestamptz WHERE id = @id AND revoked_at IS NULL;

-- name: RevokeTokensOf :execrows
UPDATE tokens SET revoked_at = @now::timestamptz WHERE id = ANY(ARRAY(
    SELECT t.id FROM tokens t WHERE t.principal_id = @principal_id AND t.id IS DISTINCT FROM @keep AND t.revoked_at IS NULL LIMIT @max_rows));

-- name: RevokeOtherSessions :execrows
UPDATE tokens SET revoked_at = @now::timestamptz WHERE id = ANY(ARRAY(
    SELECT t.id FROM tokens t WHERE t.principal_id = @principal_id AND t.kind = 'ses' AND t.id <> @keep AND t.revoked_at IS NULL LIMIT @max_rows));

-- name: ExpireSessions :execrows
DELETE FROM tokens WHERE id IN (
    SELECT id FROM tokens WHERE kind = 'ses' AND expires_at < @now::timestamptz LIMIT @max_rows FOR UPDATE SKIP LOCKED);
