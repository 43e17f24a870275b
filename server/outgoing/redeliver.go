package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// NotPending is the reason of a 409 for skipping a delivery that has ended in another way.
const NotPending fault.Reason = "not_pending"

// Redeliver makes a pending delivery due now. One that has ended is queued again, with a new retry window.
func (s *Service) Redeliver(ctx context.Context, actor authz.Actor, id ids.ID) (Delivery, error) {
	_, seq := parseDeliveryID(id)
	events, err := s.log.Get(ctx, []int64{seq})
	if err != nil {
		return Delivery{}, err
	}
	return s.changeDelivery(ctx, actor, id, func(tx *eventlog.Tx, sub *db.WebhookSubscription, d Delivery) error {
		if len(events) == 0 {
			return fault.Conflicting(fault.Reason(delivery.EventExpired), "The event is older than sync.event_retention and is no longer kept.")
		}
		if err := delivery.Requeue(ctx, tx.Queries, sub.Lane, tx.Now, true, events); err != nil {
			return err
		}
		return auditChange(ctx, tx, "webhook_out.redeliver", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq))
	})
}

// Skip gives up a pending delivery, so that those behind it can go.
func (s *Service) Skip(ctx context.Context, actor authz.Actor, id ids.ID) error {
	_, err := s.changeDelivery(ctx, actor, id, func(tx *eventlog.Tx, sub *db.WebhookSubscription, d Delivery) error {
		if d.Status != db.DeliveryStatusPending && d.Failure != delivery.Skipped {
			return fault.Conflicting(NotPending, "The delivery has ended already. Only a pending one can be skipped.")
		}
		skipped, err := delivery.GiveUp(ctx, tx.Queries, sub.Lane, d.Seq, delivery.Skipped, tx.Now)
		if err != nil {
			return err
		}
		return auditChange(ctx, tx, "webhook_out.skip", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq), audit.Changed(skipped))
	})
	return err
}

// deliveryChange changes a delivery that is locked.
type deliveryChange func(*eventlog.Tx, *db.WebhookSubscription, Delivery) error

// changeDelivery runs change while no worker can record a result for the delivery, makes its lane due, and
// returns the delivery as it then is.
func (s *Service) changeDelivery(ctx context.Context, actor authz.Actor, id ids.ID, change deliveryChange) (d Delivery, err error) {
	lane, seq := parseDeliveryID(id)
	write := func(tx *stateTx) (err error) {
		if err := tx.RaiseQueueVersion(ctx, false, lane); err != nil {
			return err
		}
		if _, err := tx.LockQueued(ctx, lane, seq); err != nil && !postgres.IsNoRows(err) {
			return err
		}
		if d, err = findDelivery(ctx, tx.Queries, id); err != nil {
			return err
		}
		sub, _, err := loadWithApp(ctx, tx.Tx, d.Subscription)
		if err != nil {
			return err
		}
		if err := change(tx.Tx, &sub, d); err != nil {
			return err
		}
		d, err = findDelivery(ctx, tx.Queries, id)
		return err
	}
	err = retryBusy(ctx, func() error { return s.writeLane(ctx, actor, write) })
	return d, err
}
