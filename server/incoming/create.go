package incoming

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/grants"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/chat"
	"example.com/bothy/server/store/eventlog"
)

// The field codes of a webhook's app.
const (
	AppNotInstalled fault.FieldCode = "app_not_installed"
	AppCannotWrite  fault.FieldCode = "app_cannot_write"
)

var (
	createWithApp = authz.Rule{Action: "webhook_in.create", Need: authz.NeedOwner}
	write         = authz.Rule{Need: authz.NeedWrite, Scopes: []authz.Scope{authz.MessagesWrite}}
)

// NewWebhook describes a webhook to create.
type NewWebhook struct {
	Channel authz.Target
	Name    string
	// App is who the webhook writes as. Without one, a new app is installed for it.
	App ids.ID
	// Thread takes every post, if it is set.
	Thread      ids.ID
	Template    string
	GroupAlerts bool
	ExpectEvery time.Duration
}

// Issued is a webhook with its URL, which holds the token and cannot be shown again.
type Issued struct {
	Webhook db.IncomingWebhook
	URL     secret.Text
}

// Create creates a webhook in a channel that the actor manages.
func (s *Service) Create(ctx context.Context, actor authz.Actor, n NewWebhook) (Issued, error) {
	if err := s.checkApp(ctx, actor, n); err != nil {
		return Issued{}, err
	}
	inChannel, err := s.Chat.Contains(ctx, actor.Rights, n.Channel.ChannelID, n.Thread)
	if err != nil {
		return Issued{}, err
	}
	if !inChannel && !n.Thread.IsZero() {
		return Issued{}, fault.At("/thread_id", chat.NotInChannel, "Name a thread of this channel, or none.")
	}
	if _, err := s.compile(n.Template); err != nil {
		return Issued{}, err
	}
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (Issued, error) { return s.Add(ctx, tx, n) })
}

// checkApp refuses a webhook that could not post.
func (s *Service) checkApp(ctx context.Context, actor authz.Actor, n NewWebhook) error {
	if n.App.IsZero() {
		if n.Channel.ReadOnly {
			return fault.Forbid(authz.ChannelReadOnly, "No app can write in a read-only channel.")
		}
		return s.Log.Authz.Check(ctx, actor, createWithApp, n.Channel)
	}
	app, err := s.Apps.Get(ctx, n.App)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return err
	}
	if app.State != db.AppStateActive {
		return fault.At("/app_id", AppNotInstalled, "Name an app that is installed and not suspended.")
	}
	writer := app.Actor(actor.Rights)
	permissions, err := s.Log.Authz.Permissions(ctx, writer)
	if err == nil && permissions.Decide(writer, write, n.Channel) != nil {
		return fault.At("/app_id", AppCannotWrite,
			"The app needs the scope messages:write and a grant of the level write on this channel, which must not be read-only.")
	}
	return err
}

// Add creates a webhook that has been checked, as part of a larger change.
func (s *Service) Add(ctx context.Context, tx *eventlog.Tx, n NewWebhook) (Issued, error) {
	if n.App.IsZero() {
		app, err := s.Apps.InstallWriter(ctx, tx, n.Name)
		if err != nil {
			return Issued{}, err
		}
		if _, err := grants.Add(ctx, tx, app.ID, n.Channel, authz.Access{Level: authz.Write}); err != nil {
			return Issued{}, err
		}
		n.App = app.ID
	}
	text, hash := token.New(s.Pepper, db.TokenKindWhi)
	w, err := tx.InsertIncomingWebhook(ctx, db.InsertIncomingWebhookParams{
		ID: ids.New(), AppID: n.App, ChannelID: n.Channel.ChannelID, ThreadID: n.Thread, Name: n.Name, TokenHash: hash[:],
		Template: n.Template, GroupAlerts: n.GroupAlerts, ExpectEvery: n.ExpectEvery, DueAt: new(tx.Now.Add(n.ExpectEvery)),
		CreatedBy: tx.Actor.ID, CreatedAt: tx.Now,
	})
	if err != nil {
		return Issued{}, err
	}
	return s.issued(w, text), record(ctx, tx, "webhook_in.create", w, audit.With("thread_id", w.ThreadID))
}

func (s *Service) issued(w db.IncomingWebhook, token secret.Text) Issued {
	return Issued{w, secret.Text(s.PublicURL+"/api/v1/hooks/"+w.ID.String()+"/") + token}
}

func record(ctx context.Context, tx *eventlog.Tx, action audit.Action, w db.IncomingWebhook, detail audit.Detail) error {
	return tx.Audit(ctx, action, w.ChannelID, audit.With("webhook_id", w.ID), audit.With("app_id", w.AppID), detail)
}
