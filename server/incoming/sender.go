package incoming

import (
	"context"
	"crypto/hmac"
	"errors"
	"sync/atomic"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/store/postgres"
)

// ErrWrongToken says that a token is not that of the webhook, or that there is no such webhook.
var ErrWrongToken = errors.New("wrong webhook token")

// hook is what is cached for a credential that was right.
type hook struct {
	db.IncomingWebhook
	app     apps.App
	program *format.Program
	// badTemplate refuses every body if the template was saved under other limits and no longer compiles.
	badTemplate error
	// expiresAt is set for the token from before a rotation.
	expiresAt *time.Time

	// When this node last noted a post, a throttled request and one with an outdated token, in Unix nanoseconds.
	touchedAt, throttledAt, outdatedAt atomic.Int64
}

func (h *hook) hasExpired(now time.Time) bool { return h.expiresAt != nil && !now.Before(*h.expiresAt) }

// Credential is a webhook's id with the hash of a token that is said to be its own.
type Credential struct {
	Webhook ids.ID
	// hash is zero for a token that is not well-formed.
	hash token.Hash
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
func (s *Service) Authenticate(ctx context.Context, rights authz.Version, c Credential) (*Sender, error) {
	if c.hash == (token.Hash{}) {
		return nil, ErrWrongToken
	}
	h, err := s.verified.Get(ctx, rights, c)
	if err != nil {
		return nil, err
	}
	sender := &Sender{Actor: h.app.Actor(rights).Within(authz.MessagesWrite), hook: h}
	switch {
	case h.hasExpired(s.Log.Now()):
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

// Credential hashes a token. It does not check it.
func (s *Service) Credential(webhook ids.ID, text secret.Text) Credential {
	if kind, hash, ok := token.Check(s.Pepper, text); ok && kind == db.TokenKindWhi {
		return Credential{webhook, hash}
	}
	return Credential{Webhook: webhook}
}

// IsKnown reports whether c is right as far as this node can tell without touching the database.
func (s *Service) IsKnown(rights authz.Version, c Credential) bool {
	h, cached := s.verified.GetIfPresent(rights, c)
	return cached && !h.hasExpired(s.Log.Now())
}

func (s *Service) verify(ctx context.Context, c Credential) (*hook, error) {
	w, err := s.Log.DB.GetIncomingWebhook(ctx, c.Webhook)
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
	if h.program, err = s.compile(w.Template); err != nil {
		h.badTemplate = fault.At("", format.TemplateFailed, "The webhook's template must be saved again. "+fault.From(err).Detail)
	}
	h.app, err = apps.Load(ctx, s.Log.DB.Queries, w.AppID)
	return h, err
}

// HasTemplate reports whether the sender's webhook has one.
func (s *Sender) HasTemplate() bool { return s.hook.Template != "" }

// ParsesLike reports whether a body gives the same message for s as for other, which may be nil.
func (s *Sender) ParsesLike(other *Sender) bool {
	return other != nil && s.hook.Template == other.hook.Template
}

// Parse reads what a sender has sent.
func (s *Service) Parse(sender *Sender, r format.Request) (format.Message, error) {
	if err := sender.hook.badTemplate; err != nil {
		return format.Message{Format: format.Template}, err
	}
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
