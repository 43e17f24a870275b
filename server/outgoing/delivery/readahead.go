package delivery

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// readAheadRows is how many deliveries a lane worker reads at once.
const readAheadRows = 256

// readAhead is the next deliveries of a lane. It is valid until one of its versions rises.
type readAhead struct {
	db.ReadLaneRow
	versions    eventlog.Versions
	entitlement entitlement
}

// head identifies the delivery that is next in a lane.
type head struct {
	seq int64
	// entries counts its rows in the history, and so tells whether anyone else has recorded a result.
	entries int32
}

// read fills next, checks the lease, and brings the worker's state and target up to date.
func (w *laneWorker) read(ctx context.Context, next *readAhead) (err error) {
	next.ReadLaneRow, err = w.db.ReadLane(ctx, db.ReadLaneParams{
		Lane: w.lane, Epoch: w.lease.epoch, QueueVersion: w.state.QueueVersion, AfterSeq: w.doneSeq, MaxRows: readAheadRows,
	})
	if postgres.IsNoRows(err) {
		return errLeaseLost
	}
	if err != nil {
		return err
	}
	if next.WebhookLane.QueueVersion != w.state.QueueVersion {
		w.doneSeq = 0
	}
	w.state = next.WebhookLane
	next.versions = eventlog.VersionsOf(next.RightsVersion, next.RedactionVersion, next.SubscriptionsVersion)

	subs, err := w.subscriptions.atLeast(ctx, next.versions.Subscriptions)
	if err != nil {
		return err
	}
	sub := subs.byLane[w.lane]
	if !sub.sends() {
		return errNothingToSend
	}
	if w.target == nil || w.target.subscription != sub {
		if w.target, err = w.newTarget(subs, sub); err != nil {
			return err
		}
	}
	next.entitlement, err = w.entitlementOf(ctx, next.versions.Rights, sub)
	return err
}

// event returns the event of the i-th delivery. If it has expired, the subscription is disabled.
func (w *laneWorker) event(next *readAhead, i int) (*cachedEvent, error) {
	seq := next.Seqs[i]
	if seq > next.ExpiredSeq {
		if e := w.events.get(next.versions.Redaction, seq); e != nil {
			return e, nil
		}
		if e, err := w.loadEvent(next, i); e != nil || err != nil {
			return e, err
		}
	}
	return nil, orStale(w.reportGap(seq))
}

// loadEvent handles a cache miss. It returns nil if the event has left the log.
func (w *laneWorker) loadEvent(next *readAhead, i int) (e *cachedEvent, err error) {
	err = w.withDBSlot(func(ctx context.Context) (err error) {
		if e, err = w.events.load(ctx, next.versions.Redaction, next.Seqs[i:], next.TextBytes[i:]); e == nil {
			return err
		}
		// The load may have waited long, for a slot or for other lanes, and a change may have committed meanwhile.
		current, err := w.Log.Versions(ctx)
		if err != nil || current != next.versions {
			return orStale(err)
		}
		return nil
	})
	return e, err
}
