package chat

import (
	"cmp"
	"context"
	"strings"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/idempotency"
	"example.com/bothy/server/store/postgres"
)

// Message is a message with the thread that grew from it.
type Message struct {
	eventlog.Message
	ReplyThread ids.ID
	// ReplySeq is the last thread_seq there, and ReplyCount leaves out what has been deleted.
	ReplySeq, ReplyCount int64
}

func messageOf(row db.GetMessageRow) Message {
	return Message{
		eventlog.Message{Message: row.Message, ChannelID: row.ChannelID, Author: row.Principal, TriggerState: row.TriggerState},
		row.ReplyThreadID, row.ReplySeq, row.ReplySeq - row.DeletedReplies,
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
	channel, err := s.ChannelOfThread(ctx, actor.Rights, thread)
	if err != nil {
		return Posted{}, err
	}
	return s.postDraft(ctx, &Post{Author: actor, Channel: channel, Thread: thread}, d, "")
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
		where := cmp.Or(post.Parent, post.Thread, post.Channel.ID)
		s.SetClientMsgID(post, id, where.String(), post.Title, d.Content)
	}
	if c := idempotency.ClaimOf(ctx); c != nil {
		post.Parts = append(post.Parts, claim{c})
	}
	if !post.Parent.IsZero() {
		post.Parts = append(post.Parts, parentCheck{})
	}
	var err error
	if post.Mentions, err = s.mentions(ctx, post.Author, d.Content); err != nil {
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
		if err == nil && row.ChannelID != post.Channel.ID { // Its thread has moved, and the author may not read it there.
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
	mentions, err := s.mentions(ctx, actor, content)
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
		channel, err := loadChannel(ctx, tx.Queries, m.ChannelID)
		if err != nil {
			return m, err
		}
		p := Plan{Now: tx.Now}
		p.edit(&Post{Channel: channel, Content: content, Mentions: mentions}, &m.Message)
		return m, p.storeIn(ctx, tx)
	})
}
