package outgoing

import (
	"context"
	"fmt"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

// notify posts a notice about sub in its notify channel, or in the alerts channel if that is unset or archived.
func (s *Service) notify(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription, label, text string) error {
	instance, err := tx.GetInstance(ctx)
	if err != nil {
		return err
	}
	app, err := tx.GetApp(ctx, sub.AppID)
	if err != nil {
		return err
	}
	channel := instance.AlertsChannelID
	if sub.NotifyChannelID != ids.None {
		chosen, err := tx.GetChannel(ctx, sub.NotifyChannelID)
		if err != nil {
			return err
		}
		if chosen.Channel.ArchivedAt == nil {
			channel = sub.NotifyChannelID
		}
	}
	return s.Chat.Notify(ctx, tx, chat.Notice{
		Channel: channel, Title: label + " " + hostOf(sub),
		Content: fmt.Sprintf("**%s** The subscription of %s to %s %s\n\nSubscription %s",
			label, markdown.Escape(app.Principal.DisplayName), markdown.Code(hostOf(sub)), text, markdown.Code(sub.ID.String())),
	})
}

// failing is the text of the notice about a subscription whose last attempt was a.
func failing(a Attempt) string {
	last := markdown.Code(string(a.Failure))
	if a.Status != 0 {
		last = fmt.Sprintf("status %d", a.Status)
	}
	if a.Hint != "" {
		last += " (" + markdown.Escape(a.Hint) + ")"
	}
	return "keeps failing, last with " + last + ". Its events are kept, and Bothy goes on trying."
}
