-- name: FilterSilentWebhooks :many
SELECT id FROM incoming_webhooks WHERE id = ANY(@webhook_ids::uuid[]) AND silent;

-- name: RecordHeartbeats :exec
UPDATE incoming_webhooks SET last_used_at = @now::timestamptz, due_at = expect_every + @now::timestamptz, silent = false
WHERE id = ANY(@ids::uuid[]);

-- name: ExpectsPosts :one
SELECT EXISTS (SELECT FROM incoming_webhooks WHERE expect_every > '0' AND revoked_at IS NULL);

-- name: ListDueWebhooks :many
SELECT id FROM incoming_webhooks WHERE expect_every > '0' AND revoked_at IS NULL AND NOT silent AND due_at <= @now::timestamptz
ORDER BY due_at;

-- name: GetHeartbeatWatch :one
SELECT sqlc.embed(w), (SELECT maintenance FROM instance i WHERE i.one) AS maintenance FROM silence_watch w WHERE w.one;

-- name: SetHeartbeatWatch :exec
UPDATE silence_watch SET checked_at = greatest(checked_at, @now::timestamptz), downtime = @downtime, postponed_id = @postponed_id WHERE one;

-- name: PostponeHeartbeats :many
-- Posts may have been taken while no worker ran, so no webhook gets more than a whole interval from now.
WITH batch AS (
    SELECT id FROM incoming_webhooks
    WHERE expect_every > '0' AND revoked_at IS NULL AND id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000')
    ORDER BY id LIMIT @max_rows
), postponed AS (
    UPDATE incoming_webhooks SET due_at = greatest(due_at, least(due_at + @downtime::interval, expect_every + @now::timestamptz))
    WHERE id = ANY(ARRAY(SELECT id FROM batch)) AND NOT silent
)
SELECT id FROM batch ORDER BY id;

-- name: MarkSilentWebhooks :many
-- The CASE keeps the planner from reading a whole partial index in place of the ids.
UPDATE incoming_webhooks SET silent = true
WHERE id = ANY(@ids::uuid[]) AND NOT silent AND CASE WHEN revoked_at IS NULL THEN expect_every > '0' AND due_at <= @now::timestamptz END
RETURNING *;
