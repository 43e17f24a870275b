package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
)

// PauseAfterRestore pauses every active subscription of a database that has just been restored, so that a
// copy sends nothing until an owner says so, and clears all leases. It returns how many it paused.
func PauseAfterRestore(ctx context.Context, tx *eventlog.Tx) (paused int, err error) {
	if err := tx.ClearLeases(ctx); err != nil {
		return 0, err
	}
	return pauseWhere(ctx, tx, CauseRestored, func(*db.WebhookSubscription) bool { return true })
}

// ResetMasterKey replaces what depended on a master key that is lost: it generates a signing key under master,
// and removes all fixed headers. Subscriptions that had such headers or an HMAC secret are paused, until an
// owner has set the headers again and rotated the secret. It returns how many it paused.
func ResetMasterKey(ctx context.Context, tx *eventlog.Tx, master secret.Key) (paused int, err error) {
	if _, err := replaceKeys(ctx, tx, master); err != nil {
		return 0, err
	}
	return pauseWhere(ctx, tx, CauseSecretsReset, func(sub *db.WebhookSubscription) bool {
		affected := sub.HMACEnabled || sub.Headers != nil
		sub.HeaderNames, sub.Headers, sub.HMACPreviousUntil = nil, nil, nil
		return affected
	})
}

// pauseWhere lets amend change each subscription, and pauses the active ones for which it reports true. It needs
// no batches, because no node is running during a restore or a reset.
func pauseWhere(ctx context.Context, tx *eventlog.Tx, cause delivery.Cause, amend func(*db.WebhookSubscription) bool) (paused int, err error) {
	rows, err := tx.ListSubscriptions(ctx)
	for i := 0; i < len(rows) && err == nil; i++ {
		if sub := &rows[i].WebhookSubscription; amend(sub) && sub.State == db.SubscriptionStateActive {
			err = (&stateTx{Tx: tx}).enter(ctx, sub, db.SubscriptionStatePaused, cause)
			paused++
		} else {
			err = save(ctx, tx, sub)
		}
	}
	return paused, err
}
