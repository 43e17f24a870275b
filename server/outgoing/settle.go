package outgoing

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/store/postgres"
)

// failingAfter is how many attempts in a row must fail before a notice says so. A restart of the receiver
// should be over by then.
const failingAfter = 5

var errNeedsLog = errors.New("the result changes a subscription or posts a notice")

// settle records an attempt that changes its lane. It takes the log's lock only if it turns out to need it.
func (c *courier) settle(ctx context.Context, h head, a Attempt) error {
	err := c.db.Transact(ctx, func(conn pgx.Tx) error {
		v, warn, err := c.recordAttempt(ctx, db.New(conn), h, a)
		if err == nil && (warn || v.halt != "") {
			return errNeedsLog
		}
		return err
	})
	if errors.Is(err, errNeedsLog) {
		err = c.changeStates(ctx, authz.System, func(tx *stateTx) error {
			v, warn, err := c.recordAttempt(ctx, tx.Queries, h, a)
			if err != nil {
				return err
			}
			sub, err := tx.GetSubscriptionOfLane(ctx, c.lane)
			switch {
			case err != nil:
				return err
			case v.halt != "":
				return c.halt(ctx, tx, &sub, v.halt)
			case warn:
				return c.notify(ctx, tx.Tx, &sub, "FAILING", failing(a))
			}
			return nil
		})
	}
	if postgres.IsNoRows(err) { // The head or the subscription has gone meanwhile, so the result is stale.
		return nil
	}
	return err
}

// recordAttempt writes an attempt and its verdict, and reports whether it is time to say that the
// subscription is failing.
func (c *courier) recordAttempt(ctx context.Context, q *db.Queries, h head, a Attempt) (v verdict, warn bool, err error) {
	lane, err := c.lock(ctx, q)
	if err != nil {
		return v, false, err
	}
	d, err := q.LockQueued(ctx, c.lane, h.seq)
	if err == nil && d.Entries != h.entries {
		err = pgx.ErrNoRows
	}
	if err != nil {
		return v, false, err
	}

	v = c.Retry.decide(a, d.Attempts+1, lane.Failures, d.CreatedAt, c.Log.Time())
	if lane.QueueVersion != c.state.QueueVersion && a.Failure != "" { // An owner has made the lane due meanwhile.
		v.due = time.Time{}
		sub, err := q.GetSubscriptionOfLane(ctx, c.lane)
		if err != nil {
			return v, false, err
		}
		if sub.URL != c.to.URL { // What the old address said is not held against the new one.
			v = verdict{status: db.DeliveryStatusPending, failures: lane.Failures}
		}
	}
	after := db.UpdateLaneParams{Lane: c.lane, DueAt: v.due, Failures: v.failures, SigningKeyKid: a.kid}
	if a.Failure != "" {
		warn = !lane.Warned && max(v.failures, d.Attempts+1) >= failingAfter
		after.Warned, after.SigningKeyKid = lane.Warned || warn, lane.SigningKeyKid
	}
	if err := q.UpdateLane(ctx, after); err != nil {
		return v, false, err
	}
	return v, warn, q.RecordAttempt(ctx, db.RecordAttemptParams{
		Lane: c.lane, Seq: d.Seq, EventID: d.EventID, CreatedAt: d.CreatedAt, Entry: d.Entries + 1, Attempts: d.Attempts + 1, Status: v.status,
		Error: string(a.Failure), StartedAt: a.StartedAt, DurationMs: int32(a.Duration.Milliseconds()), ResponseCode: a.Status,
	})
}

// giveUp ends a head that the app may no longer be sent.
func (c *courier) giveUp(ctx context.Context, seq int64, why Failure) error {
	_, err := c.db.GiveUpDeliveries(ctx, db.GiveUpDeliveriesParams{Lane: c.lane, FromSeq: seq, UntilSeq: seq, MaxRows: 1, Error: string(why), Now: c.Log.Time()})
	if err == nil {
		c.after = seq
	}
	return err
}
