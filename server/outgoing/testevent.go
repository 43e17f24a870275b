package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/delivery"
	"example.com/bothy/server/store/eventlog"
)

// AppSuspended is the reason of a 409 for a test event to an app that is suspended.
const AppSuspended fault.Reason = "app_suspended"

// Test sends a signed [eventtype.WebhookTest] past the queue, whatever the subscription's state, and changes nothing.
func (s *Service) Test(ctx context.Context, actor authz.Actor, id ids.ID) (delivery.Attempt, error) {
	lane, err := eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (int32, error) {
		sub, app, err := loadWithApp(ctx, tx, id)
		if err != nil {
			return 0, err
		}
		if app.State == db.AppStateSuspended {
			return 0, fault.Conflicting(AppSuspended, "The app is suspended and is sent nothing. Resume it first.")
		}
		return sub.Lane, auditChange(ctx, tx, "webhook_out.test", &sub)
	})
	if err != nil {
		return delivery.Attempt{}, err
	}
	return s.sender.SendNow(ctx, lane, &eventlog.Event{
		ID: ids.New(), Type: eventtype.WebhookTest, OccurredAt: s.log.Time(), ActorID: actor.ID, ActorKind: actor.Kind,
	})
}
