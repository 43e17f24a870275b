-- +goose Up

-- Each kind of cache gets a version of its own, so that a change empties only the caches that it outdates.
ALTER TABLE log_head
    -- Raised when text is deleted. Streams and deliveries then drop the events that they have read ahead.
    ADD redaction_version     bigint NOT NULL DEFAULT 1,
    -- Raised by every change to what deliveries are sent where, and how they are signed.
    ADD subscriptions_version bigint NOT NULL DEFAULT 1;

-- The trigger's argument names a column of log_head.
-- +goose StatementBegin
CREATE FUNCTION raise_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Once per transaction is enough, however many rows it changes.
    IF current_setting('bothy.raised_' || TG_ARGV[0], true) IS DISTINCT FROM 'on' THEN
        PERFORM set_config('bothy.raised_' || TG_ARGV[0], 'on', true);
        EXECUTE format('UPDATE log_head SET %1$I = %1$I + 1 WHERE one', TG_ARGV[0]);
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

DROP FUNCTION raise_rights_version CASCADE;

ALTER TABLE webhook_lanes RENAME nudges TO queue_version;
ALTER TABLE webhook_cursor RENAME handovers TO version;

CREATE TRIGGER rights AFTER UPDATE ON principals FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE OF revoked_at ON tokens FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER INSERT OR UPDATE OR DELETE ON grants FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE OR DELETE ON spaces FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE ON channels FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE OF channel_id OR DELETE ON threads FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE ON instance FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE ON apps FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');
CREATE TRIGGER rights AFTER UPDATE OF name, token_hash, template, group_alerts, expect_every, revoked_at
ON incoming_webhooks FOR EACH ROW EXECUTE FUNCTION raise_version('rights_version');

CREATE TRIGGER redaction AFTER UPDATE OF deleted_at ON messages FOR EACH ROW EXECUTE FUNCTION raise_version('redaction_version');
CREATE TRIGGER redaction AFTER UPDATE OF payload ON events FOR EACH ROW EXECUTE FUNCTION raise_version('redaction_version');

CREATE TRIGGER subscriptions AFTER UPDATE ON apps FOR EACH ROW EXECUTE FUNCTION raise_version('subscriptions_version');
CREATE TRIGGER subscriptions AFTER UPDATE OF queue_version ON webhook_lanes FOR EACH ROW EXECUTE FUNCTION raise_version('subscriptions_version');
CREATE TRIGGER subscriptions AFTER INSERT OR UPDATE OR DELETE ON webhook_subscriptions FOR EACH ROW EXECUTE FUNCTION raise_version('subscriptions_version');
CREATE TRIGGER subscriptions AFTER INSERT OR UPDATE OR DELETE ON signing_keys FOR EACH ROW EXECUTE FUNCTION raise_version('subscriptions_version');
