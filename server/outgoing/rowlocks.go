package outgoing

import (
	"context"
	"errors"
	"time"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/jobs"
	"example.com/bothy/server/store/postgres"
)

// Package delivery locks the cursor, lanes and deliveries without the log's lock, and a node that is busy or frozen
// may keep them for seconds. A write that waited for such a row would hold up every post. So it waits only
// rowLockTimeout, then rolls back and tries again after retryPause.
const (
	rowLockTimeout = 50 * time.Millisecond
	retryPause     = 2 * rowLockTimeout

	lockNotAvailable postgres.Code = "55P03"
)

// errChanged asks for another try, because something that was read before the log's lock has changed since.
var errChanged = errors.New("the subscription has changed meanwhile")

// writeLane is [eventlog.Log.Write] for a change that locks rows of package delivery. Run it in [retryBusy].
func (s *Service) writeLane(ctx context.Context, actor authz.Actor, fn func(*stateTx) error) error {
	if err := s.laneWrites.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.laneWrites.Release(1)
	var tx *stateTx
	err := s.log.Write(ctx, actor, func(logTx *eventlog.Tx) error {
		tx = &stateTx{Tx: logTx}
		if err := tx.SetLockTimeout(ctx, rowLockTimeout.String()); err != nil {
			return err
		}
		return fn(tx)
	})
	if err == nil {
		s.logEntered(ctx, tx.entered)
	}
	return err
}

// retryBusy calls write until it meets neither a locked row nor [errChanged], or ctx ends.
func retryBusy(ctx context.Context, write func() error) error {
	for {
		err := write()
		if !postgres.HasCode(err, lockNotAvailable) && !errors.Is(err, errChanged) {
			return err
		}
		if jobs.Sleep(ctx, retryPause); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
