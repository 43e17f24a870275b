package outgoing

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/postgres"
)

// Delivery is one event on its way to one subscription.
type Delivery struct {
	ID, Subscription, Event ids.ID
	Seq                     int64
	// Type is empty once the event has left the log.
	Type     eventtype.Type
	Status   db.DeliveryStatus
	Attempts int32
	// ResponseCode and Failure are those of the last attempt, or say why there was none.
	ResponseCode int32
	Failure      delivery.Failure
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
			list, err = listDeliveries(ctx, q, &sub, status, 0, cmp.Or(before, math.MaxInt64), limit)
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
func (s *Service) Attempts(ctx context.Context, id ids.ID, before, limit int32) ([]delivery.Attempt, error) {
	if _, err := s.Delivery(ctx, id); err != nil {
		return nil, err
	}
	lane, seq := parseDeliveryID(id)
	rows, err := s.db.ListAttempts(ctx, db.ListAttemptsParams{Lane: lane, Seq: seq, BeforeEntry: cmp.Or(before, math.MaxInt32), MaxRows: limit})
	attempts := make([]delivery.Attempt, len(rows))
	for i, row := range rows {
		attempts[i] = delivery.Attempt{Entry: row.Entry, StartedAt: row.StartedAt, Duration: took(row), Status: row.ResponseCode, Failure: delivery.Failure(row.Error)}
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

// findDelivery may run under the log's lock. It asks the queue first, because a search of the history would step
// over every attempt of a pending delivery.
func findDelivery(ctx context.Context, q *db.Queries, id ids.ID) (Delivery, error) {
	lane, seq := parseDeliveryID(id)
	sub, err := postgres.Found(q.GetSubscriptionOfLane(ctx, lane))
	if err != nil {
		return Delivery{}, err
	}
	list, err := listDeliveries(ctx, q, &sub, db.DeliveryStatusPending, seq, seq+1, 1)
	if err == nil && len(list) == 0 {
		list, err = listDeliveries(ctx, q, &sub, "", seq, seq+1, 1)
	}
	if err != nil || len(list) == 0 || list[0].ID != id {
		return Delivery{}, cmp.Or[error](err, fault.ErrNotFound)
	}
	return list[0], nil
}

// listDeliveries returns the deliveries with a seq in [from, before), newest first.
func listDeliveries(ctx context.Context, q *db.Queries, sub *db.WebhookSubscription, status db.DeliveryStatus, from, before int64, limit int32) (list []Delivery, err error) {
	var queued []db.ListQueuedRow
	if status == "" || status == db.DeliveryStatusPending {
		if queued, err = q.ListQueued(ctx, db.ListQueuedParams{Lane: sub.Lane, FromSeq: from, BeforeSeq: before, MaxRows: limit}); err != nil {
			return nil, err
		}
	}
	var ended []db.WebhookHistory
	switch status {
	case "", db.DeliveryStatusSucceeded:
		ended, err = q.ListEnded(ctx, db.ListEndedParams{Lane: sub.Lane, FromSeq: from, BeforeSeq: before, OnlySucceeded: status != "", MaxRows: limit})
	case db.DeliveryStatusFailed, db.DeliveryStatusDead:
		ended, err = q.ListGivenUp(ctx, db.ListGivenUpParams{Lane: sub.Lane, FromSeq: from, BeforeSeq: before, Status: status, MaxRows: limit})
	}
	if err != nil {
		return nil, err
	}

	for _, row := range queued {
		d := Delivery{
			Event: row.EventID, Seq: row.Seq, Status: db.DeliveryStatusPending, Attempts: row.Attempts,
			ResponseCode: row.ResponseCode, Failure: delivery.Failure(row.Error), CreatedAt: row.CreatedAt,
		}
		if row.Seq == row.HeadSeq && sub.State == db.SubscriptionStateActive {
			d.NextAttemptAt = new(slices.MaxFunc([]time.Time{row.DueAt, row.CreatedAt}, time.Time.Compare))
		}
		list = append(list, d)
	}
	for _, row := range ended {
		list = append(list, Delivery{
			Event: row.EventID, Seq: row.Seq, Status: row.Status, Attempts: row.Attempts, ResponseCode: row.ResponseCode, Failure: delivery.Failure(row.Error),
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
		list[slices.Index(seqs, e.Seq)].Type = eventtype.Type(e.Type)
	}
	return list, err
}
