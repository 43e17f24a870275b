package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/postgres"
)

// failingAfter is how many attempts in a row must fail before a notice says so. A restart of the receiver
// should be over by then.
const failingAfter = 5

var errMustReport = errors.New("the result must commit along with a report")

// recordResult records an attempt that changes its lane. Most such results need no notice, so it first tries
// without the log's lock, and rolls that back if the result turns out to be a [Problem].
func (w *laneWorker) recordResult(h head, a Attempt) error {
	write := func(ctx context.Context, q *db.Queries) (*Problem, error) {
		problem, err := w.writeResult(ctx, q, h, a)
		if postgres.IsNoRows(err) || errors.Is(err, errLeaseLost) {
			return nil, nil // The delivery, the subscription or the lease has gone meanwhile, so the result is dropped.
		}
		return problem, err
	}
	err := w.withDBSlot(func(ctx context.Context) error {
		return w.db.Transact(ctx, func(conn pgx.Tx) error {
			problem, err := write(ctx, db.New(conn))
			if err == nil && problem != nil {
				return errMustReport
			}
			return err
		})
	})
	if errors.Is(err, errMustReport) {
		return w.problems.add(w.lane, write)
	}
	return err
}

// writeResult writes an attempt and its verdict, and returns the problem that follows from them, if any.
func (w *laneWorker) writeResult(ctx context.Context, q *db.Queries, h head, a Attempt) (*Problem, error) {
	lane, err := w.lockLane(ctx, q)
	if err != nil {
		return nil, err
	}
	d, err := q.LockQueued(ctx, w.lane, h.seq)
	if err != nil || d.Entries != h.entries { // If they differ, the attempt was for an earlier time in the queue.
		return nil, err
	}

	v := w.Retry.decide(a, d.Attempts+1, lane.Failures, d.CreatedAt, w.Log.Time())
	if lane.QueueVersion != w.state.QueueVersion && a.Failure != "" { // An owner has made the lane due meanwhile.
		v.due = time.Time{}
		sub, err := q.GetSubscriptionOfLane(ctx, w.lane)
		if err != nil {
			return nil, err
		}
		if sub.URL != w.target.URL { // A failure of the old address does not count against the new one.
			v = verdict{status: db.DeliveryStatusPending, failures: lane.Failures}
		}
	}
	update, warn := db.UpdateLaneParams{Lane: w.lane, DueAt: v.due, Failures: v.failures, SigningKeyKid: a.kid}, false
	if a.Failure != "" {
		warn = !lane.Warned && max(v.failures, d.Attempts+1) >= failingAfter
		update.Warned, update.SigningKeyKid = lane.Warned || warn, lane.SigningKeyKid
	}
	if err := q.UpdateLane(ctx, update); err != nil {
		return nil, err
	}
	err = q.RecordAttempt(ctx, db.RecordAttemptParams{
		Lane: w.lane, Seq: d.Seq, EventID: d.EventID, CreatedAt: d.CreatedAt, Entry: d.Entries + 1, Attempts: d.Attempts + 1, Status: v.status,
		Error: string(a.Failure), StartedAt: a.StartedAt, DurationMs: int32(a.Duration.Milliseconds()), ResponseCode: a.Status,
	})
	if err != nil || !warn && v.halt == "" {
		return nil, err
	}
	return &Problem{Lane: w.lane, Cause: v.halt, Attempt: a}, nil
}
