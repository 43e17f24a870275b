package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

const (
	// enqueueRows bounds the deliveries that one statement queues, unless a single event has more.
	enqueueRows = 8000
	// storeEvery is how often the cursor is stored and checked while there is nothing to queue.
	storeEvery = time.Second
	// minSeekInterval is the least time between two checks for a first subscription, however fast posts come.
	minSeekInterval = 100 * time.Millisecond
)

// consumer turns events into deliveries. Every node that sends runs one, so that it can wake its own lane workers
// and needs no failover. The stored cursor lets only the first of them queue an event.
//
// Its commits do not wait for the disk. A crash of the database undoes cursor and deliveries together.
type consumer struct {
	*dispatcher
	// positioned is false until [consumer.seek] has set seq, storedSeq and recountAt, and whenever they may be wrong.
	positioned bool
	// seq is how far this consumer has read, and storedSeq is the cursor as it last saw it.
	seq, storedSeq int64
	// recountAt holds for each lane the seq before which it cannot reach the quota.
	recountAt map[int32]int64

	storedAt time.Time
	// version is that of the subscriptions in the last round.
	version eventlog.SubscriptionsVersion
}

func (c *consumer) run(ctx context.Context) {
	for ctx.Err() == nil {
		changed, more := c.Log.Changed(), false
		err := c.withTimeout(ctx, func(ctx context.Context) (err error) {
			more, err = c.round(ctx)
			return err
		})
		if err != nil {
			c.positioned = false
			c.logError(err)
		}
		if more && err == nil {
			continue
		}
		if !c.positioned {
			jobs.Sleep(ctx, minSeekInterval)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// round queues one page of the log, and reports whether the next should follow at once.
func (c *consumer) round(ctx context.Context) (more bool, err error) {
	if !c.positioned {
		if err := c.seek(ctx); err != nil || !c.positioned {
			return false, err
		}
	}
	page, _, err := c.Log.Follow(ctx, c.seq)
	if errors.Is(err, eventlog.ErrResync) {
		c.positioned = false
		return true, c.reportGaps(ctx)
	}
	if err != nil {
		return false, err
	}
	subs, err := c.subscriptions.atLeast(ctx, page.Subscriptions)
	if err != nil || len(subs.enabled) == 0 {
		c.positioned = false
		return false, err
	}
	if subs.version != c.version { // An owner may have made a lane due.
		c.version = subs.version
		signal(c.sweepSoon)
	}

	for events := range slices.Chunk(page.Events, max(1, enqueueRows/len(subs.enabled))) {
		if err := c.enqueue(ctx, subs, page.Versions, events); err != nil || !c.positioned {
			return true, err
		}
	}
	if time.Since(c.storedAt) >= storeEvery {
		err = c.store(ctx, db.EnqueueDeliveriesParams{UntilSeq: c.seq, CursorVersion: subs.cursorVersion}, nil)
	}
	return page.More || !c.positioned, err
}

// seek finds where to read on, unless there is no subscription to read for.
func (c *consumer) seek(ctx context.Context) error {
	subs, err := c.subscriptions.current(ctx)
	if err != nil || len(subs.enabled) == 0 {
		return err
	}
	cursor, err := c.db.GetWebhookCursor(ctx)
	c.positioned, c.storedSeq, c.seq, c.recountAt = err == nil, cursor.Seq, max(cursor.Seq, subs.startSeq), map[int32]int64{}
	return err
}

// enqueue queues each of events in every lane that is entitled to it.
func (c *consumer) enqueue(ctx context.Context, subs *subscriptionSet, versions eventlog.Versions, events []*eventlog.Event) error {
	batch := db.EnqueueDeliveriesParams{CursorVersion: subs.cursorVersion, UntilSeq: events[len(events)-1].Seq}
	if batch.UntilSeq <= c.seq { // Another node has got further.
		return nil
	}
	var toWake, toPause []int32
	for _, sub := range subs.enabled {
		entitled, err := c.entitlementOf(ctx, versions.Rights, sub)
		if err != nil {
			return err
		}
		before := len(batch.Lanes)
		for i, e := range events {
			if e.Seq > max(sub.StartSeq, c.seq) && entitled.refusal(e) == "" {
				batch.Lanes, batch.Picks = append(batch.Lanes, sub.Lane), append(batch.Picks, int32(i+1))
			}
		}
		added := int64(len(batch.Lanes) - before)
		if added == 0 || sub.State != db.SubscriptionStateActive {
			continue
		}
		full, err := c.crossesQuota(ctx, sub.Lane, added, batch.UntilSeq)
		if err != nil {
			return err
		}
		if full {
			toPause = append(toPause, sub.Lane)
		} else if sub.sends() {
			toWake = append(toWake, sub.Lane)
		}
	}
	if len(batch.Lanes) == 0 {
		c.seq = batch.UntilSeq
		return nil
	}
	if err := c.pause(ctx, toPause, batch.CursorVersion, batch.UntilSeq); err != nil {
		return err
	}
	batch.Seqs, batch.EventIds, batch.TextBytes = queueColumns(events)
	if len(toWake) > 0 {
		c.events.add(versions.Redaction, events)
	}
	return c.store(ctx, batch, toWake)
}

// crossesQuota reports whether added deliveries take a lane from below the quota to it. An event adds at most
// one delivery, so the next count can wait for as many events as there is room.
func (c *consumer) crossesQuota(ctx context.Context, lane int32, added, untilSeq int64) (bool, error) {
	if untilSeq < c.recountAt[lane] {
		return false, nil
	}
	pending, err := c.db.CountQueued(ctx, lane, c.seq, c.MaxPending)
	room := c.MaxPending - pending - added
	if room <= 0 { // It has to drain before it can cross again, and counting that many rows is slow.
		c.recountAt[lane] = untilSeq + c.MaxPending/100
		return pending < c.MaxPending, err
	}
	c.recountAt[lane] = untilSeq + room
	return false, err
}

// pause reports the lanes that the events up to untilSeq take to the quota. That needs the log's lock, and queueing
// the events must not hold it. Pausing comes first: if the node stops in between, the next consumer queues the events.
// In the other order it would find the lanes past the quota already, as after a resume, and never pause them.
func (c *consumer) pause(ctx context.Context, lanes []int32, cursorVersion, untilSeq int64) error {
	if len(lanes) == 0 {
		return nil
	}
	return c.report(ctx, lanes, func(ctx context.Context, q *db.Queries, lanes []int32) (problems []Problem, err error) {
		// Another consumer may have paused them and moved on, and an owner may have resumed them since.
		cursor, err := q.GetWebhookCursor(ctx)
		if err != nil || cursor.Seq >= untilSeq || cursor.Version != cursorVersion {
			return nil, err
		}
		for _, lane := range lanes {
			problems = append(problems, Problem{Lane: lane, Cause: CauseMaxPending})
		}
		return problems, nil
	})
}

// store queues a batch and moves the cursor in one round trip, and then wakes lanes.
func (c *consumer) store(ctx context.Context, batch db.EnqueueDeliveriesParams, toWake []int32) error {
	batch.StoredSeq, batch.Now = c.storedSeq, c.Log.Time()
	var foundSeq int64
	err := postgres.Pipeline(ctx, c.db.Pool, func(q *db.Queries) (err error) {
		if err = errors.Join(q.CommitAsynchronously(ctx), q.LockWebhookCursor(ctx)); err == nil {
			foundSeq, err = q.EnqueueDeliveries(ctx, batch)
		}
		return err
	})
	if postgres.IsNoRows(err) {
		c.positioned = false
		return nil
	}
	if err != nil {
		return err
	}
	c.storedSeq, c.storedAt = max(foundSeq, batch.UntilSeq), time.Now()
	c.seq = c.storedSeq
	c.wake(toWake...)
	if foundSeq > batch.UntilSeq { // Another node has queued later events, perhaps in lanes that this one has leased.
		signal(c.sweepSoon)
	}
	return nil
}
