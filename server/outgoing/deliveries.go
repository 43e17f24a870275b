package outgoing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/audit"
	"example.com/bothy/server/authz"
	"example.com/bothy/server/eventlog"
	"example.com/bothy/server/fault"
	"example.com/bothy/server/ids"
	"example.com/bothy/server/postgres"
)

// NotPending is the reason of a 409 for skipping a delivery that has ended in another way.
const NotPending fault.Reason = "not_pending"

// Delivery is one event on its way to one subscription.
type Delivery struct {
	ID, Subscription, Event ids.ID
	Seq                     int64
	// Type is empty once the event has left the log.
	Type     eventlog.Type
	Status   db.DeliveryStatus
	Attempts int32
	// ResponseCode and Failure are those of the last attempt, or say why there was none.
	ResponseCode int32
	Failure      Failure
	CreatedAt    time.Time
	// NextAttemptAt is set for the head of an active subscription.
	NextAttemptAt, FinishedAt *time.Time
}

// Deliveries returns those of a subscription that lie before a seq, newest first. A zero status or seq
// means any.
func (s *Service) Deliveries(ctx context.Context, id ids.ID, status db.DeliveryStatus, before int64, limit int32) (list []Delivery, err error) {
	err = s.snapshot(ctx, func(q *db.Queries) error {
		sub, err := postgres.Found(q.GetSubscription(ctx, id))
		if err == nil {
			list, err = listDeliveries(ctx, q, &sub, status, cmp.Or(before, math.MaxInt64), limit)
		}
		return err
	})
	return list, err
}

// Delivery returns one delivery.
func (s *Service) Delivery(ctx context.Context, id ids.ID) (d Delivery, err error) {
	err = s.snapshot(ctx, func(q *db.Queries) error {
		d, err = findDelivery(ctx, q, id)
		return err
	})
	return d, err
}

// Attempts returns those of a delivery that lie before an entry, or without one all, newest first.
func (s *Service) Attempts(ctx context.Context, id ids.ID, before, limit int32) ([]Attempt, error) {
	if _, err := s.Delivery(ctx, id); err != nil {
		return nil, err
	}
	lane, seq := placeOf(id)
	rows, err := s.db.ListAttempts(ctx, db.ListAttemptsParams{Lane: lane, Seq: seq, BeforeEntry: cmp.Or(before, math.MaxInt32), MaxRows: limit})
	attempts := make([]Attempt, len(rows))
	for i, row := range rows {
		attempts[i] = Attempt{Entry: row.Entry, StartedAt: row.StartedAt, Duration: took(row), Status: row.ResponseCode, Failure: Failure(row.Error)}
	}
	return attempts, err
}

func took(entry db.WebhookHistory) time.Duration {
	return time.Duration(entry.DurationMs) * time.Millisecond
}

// snapshot keeps a delivery that moves from the queue to the history from showing twice or not at all.
func (s *Service) snapshot(ctx context.Context, read func(*db.Queries) error) error {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return pgx.BeginTxFunc(ctx, s.db.Pool, options, func(tx pgx.Tx) error { return read(db.New(tx)) })
}

func findDelivery(ctx context.Context, q *db.Queries, id ids.ID) (Delivery, error) {
	lane, seq := placeOf(id)
	sub, err := postgres.Found(q.GetSubscriptionOfLane(ctx, lane))
	if err != nil {
		return Delivery{}, err
	}
	list, err := listDeliveries(ctx, q, &sub, "", seq+1, 1)
	if err != nil || len(list) == 0 || list[0].ID != id {
		return Delivery{}, cmp.Or[error](err, fault.ErrNotFound)
	}
	return list[0], nil
}

