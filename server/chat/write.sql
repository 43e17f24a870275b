-- Each statement takes a whole batch of posts, as one array per column. A LIMIT in a lateral subquery
-- keeps it one look-up per key, whatever size the table had when the plan was made.

-- name: GetReceipts :many
-- A message without a client_msg_id shows its id in that place, which makes that value used, too.
SELECT found.owner_id, found.key, found.message_id, found.thread_id, found.request_hash
FROM (SELECT unnest(@owner_ids::uuid[]) AS owner_id, unnest(@keys::uuid[]) AS key, unnest(@client_msg_ids::uuid[]) AS client_msg_id) want, LATERAL (
    SELECT r.owner_id, r.key, r.message_id, r.thread_id, r.request_hash
    FROM post_receipts r WHERE r.owner_id = want.owner_id AND r.key = want.key
    UNION ALL
    SELECT m.author_id, m.id, m.id, m.thread_id, ''::bytea
    FROM messages m WHERE m.id = want.client_msg_id AND m.author_id = want.owner_id AND m.client_msg_id IS NULL
    LIMIT 1
) found;

-- name: GetUpsertKeys :many
SELECT s.owner_id, s.key, s.closed, s.state, sqlc.embed(m),
       (SELECT t.channel_id FROM threads t WHERE t.id = m.thread_id) AS channel_id,
       (SELECT t.id FROM threads t WHERE t.parent_message_id = m.id) AS reply_thread_id
FROM (SELECT unnest(@owner_ids::uuid[]) AS owner_id, unnest(@keys::uuid[]) AS key) want
CROSS JOIN LATERAL (SELECT * FROM message_slots WHERE owner_id = want.owner_id AND key = want.key LIMIT 1) s
JOIN messages m ON m.id = s.message_id;

-- name: GetLiveMessages :many
-- Asked for deleted_at IS NULL, the planner could choose to read the whole index of messages that are not deleted.
SELECT * FROM messages WHERE id = ANY(@ids::uuid[]) AND (deleted_at IS NULL) IS TRUE;

-- name: GetThreadSeqs :many
SELECT m.thread_seq FROM unnest(@ids::uuid[]) WITH ORDINALITY want (id, place)
CROSS JOIN LATERAL (SELECT thread_seq FROM messages WHERE id = want.id LIMIT 1) m
ORDER BY want.place;

-- name: InsertThreads :exec
INSERT INTO threads (id, channel_id, kind, title, parent_message_id, created_by, created_at, title_source_id, title_repeats)
SELECT unnest(@ids::uuid[]), unnest(@channel_ids::uuid[]), unnest(@kinds::text[])::thread_kind, unnest(@titles::text[]),
       unnest(@parent_ids::uuid[]), unnest(@creator_ids::uuid[]), @now,
       unnest(@title_source_ids::uuid[]), unnest(@title_source_ids::uuid[]) IS NOT NULL;

-- name: InsertReceipts :exec
INSERT INTO post_receipts (owner_id, key, message_id, thread_id, request_hash)
SELECT unnest(@owner_ids::uuid[]), unnest(@keys::uuid[]), unnest(@message_ids::uuid[]), unnest(@thread_ids::uuid[]),
       unnest(@request_hashes::bytea[]);

-- name: ListPlainReceipts :many
SELECT * FROM post_receipts WHERE length(request_hash) = 32 ORDER BY message_id LIMIT $1;

-- name: SetReceiptHashes :exec
UPDATE post_receipts r SET request_hash = want.hash
FROM (SELECT unnest(@owner_ids::uuid[]) AS owner_id, unnest(@keys::uuid[]) AS key, unnest(@hashes::bytea[]) AS hash) want
WHERE r.owner_id = want.owner_id AND r.key = want.key;

-- name: SetUpsertKeys :exec
INSERT INTO message_slots (owner_id, key, message_id, closed, state)
SELECT unnest(@owner_ids::uuid[]), unnest(@keys::uuid[]), unnest(@message_ids::uuid[]), unnest(@closed::boolean[]), unnest(@states::text[])
ON CONFLICT (owner_id, key) DO UPDATE SET message_id = excluded.message_id, closed = excluded.closed, state = excluded.state;

-- name: EditMessages :exec
WITH kept AS (
    INSERT INTO message_revisions (message_id, version, edited_at, replaced_at, mention_ids, content_md)
    SELECT id, version, edited_at, @now::timestamptz, mention_ids, content_md FROM messages WHERE id = ANY(@ids::uuid[])
)
UPDATE messages m
SET content_md = edit.content_md, mention_ids = edit.mention_ids, version = m.version + 1, edited_at = @now::timestamptz
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@contents::text[]) AS content_md,
             nullif(unnest(@mentions::text[]), '')::uuid[] AS mention_ids) edit
WHERE m.id = edit.id;

-- name: InsertMessages :many
-- A message goes to the thread at its index in thread_ids. Its rank counts the batch's messages there.
INSERT INTO messages (id, thread_id, thread_seq, author_id, client_msg_id, origin, mention_ids, content_md, created_at)
SELECT unnest(@ids::uuid[]),
       (@thread_ids::uuid[])[unnest(@thread_indexes::integer[])],
       (ARRAY(SELECT (SELECT last_seq FROM thread_ends WHERE thread_id = t) FROM unnest(@thread_ids::uuid[]) t))[unnest(@thread_indexes::integer[])]
           + unnest(@ranks::integer[]),
       unnest(@author_ids::uuid[]), unnest(@client_msg_ids::uuid[]), unnest(@origins::text[])::message_origin,
       nullif(unnest(@mentions::text[]), '')::uuid[], unnest(@contents::text[]), @now
RETURNING thread_seq;

-- name: InsertMessage :one
INSERT INTO messages (id, thread_id, thread_seq, author_id, client_msg_id, origin, mention_ids, content_md, created_at)
VALUES ($1, $2, (SELECT last_seq FROM thread_ends WHERE thread_id = $2) + 1, $3, $4, $5, $6, $7, $8)
RETURNING thread_seq;
