package outgoing

import (
	"context"
	"math"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// SubscribeInstalled gives an app that is being installed the subscription that its manifest asks for.
func (s *Service) SubscribeInstalled(ctx context.Context, tx *eventlog.Tx, app apps.App) error {
	address := app.Manifest.EventsURL
	if address == "" {
		return nil
	}
	if err := s.checkURL("/manifest/delivery/events_url", address); err != nil {
		return err
	}
	_, err := s.create(ctx, tx, app, Settings{URL: &address, Types: app.Consent.Events})
	return err
}

// WakeResumed makes the heads of an app that is being resumed due.
func WakeResumed(ctx context.Context, tx *eventlog.Tx, app apps.App) error {
	return eachOfApp(ctx, tx, app, func(sub *db.WebhookSubscription) error { return tx.NudgeLane(ctx, false, sub.Lane) })
}

// DisableUninstalled disables the subscriptions of an app that is being uninstalled.
func (s *Service) DisableUninstalled(ctx context.Context, tx *eventlog.Tx, app apps.App) error {
	states := &stateTx{Tx: tx}
	defer func() { s.logEntered(ctx, states.entered) }()
	return eachOfApp(ctx, tx, app, func(sub *db.WebhookSubscription) error {
		if sub.State == db.SubscriptionStateDisabled {
			return nil
		}
		return states.enter(ctx, sub, db.SubscriptionStateDisabled, CauseUninstalled)
	})
}

func eachOfApp(ctx context.Context, tx *eventlog.Tx, app apps.App, do func(*db.WebhookSubscription) error) error {
	subs, err := tx.ListSubscriptionsOfApp(ctx, app.ID, ids.None, math.MaxInt32)
	for i := 0; i < len(subs) && err == nil; i++ {
		err = do(&subs[i])
	}
	return err
}
