-- name: InsertIncomingWebhook :one
INSERT INTO incoming_webhooks (id, app_id, channel_id, thread_id, name, token_hash, template, group_alerts,
                               expect_every, due_at, created_by, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING *;

-- name: GetIncomingWebhook :one
SELECT * FROM incoming_webhooks WHERE id = $1;

-- name: ListIncomingWebhooks :many
SELECT * FROM incoming_webhooks
WHERE channel_id = @channel_id AND revoked_at IS NULL AND id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000')
ORDER BY id LIMIT @max_rows;

-- name: UpdateIncomingWebhook :exec
UPDATE incoming_webhooks
SET name = $2, template = $3, group_alerts = $4, expect_every = $5, due_at = $6, silent = $7,
    token_hash = $8, previous_token_hash = $9, previous_expires_at = $10
WHERE id = $1;

-- name: RevokeIncomingWebhook :execrows
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz WHERE id = @id AND revoked_at IS NULL;

-- name: RevokeIncomingWebhooksOfApp :execrows
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz
WHERE id = ANY(ARRAY(SELECT w.id FROM incoming_webhooks w WHERE w.app_id = @app_id AND w.revoked_at IS NULL LIMIT @max_rows));

-- name: RevokeIncomingWebhooksOfChannel :execrows
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz
WHERE id = ANY(ARRAY(SELECT w.id FROM incoming_webhooks w WHERE w.channel_id = @channel_id AND w.revoked_at IS NULL LIMIT @max_rows));

-- name: TouchIncomingWebhook :exec
UPDATE incoming_webhooks SET last_used_at = @now::timestamptz
WHERE id = @id AND (last_used_at IS NULL OR last_used_at <= @stale::timestamptz);

-- name: InsertIncomingRequest :exec
WITH forgotten AS (
    DELETE FROM incoming_requests old WHERE old.webhook_id = @webhook_id AND old.id <= (
        SELECT r.id FROM incoming_requests r WHERE r.webhook_id = @webhook_id ORDER BY r.id DESC OFFSET (sqlc.arg(keep)::integer - 1) LIMIT 1)
)
INSERT INTO incoming_requests (webhook_id, id, received_at, status, format, code, error)
VALUES (@webhook_id, @id, @received_at, @status, @format, @code, @error);

-- name: ListIncomingRequests :many
SELECT * FROM incoming_requests WHERE webhook_id = @webhook_id AND (@before::uuid IS NULL OR id < @before)
ORDER BY id DESC LIMIT @max_rows;
