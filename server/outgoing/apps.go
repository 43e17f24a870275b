package outgoing

import (
	"context"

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

// WakeResumed is the [eventlog.Dependents] that makes the heads of an app which is being resumed due.
func WakeResumed(ctx context.Context, tx *eventlog.Tx, app ids.ID, limit int32) (int64, error) {
	return tx.MakeLanesOfSuspendedAppDue(ctx, app, limit)
}

// DisableUninstalled is the [eventlog.Dependents] that disables the subscriptions of an app which is being uninstalled.
func (s *Service) DisableUninstalled(ctx context.Context, tx *eventlog.Tx, app ids.ID, limit int32) (int64, error) {
	subs, err := tx.ListEnabledSubscriptionsOfApp(ctx, app, limit)
	states := &stateTx{Tx: tx}
	for i := 0; i < len(subs) && err == nil; i++ {
		err = states.enter(ctx, &subs[i], db.SubscriptionStateDisabled, CauseUninstalled)
	}
	s.logEntered(ctx, states.entered)
	return int64(len(subs)), err
}
