-- name: GetInstance :one
SELECT * FROM instance WHERE one;

-- name: InsertInstance :exec
INSERT INTO instance (pepper_fingerprint, master_key_fingerprint, alerts_channel_id) VALUES ($1, $2, $3);

-- name: SetMaintenance :execrows
UPDATE instance SET maintenance = @enabled WHERE one AND maintenance <> @enabled;

-- name: SetFingerprints :exec
UPDATE instance SET pepper_fingerprint = $1, master_key_fingerprint = $2 WHERE one;

-- name: ListOwnerHandles :many
SELECT handle FROM principals WHERE owner ORDER BY handle;

-- name: RevokeAllTokens :execrows
UPDATE tokens SET revoked_at = @now::timestamptz WHERE revoked_at IS NULL;

-- name: RemoveAllTOTP :execrows
UPDATE logins SET totp_secret = NULL, totp_pending = NULL WHERE totp_secret IS NOT NULL OR totp_pending IS NOT NULL;

-- name: VoidWebhookURLs :execrows
-- The webhooks keep their settings, so that a rotation is all that each needs.
UPDATE incoming_webhooks
SET token_hash = sha256(uuid_send(gen_random_uuid())), previous_token_hash = NULL, previous_expires_at = NULL
WHERE revoked_at IS NULL;
