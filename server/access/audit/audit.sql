-- name: InsertAuditEvent :exec
INSERT INTO audit_events (id, occurred_at, actor_id, action, outcome, target_id, reason, count, details)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: ListAuditEvents :many
SELECT sqlc.embed(a), p.handle AS actor_handle
FROM audit_events a
JOIN principals p ON p.id = a.actor_id
WHERE a.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
  AND (@action::text = '' OR a.action = @action)
  AND (@actor_id::uuid IS NULL OR a.actor_id = @actor_id)
  AND (@target_id::uuid IS NULL OR a.target_id = @target_id)
ORDER BY a.id DESC
LIMIT @max_rows;
