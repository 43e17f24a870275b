-- name: InsertAuditEvent :exec
INSERT INTO audit_events (id, occurred_at, actor_id, action, outcome, target_id, reason, count, details)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: ListAuditEvents :many
-- One branch runs: the one whose index fits the narrowest filter that is set.
SELECT sqlc.embed(a), (SELECT handle FROM principals p WHERE p.id = a.actor_id) AS actor_handle
FROM audit_events a WHERE a.id = ANY(ARRAY(
    (SELECT e.id FROM audit_events e
     WHERE e.target_id = @target_id::uuid AND e.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
       AND (@action::text = '' OR e.action = @action) AND (@actor_id::uuid IS NULL OR e.actor_id = @actor_id)
     ORDER BY e.id DESC LIMIT @max_rows)
    UNION ALL
    (SELECT e.id FROM audit_events e
     WHERE @target_id::uuid IS NULL AND e.actor_id = @actor_id::uuid AND e.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
       AND (@action::text = '' OR e.action = @action)
     ORDER BY e.id DESC LIMIT @max_rows)
    UNION ALL
    (SELECT e.id FROM audit_events e
     WHERE @target_id::uuid IS NULL AND @actor_id::uuid IS NULL AND @action::text <> '' AND e.action = @action::text
       AND e.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
     ORDER BY e.id DESC LIMIT @max_rows)
    UNION ALL
    (SELECT e.id FROM audit_events e
     WHERE @target_id::uuid IS NULL AND @actor_id::uuid IS NULL AND @action::text = ''
       AND e.id < coalesce(@before::uuid, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
     ORDER BY e.id DESC LIMIT @max_rows)))
ORDER BY a.id DESC;
