-- name: MakeLanesOfSuspendedAppDue :execrows
UPDATE webhook_lanes SET queue_version = queue_version + 1, due_at = 'epoch' WHERE lane = ANY(ARRAY(
    SELECT s.lane FROM webhook_subscriptions s
    WHERE s.app_id = @app_id AND (SELECT state FROM apps WHERE id = @app_id) = 'suspended'
      AND (SELECT l.due_at FROM webhook_lanes l WHERE l.lane = s.lane) > 'epoch'
    LIMIT @max_rows));

-- name: ListEnabledSubscriptionsOfApp :many
SELECT * FROM webhook_subscriptions WHERE app_id = @app_id AND state <> 'disabled' ORDER BY id LIMIT @max_rows;
