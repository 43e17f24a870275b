package outgoing

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

const (
	// roundRows bounds the deliveries that one statement queues.
	roundRows = 8000
	// storeEvery is how often the cursor is stored and checked while there is nothing to queue.
	storeEvery = time.Second
	// idleGap is the least time between two looks for a first subscription, however fast posts come.
	idleGap = 100 * time.Millisecond
)

// consumer turns events into deliveries. Every worker runs one, so that it can wake its own couriers and
// needs no takeover; the stored cursor lets only the first of them queue an event.
//
// Its commits do not wait for the disk. A crash of the database takes cursor and deliveries back together.
type consumer struct {
	*worker
	// seq is how far it has read, and stored is the cursor as last seen. Both count only while it is placed.
	seq, stored int64
	placed      bool
	storedAt    time.Time
	version     eventlog.SubscriptionsVersion
	// recountAt holds for each lane the seq before which it cannot reach the quota.
	recountAt map[int32]int64
}

func (c *consumer) run(ctx context.Context) {
	for ctx.Err() == nil {
		changed, more := c.Log.Changed(), false
		err := c.step(ctx, func(ctx context.Context) (err error) {
			more, err = c.round(ctx)
			return err
		})
		if err != nil {
			c.placed = false
			c.trouble(err)
		}
		if more && err == nil {
			continue
		}
		if !c.placed {
			jobs.Sleep(ctx, idleGap)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// round queues one page of the log, and reports whether the next should follow at once.
func (c *consumer) round(ctx context.Context) (more bool, err error) {
	if !c.placed {
		if err := c.place(ctx); err != nil || !c.placed {
			return false, err
		}
	}
	page, _, err := c.Log.Follow(ctx, c.seq)
	if errors.Is(err, eventlog.ErrResync) {
		c.placed = false
		return true, c.closeGaps(ctx)
	}
	if err != nil {
		return false, err
	}
	r, err := c.roster(ctx, page.Subscriptions)
	if err != nil || len(r.live) == 0 {
		c.placed = false
		return false, err
	}
	if r.version != c.version { // An owner may have made something due.
		c.version = r.version
		signal(c.sweepSoon)
	}

	for events := range slices.Chunk(page.Events, max(1, roundRows/len(r.live))) {
		if err := c.enqueue(ctx, r, page.Versions, events); err != nil || !c.placed {
			return true, err
		}
	}
	if time.Since(c.storedAt) >= storeEvery {
		err = c.store(ctx, batch{EnqueueDeliveriesParams: db.EnqueueDeliveriesParams{UntilSeq: c.seq, CursorVersion: r.handovers}})
	}
	return page.More || !c.placed, err
}

// place finds where to read on, unless there is no subscription to read for.
func (c *consumer) place(ctx context.Context) error {
	r, err := c.currentRoster(ctx)
	if err != nil || len(r.live) == 0 {
		return err
	}
	cursor, err := c.db.GetWebhookCursor(ctx)
	c.placed, c.stored, c.seq, c.recountAt = err == nil, cursor.Seq, max(cursor.Seq, r.start), map[int32]int64{}
	return err
}

// batch is the deliveries of a run of events.
type batch struct {
	db.EnqueueDeliveriesParams
	// woken holds the lanes that can send them, and full those that they bring to the quota.
	woken, full []int32
}

func (c *consumer) enqueue(ctx context.Context, r *roster, versions eventlog.Versions, events []*eventlog.Event) error {
	var b batch
	b.CursorVersion, b.UntilSeq = r.handovers, events[len(events)-1].Seq
	if b.UntilSeq <= c.seq { // Another node has got further.
		return nil
	}
	for _, m := range r.live {
		entitled, err := c.entitlement(ctx, versions.Rights, m)
		if err != nil {
			return err
		}
		before := len(b.Lanes)
		for i, e := range events {
			if e.Seq > max(m.StartSeq, c.seq) && entitled.refusal(e) == "" {
				b.Lanes, b.Picks = append(b.Lanes, m.Lane), append(b.Picks, int32(i+1))
			}
		}
		added := int64(len(b.Lanes) - before)
		if added == 0 || m.State != db.SubscriptionStateActive {
			continue
		}
		full, err := c.crossesQuota(ctx, m.Lane, added, b.UntilSeq)
		if err != nil {
			return err
		}
		if full {
			b.full = append(b.full, m.Lane)
		} else if m.sends() {
			b.woken = append(b.woken, m.Lane)
		}
	}
	if len(b.Lanes) == 0 {
		c.seq = b.UntilSeq
		return nil
	}
	b.Seqs, b.EventIds, b.TextBytes = columns(events)
	if len(b.woken) > 0 {
		c.events.add(versions.Redaction, events)
	}
	return c.store(ctx, b)
}

// crossesQuota reports whether added deliveries take a lane from below the quota to it. An event adds at
// most one, so a count holds for as many events as there was room.
func (c *consumer) crossesQuota(ctx context.Context, lane int32, added, until int64) (bool, error) {
	if until < c.recountAt[lane] {
		return false, nil
	}
	pending, err := c.db.CountQueued(ctx, lane, c.seq, c.MaxPending)
	room := c.MaxPending - pending - added
	if room <= 0 { // It has to drain before it can cross again, and counting that many rows is dear.
		c.recountAt[lane] = until + c.MaxPending/100
		return pending < c.MaxPending, err
	}
	c.recountAt[lane] = until + room
	return false, err
}

// store queues a batch and moves the cursor, in one commit with the pauses that it causes.
func (c *consumer) store(ctx context.Context, b batch) (err error) {
	b.StoredSeq, b.Now = c.stored, c.Log.Time()
	var found int64
	insert := func(q *db.Queries) (err error) {
		if err = q.LockWebhookCursor(ctx); err == nil {
			found, err = q.EnqueueDeliveries(ctx, b.EnqueueDeliveriesParams)
		}
		return err
	}
	if len(b.full) == 0 {
		err = postgres.Pipeline(ctx, c.db.Pool, func(q *db.Queries) error { return errors.Join(q.CommitLazily(ctx), insert(q)) })
	} else {
		err = c.changeStates(ctx, authz.System, func(tx *stateTx) error {
			if err := insert(tx.Queries); err != nil || found >= b.UntilSeq {
				return err
			}
			return c.pauseFull(ctx, tx, b.full)
		})
	}
	if postgres.IsNoRows(err) {
		c.placed = false
		return nil
	}
	if err != nil {
		return err
	}
	c.stored, c.storedAt = max(found, b.UntilSeq), time.Now()
	c.seq = c.stored
	c.wake(b.woken...)
	if found > b.UntilSeq { // What another node has queued there may be for this one's couriers.
		signal(c.sweepSoon)
	}
	return nil
}

func (c *consumer) pauseFull(ctx context.Context, tx *stateTx, lanes []int32) error {
	for _, lane := range lanes {
		sub, err := tx.GetSubscriptionOfLane(ctx, lane)
		if err == nil && sub.State == db.SubscriptionStateActive {
			err = c.halt(ctx, tx, &sub, CauseMaxPending)
		}
		if err != nil && !postgres.IsNoRows(err) {
			return err
		}
	}
	return nil
}
