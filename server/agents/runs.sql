-- name: ListAgents :many
SELECT * FROM principals WHERE id > coalesce(@after::uuid, '00000000-0000-0000-0000-000000000000') AND kind = 'agent' AND disabled_at IS NULL
ORDER BY id LIMIT @max_rows;

-- name: DismissOperator :execrows
UPDATE spaces SET operator_id = NULL WHERE id = ANY(ARRAY(SELECT s.id FROM spaces s WHERE s.operator_id = @agent_id LIMIT @max_rows));

-- name: InsertRuns :exec
INSERT INTO runs (id, agent_id, message_id, thread_id, state, created_at, updated_at)
SELECT unnest(@ids::uuid[]), unnest(@agent_ids::uuid[]), unnest(@message_ids::uuid[]), unnest(@thread_ids::uuid[]), 'queued', @now, @now;

-- name: GetRun :one
SELECT * FROM runs WHERE id = $1;

-- name: ListRuns :many
SELECT * FROM runs WHERE id = ANY(ARRAY(
    SELECT r.id FROM unnest(@states::text[]) want, LATERAL (
        SELECT id FROM runs WHERE state = want::run_state AND id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
        ORDER BY id DESC LIMIT @max_rows
    ) r ORDER BY r.id DESC LIMIT @max_rows))
ORDER BY id DESC;

-- name: ListRunsOfAgent :many
SELECT sqlc.embed(run), c.id AS channel_id, c.space_id
FROM runs run JOIN channels c ON c.id = (SELECT t.channel_id FROM threads t WHERE t.id = run.thread_id)
WHERE run.id = ANY(ARRAY(
    SELECT r.id FROM unnest(@states::text[]) want, LATERAL (
        SELECT id FROM runs WHERE agent_id = @agent_id::uuid AND state = want::run_state AND id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
        ORDER BY id DESC LIMIT @max_rows
    ) r ORDER BY r.id DESC LIMIT @max_rows))
ORDER BY run.id DESC;

-- name: SetRunState :one
UPDATE runs SET state = $2, updated_at = $3 WHERE id = $1 RETURNING *;

-- name: ListRetiredAgentsWithOpenRuns :many
SELECT p.id FROM principals p
WHERE p.kind = 'agent' AND p.disabled_at IS NOT NULL
  AND (SELECT r.id FROM runs r WHERE r.agent_id = p.id AND r.state IN ('queued', 'running') LIMIT 1) IS NOT NULL;

-- name: FailOpenRuns :many
WITH failed AS (
    UPDATE runs SET state = 'failed', updated_at = @now
    WHERE id = ANY(ARRAY(SELECT r.id FROM runs r WHERE r.agent_id = @agent_id AND r.state IN ('queued', 'running') LIMIT @max_rows))
    RETURNING id, message_id, thread_id, created_at, (SELECT t.channel_id FROM threads t WHERE t.id = thread_id) AS channel_id
)
SELECT f.*, (SELECT c.space_id FROM channels c WHERE c.id = f.channel_id) AS space_id FROM failed f ORDER BY f.id;

-- name: DeleteRunsOfThreads :execrows
DELETE FROM runs WHERE id = ANY(ARRAY(SELECT r.id FROM runs r WHERE r.thread_id = ANY(@thread_ids::uuid[]) LIMIT @max_rows));
