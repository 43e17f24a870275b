-- name: GetIdempotencyKey :one
SELECT * FROM idempotency_keys WHERE principal_id = $1 AND key = $2 AND expires_at > $3;

-- name: GetIdempotencyKeyExpiries :many
SELECT k.principal_id, k.key, k.expires_at
FROM (SELECT unnest(@principal_ids::uuid[]) AS principal_id, unnest(@keys::text[]) AS key) want
CROSS JOIN LATERAL (SELECT * FROM idempotency_keys WHERE principal_id = want.principal_id AND key = want.key LIMIT 1) k;

-- name: ClaimIdempotencyKeys :exec
-- A row that is there has expired.
INSERT INTO idempotency_keys (principal_id, key, request_hash, expires_at)
SELECT unnest(@principal_ids::uuid[]), unnest(@keys::text[]), unnest(@request_hashes::bytea[]), unnest(@expires_at::timestamptz[])
ON CONFLICT (principal_id, key) DO UPDATE
SET request_hash = excluded.request_hash, expires_at = excluded.expires_at, answer = NULL, held_secret = false;

-- name: SetIdempotentAnswer :exec
UPDATE idempotency_keys SET answer = $3, held_secret = $4 WHERE principal_id = $1 AND key = $2;

-- name: ExpireIdempotencyKeys :execrows
DELETE FROM idempotency_keys k WHERE k.expires_at <= @now::timestamptz AND (k.principal_id, k.key) IN (
    SELECT principal_id, key FROM idempotency_keys WHERE expires_at <= @now::timestamptz LIMIT @max_rows FOR UPDATE SKIP LOCKED);
