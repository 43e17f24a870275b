package outgoing

import (
	"context"
	"reflect"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/apps"
	"example.com/bothy/server/base/egress"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/outgoing/sign"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// Subscription is a subscription with the progress of its lane.
type Subscription struct {
	db.WebhookSubscription
	db.GetLaneProgressRow
}

// Get returns one subscription.
func (s *Service) Get(ctx context.Context, id ids.ID) (Subscription, error) {
	row, err := s.load(ctx, id)
	if err != nil {
		return Subscription{}, err
	}
	return s.withProgress(ctx, row)
}

// List returns the subscriptions of an app, oldest first.
func (s *Service) List(ctx context.Context, app, after ids.ID, limit int32) ([]Subscription, error) {
	if _, err := postgres.Found(s.db.GetApp(ctx, app)); err != nil {
		return nil, err
	}
	rows, err := s.db.ListSubscriptionsOfApp(ctx, app, after, limit)
	list := make([]Subscription, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		list[i], err = s.withProgress(ctx, rows[i])
	}
	return list, err
}

func (s *Service) load(ctx context.Context, id ids.ID) (db.WebhookSubscription, error) {
	return postgres.Found(s.db.GetSubscription(ctx, id))
}

// withProgress counts the queue, so it does not belong under the log's lock.
func (s *Service) withProgress(ctx context.Context, row db.WebhookSubscription) (Subscription, error) {
	progress, err := s.db.GetLaneProgress(ctx, row.Lane)
	return Subscription{row, progress}, err
}

// Create subscribes an address to the events of an app from now on.
func (s *Service) Create(ctx context.Context, actor authz.Actor, appID ids.ID, set Settings) (Issued, error) {
	return eventlog.Change(ctx, s.log, actor, func(tx *eventlog.Tx) (Issued, error) {
		app, err := apps.Load(ctx, tx.Queries, appID)
		if err != nil {
			return Issued{}, err
		}
		return s.create(ctx, tx, app, set)
	})
}

func (s *Service) create(ctx context.Context, tx *eventlog.Tx, app apps.App, set Settings) (made Issued, err error) {
	head, err := tx.GetLogHead(ctx, 0)
	if err != nil {
		return made, err
	}
	keys, err := tx.ListSigningKeys(ctx)
	if err != nil {
		return made, err
	}
	made.SigningKeyKid = sign.ActiveKid(sign.Published(keys, tx.Now))
	lane, err := tx.InsertLane(ctx, made.SigningKeyKid)
	if err != nil {
		return made, err
	}
	sub := &made.WebhookSubscription
	*sub, err = tx.InsertSubscription(ctx, db.InsertSubscriptionParams{
		ID: ids.New(), Lane: lane, AppID: app.ID, StartSeq: head.Seq, CreatedBy: tx.Actor.ID, CreatedAt: tx.Now,
	})
	if err != nil {
		return made, err
	}
	if made.Secret, err = s.apply(ctx, tx, app, sub, set); err != nil {
		return made, err
	}
	if err := save(ctx, tx, sub); err != nil {
		return made, err
	}
	return made, auditChange(ctx, tx, "webhook_out.create", sub, audit.With("event_types", sub.EventTypes), audit.With("hmac_enabled", sub.HMACEnabled))
}

// Change holds the settings to change, and the state to enter unless that is empty.
type Change struct {
	Settings
	State db.SubscriptionState
	// CatchUp delivers the events of a disabled time first, on leaving it.
	CatchUp bool
}

// catchesUp is also true for a move from disabled to paused, because the resume that follows could not ask for it.
func (c Change) catchesUp() bool { return c.CatchUp || c.State == db.SubscriptionStatePaused }

// Update changes, pauses or resumes a subscription.
func (s *Service) Update(ctx context.Context, actor authz.Actor, id ids.ID, c Change) (changed Issued, err error) {
	err = retryBusy(ctx, func() (err error) {
		changed, err = s.update(ctx, actor, id, c)
		return err
	})
	if err == nil {
		changed.Subscription, err = s.withProgress(ctx, changed.WebhookSubscription)
	}
	return changed, err
}

func (s *Service) update(ctx context.Context, actor authz.Actor, id ids.ID, c Change) (changed Issued, err error) {
	var outlived *outlivedDelivery
	if c.catchesUp() {
		if outlived, err = s.findOutlived(ctx, id); err != nil {
			return changed, err
		}
	}
	var sub db.WebhookSubscription
	err = s.writeLane(ctx, actor, func(tx *stateTx) error {
		old, app, err := loadWithApp(ctx, tx.Tx, id)
		if err != nil {
			return err
		}
		sub = old
		if changed.Secret, err = s.apply(ctx, tx.Tx, app, &sub, c.Settings); err != nil {
			return err
		}
		if actor.InMaintenance && (c.State == "" || c.State == db.SubscriptionStateActive || !reflect.DeepEqual(sub, old)) {
			return authz.ErrMaintenance // Only stopping it takes access away.
		}
		resumed := c.State == db.SubscriptionStateActive && old.State != c.State
		if resumed || sub.URL != old.URL || c.Headers != nil || changed.Secret != "" { // Any of these may fix a failing lane, so it retries now.
			if err := tx.RaiseQueueVersion(ctx, resumed || sub.URL != old.URL, sub.Lane); err != nil {
				return err
			}
		}
		if c.State == "" || c.State == old.State {
			err = save(ctx, tx.Tx, &sub)
		} else {
			err = tx.enterAsOwner(ctx, &sub, c, outlived)
		}
		if err != nil {
			return err
		}
		return auditChange(ctx, tx.Tx, "webhook_out.update", &sub, audit.With("event_types", sub.EventTypes), audit.With("state", sub.State),
			audit.With("hmac_enabled", sub.HMACEnabled), audit.With("new_secret", changed.Secret != ""), audit.Changed(!reflect.DeepEqual(sub, old)))
	})
	changed.WebhookSubscription = sub
	return changed, err
}

// Delete ends a subscription. Its deliveries are out of reach at once, and retention removes their rows.
func (s *Service) Delete(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		sub, err := postgres.Found(tx.GetSubscription(ctx, id))
		if err != nil {
			return err
		}
		if err := tx.DeleteSubscription(ctx, id); err != nil {
			return err
		}
		return auditChange(ctx, tx, "webhook_out.delete", &sub)
	})
}

