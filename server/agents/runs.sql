-- name: ListAgents :many
SELECT * FROM principals WHERE (@after::uuid IS NULL OR id > @after) AND kind = 'agent' AND disabled_at IS NULL
ORDER BY id LIMIT @max_rows;

-- name: DismissOperator :exec
UPDATE spaces SET operator_id = NULL WHERE operator_id = $1;

-- name: InsertRun :one
INSERT INTO runs (id, agent_id, message_id, thread_id, state, created_at, updated_at)
VALUES (@id, @agent_id, @message_id, @thread_id, 'queued', @now, @now) RETURNING *;

-- name: GetRun :one
SELECT * FROM runs WHERE id = $1;

-- name: ListRuns :many
SELECT * FROM runs
WHERE id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
  AND (@agent_id::uuid IS NULL OR agent_id = @agent_id) AND (@state::text = '' OR state::text = @state)
ORDER BY id DESC LIMIT @max_rows;

-- name: SetRunState :one
UPDATE runs SET state = $2, updated_at = $3 WHERE id = $1 RETURNING *;

-- name: ListOpenRuns :many
SELECT sqlc.embed(r), t.channel_id, c.space_id
FROM runs r JOIN threads t ON t.id = r.thread_id JOIN channels c ON c.id = t.channel_id
WHERE r.agent_id = $1 AND r.state IN ('queued', 'running') ORDER BY r.id;

-- name: FailOpenRuns :exec
UPDATE runs SET state = 'failed', updated_at = @now WHERE agent_id = @agent_id AND state IN ('queued', 'running');
