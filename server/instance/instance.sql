-- name: GetInstance :one
SELECT * FROM instance WHERE one;

-- name: InsertInstance :exec
INSERT INTO instance (pepper_fingerprint, master_key_fingerprint, alerts_channel_id) VALUES ($1, $2, $3);

-- name: SetMaintenance :execrows
UPDATE instance SET maintenance = @enabled WHERE one AND maintenance <> @enabled;
