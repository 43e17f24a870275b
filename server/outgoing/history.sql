-- name: ListQueued :many
SELECT q.seq, q.event_id, q.created_at, q.attempts,
       coalesce(last.error, '')::text AS error, coalesce(last.response_code, 0)::integer AS response_code,
       (SELECT due_at FROM webhook_lanes l WHERE l.lane = @lane)::timestamptz AS due_at,
       (SELECT seq FROM webhook_queue head WHERE head.lane = @lane ORDER BY seq LIMIT 1)::bigint AS head_seq
FROM webhook_queue q
LEFT JOIN LATERAL (
    SELECT h.error, h.response_code FROM webhook_history h WHERE h.lane = q.lane AND h.seq = q.seq AND h.entry = q.entries AND h.status = 'pending' LIMIT 1
) last ON true
WHERE q.lane = @lane AND q.seq >= @from_seq AND q.seq < @before_seq ORDER BY q.seq DESC LIMIT @max_rows;

-- name: ListEnded :many
SELECT h.* FROM webhook_history h
WHERE h.lane = @lane AND h.seq >= @from_seq AND h.seq < @before_seq AND (NOT @only_succeeded::boolean OR h.status = 'succeeded')
  AND h.entry = (SELECT later.entry FROM webhook_history later WHERE later.lane = h.lane AND later.seq = h.seq ORDER BY later.entry DESC LIMIT 1)
  AND (SELECT q.seq FROM webhook_queue q WHERE q.lane = h.lane AND q.seq = h.seq) IS NULL
ORDER BY h.seq DESC LIMIT @max_rows;

-- name: ListGivenUp :many
-- The row comparison makes the planner use the partial index of these rare entries, and not read the whole history.
SELECT h.* FROM webhook_history h
WHERE h.status IN ('failed', 'dead')
  AND (h.status, h.lane, h.seq) < (@status::delivery_status, @lane::integer, @before_seq::bigint)
  AND (h.status, h.lane, h.seq) >= (@status::delivery_status, @lane::integer, @from_seq::bigint)
  AND h.entry = (SELECT later.entry FROM webhook_history later WHERE later.lane = h.lane AND later.seq = h.seq ORDER BY later.entry DESC LIMIT 1)
  AND (SELECT q.seq FROM webhook_queue q WHERE q.lane = h.lane AND q.seq = h.seq) IS NULL
ORDER BY h.status DESC, h.lane DESC, h.seq DESC LIMIT @max_rows;

-- name: GetLastOutlived :one
-- The delivery that last outlived its retries, unless it has been sent since. No other dead entry has an attempt.
SELECT dead.seq, dead.entry, dead.event_id, coalesce((SELECT message_bytes FROM events e WHERE e.seq = dead.seq), 0)::integer AS text_bytes
FROM (
    SELECT h.seq, h.entry, h.event_id FROM webhook_history h
    WHERE h.status = 'dead' AND h.lane = @lane AND h.attempted ORDER BY h.started_at DESC, h.seq DESC LIMIT 1
) dead
WHERE dead.entry = (SELECT max(later.entry) FROM webhook_history later WHERE later.lane = @lane AND later.seq = dead.seq);

-- name: ListEventTypes :many
SELECT seq, type FROM events WHERE seq = ANY(@seqs::bigint[]);

-- name: ListAttempts :many
SELECT * FROM webhook_history WHERE lane = @lane AND seq = @seq AND entry < @before_entry AND attempted ORDER BY entry DESC LIMIT @max_rows;

-- name: ListHours :many
SELECT * FROM webhook_hours WHERE lane = @lane AND hour >= @first_hour;

-- name: ListLanes :many
SELECT l.lane, ((SELECT id FROM webhook_subscriptions s WHERE s.lane = l.lane) IS NULL)::boolean AS orphaned,
       coalesce((SELECT state_cause FROM webhook_subscriptions s WHERE s.lane = l.lane), '')::text AS state_cause
FROM webhook_lanes l ORDER BY l.lane;

-- name: ExpireHours :exec
DELETE FROM webhook_hours WHERE lane = @lane AND hour < @before;

-- name: ExpireHistory :execrows
-- Entries age in about the order of their seq, so only the first ones are checked.
DELETE FROM webhook_history WHERE ctid = ANY(ARRAY(
    SELECT first.place FROM (
        SELECT h.ctid AS place, h.started_at FROM webhook_history h
        WHERE h.lane = @lane AND (h.seq, h.entry) <> (@spared_seq::bigint, @spared_entry::integer)
          AND (SELECT q.seq FROM webhook_queue q WHERE q.lane = h.lane AND q.seq = h.seq) IS NULL
        ORDER BY h.seq, h.entry LIMIT @max_rows
    ) first WHERE first.started_at < @before::timestamptz));

-- name: PurgeQueue :execrows
DELETE FROM webhook_queue WHERE ctid = ANY(ARRAY(SELECT q.ctid FROM webhook_queue q WHERE q.lane = @lane ORDER BY q.seq LIMIT @max_rows));

-- name: DeleteLane :exec
-- The highest lane stays, so that no number is given out twice.
DELETE FROM webhook_lanes l WHERE l.lane = @lane AND l.lane < (SELECT max(lane) FROM webhook_lanes);
