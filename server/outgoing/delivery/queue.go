package delivery

import (
	"context"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// Requeue queues events that the consumer has passed. One whose delivery has ended is queued only as a replay.
// Anyone but the lane's worker must also raise the lane's queue version.
func Requeue(ctx context.Context, q *db.Queries, lane int32, now time.Time, replay bool, events []*eventlog.Event) error {
	p := db.RequeueParams{Lane: lane, Now: now, Replay: replay}
	p.Seqs, p.EventIds, p.TextBytes = queueColumns(events)
	return q.Requeue(ctx, p)
}

// GiveUp ends a delivery without an attempt, and reports whether it was pending.
func GiveUp(ctx context.Context, q *db.Queries, lane int32, seq int64, why Failure, now time.Time) (bool, error) {
	ended, err := q.GiveUpDeliveries(ctx, db.GiveUpDeliveriesParams{Lane: lane, FromSeq: seq, UntilSeq: seq, MaxRows: 1, Error: string(why), Now: now})
	return ended > 0, err
}

// queueColumns returns what the queue keeps of events.
func queueColumns(events []*eventlog.Event) (seqs []int64, eventIDs []ids.ID, sizes []int32) {
	for _, e := range events {
		seqs, eventIDs, sizes = append(seqs, e.Seq), append(eventIDs, e.ID), append(sizes, int32(eventlog.TextBytes(e)))
	}
	return seqs, eventIDs, sizes
}
