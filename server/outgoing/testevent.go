package outgoing

import (
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/store/eventlog"
)

// AppSuspended is the reason of a 409 for a test event to an app that is suspended.
const AppSuspended fault.Reason = "app_suspended"

// Test sends a signed [eventtype.WebhookTest] past the queue, whatever the subscription's state, and changes nothing.
func (s *Service) Test(ctx context.Context, actor authz.Actor, id ids.ID) (Attempt, error) {
	sub, err := s.load(ctx, id)
	if err != nil {
		return Attempt{}, err
	}
	r, err := s.currentRoster(ctx)
	if err != nil {
		return Attempt{}, err
	}
	m := r.byLane[sub.Lane]
	switch {
	case m == nil:
		return Attempt{}, fault.ErrNotFound
	case m.appState == db.AppStateUninstalled:
		return Attempt{}, apps.ErrUninstalled
	case m.appState == db.AppStateSuspended:
		return Attempt{}, fault.Conflicting(AppSuspended, "The app is suspended and is sent nothing. Resume it first.")
	}
	t, err := s.target(r, m)
	if err != nil {
		return Attempt{}, err
	}
	e := &eventlog.Event{ID: ids.New(), Type: eventtype.WebhookTest, OccurredAt: s.Log.Time(), ActorID: actor.ID, ActorKind: actor.Kind}
	open, err := s.openEnvelope(e)
	if err != nil {
		return Attempt{}, err
	}
	if err := s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error { return auditChange(ctx, tx, "webhook_out.test", &sub) }); err != nil {
		return Attempt{}, err
	}
	// A receiver gets the time of a real attempt, which may be more than a call has.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeout)
	defer cancel()
	return s.send(ctx, t, e, open, false), nil
}
