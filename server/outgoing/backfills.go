package outgoing

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// addBackfill has the worker of sub's lane queue the events after one seq up to another. With since, they are a
// replay of the events from that time on.
func addBackfill(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription, after, until int64, since *time.Time) error {
	if after >= until {
		return nil
	}
	if err := tx.RaiseQueueVersion(ctx, false, sub.Lane); err != nil {
		return err
	}
	return tx.InsertBackfill(ctx, db.InsertBackfillParams{Lane: sub.Lane, ID: ids.New(), AfterSeq: after, UntilSeq: until, Since: since})
}

// startMove moves the start of subscriptions to the head of the log. What the consumer had yet to queue for them
// becomes a backfill, so that the result does not depend on how far the consumer lags.
type startMove struct{ consumedSeq, headSeq int64 }

// beginStartMove raises the cursor's version, so that no consumer queues anything more for the old starts.
func beginStartMove(ctx context.Context, tx *eventlog.Tx) (startMove, error) {
	consumed, err := tx.RaiseCursorVersion(ctx)
	if err != nil {
		return startMove{}, err
	}
	head, err := tx.GetLogHead(ctx, 0)
	return startMove{consumed, head.Seq}, err
}

// apply moves the start of sub. The caller saves sub.
func (m startMove) apply(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription) error {
	after := max(m.consumedSeq, sub.StartSeq)
	sub.StartSeq = m.headSeq
	return addBackfill(ctx, tx, sub, after, m.headSeq, nil)
}
