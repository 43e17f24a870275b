-- name: InsertIncomingWebhook :one
INSERT INTO incoming_webhooks (id, app_id, channel_id, thread_id, name, token_hash, template, group_alerts,
                               expect_every, due_at, created_by, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING *;

-- name: GetIncomingWebhook :one
SELECT * FROM incoming_webhooks WHERE id = $1;

-- name: ListIncomingWebhooks :many
SELECT * FROM incoming_webhooks
WHERE channel_id = @channel_id AND revoked_at IS NULL AND (@after::uuid IS NULL OR id > @after)
ORDER BY id LIMIT @max_rows;

-- name: UpdateIncomingWebhook :exec
UPDATE incoming_webhooks
SET name = $2, template = $3, group_alerts = $4, expect_every = $5, due_at = $6, silent = $7,
    token_hash = $8, previous_token_hash = $9, previous_expires_at = $10
WHERE id = $1;

-- name: RevokeIncomingWebhook :execrows
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz WHERE id = @id AND revoked_at IS NULL;

-- name: RevokeIncomingWebhooksOfApp :exec
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz WHERE app_id = @app_id AND revoked_at IS NULL;

-- name: RevokeIncomingWebhooksOfChannel :exec
UPDATE incoming_webhooks SET revoked_at = @now::timestamptz WHERE channel_id = @channel_id AND revoked_at IS NULL;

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

-- name: NoteExpectedPost :one
UPDATE incoming_webhooks w SET last_used_at = @now::timestamptz, due_at = w.expect_every + @now::timestamptz, silent = false
FROM incoming_webhooks old WHERE w.id = @id AND old.id = w.id
RETURNING old.silent;

-- name: ExpectsPosts :one
SELECT EXISTS (SELECT FROM incoming_webhooks WHERE expect_every > '0' AND revoked_at IS NULL);

-- name: AdvanceSilenceWatch :one
UPDATE silence_watch w SET checked_at = greatest(w.checked_at, @now::timestamptz)
FROM silence_watch old WHERE w.one AND old.one
RETURNING old.checked_at;

-- name: PostponeSilence :exec
UPDATE incoming_webhooks SET due_at = greatest(due_at, least(due_at + @downtime::interval, expect_every + @now::timestamptz))
WHERE expect_every > '0' AND revoked_at IS NULL AND NOT silent;

-- name: MarkSilentWebhooks :many
UPDATE incoming_webhooks SET silent = true
WHERE expect_every > '0' AND revoked_at IS NULL AND NOT silent AND due_at <= @now::timestamptz
RETURNING *;
