-- name: GetIdempotencyKey :one
SELECT * FROM idempotency_keys WHERE principal_id = $1 AND key = $2 AND expires_at > $3;

-- name: ClaimIdempotencyKey :execrows
INSERT INTO idempotency_keys (principal_id, key, request_hash, expires_at) VALUES (@principal_id, @key, @request_hash, @expires_at)
ON CONFLICT (principal_id, key) DO UPDATE
SET request_hash = excluded.request_hash, expires_at = excluded.expires_at, answer = NULL, held_secret = false
WHERE idempotency_keys.expires_at <= @now::timestamptz;

-- name: SetIdempotentAnswer :exec
UPDATE idempotency_keys SET answer = $3, held_secret = $4 WHERE principal_id = $1 AND key = $2;

-- name: ExpireIdempotencyKeys :execrows
DELETE FROM idempotency_keys k WHERE k.expires_at <= @now::timestamptz AND (k.principal_id, k.key) IN (
    SELECT principal_id, key FROM idempotency_keys WHERE expires_at <= @now::timestamptz LIMIT @max_rows);
