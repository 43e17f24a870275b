package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// giveUpBatch is how many deliveries end in one statement, of which the first holds the log's lock.
const giveUpBatch = 2000

// lost names in an audit entry the events that follow after, up to until.
func lost(after, until int64) []audit.Detail {
	return []audit.Detail{audit.With("lost_from_seq", after+1), audit.With("lost_to_seq", until)}
}

// closeGap disables a subscription if events that it was owed have left the log, and ends all that waited
// for them, so that it can be enabled again. first is the lowest seq that it is known to have lost.
func (s *Service) closeGap(ctx context.Context, lane int32, first int64) error {
	var expired db.GiveUpDeliveriesParams
	var ended int64
	err := s.changeStates(ctx, authz.System, func(tx *stateTx) error {
		sub, err := tx.GetSubscriptionOfLane(ctx, lane)
		if err != nil {
			return err
		}
		head, err := tx.GetLogHead(ctx, 0)
		if err != nil {
			return err
		}
		last, err := lastLost(ctx, tx, first, head.ExpiredSeq)
		if err != nil {
			return err
		}
		expired = db.GiveUpDeliveriesParams{Lane: lane, UntilSeq: last, Error: string(EventExpired), Now: tx.Now, MaxRows: giveUpBatch}
		if err := s.halt(ctx, tx, &sub, CauseGap, lost(first-1, last)...); err != nil {
			return err
		}
		if err := tx.NudgeLane(ctx, false, lane); err != nil {
			return err
		}
		if err := tx.AdvanceBackfills(ctx, last, lane, ids.None); err != nil {
			return err
		}
		ended, err = tx.GiveUpDeliveries(ctx, expired)
		return err
	})
	for err == nil && ended == giveUpBatch {
		ended, err = s.db.GiveUpDeliveries(ctx, expired)
	}
	if postgres.IsNoRows(err) { // It has been deleted.
		return nil
	}
	return err
}

// lastLost returns the seq before the oldest event from first on that is still in the log.
func lastLost(ctx context.Context, tx *stateTx, first, expired int64) (int64, error) {
	if first <= expired {
		return expired, nil
	}
	next, err := tx.FindEventFrom(ctx, first)
	if postgres.IsNoRows(err) {
		return first, nil
	}
	return max(first, next.Seq-1), err
}

// closeGaps disables the subscriptions whose events left the log before any consumer had read them.
func (c *consumer) closeGaps(ctx context.Context) error {
	oldest, _, err := c.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	cursor, err := c.db.GetWebhookCursor(ctx)
	if err != nil {
		return err
	}
	rows, err := c.db.ListSubscriptions(ctx)
	if err != nil {
		return err
	}
	result := error(eventlog.ErrResync) // Unless somebody has lost events, this node alone was out of place.
	for _, row := range rows {
		sub := row.WebhookSubscription
		if after := max(cursor.Seq, sub.StartSeq); sub.State != db.SubscriptionStateDisabled && after < oldest {
			if result = c.closeGap(ctx, sub.Lane, after+1); result != nil {
				break
			}
		}
	}
	return result
}
