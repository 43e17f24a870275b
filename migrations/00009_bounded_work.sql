-- +goose Up

-- While a table is small, the planner may read a whole index in place of one row of another, and a generic plan keeps
-- that as the table grows. "WHERE first_column IS NOT NULL" offers an index only to queries that compare that column.

-- Bulk changes take a batch at a time of what is left, so each needs an index that shrinks as they go.
CREATE INDEX tokens_live ON tokens (principal_id, kind) WHERE principal_id IS NOT NULL AND revoked_at IS NULL;
CREATE INDEX incoming_webhooks_app ON incoming_webhooks (app_id) WHERE app_id IS NOT NULL AND revoked_at IS NULL;
CREATE INDEX grants_space ON grants (space_id);
CREATE INDEX principals_owners ON principals (id) WHERE owner;

-- Downtime is added to the due times of webhooks in batches, in the order of their ids.
ALTER TABLE silence_watch
    -- What is still to be added, to the webhooks that follow postponed_id.
    ADD downtime     interval NOT NULL DEFAULT '0',
    ADD postponed_id uuid;

-- A filtered list reads what it returns, and not what it leaves out. With events_new_messages, the first
-- covers every event of a channel, and a post still writes only one of the two.
CREATE INDEX events_other ON events (channel_id, seq) WHERE type <> 'message.created';
CREATE INDEX channels_of_space ON channels (space_id);
DROP INDEX runs_agent;
CREATE INDEX runs_agent ON runs (agent_id, state, id) WHERE agent_id IS NOT NULL;
CREATE INDEX runs_state ON runs (state, id) WHERE state IS NOT NULL;
CREATE INDEX audit_events_action ON audit_events (action, id) WHERE action IS NOT NULL;
CREATE INDEX audit_events_actor ON audit_events (actor_id, id) WHERE actor_id IS NOT NULL;
CREATE INDEX audit_events_target ON audit_events (target_id, id) WHERE target_id IS NOT NULL;
