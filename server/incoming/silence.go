package incoming

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

const (
	// SilenceCheckEvery is how often each worker must call [Service.CheckSilence].
	SilenceCheckEvery = time.Second
	// A longer pause between two checks, by any nodes, means that Bothy could not take posts.
	downtimeAfter = 2 * SilenceCheckEvery
)

// CheckSilence posts a notice for each webhook that has become overdue. Any number of nodes may call it.
func (s *Service) CheckSilence(ctx context.Context) error {
	if expected, err := s.Log.DB.ExpectsPosts(ctx); err != nil || !expected {
		return err
	}
	return s.Log.Write(ctx, authz.System, func(tx *eventlog.Tx) error {
		// Maintenance refuses posts. Not checking then makes it count as downtime.
		if instance, err := tx.GetInstance(ctx); err != nil || instance.Maintenance {
			return err
		}
		checkedAt, err := tx.AdvanceSilenceWatch(ctx, tx.Now)
		if err != nil {
			return err
		}
		if pause := tx.Now.Sub(checkedAt); pause > downtimeAfter {
			if err := tx.PostponeSilence(ctx, pause, tx.Now); err != nil {
				return err
			}
		}
		overdue, err := tx.MarkSilentWebhooks(ctx, tx.Now)
		if err != nil {
			return err
		}
		for _, w := range overdue {
			last := "It has not posted yet."
			if w.LastUsedAt != nil {
				last = "Its last post was at " + w.LastUsedAt.UTC().Format(time.DateTime) + " UTC."
			}
			if err := s.notify(ctx, tx, w, "SILENT", fmt.Sprintf("should post every %s and is overdue. %s", brief(w.ExpectEvery), last)); err != nil {
				return err
			}
		}
		return nil
	})
}

// heardFrom restarts the wait for a webhook in the transaction of its post, and ends its alarm.
func (s *Service) heardFrom(ctx context.Context, tx *eventlog.Tx, h *hook) error {
	if now := tx.Now.UnixNano(); h.touchedAt.Swap(now) == now { // Once is enough for all its posts in one commit.
		return nil
	}
	wasSilent, err := tx.NoteExpectedPost(ctx, tx.Now, h.ID)
	if err != nil || !wasSilent {
		return err
	}
	return s.notify(ctx, tx, h.IncomingWebhook, "BACK", "is posting again.")
}

func (s *Service) notify(ctx context.Context, tx *eventlog.Tx, w db.IncomingWebhook, state, text string) error {
	return s.Chat.Notify(ctx, tx, chat.Notice{
		Channel: w.ChannelID, Thread: w.ThreadID, Title: state + " " + w.Name,
		Content: fmt.Sprintf("**%s** The webhook %s %s", state, markdown.Escape(w.Name), text),
	})
}

// brief writes 24h for 24h0m0s.
func brief(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
