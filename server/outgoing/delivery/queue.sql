-- The queue swings between empty and huge, and a generic plan may have been made for either. So rows are
-- found by a subquery per key, which leaves the planner no join to choose.

-- name: GetWebhookCursor :one
SELECT seq, version FROM webhook_cursor WHERE one;

-- name: LockWebhookCursor :exec
SELECT FROM webhook_cursor WHERE one FOR UPDATE;

-- name: RaiseCursorVersion :one
UPDATE webhook_cursor SET version = version + 1 WHERE one RETURNING seq;

-- name: CommitAsynchronously :exec
SELECT set_config('synchronous_commit', 'off', true);

-- name: EnqueueDeliveries :one
-- The cursor must be locked. What another node has queued already is left out. picks indexes the events.
-- There is no row if the cursor version has risen, or if a crash of the database has put the cursor back.
WITH before AS (
    SELECT seq FROM webhook_cursor WHERE one AND version = @cursor_version::bigint AND seq >= @stored_seq::bigint
), moved AS (
    UPDATE webhook_cursor SET seq = @until_seq::bigint WHERE one AND (SELECT seq FROM before) < @until_seq::bigint
), queued AS (
    INSERT INTO webhook_queue (lane, seq, event_id, text_bytes, created_at)
    SELECT w.lane, (@seqs::bigint[])[w.pick], (@event_ids::uuid[])[w.pick], (@text_bytes::integer[])[w.pick], @now::timestamptz
    FROM (SELECT unnest(@lanes::integer[]) AS lane, unnest(@picks::integer[]) AS pick) w
    WHERE (@seqs::bigint[])[w.pick] > (SELECT seq FROM before)
)
SELECT seq FROM before;

-- name: CountQueued :one
SELECT count(*) FROM (
    SELECT FROM webhook_queue WHERE lane = @lane AND seq <= @until_seq AND NOT replay LIMIT @max_rows::bigint
) counted;

-- name: InsertBackfill :exec
INSERT INTO webhook_backfills (lane, id, after_seq, until_seq, since) VALUES ($1, $2, $3, $4, $5);

-- name: GetFirstBackfill :one
SELECT * FROM webhook_backfills WHERE lane = $1 ORDER BY after_seq, since NULLS FIRST LIMIT 1;

-- name: AdvanceBackfills :exec
-- Moves one backfill of a lane, or without an id all of them, forward to a seq. Those that are then complete are deleted.
WITH done AS (
    DELETE FROM webhook_backfills b WHERE b.lane = @lane AND b.id = coalesce(@id::uuid, b.id) AND b.until_seq <= @after_seq::bigint
)
UPDATE webhook_backfills b SET after_seq = greatest(b.after_seq, @after_seq::bigint)
WHERE b.lane = @lane AND b.id = coalesce(@id::uuid, b.id) AND b.until_seq > @after_seq::bigint;

-- name: Requeue :exec
-- A delivery that has ended is queued again only as a replay, and keeps its count of attempts.
INSERT INTO webhook_queue (lane, seq, event_id, text_bytes, created_at, replay, attempts, entries)
SELECT @lane::integer, w.seq, w.event_id, w.text_bytes, @now::timestamptz, @replay::boolean, coalesce(last.attempts, 0), coalesce(last.entry, 0)
FROM (SELECT unnest(@seqs::bigint[]) AS seq, unnest(@event_ids::uuid[]) AS event_id, unnest(@text_bytes::integer[]) AS text_bytes) w
LEFT JOIN LATERAL (
    SELECT h.attempts, h.entry FROM webhook_history h WHERE h.lane = @lane::integer AND h.seq = w.seq ORDER BY h.entry DESC LIMIT 1
) last ON true
WHERE @replay::boolean OR last.entry IS NULL
ON CONFLICT DO NOTHING;

-- name: FindEventFrom :one
SELECT seq, occurred_at FROM events WHERE seq >= $1 ORDER BY seq LIMIT 1;

-- name: ListDueLanes :many
SELECT s.lane, (l.leased_until > clock_timestamp())::boolean AS leased
FROM webhook_subscriptions s, LATERAL (SELECT due_at, leased_until FROM webhook_lanes WHERE lane = s.lane LIMIT 1) l
WHERE s.state = 'active' AND l.due_at <= @now::timestamptz AND (SELECT state FROM apps WHERE id = s.app_id) = 'active'
  AND coalesce((SELECT seq FROM webhook_queue q WHERE q.lane = s.lane ORDER BY seq DESC LIMIT 1),
               (SELECT after_seq FROM webhook_backfills b WHERE b.lane = s.lane LIMIT 1)) IS NOT NULL;

-- name: ClaimLane :one
UPDATE webhook_lanes SET epoch = epoch + 1, leased_until = clock_timestamp() + @term::interval
WHERE lane = @lane AND leased_until <= clock_timestamp() AND due_at <= @now::timestamptz RETURNING epoch;

-- name: ExtendLease :execrows
UPDATE webhook_lanes SET leased_until = clock_timestamp() + @term::interval WHERE lane = @lane AND epoch = @epoch;

