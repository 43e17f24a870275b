package outgoing

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// handOver moves the start of sub to the head of the log, and leaves to a backfill what the consumer had
// yet to queue for it. So nothing depends on how far the consumer lags. The caller saves sub.
func handOver(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription) error {
	consumed, err := tx.HandOverWebhookCursor(ctx)
	if err != nil {
		return err
	}
	head, err := tx.GetLogHead(ctx, 0)
	if err != nil {
		return err
	}
	after := max(consumed, sub.StartSeq)
	sub.StartSeq = head.Seq
	return addBackfill(ctx, tx, sub, after, head.Seq, nil)
}

func addBackfill(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription, after, until int64, since *time.Time) error {
	if after >= until {
		return nil
	}
	if err := tx.NudgeLane(ctx, false, sub.Lane); err != nil {
		return err
	}
	return tx.InsertBackfill(ctx, db.InsertBackfillParams{Lane: sub.Lane, ID: ids.New(), AfterSeq: after, UntilSeq: until, Since: since})
}

// backfill queues one page of the backfill that is furthest behind.
func (c *courier) backfill(ctx context.Context) error {
	fill, err := c.db.GetFirstBackfill(ctx, c.lane)
	if err != nil {
		return err
	}
	page, err := c.Log.Read(ctx, fill.AfterSeq)
	if errors.Is(err, eventlog.ErrResync) {
		if fill.Since == nil {
			return c.closeGap(ctx, c.lane, fill.AfterSeq+1)
		}
		page.Seq, _, err = c.Log.Bounds(ctx) // A replay is of what is retained.
		page.More = page.Seq > fill.AfterSeq
	}
	if err != nil {
		return err
	}
	if !page.More {
		page.Seq = fill.UntilSeq
	}
	r, err := c.roster(ctx, page.Subscriptions)
	if err != nil || r.byLane[c.lane] == nil {
		return err
	}
	entitled, err := c.entitlement(ctx, page.Rights, r.byLane[c.lane])
	if err != nil {
		return err
	}
	var wanted []*eventlog.Event
	for _, e := range page.Events {
		if e.Seq <= fill.UntilSeq && (fill.Since == nil || !e.OccurredAt.Before(*fill.Since)) && entitled.refusal(e) == "" {
			wanted = append(wanted, e)
		}
	}
	c.events.add(page.Redaction, wanted)

	return c.db.Transact(ctx, func(conn pgx.Tx) error {
		q := db.New(conn)
		if _, err := c.lock(ctx, q); err != nil {
			return err
		}
		if err := requeue(ctx, q, c.lane, c.Log.Time(), fill.Since != nil, wanted); err != nil {
			return err
		}
		return q.AdvanceBackfills(ctx, page.Seq, c.lane, fill.ID)
	})
}

func requeue(ctx context.Context, q *db.Queries, lane int32, now time.Time, replay bool, events []*eventlog.Event) error {
	p := db.RequeueParams{Lane: lane, Now: now, Replay: replay}
	p.Seqs, p.EventIds, p.TextBytes = columns(events)
	return q.Requeue(ctx, p)
}

// columns returns what the queue keeps of events.
func columns(events []*eventlog.Event) (seqs []int64, eventIDs []ids.ID, sizes []int32) {
	for _, e := range events {
		seqs, eventIDs, sizes = append(seqs, e.Seq), append(eventIDs, e.ID), append(sizes, int32(eventlog.TextBytes(e)))
	}
	return seqs, eventIDs, sizes
}
