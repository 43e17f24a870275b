package eventlog

import (
	"context"
	"time"

	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/jobs"
)

// The size of a batch adapts to how long the last one held the lock, because the cost of a row depends on
// the change and on the distance to the database. It starts small, since nothing is known of the first.
const (
	minBatchRows, maxBatchRows = 16, 1000
	growBelow, shrinkAbove     = 25 * time.Millisecond, 50 * time.Millisecond
)

// Batch is one step of a bulk change. It changes about limit rows at most, and reports whether any may remain.
type Batch func(ctx context.Context, tx *Tx, limit int32) (more bool, err error)

// InBatches runs a change of any size as a series of short writes, so that no post waits long for the lock.
//
// Each batch commits by itself, so the change must be safe to cut short and to start again. Like any write it fails
// with [authz.ErrStale] if the rights have changed, unless it was its own batches that changed them.
func (l *Log) InBatches(ctx context.Context, actor authz.Actor, batch Batch) error {
	limit := int32(minBatchRows)
	more, _, err := l.runBatch(ctx, &actor, batch, limit) // Most changes end here, and wait behind no large one.
	for more && err == nil {
		if err := l.bulk.Acquire(ctx, 1); err != nil {
			return err
		}
		var held time.Duration
		if more, held, err = l.runBatch(ctx, &actor, batch, limit); more {
			// Long enough for a post whose rights the batch has outdated to be decided again and commit.
			jobs.Sleep(ctx, 2*held)
		}
		l.bulk.Release(1)
		limit = nextLimit(limit, held)
	}
	return err
}

// runBatch moves actor on to the version of the rights that the batch leaves.
func (l *Log) runBatch(ctx context.Context, actor *authz.Actor, batch Batch, limit int32) (more bool, held time.Duration, err error) {
	var lockedAt time.Time
	rights := int64(actor.Rights)
	err = l.Write(ctx, *actor, func(tx *Tx) (err error) {
		lockedAt = time.Now()
		if more, err = batch(ctx, tx, limit); more && err == nil && actor.Rights != authz.AnyVersion {
			rights, err = tx.GetRightsVersion(ctx)
		}
		return err
	})
	if err != nil {
		return false, 0, err
	}
	actor.Rights = authz.Version(rights)
	return more, time.Since(lockedAt), nil
}

// Drain runs a statement that changes up to limit rows as a [Batch], until it finds no more.
func (l *Log) Drain(ctx context.Context, actor authz.Actor, change func(tx *Tx, limit int32) (changed int64, err error)) error {
	return l.InBatches(ctx, actor, func(_ context.Context, tx *Tx, limit int32) (bool, error) {
		changed, err := change(tx, limit)
		return changed >= int64(limit), err
	})
}

func nextLimit(limit int32, held time.Duration) int32 {
	switch {
	case held < growBelow:
		return min(limit*2, maxBatchRows)
	case held > shrinkAbove:
		return max(limit/2, minBatchRows)
	}
	return limit
}

// Dependents changes up to limit rows that depend on something which is about to change, such as the webhooks
// of a channel that is being archived, and returns how many. Rows that it has changed must not be found again.
type Dependents[Of any] func(ctx context.Context, tx *Tx, of Of, limit int32) (changed int64, err error)

// Cleanup is the part of a [Batch] that deals with dependents. The change itself belongs in the batch for which it
// reports no more, so that the change never commits with a dependent left over.
func Cleanup[Of any](ctx context.Context, tx *Tx, of Of, limit int32, all ...Dependents[Of]) (more bool, err error) {
	for _, dependents := range all {
		changed, err := dependents(ctx, tx, of, limit)
		if limit -= int32(changed); err != nil || limit <= 0 {
			return true, err
		}
	}
	return false, nil
}
