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
	if since.After(s.Log.Now().Add(clockSlack)) {
		return Subscription{}, fault.At("/since", fault.Invalid, "This time lies in the future. Check its time zone.")
	}
	after, err := s.seqBefore(ctx, since.Add(-clockSlack))
	if err != nil {
		return Subscription{}, err
	}
	sub, err := eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (db.WebhookSubscription, error) {
		sub, _, err := loadWithApp(ctx, tx, id)
		if err != nil {
			return sub, err
		}
		if sub.State != db.SubscriptionStateDisabled {
			if err := handOver(ctx, tx, &sub); err != nil {
				return sub, err
			}
		}
		head, err := tx.GetLogHead(ctx, 0)
		if err != nil {
			return sub, err
		}
		if err := addBackfill(ctx, tx, &sub, after, head.Seq, &since); err != nil {
			return sub, err
		}
		if err := save(ctx, tx, &sub); err != nil {
			return sub, err
		}
		return sub, auditChange(ctx, tx, "webhook_out.replay", &sub, audit.With("since", since))
	})
	if err != nil {
		return Subscription{}, err
	}
	return s.withProgress(ctx, sub)
}

// seqBefore returns the cursor before the first event from a time on. It bisects the log, which spares
// every post an index on the time.
func (s *Service) seqBefore(ctx context.Context, t time.Time) (int64, error) {
	low, high, err := s.Log.Bounds(ctx)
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
