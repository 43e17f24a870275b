package incoming

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/store/postgres"
)

// ErrWrongToken says that a token is not that of the webhook, or that there is no such webhook.
var ErrWrongToken = errors.New("wrong webhook token")

type credential struct {
	webhook ids.ID
	hash    token.Hash
}

// hook is what is cached for a credential that was right.
type hook struct {
	db.IncomingWebhook
	app     apps.App
	program *format.Program
	// expiresAt is set for the token from before a rotation.
	expiresAt *time.Time

	// When this node last noted a post, a throttled request and one with an outdated token, in Unix nanoseconds.
	touchedAt, throttledAt, outdatedAt atomic.Int64
}

// Sender is a request that carries the token of a webhook.
type Sender struct {
	// Actor is the webhook's app. Whatever else the app may do, a stolen URL can only post.
	Actor authz.Actor
	hook  *hook
}

// Webhook returns the id of the sender's webhook.
func (s *Sender) Webhook() ids.ID { return s.hook.ID }

// Channel returns the id of the only channel that the sender can reach.
func (s *Sender) Channel() ids.ID { return s.hook.ChannelID }

// Authenticate checks the token of a webhook. If that is right but may not be used any more, it returns
// the sender along with the error.
func (s *Service) Authenticate(ctx context.Context, rights authz.Version, webhook ids.ID, text secret.Text) (*Sender, error) {
	c, ok := s.credential(webhook, text)
	if !ok {
		return nil, ErrWrongToken
	}
	h, err := s.verified.Get(ctx, rights, c)
	if err != nil {
		return nil, err
	}
	sender := &Sender{Actor: h.app.Actor(rights).Within(authz.MessagesWrite), hook: h}
	switch {
	case h.expiresAt != nil && !s.Log.Now().Before(*h.expiresAt):
		// A token is rotated because it has leaked, so whoever holds it must not use up the new one's allowance.
		s.noteOutdated(ctx, sender)
		return nil, ErrWrongToken
	case h.RevokedAt != nil:
		err = Hidden("The webhook has been revoked.")
	case h.app.State != db.AppStateActive:
		err = Hidden("The webhook's app is suspended.")
	}
	return sender, err
}

func (s *Service) credential(webhook ids.ID, text secret.Text) (credential, bool) {
	kind, hash, ok := token.Check(s.Pepper, text)
	return credential{webhook, hash}, ok && kind == db.TokenKindWhi
}

func (s *Service) verify(ctx context.Context, c credential) (*hook, error) {
	w, err := s.Log.DB.GetIncomingWebhook(ctx, c.webhook)
	if err != nil && !postgres.IsNoRows(err) {
		return nil, err
	}
	h := &hook{IncomingWebhook: w}
	if !hmac.Equal(w.TokenHash, c.hash[:]) {
		if !hmac.Equal(w.PreviousTokenHash, c.hash[:]) {
			return nil, ErrWrongToken
		}
		h.expiresAt = w.PreviousExpiresAt
	}
	if w.LastUsedAt != nil {
		h.touchedAt.Store(w.LastUsedAt.UnixNano())
	}
	if h.program, err = compile(w.Template); err != nil {
		return nil, fmt.Errorf("the saved template: %w", err)
	}
	h.app, err = apps.Load(ctx, s.Log.DB.Queries, w.AppID)
	return h, err
}

// Parse reads what a sender has sent.
func (s *Service) Parse(sender *Sender, r format.Request) (format.Message, error) {
	return s.Parser.Parse(r, sender.hook.program)
}

// ParseNative checks a post that came as fields.
func (s *Service) ParseNative(post format.NativePost) (format.Message, error) {
	return s.Parser.Native(post)
}

// due reports whether every has passed since the time in last, and then restarts it. Of callers that
// race, one is told so.
func due(last *atomic.Int64, now time.Time, every time.Duration) bool {
	then := last.Load()
	return now.UnixNano()-then >= int64(every) && last.CompareAndSwap(then, now.UnixNano())
}
