-- name: MakeLanesOfSuspendedAppDue :execrows
-- A lane that a worker has locked is passed over and keeps its due time, since that worker may have frozen.
UPDATE webhook_lanes SET queue_version = queue_version + 1, due_at = 'epoch' WHERE lane = ANY(ARRAY(
    SELECT l.lane FROM webhook_subscriptions s JOIN webhook_lanes l ON l.lane = s.lane
    WHERE s.app_id = @app_id AND (SELECT state FROM apps WHERE id = @app_id) = 'suspended' AND l.due_at > 'epoch'
    LIMIT @max_rows FOR NO KEY UPDATE OF l SKIP LOCKED));

-- name: ListEnabledSubscriptionsOfApp :many
SELECT * FROM webhook_subscriptions WHERE app_id = @app_id AND state <> 'disabled' ORDER BY id LIMIT @max_rows;
