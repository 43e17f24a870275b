package incoming

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/chat"
)

// heartbeat is the [chat.Part] of a post through a webhook with expect_every. It restarts the wait, and ends the
// alarm if overdue.go has raised one.
type heartbeat struct {
	chat    *chat.Service
	webhook *db.IncomingWebhook
	// thread is the webhook's own, unless that has moved to another channel.
	thread ids.ID
}

func (s *Service) addHeartbeat(ctx context.Context, post *chat.Post, h *hook) error {
	beat := heartbeat{chat: s.Chat, webhook: &h.IncomingWebhook}
	inChannel, err := s.Chat.Contains(ctx, post.Author.Rights, h.ChannelID, h.ThreadID)
	if inChannel {
		beat.thread = h.ThreadID
	}
	post.Parts = append(post.Parts, beat)
	return err
}

// Key is zero, so that a busy webhook's posts still share commits. [heartbeats] counts each webhook once.
func (heartbeat) Key() chat.Key { return chat.Key{} }

func (b heartbeat) Join(g *chat.Group, post *chat.Post) chat.Planner {
	all, id := chat.ParticipantOf[heartbeats](g), b.webhook.ID
	if !slices.Contains(all.wanted, id) {
		all.wanted = append(all.wanted, id)
	}
	return func(next func() (chat.Posted, error)) (chat.Posted, error) {
		posted, err := next()
		if err != nil || slices.Contains(all.heard, id) {
			return posted, err
		}
		if all.heard = append(all.heard, id); slices.Contains(all.overdue, id) {
			notice := noticeAbout(b.webhook, "BACK", "is posting again.")
			notice.Thread = b.thread
			b.chat.PlanNotice(&g.Plan, post.Channel, notice)
		}
		return posted, nil
	}
}

// heartbeats is the [chat.Participant] of [heartbeat]. Its lists hold webhooks.
type heartbeats struct{ wanted, overdue, heard []ids.ID }

func (all *heartbeats) Load(ctx context.Context, q *db.Queries) (err error) {
	all.overdue, err = q.FilterSilentWebhooks(ctx, all.wanted)
	return err
}

func (all *heartbeats) Store(ctx context.Context, q *db.Queries, now time.Time) error {
	return q.RecordHeartbeats(ctx, now, all.heard)
}

func noticeAbout(w *db.IncomingWebhook, state, text string) chat.Notice {
	return chat.Notice{
		Channel: w.ChannelID, Thread: w.ThreadID, Title: state + " " + w.Name,
		Content: fmt.Sprintf("**%s** The webhook %s %s", state, markdown.Escape(w.Name), text),
	}
}
