package delivery

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
)

// lease is a worker's exclusive hold on its lane.
type lease struct {
	// epoch rises with each claim of the lane. Every result names it, so a worker that lost its lease records nothing.
	epoch int64
	// After renewAt, an attempt might not end within the lease. It is by this node's monotonic clock, and is
	// taken before the database is asked, so it errs on the early side.
	renewAt time.Time
}

func (l lease) needsRenewal() bool { return !time.Now().Before(l.renewAt) }

// leaseMargin is how much longer a lease is than an attempt. Attempts start in its first half, and the second
// half is left for recording the last of them.
func (s *Sender) leaseMargin() time.Duration {
	return min(max(s.Timeout/3, time.Second), 5*time.Second)
}

func (s *Sender) leaseTerm() time.Duration { return s.Timeout + s.leaseMargin() }

// attemptDeadline lies within the lease, even if the process was frozen since it last checked that.
func (w *laneWorker) attemptDeadline() time.Time {
	return time.Now().Add(w.Timeout + min(0, time.Until(w.lease.renewAt)))
}

// claim finds no row if the lane is leased or not yet due.
func (w *laneWorker) claim(ctx context.Context) (err error) {
	w.lease.renewAt = time.Now().Add(w.leaseMargin() / 2)
	w.lease.epoch, err = w.db.ClaimLane(ctx, w.leaseTerm(), w.lane, w.Log.Time())
	return err
}

func (w *laneWorker) renew(ctx context.Context) error {
	renewAt := time.Now().Add(w.leaseMargin() / 2)
	held, err := w.db.ExtendLease(ctx, w.leaseTerm(), w.lane, w.lease.epoch)
	if err != nil {
		return err
	}
	if held == 0 {
		return errLeaseLost
	}
	w.lease.renewAt = renewAt
	return nil
}

// release ends the lease, so that the next worker need not wait for it to expire.
func (w *laneWorker) release() {
	end := func(ctx context.Context) error {
		_, err := w.db.ExtendLease(ctx, 0, w.lane, w.lease.epoch)
		return err
	}
	if w.withDBSlot(end) != nil {
		w.runOnShutdown(end)
	}
}

// lockLane checks the lease and locks the lane's row, so that nobody can claim it until the transaction of q ends.
func (w *laneWorker) lockLane(ctx context.Context, q *db.Queries) (db.WebhookLane, error) {
	lane, err := q.LockLane(ctx, w.lane)
	if err == nil && lane.Epoch != w.lease.epoch {
		err = errLeaseLost
	}
	return lane, err
}
