package delivery

import (
	"cmp"
	"context"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

// errorPause is the wait after the database has failed.
const errorPause = 500 * time.Millisecond

var (
	// errStale makes a worker drop what it has read ahead, and read its lane again.
	errStale = errors.New("the lane has changed since it was read")
	// errLeaseLost and errNothingToSend end a worker.
	errLeaseLost     = errors.New("another worker has leased the lane")
	errNothingToSend = errors.New("the lane has nothing to send for now")
)

// laneWorker sends the deliveries of one lane, one at a time, for as long as it holds the lease.
type laneWorker struct {
	*dispatcher
	lane  int32
	woken chan struct{}
	lease lease

	// state is the lane's row as it was last read. Its queue version rises when an owner changes the queue.
	state db.WebhookLane
	// doneSeq is the seq of the last delivery that ended. Reads start after it, and so skip the deleted rows that
	// vacuum has yet to remove. It is reset whenever an earlier delivery may be back in the queue.
	doneSeq int64
	target  *target
}

// run works on the lane until there is no reason to keep it. It reports whether it got the lease at all.
func (w *laneWorker) run() (claimed bool) {
	if err := w.withDBSlot(w.claim); err != nil {
		if !postgres.IsNoRows(err) {
			w.logError(err)
		}
		return false
	}
	defer w.release()
	for w.stopping.Err() == nil {
		switch err := w.step(); {
		case err == nil, errors.Is(err, errStale):
		case errors.Is(err, errLeaseLost), errors.Is(err, errNothingToSend):
			return true
		default: // The worker keeps its lease. Otherwise the lane would wait for it to expire after the outage.
			w.logError(err)
			w.doneSeq = 0
			jobs.Sleep(w.stopping, errorPause)
		}
	}
	return true
}

// step reads the lane once, and then sends, backfills or waits.
func (w *laneWorker) step() error {
	if w.lease.needsRenewal() {
		if err := w.withDBSlot(w.renew); err != nil {
			return err
		}
		w.doneSeq = 0 // A crash of the database may have undone the last results.
	}
	select {
	case <-w.woken: // The read below sees whatever the wake-up was for.
	default:
	}
	var next readAhead
	if err := w.withDBSlot(func(ctx context.Context) error { return w.read(ctx, &next) }); err != nil {
		return err
	}

	if untilRetry := w.state.DueAt.Sub(w.Log.Now()); untilRetry > 0 {
		return w.wait(untilRetry)
	}
	if len(next.Seqs) == 0 && next.Backfilling {
		return w.backfill()
	}
	for i := range next.Seqs {
		if err := w.deliver(&next, i); err != nil {
			return err
		}
	}
	if next.Backfilling || len(next.Seqs) == readAheadRows {
		return nil
	}
	return w.wait(w.leaseTerm())
}

// deliver makes one attempt at the i-th delivery and records it. It returns nil only if the delivery
// succeeded and the one after it may follow without a new read.
func (w *laneWorker) deliver(next *readAhead, i int) error {
	h, replay := head{next.Seqs[i], next.Entries[i]}, next.Replays[i]
	e, err := w.event(next, i)
	if err != nil {
		return err
	}
	if refusal := next.entitlement.refusal(e.Event); refusal != "" {
		return orStale(w.giveUp(h.seq, refusal))
	}
	envelope, err := e.envelopePrefix()
	if err != nil {
		return err
	}
	if w.lease.needsRenewal() || w.stopping.Err() != nil {
		return errStale
	}

	ctx, cancel := context.WithDeadline(w.aborting, w.attemptDeadline())
	a := w.send(ctx, w.target, e.Event, envelope, replay)
	cancel()
	if a.Failure != "" && w.aborting.Err() != nil { // Shutdown aborted it, which is not the receiver's fault.
		return errStale
	}
	w.observe(w.target, e.Event, a, replay)

	if w.changesLane(a) {
		return orStale(w.recordResult(h, a))
	}
	return w.recordSuccess(h, a, next.versions)
}

// changesLane reports whether recording a must also update the lane's row.
func (w *laneWorker) changesLane(a Attempt) bool {
	return a.Failure != "" || w.state.Failures > 0 || w.state.Warned || w.state.SigningKeyKid != a.kid
}

// recordSuccess records an ordinary success. The same statement checks the lease and reads the versions, so
// the next attempt needs no query of its own.
func (w *laneWorker) recordSuccess(h head, a Attempt, readAt eventlog.Versions) error {
	current, recorded, err := w.recorder.record(success{lane: w.lane, epoch: w.lease.epoch, head: h, Attempt: a})
	if err != nil || !recorded {
		return orStale(err)
	}
	w.doneSeq = h.seq
	if current != readAt {
		return errStale
	}
	return nil
}

// giveUp ends a delivery that the app may no longer be sent.
func (w *laneWorker) giveUp(seq int64, why Failure) error {
	return w.withDBSlot(func(ctx context.Context) error {
		_, err := GiveUp(ctx, w.db.Queries, w.lane, seq, why, w.Log.Time())
		if err == nil {
			w.doneSeq = seq
		}
		return err
	})
}

// wait blocks until a wake-up, or for at most d. Keeping the lease meanwhile saves the next event a claim.
// If the lease needs renewing first, the worker ends instead, unless d is too short for a sweep to be on time.
func (w *laneWorker) wait(d time.Duration) error {
	untilRenewal := time.Until(w.lease.renewAt)
	select {
	case <-w.woken:
	case <-w.stopping.Done():
	case <-time.After(min(d, untilRenewal)):
		if d > untilRenewal && d > sweepEvery {
			return errNothingToSend
		}
	}
	return nil
}

// orStale follows a step after which the lane must be read again, even if the step succeeded.
func orStale(err error) error { return cmp.Or(err, errStale) }
