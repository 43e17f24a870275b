package outgoing

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// clockSlack is how far the times in the log may be out of the order of seq, as they come from many nodes.
const clockSlack = time.Minute

// Replay delivers every retained event since a time again, in order and ahead of later events.
func (s *Service) Replay(ctx context.Context, actor authz.Actor, id ids.ID, since time.Time) (Subscription, error) {
	if since.After(s.log.Now().Add(clockSlack)) {
		return Subscription{}, fault.At("/since", fault.Invalid, "This time lies in the future. Check its time zone.")
	}
	after, err := s.seqBefore(ctx, since.Add(-clockSlack))
	if err != nil {
		return Subscription{}, err
	}
	var sub db.WebhookSubscription
	err = retryBusy(ctx, func() error {
		return s.writeLane(ctx, actor, func(tx *stateTx) (err error) {
			if sub, _, err = loadWithApp(ctx, tx.Tx, id); err != nil {
				return err
			}
			return addReplay(ctx, tx.Tx, &sub, after, since)
		})
	})
	if err != nil {
		return Subscription{}, err
	}
	return s.withProgress(ctx, sub)
}

func addReplay(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription, after int64, since time.Time) error {
	move, err := beginStartMove(ctx, tx)
	if err != nil {
		return err
	}
	if sub.State != db.SubscriptionStateDisabled { // Or a consumer that lags would queue some of the events again.
		if err := move.apply(ctx, tx, sub); err != nil {
			return err
		}
	}
	if err := addBackfill(ctx, tx, sub, after, move.headSeq, &since); err != nil {
		return err
	}
	if err := save(ctx, tx, sub); err != nil {
		return err
	}
	return auditChange(ctx, tx, "webhook_out.replay", sub, audit.With("since", since))
}

// seqBefore returns the cursor before the first event from a time on. It bisects the log, which spares
// every post an index on the time.
func (s *Service) seqBefore(ctx context.Context, t time.Time) (int64, error) {
	low, high, err := s.log.Bounds(ctx)
	for err == nil && low < high {
		middle := low + (high-low)/2
		var e db.FindEventFromRow
		if e, err = s.db.FindEventFrom(ctx, middle+1); err == nil && e.OccurredAt.Before(t) {
			low = e.Seq
		} else {
			high = middle
		}
	}
	if postgres.IsNoRows(err) {
		err = nil
	}
	return low, err
}
