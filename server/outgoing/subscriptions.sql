-- name: InsertLane :one
INSERT INTO webhook_lanes (lane, signing_key_kid)
VALUES (coalesce((SELECT max(lane) FROM webhook_lanes), 0) + 1, $1) RETURNING lane;

-- name: InsertSubscription :one
INSERT INTO webhook_subscriptions (id, lane, app_id, url, event_types, start_seq, created_by, created_at)
VALUES ($1, $2, $3, '', '{}', $4, $5, $6) RETURNING *;

-- name: UpdateSubscription :exec
UPDATE webhook_subscriptions
SET url = $2, event_types = $3, channel_ids = $4, include_own = $5, state = $6, state_cause = $7, start_seq = $8,
    hmac_enabled = $9, hmac_generation = $10, hmac_previous_until = $11, header_names = $12, headers = $13,
    notify_channel_id = $14
WHERE id = $1;

-- name: DeleteSubscription :exec
DELETE FROM webhook_subscriptions WHERE id = $1;

-- name: GetSubscription :one
SELECT * FROM webhook_subscriptions WHERE id = $1;

-- name: GetSubscriptionOfLane :one
SELECT * FROM webhook_subscriptions WHERE lane = $1;

-- name: ListSubscriptionsOfApp :many
SELECT * FROM webhook_subscriptions WHERE app_id = @app_id AND (@after::uuid IS NULL OR id > @after) ORDER BY id LIMIT @max_rows;

-- name: ListSubscriptions :many
SELECT sqlc.embed(s), a.state AS app_state, a.granted_scopes, a.event_subscriptions
FROM webhook_subscriptions s, LATERAL (SELECT state, granted_scopes, event_subscriptions FROM apps WHERE id = s.app_id LIMIT 1) a
ORDER BY s.lane;

-- name: ListSubscriptionsToNotify :many
-- Notices go to the subscription's own channel, or to the alerts channel if that is unset or archived.
SELECT sqlc.embed(s), (SELECT p.display_name FROM principals p WHERE p.id = s.app_id)::text AS app_name,
       coalesce((SELECT c.id FROM channels c WHERE c.id = s.notify_channel_id AND c.archived_at IS NULL),
                (SELECT alerts_channel_id FROM instance WHERE one))::uuid AS notice_channel_id
FROM webhook_subscriptions s WHERE s.lane = ANY(@lanes::integer[]) ORDER BY s.lane;

-- name: GetLaneProgress :one
SELECT l.failures, l.signing_key_kid,
       (SELECT count(*) FROM webhook_queue q WHERE q.lane = l.lane) AS pending,
       (EXISTS (SELECT FROM webhook_backfills b WHERE b.lane = l.lane AND b.since IS NOT NULL)
        OR coalesce((SELECT replay FROM webhook_queue q WHERE q.lane = l.lane ORDER BY seq LIMIT 1), false))::boolean AS replaying
FROM webhook_lanes l WHERE l.lane = $1;

-- name: SetLockTimeout :exec
SELECT set_config('lock_timeout', @timeout::text, true);

-- name: RaiseQueueVersion :exec
-- Makes a lane due, and makes its worker drop what it has read ahead.
UPDATE webhook_lanes
SET queue_version = queue_version + 1, due_at = 'epoch', failures = CASE WHEN @reset_failures::boolean THEN 0 ELSE failures END, warned = warned AND NOT @reset_failures::boolean
WHERE lane = @lane;

-- name: ClearLeases :exec
UPDATE webhook_lanes SET epoch = epoch + 1, leased_until = 'epoch';

-- name: ListMissingChannels :many
SELECT want::uuid FROM unnest(@ids::uuid[]) want WHERE (SELECT id FROM channels WHERE id = want) IS NULL;

-- name: CountSubscriptions :many
SELECT s.state, count(*) AS subscriptions,
       sum((SELECT count(*) FROM webhook_queue q WHERE q.lane = s.lane))::bigint AS pending,
       coalesce(min((SELECT created_at FROM webhook_queue q WHERE q.lane = s.lane ORDER BY seq LIMIT 1)), @now::timestamptz)::timestamptz AS oldest
FROM webhook_subscriptions s GROUP BY s.state;

-- name: ListSigningKeys :many
SELECT * FROM signing_keys ORDER BY signs_from DESC;

-- name: InsertSigningKey :exec
INSERT INTO signing_keys (kid, public_key, sealed, signs_from) VALUES ($1, $2, $3, $4);

-- name: RetireSigningKey :exec
UPDATE signing_keys SET not_after = @not_after::timestamptz WHERE not_after IS NULL;

-- name: DeleteSigningKeys :exec
DELETE FROM signing_keys WHERE @every::boolean OR not_after <= @now::timestamptz;
