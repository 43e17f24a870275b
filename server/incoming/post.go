package incoming

import (
	"cmp"
	"context"
	"net/http"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/incoming/format"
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
	channel, err := s.Chat.ChannelInfo(ctx, sender.Actor.Rights, h.ChannelID)
	if err != nil {
		return chat.Posted{}, err
	}
	post := &chat.Post{Author: sender.Actor, Channel: channel, Content: r.Content}
	if !h.GroupAlerts {
		r.Group = nil
	}
	if r.Ignored == "" {
		if err := s.chooseThread(ctx, post, h, r.Message); err != nil {
			return chat.Posted{}, err
		}
		s.addReceipt(post, h, r)
	}
	if h.ExpectEvery > 0 { // Also for an ignored event: a job whose template hides its successes is alive.
		if err := s.addHeartbeat(ctx, post, h); err != nil {
			return chat.Posted{}, err
		}
	}
	if r.Ignored != "" {
		post.Parts = append(post.Parts, ignoredEvent{h.ID, Refusal{Status: http.StatusNoContent, Format: r.Format, Code: ignored, Why: r.Ignored}})
	} else if key := upsertKeyOf(h, channel, r.Message); key != nil {
		post.Parts = append(post.Parts, key)
	}

	posted, err := s.Chat.Post(ctx, post)
	if err == nil && h.ExpectEvery == 0 && (posted.Outcome == chat.Created || posted.Outcome == chat.Updated) {
		s.touch(ctx, h)
	}
	return posted, err
}

func (s *Service) addReceipt(post *chat.Post, h *hook, r Request) {
	if id := ids.ID(r.ClientMsgID); !id.IsZero() {
		s.Chat.SetClientMsgID(post, id, h.ID.String(), ids.ID(r.ThreadID).String(), r.Title, r.Key, r.Content)
	} else if key := cmp.Or(r.IdempotencyKey, r.DeliveryID); key != "" {
		post.Parts = append(post.Parts, s.Chat.NewReceipt(chat.Key{Owner: h.ID, Value: ids.Derive("receipt " + key)}, r.Body))
	}
}

// chooseThread picks the thread of a post: the webhook's own, else the one that the message names, else a new
// one with the message's title, else the main thread.
func (s *Service) chooseThread(ctx context.Context, post *chat.Post, h *hook, m format.Message) error {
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

	// A thread of another channel is ignored like an unknown one, so that the sender cannot tell that it exists.
	post.Thread, post.Title = post.Channel.MainThreadID, m.Title
	if post.Channel.Kind != db.ChannelKindForum || post.Title != "" {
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

// upsertKeyOf returns nil for a message that edits none.
func upsertKeyOf(h *hook, channel *chat.ChannelInfo, m format.Message) *chat.UpsertKey {
	switch g := m.Group; {
	case g != nil:
		key := &chat.UpsertKey{Owner: h.ID, Value: ids.Derive("group " + g.Key), Close: g.Resolved, Since: g.Since, State: g.State}
		if h.ThreadID.IsZero() && channel.Kind == db.ChannelKindText {
			key.ReplyTitle = g.Title
		}
		return key
	case m.Key != "":
		return &chat.UpsertKey{Owner: h.ID, Value: ids.Derive("key " + m.Key)}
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
