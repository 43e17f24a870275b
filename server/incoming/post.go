package incoming

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/store/eventlog"
)

// Request is a post that has been read and authorized.
type Request struct {
	format.Message
	// Body is what was sent. A retry that is recognised by a header must repeat it.
	Body           []byte
	IdempotencyKey string
}

// Post stores what a sender has sent. For an event that is not shown, the result has no message.
func (s *Service) Post(ctx context.Context, sender *Sender, r Request) (chat.Posted, error) {
	h := sender.hook
	if r.Ignored != "" {
		return chat.Posted{}, s.ignore(ctx, sender, r.Message)
	}

	place, err := s.Chat.Place(ctx, sender.Actor.Rights, h.ChannelID)
	if err != nil {
		return chat.Posted{}, err
	}
	post := &chat.Post{Author: sender.Actor, Place: place, Content: r.Content}
	if !h.GroupAlerts {
		r.Group = nil
	}
	if err := s.aim(ctx, post, h, r.Message); err != nil {
		return chat.Posted{}, err
	}
	post.Slot = slotOf(h, post, r.Message)
	if !ids.ID(r.ClientMsgID).IsZero() {
		post.Once(ids.ID(r.ClientMsgID), h.ID.String(), ids.ID(r.ThreadID).String(), r.Title, r.Key, r.Content)
	} else if key := cmp.Or(r.IdempotencyKey, r.DeliveryID); key != "" {
		post.Receipt = &chat.Receipt{Key: chat.Key{Owner: h.ID, Value: ids.Derive("receipt " + key)}, Hash: sha256.Sum256(r.Body)}
	}
	if h.ExpectEvery > 0 {
		post.Then = append(post.Then, func(ctx context.Context, tx *eventlog.Tx, _ *chat.Posted) error { return s.heardFrom(ctx, tx, h) })
	}

	posted, err := s.Chat.Post(ctx, post)
	if err == nil && posted.Outcome != chat.Replayed && h.ExpectEvery == 0 {
		s.touch(ctx, h)
	}
	return posted, err
}

// ignore lists an event that is not shown. It is a write, so that a sender that was revoked on another
// node is not told 204.
func (s *Service) ignore(ctx context.Context, sender *Sender, m format.Message) error {
	return s.Log.Write(ctx, sender.Actor, func(tx *eventlog.Tx) error {
		err := s.note(ctx, tx.Queries, sender.Webhook(), Refusal{Status: http.StatusNoContent, Format: m.Format, Code: ignored, Why: m.Ignored})
		if err != nil || sender.hook.ExpectEvery == 0 {
			return err
		}
		return s.heardFrom(ctx, tx, sender.hook) // A job whose template hides its successes is not silent.
	})
}

// aim chooses the thread of a post: the webhook's own, else the one that the message names, else a new
// one with the message's title, else the main thread.
func (s *Service) aim(ctx context.Context, post *chat.Post, h *hook, m format.Message) error {
	wanted := cmp.Or(h.ThreadID, ids.ID(m.ThreadID))
	inChannel, err := s.Chat.Contains(ctx, post.Author.Rights, h.ChannelID, wanted)
	switch {
	case err != nil:
		return err
	case inChannel:
		post.Thread = wanted
		return nil
	case !h.ThreadID.IsZero():
		return Hidden("The webhook's thread has been moved to another channel.")
	}

	// A thread of another channel is passed over like an unknown one, so that nothing is learnt of it.
	post.Thread, post.Title = post.Place.MainThreadID, m.Title
	if post.Place.Kind != db.ChannelKindForum || post.Title != "" {
		return nil
	}
	switch {
	case m.Group != nil:
		post.Title = m.Group.Title
		return nil
	case m.Format == format.Native:
		return fault.At("/title", chat.RequiredForForumPost, "A post in a forum needs a title, or the thread_id of one of its threads.")
	}
	return fault.At("", chat.RequiredForForumPost,
		"This body has no title, which a post in a forum needs. Give the webhook a thread, a template or, for alerts, group_alerts.")
}

func slotOf(h *hook, post *chat.Post, m format.Message) *chat.Slot {
	switch {
	case m.Group != nil:
		slot := &chat.Slot{
			Key: chat.Key{Owner: h.ID, Value: ids.Derive("group " + m.Group.Key)}, Close: m.Group.Resolved, Since: m.Group.Since, Reply: true,
		}
		if h.ThreadID.IsZero() && post.Place.Kind == db.ChannelKindText {
			slot.ReplyTitle = m.Group.Title
		}
		return slot
	case m.Key != "":
		return &chat.Slot{Key: chat.Key{Owner: h.ID, Value: ids.Derive("key " + m.Key)}}
	}
	return nil
}

// touch notes the use of a webhook now and then. The post is stored, so a failure here is only logged.
func (s *Service) touch(ctx context.Context, h *hook) {
	now := s.Log.Time()
	if !due(&h.touchedAt, now, s.LastUsedGranularity) {
		return
	}
	if err := s.Log.DB.TouchIncomingWebhook(ctx, now, h.ID, now.Add(-s.LastUsedGranularity)); err != nil {
		s.Log.Logger.WarnContext(ctx, "use of a webhook not noted", "bothy.webhook.id", h.ID, "error", err)
	}
}
