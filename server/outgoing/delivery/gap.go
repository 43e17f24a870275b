package delivery

import (
	"context"
	"slices"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// A lane has a gap if events expired before it sent them. Its subscription is then disabled, and the deliveries
// of those events are ended, so that it can be enabled again.

// giveUpRows is how many deliveries end in one statement.
const giveUpRows = 2000

// reportGap handles the gap that a worker has met at the seq first.
func (w *laneWorker) reportGap(first int64) error {
	var check laneCheck
	err := w.withDBSlot(func(ctx context.Context) (err error) {
		check, err = w.prepareGap(ctx, w.lane, first)
		return err
	})
	if err != nil {
		return err
	}
	return w.problems.add(w.lane, check)
}

// reportGaps handles the subscriptions whose events expired before any consumer had read them. If there are
// none, only this node's position was wrong, and it fails with [eventlog.ErrResync].
func (c *consumer) reportGaps(ctx context.Context) error {
	expired, _, err := c.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	cursor, err := c.db.GetWebhookCursor(ctx)
	if err != nil {
		return err
	}
	subs, err := c.subscriptions.current(ctx)
	if err != nil {
		return err
	}
	firstUnread := func(sub *subscription) int64 { return max(cursor.Seq, sub.StartSeq) + 1 }
	behind := slices.DeleteFunc(slices.Clone(subs.enabled), func(sub *subscription) bool { return firstUnread(sub) > expired })
	if len(behind) == 0 {
		return eventlog.ErrResync
	}
	checks := map[int32]laneCheck{}
	for _, sub := range behind[:min(len(behind), groupSize)] { // The next round takes more, with a timeout of its own.
		if checks[sub.Lane], err = c.prepareGap(ctx, sub.Lane, firstUnread(sub)); err != nil {
			return err
		}
	}
	return c.reportEach(ctx, checks)
}

// prepareGap ends the expired deliveries of a lane without the log's lock, since there may be any number of them.
// It leaves the one at the seq first to the check that it returns. So if the node stops before the
// subscription is disabled, the gap is found again.
func (s *Sender) prepareGap(ctx context.Context, lane int32, first int64) (laneCheck, error) {
	last, err := s.lastLost(ctx, first)
	if err != nil {
		return nil, err
	}
	for _, r := range []SeqRange{{0, first - 1}, {first + 1, last}} {
		expired := db.GiveUpDeliveriesParams{Lane: lane, FromSeq: r.First, UntilSeq: r.Last, Error: string(EventExpired), Now: s.Log.Time(), MaxRows: giveUpRows}
		for ended := int64(giveUpRows); ended == giveUpRows; {
			if ended, err = s.db.GiveUpDeliveries(ctx, expired); err != nil {
				return nil, err
			}
		}
	}
	return func(ctx context.Context, q *db.Queries) (*Problem, error) {
		if err := q.RaiseQueueVersion(ctx, false, lane); err != nil {
			return nil, err
		}
		_, err := GiveUp(ctx, q, lane, first, EventExpired, s.Log.Time())
		return &Problem{Lane: lane, Cause: CauseGap, Lost: SeqRange{first, last}}, err
	}, nil
}

// lastLost returns where the gap that begins at the seq first ends.
func (s *Sender) lastLost(ctx context.Context, first int64) (int64, error) {
	expired, _, err := s.Log.Bounds(ctx)
	if err != nil || first <= expired {
		return expired, err
	}
	next, err := s.db.FindEventFrom(ctx, first)
	if postgres.IsNoRows(err) {
		return first, nil
	}
	return max(first, next.Seq-1), err
}
