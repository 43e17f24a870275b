package chat

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

var (
	deleteOwn    = authz.Rule{Action: "message.delete", Need: authz.NeedWrite}
	deleteOthers = authz.Rule{Action: "message.delete", Need: authz.NeedManage}
)

// DeleteMessage deletes one of the actor's own messages, or any message for a manager.
func (s *Service) DeleteMessage(ctx context.Context, actor authz.Actor, id ids.ID) error {
	row, err := postgres.Found(s.log.DB.GetMessage(ctx, id))
	if err != nil {
		return err
	}
	channel, err := s.ChannelInfo(ctx, actor.Rights, row.ChannelID)
	if err != nil {
		return err
	}
	permissions, err := s.log.Authz.Permissions(ctx, actor)
	if err != nil {
		return err
	}
	own, rule := row.Message.AuthorID == actor.ID, deleteOthers
	if own && permissions.Decide(actor, deleteOthers, channel.Target()) != nil {
		rule = deleteOwn
	}
	if err := s.log.Authz.Check(ctx, actor, rule, channel.Target()); err != nil {
		return err
	}
	messages := []ids.ID{id}
	return s.log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		if more, err := eventlog.Cleanup(ctx, tx, messages, limit, deleteRevisions, clearTitles); more || err != nil {
			return more, err
		}
		deleted, err := deleteMessages(ctx, tx, channel, messages)
		if err != nil || own {
			return false, err
		}
		return false, tx.Audit(ctx, rule.Action, id, audit.With("channel_id", channel.ID), audit.Changed(deleted > 0))
	})
}

// deleteRevisions is the [eventlog.Dependents] that removes the earlier texts of messages which are being deleted.
func deleteRevisions(ctx context.Context, tx *eventlog.Tx, messages []ids.ID, limit int32) (int64, error) {
	return tx.DeleteRevisions(ctx, messages, limit)
}

// deleteMessages returns how many of the messages had not been deleted yet. Events name a version of a message and
// hold no text, so this empties them too.
func deleteMessages(ctx context.Context, tx *eventlog.Tx, channel *ChannelInfo, messages []ids.ID) (int, error) {
	deleted, err := tx.DeleteMessages(ctx, tx.Now, messages)
	if err != nil {
		return 0, err
	}
	events := make([]eventlog.Event, len(deleted))
	for i, m := range deleted {
		events[i] = channel.Event(eventtype.MessageDeleted, tx.Actor.ID, m.ThreadID)
		events[i].Message = &eventlog.Message{Message: db.Message{ID: m.ID, Version: m.Version}}
	}
	return len(deleted), tx.Emit(ctx, events...)
}