-- name: ReadLane :one
-- Returns no row if the lease is lost. Deliveries past the start of a backfill are left out, because it has yet
-- to queue earlier ones. after_seq is ignored if the queue version has risen.
SELECT sqlc.embed(l), log.rights_version, log.redaction_version, log.subscriptions_version, log.expired_seq,
       (fill.after_seq IS NOT NULL)::boolean AS backfilling,
       heads.seqs::bigint[] AS seqs, heads.entries::integer[] AS entries, heads.text_bytes::integer[] AS text_bytes,
       heads.replays::boolean[] AS replays
FROM webhook_lanes l,
     (SELECT rights_version, redaction_version, subscriptions_version, expired_seq FROM log_head WHERE one LIMIT 1) log,
     (SELECT min(after_seq) AS after_seq FROM webhook_backfills b WHERE b.lane = @lane) fill,
     LATERAL (
         SELECT array_agg(seq) AS seqs, array_agg(entries) AS entries, array_agg(text_bytes) AS text_bytes, array_agg(replay) AS replays
         FROM (
             SELECT q.seq, q.entries, q.text_bytes, q.replay FROM webhook_queue q
             WHERE q.lane = @lane AND q.seq > CASE WHEN l.queue_version = @queue_version::bigint THEN @after_seq::bigint ELSE 0 END
               AND q.seq <= coalesce(fill.after_seq, 9223372036854775807)
             ORDER BY q.seq LIMIT @max_rows
         ) run
     ) heads
WHERE l.lane = @lane AND l.epoch = @epoch;

-- name: RecordSuccesses :one
-- Takes at most one head of each lane, and returns the lanes that were still leased and had that head.
WITH sent AS (
    DELETE FROM webhook_queue WHERE ctid = ANY(ARRAY(
        SELECT (SELECT q.ctid FROM webhook_queue q WHERE q.lane = w.lane AND q.seq = w.seq AND q.entries = w.entries)
        FROM (SELECT unnest(@lanes::integer[]) AS lane, unnest(@epochs::bigint[]) AS epoch,
                     unnest(@seqs::bigint[]) AS seq, unnest(@entries::integer[]) AS entries) w
        WHERE w.epoch = (SELECT l.epoch FROM webhook_lanes l WHERE l.lane = w.lane)))
    RETURNING lane, seq, event_id, created_at, attempts, entries, array_position(@lanes::integer[], lane) AS i
), kept AS (
    INSERT INTO webhook_history (lane, seq, entry, event_id, created_at, attempts, status, attempted, error, started_at, duration_ms, response_code)
    SELECT lane, seq, entries + 1, event_id, created_at, attempts + 1, 'succeeded', true, '',
           (@started_at::timestamptz[])[i], (@duration_ms::integer[])[i], (@response_codes::integer[])[i]
    FROM sent
    RETURNING lane
)
SELECT rights_version, redaction_version, subscriptions_version,
       ARRAY(SELECT lane FROM kept)::integer[] AS lanes, set_config('synchronous_commit', 'off', true)::text AS synchronous_commit
FROM log_head WHERE one;

-- name: LockLane :one
SELECT * FROM webhook_lanes WHERE lane = $1 FOR NO KEY UPDATE;

-- name: UpdateLane :exec
UPDATE webhook_lanes SET due_at = $2, failures = $3, warned = $4, signing_key_kid = $5 WHERE lane = $1;

-- name: LockQueued :one
SELECT * FROM webhook_queue WHERE lane = $1 AND seq = $2 FOR UPDATE;

-- name: RecordAttempt :exec
WITH ended AS (
    DELETE FROM webhook_queue q WHERE q.lane = @lane AND q.seq = @seq AND @status::delivery_status <> 'pending'
), retried AS (
    UPDATE webhook_queue q SET attempts = @attempts, entries = @entry WHERE q.lane = @lane AND q.seq = @seq AND @status::delivery_status = 'pending'
)
INSERT INTO webhook_history (lane, seq, entry, event_id, created_at, attempts, status, attempted, error, started_at, duration_ms, response_code)
VALUES (@lane, @seq, @entry, @event_id, @created_at, @attempts, @status::delivery_status, true, @error, @started_at, @duration_ms, @response_code);

-- name: GiveUpDeliveries :execrows
WITH ended AS (
    DELETE FROM webhook_queue WHERE ctid = ANY(ARRAY(
        SELECT q.ctid FROM webhook_queue q WHERE q.lane = @lane AND q.seq BETWEEN @from_seq::bigint AND @until_seq::bigint
        ORDER BY q.seq LIMIT @max_rows))
    RETURNING lane, seq, event_id, created_at, attempts, entries
)
INSERT INTO webhook_history (lane, seq, entry, event_id, created_at, attempts, status, attempted, error, started_at, duration_ms, response_code)
SELECT lane, seq, entries + 1, event_id, created_at, attempts, 'dead', false, @error::text, @now::timestamptz, 0, 0 FROM ended;

-- name: AddToHours :exec
INSERT INTO webhook_hours AS h (lane, hour, succeeded, failed, duration_ms)
SELECT unnest(@lanes::integer[]), unnest(@hours::timestamptz[]), unnest(@succeeded::bigint[]), unnest(@failed::bigint[]), unnest(@duration_ms::bigint[])
ORDER BY 1, 2
ON CONFLICT (lane, hour) DO UPDATE
SET succeeded = h.succeeded + excluded.succeeded, failed = h.failed + excluded.failed, duration_ms = h.duration_ms + excluded.duration_ms;
