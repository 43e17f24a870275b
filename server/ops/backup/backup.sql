-- name: JumpSeq :exec
WITH gap AS (
    INSERT INTO seq_gaps (after_seq, resume_seq) VALUES (@after_seq, @resume_seq)
)
UPDATE log_head SET floor_seq = @resume_seq, rights_version = greatest(rights_version + 1, @resume_seq),
    redaction_version = greatest(redaction_version + 1, @resume_seq), subscriptions_version = greatest(subscriptions_version + 1, @resume_seq)
WHERE one;
