package chat

import (
	"cmp"
	"context"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

var (
	deleteOwn    = authz.Rule{Action: "message.delete", Need: authz.NeedWrite}
	deleteOthers = authz.Rule{Action: "message.delete", Need: authz.NeedManage}
)

// Message is a message with the thread that grew from it.
type Message struct {
	eventlog.Message
	ReplyThread ids.ID
	ReplyCount  int64
}

func messageOf(row db.GetMessageRow) Message {
	return Message{
		eventlog.Message{Message: row.Message, ChannelID: row.ChannelID, Author: row.Principal, TriggerState: row.TriggerState},
		row.ReplyThreadID, row.ReplyCount,
	}
}

// Draft is a message as a client of the API writes it.
type Draft struct {
	Content string
	// ClientMsgID is nil if the client chose none.
	ClientMsgID *string
}

// CreateMessage posts a message to a thread.
func (s *Service) CreateMessage(ctx context.Context, actor authz.Actor, thread ids.ID, d Draft) (Posted, error) {
	place, err := s.PlaceOf(ctx, actor.Rights, thread)
	if err != nil {
		return Posted{}, err
	}
	return s.postDraft(ctx, &Post{Author: actor, Place: place, Thread: thread}, d, "")
}

// postDraft checks the draft at pointer in the request, resolves its mentions and posts it.
func (s *Service) postDraft(ctx context.Context, post *Post, d Draft, pointer string) (Posted, error) {
	if err := s.checkContent(d.Content, pointer); err != nil {
		return Posted{}, err
	}
	post.Content = d.Content
	if d.ClientMsgID != nil {
		id := ids.Of(*d.ClientMsgID)
		if !id.IsV7() {
			return Posted{}, fault.At(pointer+"/client_msg_id", fault.NotUUIDv7, "Use a UUID of version 7.")
		}
		where := cmp.Or(post.Parent, post.Thread, post.Place.ID)
		post.Once(id, where.String(), post.Title, d.Content)
	}
	var err error
	if post.Mentions, err = s.mentions(ctx, d.Content); err != nil {
		return Posted{}, err
	}
	if post.Author.Kind == db.PrincipalKindUser {
		for _, subscriber := range s.BeforeHumanPost {
			if err := subscriber(ctx, post); err != nil {
				return Posted{}, err
			}
		}
	}

	posted, err := s.Post(ctx, post)
	if err == nil && posted.Outcome == Replayed {
		var row db.GetMessageRow
		row, err = postgres.Found(s.log.DB.GetMessage(ctx, posted.Message.ID))
		if err == nil && row.ChannelID != post.Place.ID { // It has moved to where the author has not been checked.
			return Posted{}, fault.ErrNotFound
		}
		posted.Message = new(messageOf(row).Message)
	}
	return posted, explainParent(err)
}

func (s *Service) checkContent(content, pointer string) error {
	if len(content) > s.limits.ContentBytes {
		return fault.TooLarge("content_md", "message.max_content_bytes", int64(s.limits.ContentBytes))
	}
	if strings.TrimSpace(content) == "" {
		return fault.At(pointer+"/content_md", fault.Empty, "Write something other than white space.")
	}
	return nil
}

// Message returns a message that has not been deleted.
func (s *Service) Message(ctx context.Context, id ids.ID) (Message, error) {
	return liveMessage(ctx, s.log.DB.Queries, id)
}

func liveMessage(ctx context.Context, q *db.Queries, id ids.ID) (Message, error) {
	row, err := postgres.Found(q.GetMessage(ctx, id))
	if row.Message.DeletedAt != nil {
		return Message{}, fault.ErrNotFound
	}
	return messageOf(row), err
}

// Messages lists the messages of a thread with a thread_seq below before, newest first.
func (s *Service) Messages(ctx context.Context, thread ids.ID, before int64, limit int32) ([]Message, error) {
	rows, err := s.log.DB.ListMessages(ctx, thread, before, limit)
	messages := make([]Message, len(rows))
	for i, row := range rows {
		messages[i] = messageOf(db.GetMessageRow(row))
	}
	return messages, err
}

// EditMessage replaces the text of one of the actor's own messages. It starts no run.
func (s *Service) EditMessage(ctx context.Context, actor authz.Actor, id ids.ID, content string) (Message, error) {
	if err := s.checkContent(content, ""); err != nil {
		return Message{}, err
	}
	mentions, err := s.mentions(ctx, content)
	if err != nil {
		return Message{}, err
	}
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (Message, error) {
		m, err := liveMessage(ctx, tx.Queries, id)
		switch {
		case err != nil:
			return m, err
		case m.AuthorID != actor.ID:
			return m, fault.Forbid(authz.LevelInsufficient, "Only its author may edit a message.")
		case m.ContentMD == content:
			return m, nil
		}
		place, err := loadPlace(ctx, tx.Queries, m.ChannelID)
		if err != nil {
			return m, err
		}
		p := plan{now: tx.Now}
		p.edit(&Post{Place: place, Content: content, Mentions: mentions}, &m.Message)
		return m, p.storeIn(ctx, tx)
	})
}

// DeleteMessage deletes one of the actor's own messages, or any message for a manager.
func (s *Service) DeleteMessage(ctx context.Context, actor authz.Actor, id ids.ID) error {
	row, err := postgres.Found(s.log.DB.GetMessage(ctx, id))
	if err != nil {
		return err
	}
	place, err := s.Place(ctx, actor.Rights, row.ChannelID)
	if err != nil {
		return err
	}
	permissions, err := s.log.Authz.Permissions(ctx, actor)
	if err != nil {
		return err
	}
	own, rule := row.Message.AuthorID == actor.ID, deleteOthers
	if own && permissions.Decide(actor, deleteOthers, place.Target()) != nil {
		rule = deleteOwn
	}
	if err := s.log.Authz.Check(ctx, actor, rule, place.Target()); err != nil {
		return err
	}
	return s.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		deleted, err := deleteMessages(ctx, tx, place, id)
		if err != nil || own {
			return err
		}
		return tx.Audit(ctx, rule.Action, id, audit.With("channel_id", place.ID), audit.Changed(deleted > 0))
	})
}

func deleteMessages(ctx context.Context, tx *eventlog.Tx, place *Place, messages ...ids.ID) (int, error) {
	deleted, err := tx.DeleteMessages(ctx, tx.Now, messages)
	if err != nil {
		return 0, err
	}
	events := make([]eventlog.Event, len(deleted))
	for i, m := range deleted {
		events[i] = place.Event(eventtype.MessageDeleted, tx.Actor.ID, m.ThreadID)
		events[i].Message = &eventlog.Message{Message: db.Message{ID: m.ID, Version: m.Version}}
	}
	return len(deleted), tx.Emit(ctx, events...)
}
