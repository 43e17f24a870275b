package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// NotPending is the reason of a 409 for skipping a delivery that has ended in another way.
const NotPending fault.Reason = "not_pending"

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
		return auditChange(ctx, tx, "webhook_out.redeliver", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq))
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
		return auditChange(ctx, tx, "webhook_out.skip", sub, audit.With("delivery_id", id), audit.With("event_seq", d.Seq), audit.Changed(skipped > 0))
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
