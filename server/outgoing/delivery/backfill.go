package delivery

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
)

// backfill queues one page of the lane's backfill that is furthest behind. A backfill is a range of the log that
// the consumer has passed: a replay if it has a start time, and otherwise a catch-up on events that were never sent.
func (w *laneWorker) backfill() error {
	var fill db.WebhookBackfill
	err := w.withDBSlot(func(ctx context.Context) (err error) {
		if fill, err = w.db.GetFirstBackfill(ctx, w.lane); err != nil {
			return err
		}
		return w.queuePage(ctx, fill)
	})
	if errors.Is(err, eventlog.ErrResync) {
		return w.reportGap(fill.AfterSeq + 1)
	}
	return err
}

// queuePage fails with [eventlog.ErrResync] if the next events of a catch-up have expired.
func (w *laneWorker) queuePage(ctx context.Context, fill db.WebhookBackfill) error {
	replay := fill.Since != nil
	page, err := w.Log.Read(ctx, fill.AfterSeq)
	if replay && errors.Is(err, eventlog.ErrResync) { // A replay promises only what is retained, so it skips ahead.
		page.Seq, _, err = w.Log.Bounds(ctx)
		page.More = page.Seq > fill.AfterSeq
	}
	if err != nil {
		return err
	}
	if !page.More {
		page.Seq = fill.UntilSeq
	}
	subs, err := w.subscriptions.atLeast(ctx, page.Subscriptions)
	if err != nil || subs.byLane[w.lane] == nil {
		return err
	}
	entitled, err := w.entitlementOf(ctx, page.Rights, subs.byLane[w.lane])
	if err != nil {
		return err
	}
	var wanted []*eventlog.Event
	for _, e := range page.Events {
		if e.Seq <= fill.UntilSeq && (!replay || !e.OccurredAt.Before(*fill.Since)) && entitled.refusal(e) == "" {
			wanted = append(wanted, e)
		}
	}
	w.events.add(page.Redaction, wanted)

	return w.db.Transact(ctx, func(conn pgx.Tx) error {
		q := db.New(conn)
		if _, err := w.lockLane(ctx, q); err != nil {
			return err
		}
		if err := Requeue(ctx, q, w.lane, w.Log.Time(), replay, wanted); err != nil {
			return err
		}
		return q.AdvanceBackfills(ctx, page.Seq, w.lane, fill.ID)
	})
}