// loadWithApp returns a subscription whose app has not been uninstalled.
func loadWithApp(ctx context.Context, tx *eventlog.Tx, id ids.ID) (db.WebhookSubscription, apps.App, error) {
	sub, err := postgres.Found(tx.GetSubscription(ctx, id))
	if err != nil {
		return sub, apps.App{}, err
	}
	app, err := apps.Load(ctx, tx.Queries, sub.AppID)
	if err == nil && app.State == db.AppStateUninstalled {
		err = apps.ErrUninstalled
	}
	return sub, app, err
}

func save(ctx context.Context, tx *eventlog.Tx, sub *db.WebhookSubscription) error {
	return tx.UpdateSubscription(ctx, db.UpdateSubscriptionParams{
		ID: sub.ID, URL: sub.URL, EventTypes: sub.EventTypes, ChannelIds: sub.ChannelIds, IncludeOwn: sub.IncludeOwn,
		State: sub.State, StateCause: sub.StateCause, StartSeq: sub.StartSeq,
		HMACEnabled: sub.HMACEnabled, HMACGeneration: sub.HMACGeneration, HMACPreviousUntil: sub.HMACPreviousUntil,
		HeaderNames: sub.HeaderNames, Headers: sub.Headers, NotifyChannelID: sub.NotifyChannelID,
	})
}

func auditChange(ctx context.Context, tx *eventlog.Tx, action audit.Action, sub *db.WebhookSubscription, details ...audit.Detail) error {
	return tx.Audit(ctx, action, sub.ID, append(details, audit.With("app_id", sub.AppID), audit.With("host", egress.HostOf(sub.URL)))...)
}
