-- name: LockLog :exec
-- Aborts the transaction if it was decided on other rights than the current ones. Version 0 depends on none.
SELECT CASE WHEN @decided_on::bigint NOT IN (0, rights_version) THEN refuse_stale_rights() END FROM log_head WHERE one FOR UPDATE;

-- name: AppendEvents :exec
-- The arrays are unnested side by side. A subscript into an array with NULLs or text would walk it from the start.
INSERT INTO events (seq, occurred_at, id, actor_id, space_id, channel_id, thread_id, audience_id,
                    message_id, message_version, message_bytes, type, payload)
SELECT (SELECT seq FROM log_end) + generate_subscripts(@ids::uuid[], 1),
       @occurred_at, unnest(@ids::uuid[]), unnest(@actor_ids::uuid[]), unnest(@space_ids::uuid[]), unnest(@channel_ids::uuid[]),
       unnest(@thread_ids::uuid[]), unnest(@audience_ids::uuid[]), unnest(@message_ids::uuid[]), unnest(@message_versions::integer[]),
       unnest(@message_bytes::integer[]), unnest(@types::text[]), unnest(@payloads::jsonb[]);

-- name: AppendEvent :exec
INSERT INTO events (seq, occurred_at, id, actor_id, space_id, channel_id, thread_id, audience_id,
                    message_id, message_version, message_bytes, type, payload)
VALUES ((SELECT seq FROM log_end) + 1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12);

-- name: GetLogHead :one
SELECT greatest(floor_seq, (SELECT seq FROM events ORDER BY seq DESC LIMIT 1))::bigint AS seq,
       expired_seq, rights_version, redaction_version, subscriptions_version,
       EXISTS (SELECT FROM seq_gaps WHERE after_seq < @cursor::bigint AND @cursor::bigint < resume_seq) AS cursor_lost
FROM log_head WHERE one;

-- name: ListEvents :many
SELECT sqlc.embed(e), (SELECT kind FROM principals WHERE id = e.actor_id) AS actor_kind
FROM events e WHERE e.seq > @after ORDER BY e.seq LIMIT @max_rows;

-- name: GetEvents :many
SELECT sqlc.embed(e), (SELECT kind FROM principals WHERE id = e.actor_id) AS actor_kind
FROM events e WHERE e.seq = ANY(@seqs::bigint[]) ORDER BY e.seq;

-- name: GetMessageVersions :many
SELECT want.seq::bigint AS seq, sqlc.embed(m), sqlc.embed(author), run.state AS trigger_state,
       old.content_md AS old_content_md, old.edited_at AS old_edited_at, old.mention_ids AS old_mention_ids
FROM (SELECT unnest(@seqs::bigint[]) AS seq, unnest(@ids::uuid[]) AS id, unnest(@versions::integer[]) AS version) want
JOIN messages m ON m.id = want.id
JOIN principals author ON author.id = m.author_id
LEFT JOIN message_revisions old ON old.message_id = want.id AND old.version = want.version
LEFT JOIN runs run ON run.message_id = m.id;

-- name: ExpireEvents :one
-- Only an unbroken run from the start of the log goes, so that one number says what is gone.
WITH oldest AS (
    SELECT seq, bool_and(occurred_at < @before::timestamptz) OVER (ORDER BY seq) AS expired
    FROM (SELECT seq, occurred_at FROM events ORDER BY seq LIMIT @max_rows) first
), gone AS (
    DELETE FROM events WHERE seq <= (SELECT max(seq) FROM oldest WHERE expired) RETURNING seq
), noted AS (
    UPDATE log_head SET expired_seq = last.seq, floor_seq = greatest(floor_seq, last.seq)
    FROM (SELECT max(seq) AS seq FROM gone) last WHERE one AND last.seq IS NOT NULL
)
SELECT count(*) FROM gone;

-- name: NotifyLog :exec
SELECT pg_notify('bothy_log', @node::text);

-- name: EvictStalledWriter :many
-- The xmax of a locked row is the transaction that locks it. The time since xact_start includes the wait for
-- the lock, so the sessions that a frozen node had in line are not each given all of it again. A healthy session that
-- has waited as long is told apart by state_change.
SELECT pg_terminate_backend(a.pid) FROM pg_catalog.pg_stat_activity a
WHERE a.backend_xid = (SELECT xmax FROM log_head WHERE one) AND a.wait_event IN ('ClientRead', 'ClientWrite')
  AND clock_timestamp() - a.xact_start > @stalled_for::interval AND clock_timestamp() - a.state_change > @idle_for::interval;

-- name: MarkPresent :exec
SELECT pg_advisory_lock_shared(hashtext('bothy.nodes'));

-- name: IsAnyoneElsePresent :one
SELECT (NOT pg_try_advisory_xact_lock(hashtext('bothy.nodes')))::boolean AS present;

-- name: ListEventSeqsOfChannels :many
-- The first events after a seq in the given channels and in all channels of the given spaces. It finds the first of
-- each channel, and reads on only in those whose first is early enough to be among them. Each of the two indexes
-- has a part of a channel's events.
WITH wanted AS (
    SELECT c.id FROM channels c WHERE c.id = ANY(@targets::uuid[])
    UNION
    SELECT c.id FROM channels c WHERE c.space_id = ANY(@targets::uuid[])
), earliest AS (
    SELECT w.id, least(
        (SELECT e.seq FROM events e WHERE e.type = 'message.created' AND (e.channel_id, e.seq) > (w.id, @after::bigint) AND e.channel_id <= w.id
         ORDER BY e.channel_id, e.seq LIMIT 1),
        (SELECT e.seq FROM events e WHERE e.type <> 'message.created' AND (e.channel_id, e.seq) > (w.id, @after::bigint) AND e.channel_id <= w.id
         ORDER BY e.channel_id, e.seq LIMIT 1)) AS seq
    FROM wanted w ORDER BY 2 LIMIT @max_rows::integer
), bound AS (
    SELECT least(@until::bigint, CASE WHEN count(seq) = @max_rows::integer THEN max(seq) END) AS seq FROM earliest
)
SELECT found.seq::bigint FROM earliest w, LATERAL (
    (SELECT e.seq FROM events e WHERE e.type = 'message.created' AND (e.channel_id, e.seq) >= (w.id, w.seq)
       AND (e.channel_id, e.seq) <= (w.id, (SELECT seq FROM bound))
     ORDER BY e.channel_id, e.seq LIMIT @max_rows::integer)
    UNION ALL
    (SELECT e.seq FROM events e WHERE e.type <> 'message.created' AND (e.channel_id, e.seq) >= (w.id, w.seq)
       AND (e.channel_id, e.seq) <= (w.id, (SELECT seq FROM bound))
     ORDER BY e.channel_id, e.seq LIMIT @max_rows::integer)
) found
WHERE w.seq IS NOT NULL
ORDER BY found.seq LIMIT @max_rows::integer;

-- name: FilterTitledEvents :many
SELECT seq FROM events WHERE seq = ANY(@seqs::bigint[]) AND length(payload -> 'thread' ->> 'title') > 0;