func listDeliveries(ctx context.Context, q *db.Queries, sub *db.WebhookSubscription, status db.DeliveryStatus, before int64, limit int32) (list []Delivery, err error) {
	var queued []db.ListQueuedRow
	if status == "" || status == db.DeliveryStatusPending {
		if queued, err = q.ListQueued(ctx, sub.Lane, before, limit); err != nil {
			return nil, err
		}
	}
	var ended []db.WebhookHistory
	switch status {
	case "", db.DeliveryStatusSucceeded:
		ended, err = q.ListEnded(ctx, db.ListEndedParams{Lane: sub.Lane, BeforeSeq: before, OnlySucceeded: status != "", MaxRows: limit})
	case db.DeliveryStatusFailed, db.DeliveryStatusDead:
		ended, err = q.ListGivenUp(ctx, db.ListGivenUpParams{Lane: sub.Lane, BeforeSeq: before, Status: status, MaxRows: limit})
	}
	if err != nil {
		return nil, err
	}

	for _, row := range queued {
		d := Delivery{
			Event: row.EventID, Seq: row.Seq, Status: db.DeliveryStatusPending, Attempts: row.Attempts,
			ResponseCode: row.ResponseCode, Failure: Failure(row.Error), CreatedAt: row.CreatedAt,
		}
		if row.Seq == row.HeadSeq && sub.State == db.SubscriptionStateActive {
			d.NextAttemptAt = new(slices.MaxFunc([]time.Time{row.DueAt, row.CreatedAt}, time.Time.Compare))
		}
		list = append(list, d)
	}
	for _, row := range ended {
		list = append(list, Delivery{
			Event: row.EventID, Seq: row.Seq, Status: row.Status, Attempts: row.Attempts, ResponseCode: row.ResponseCode, Failure: Failure(row.Error),
			CreatedAt: row.CreatedAt, FinishedAt: new(row.StartedAt.Add(took(row))),
		})
	}
	slices.SortFunc(list, func(a, b Delivery) int { return cmp.Compare(b.Seq, a.Seq) })
	list = list[:min(len(list), int(limit))]

	seqs := make([]int64, len(list))
	for i := range list {
		d := &list[i]
		seqs[i], d.ID, d.Subscription = d.Seq, deliveryID(d.Event, sub.Lane, d.Seq), sub.ID
	}
	retained, err := q.ListEventTypes(ctx, seqs)
	for _, e := range retained {
		list[slices.Index(seqs, e.Seq)].Type = eventlog.Type(e.Type)
	}
	return list, err
}

// Redeliver makes a pending delivery due now. One that has ended is queued again, with a new retry window.
func (s *Service) Redeliver(ctx context.Context, actor authz.Actor, id ids.ID) (Delivery, error) {
	_, seq := placeOf(id)
	events, err := s.Log.Get(ctx, []int64{seq})
	if err != nil {
		return Delivery{}, err
	}
	return s.steer(ctx, actor, id, func(tx *eventlog.Tx, sub *db.WebhookSubscription, d Delivery) error {
		if len(events) == 0 {
			return fault.Conflicting(fault.Reason(EventExpired), "The event is older than sync.event_retention and is no longer kept.")
		}
		if err := requeue(ctx, tx.Queries, sub.Lane, tx.Now, true, events); err != nil {
			return err
		}
		return record(ctx, tx, "webhook_out.redeliver", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq))
	})
}

// Skip gives up a pending delivery, so that those behind it can go.
func (s *Service) Skip(ctx context.Context, actor authz.Actor, id ids.ID) error {
	_, err := s.steer(ctx, actor, id, func(tx *eventlog.Tx, sub *db.WebhookSubscription, d Delivery) error {
		if d.Status != db.DeliveryStatusPending && d.Failure != Skipped {
			return fault.Conflicting(NotPending, "The delivery has ended already. Only a pending one can be skipped.")
		}
		skipped, err := tx.GiveUpDeliveries(ctx, db.GiveUpDeliveriesParams{
			Lane: sub.Lane, FromSeq: d.Seq, UntilSeq: d.Seq, MaxRows: 1, Error: string(Skipped), Now: tx.Now,
		})
		if err != nil {
			return err
		}
		return record(ctx, tx, "webhook_out.skip", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq), audit.Changed(skipped > 0))
	})
	return err
}

// steer lets an owner change a delivery while no courier can, makes its lane due, and returns the result.
func (s *Service) steer(ctx context.Context, actor authz.Actor, id ids.ID, change func(*eventlog.Tx, *db.WebhookSubscription, Delivery) error) (Delivery, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (Delivery, error) {
		lane, seq := placeOf(id)
		if err := tx.NudgeLane(ctx, false, lane); err != nil {
			return Delivery{}, err
		}
		if _, err := tx.LockQueued(ctx, lane, seq); err != nil && !postgres.IsNoRows(err) {
			return Delivery{}, err
		}
		d, err := findDelivery(ctx, tx.Queries, id)
		if err != nil {
			return d, err
		}
		sub, _, err := loadWithApp(ctx, tx, d.Subscription)
		if err != nil {
			return d, err
		}
		if err := change(tx, &sub, d); err != nil {
			return d, err
		}
		return findDelivery(ctx, tx.Queries, id)
	})
}
