-- name: GetRightsVersion :one
SELECT rights_version FROM log_head WHERE one;

-- name: ListPermissions :many
SELECT space_id, channel_id, level, manage FROM grants WHERE subject_id = $1 AND revoked_at IS NULL;
