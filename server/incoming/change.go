package incoming

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Revoked is the reason of a 409 for a change to a webhook that has been revoked.
const Revoked fault.Reason = "webhook_revoked"

// Change holds the settings to change. What is nil stays.
type Change struct {
	Name, Template *string
	GroupAlerts    *bool
	ExpectEvery    *time.Duration
}

// Update changes the settings of a webhook. A new expect_every starts its wait afresh.
func (s *Service) Update(ctx context.Context, actor authz.Actor, id ids.ID, c Change) (db.IncomingWebhook, error) {
	if c.Template != nil {
		if _, err := s.compile(*c.Template); err != nil {
			return db.IncomingWebhook{}, err
		}
	}
	return s.change(ctx, actor, "webhook_in.update", id, func(now time.Time, w *db.IncomingWebhook) {
		w.Name = *cmp.Or(c.Name, &w.Name)
		w.Template = *cmp.Or(c.Template, &w.Template)
		w.GroupAlerts = *cmp.Or(c.GroupAlerts, &w.GroupAlerts)
		if c.ExpectEvery != nil && *c.ExpectEvery != w.ExpectEvery {
			w.ExpectEvery, w.DueAt, w.Silent = *c.ExpectEvery, new(now.Add(*c.ExpectEvery)), false
		}
	})
}

// Rotate gives a webhook a new token. The one before works for the overlap, and any older one ends.
func (s *Service) Rotate(ctx context.Context, actor authz.Actor, id ids.ID, overlap time.Duration) (Issued, error) {
	text, hash := token.New(s.Pepper, db.TokenKindWhi)
	w, err := s.change(ctx, actor, "webhook_in.rotate", id, func(now time.Time, w *db.IncomingWebhook) {
		w.TokenHash, w.PreviousTokenHash, w.PreviousExpiresAt = hash[:], w.TokenHash, new(now.Add(overlap))
		if overlap == 0 { // It must end at once, also on a node whose clock is behind.
			w.PreviousTokenHash, w.PreviousExpiresAt = nil, nil
		}
	})
	return s.issued(w, text), err
}

func (s *Service) change(ctx context.Context, actor authz.Actor, action audit.Action, id ids.ID, change func(time.Time, *db.IncomingWebhook)) (db.IncomingWebhook, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.IncomingWebhook, error) {
		old, err := tx.GetIncomingWebhook(ctx, id)
		if err != nil {
			return old, err
		}
		if old.RevokedAt != nil {
			return old, fault.Conflicting(Revoked, "The webhook has been revoked. Create a new one.")
		}
		w := old
		change(tx.Now, &w)
		err = tx.UpdateIncomingWebhook(ctx, db.UpdateIncomingWebhookParams{
			ID: id, Name: w.Name, Template: w.Template, GroupAlerts: w.GroupAlerts, ExpectEvery: w.ExpectEvery, DueAt: w.DueAt,
			Silent: w.Silent, TokenHash: w.TokenHash, PreviousTokenHash: w.PreviousTokenHash, PreviousExpiresAt: w.PreviousExpiresAt,
		})
		if err != nil {
			return old, err
		}
		return w, record(ctx, tx, action, w, audit.Changed(!reflect.DeepEqual(w, old)))
	})
}

// Revoke ends a webhook. No post is written after its commit.
func (s *Service) Revoke(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		w, err := tx.GetIncomingWebhook(ctx, id)
		if err != nil {
			return err
		}
		revoked, err := tx.RevokeIncomingWebhook(ctx, tx.Now, id)
		if err != nil {
			return err
		}
		return record(ctx, tx, "webhook_in.revoke", w, audit.Changed(revoked > 0))
	})
}

// RevokeOfApp is the [eventlog.Dependents] that revokes the webhooks of an app which is being uninstalled.
func RevokeOfApp(ctx context.Context, tx *eventlog.Tx, app ids.ID, limit int32) (int64, error) {
	return tx.RevokeIncomingWebhooksOfApp(ctx, tx.Now, app, limit)
}

// RevokeOfChannel is the [eventlog.Dependents] that revokes the webhooks of a channel which is being archived.
func RevokeOfChannel(ctx context.Context, tx *eventlog.Tx, channel ids.ID, limit int32) (int64, error) {
	return tx.RevokeIncomingWebhooksOfChannel(ctx, tx.Now, channel, limit)
}
