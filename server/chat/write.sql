-- Each statement takes a whole batch of posts, as one array per column.

-- name: GetReceipts :many
-- A message without a client_msg_id shows its id in that place, which makes that value used, too.
WITH want AS (SELECT unnest(@owner_ids::uuid[]) AS owner_id, unnest(@keys::uuid[]) AS key)
SELECT r.owner_id, r.key, r.message_id, r.thread_id, r.request_hash
FROM want JOIN post_receipts r ON r.owner_id = want.owner_id AND r.key = want.key
UNION ALL
SELECT m.author_id, m.id, m.id, m.thread_id, ''::bytea
FROM want JOIN messages m ON m.id = want.key AND m.author_id = want.owner_id AND m.client_msg_id IS NULL;

-- name: GetSlots :many
SELECT s.owner_id, s.key, s.closed, sqlc.embed(m), t.channel_id, grown.id AS grown_thread_id
FROM (SELECT unnest(@owner_ids::uuid[]) AS owner_id, unnest(@keys::uuid[]) AS key) want
JOIN message_slots s ON s.owner_id = want.owner_id AND s.key = want.key
JOIN messages m ON m.id = s.message_id AND m.deleted_at IS NULL
JOIN threads t ON t.id = m.thread_id
LEFT JOIN threads grown ON grown.parent_message_id = m.id;

-- name: GetStoredMessages :many
SELECT * FROM messages WHERE id = ANY(@ids::uuid[]);

-- name: InsertThreads :exec
INSERT INTO threads (id, channel_id, kind, title, parent_message_id, created_by, created_at)
SELECT unnest(@ids::uuid[]), unnest(@channel_ids::uuid[]), unnest(@kinds::text[])::thread_kind, unnest(@titles::text[]),
       unnest(@parent_ids::uuid[]), unnest(@creator_ids::uuid[]), @now;

-- name: InsertReceipts :exec
INSERT INTO post_receipts (owner_id, key, message_id, thread_id, request_hash)
SELECT unnest(@owner_ids::uuid[]), unnest(@keys::uuid[]), unnest(@message_ids::uuid[]), unnest(@thread_ids::uuid[]),
       unnest(@request_hashes::bytea[]);

-- name: SetSlots :exec
INSERT INTO message_slots (owner_id, key, message_id, closed)
SELECT unnest(@owner_ids::uuid[]), unnest(@keys::uuid[]), unnest(@message_ids::uuid[]), unnest(@closed::boolean[])
ON CONFLICT (owner_id, key) DO UPDATE SET message_id = excluded.message_id, closed = excluded.closed;

-- name: EditMessages :exec
WITH kept AS (
    INSERT INTO message_revisions (message_id, version, edited_at, replaced_at, mention_ids, content_md)
    SELECT id, version, edited_at, @now::timestamptz, mention_ids, content_md FROM messages WHERE id = ANY(@ids::uuid[])
)
UPDATE messages m
SET content_md = edit.content_md, mention_ids = edit.mention_ids, version = m.version + 1, edited_at = @now::timestamptz
FROM (SELECT unnest(@ids::uuid[]) AS id, unnest(@contents::text[]) AS content_md,
             nullif(string_to_array(unnest(@mentions::text[]), ','), '{}')::uuid[] AS mention_ids) edit
WHERE m.id = edit.id;

-- name: InsertMessages :many
-- A message goes to the thread at its index in thread_ids. Its rank counts the batch's messages there.
INSERT INTO messages (id, thread_id, thread_seq, author_id, client_msg_id, origin, mention_ids, content_md, created_at)
SELECT unnest(@ids::uuid[]),
       (@thread_ids::uuid[])[unnest(@thread_indexes::integer[])],
       (ARRAY(SELECT coalesce((SELECT thread_seq FROM messages WHERE thread_id = t ORDER BY thread_seq DESC LIMIT 1), 0)
              FROM unnest(@thread_ids::uuid[]) t))[unnest(@thread_indexes::integer[])] + unnest(@ranks::integer[]),
       unnest(@author_ids::uuid[]), unnest(@client_msg_ids::uuid[]), unnest(@origins::text[])::message_origin,
       nullif(string_to_array(unnest(@mentions::text[]), ','), '{}')::uuid[], unnest(@contents::text[]), @now
RETURNING thread_seq;
