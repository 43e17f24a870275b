package outgoing

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/egress"
)

const keyState = "bothy.webhook_subscription.state"

// scrapeTimeout bounds what a scrape waits for the database. Past it, the gauges are left out.
const scrapeTimeout = 2 * time.Second

func (s *Service) registerGauges(meter metric.Meter) error {
	var errs [4]error
	var subscriptions, backlog metric.Int64ObservableGauge
	var age metric.Float64ObservableGauge
	subscriptions, errs[0] = meter.Int64ObservableGauge("bothy.webhook.subscriptions", metric.WithDescription("Subscriptions of the instance, by state."))
	backlog, errs[1] = meter.Int64ObservableGauge("bothy.webhook.backlog", metric.WithDescription("Pending deliveries of the instance, by the state of their subscription."))
	age, errs[2] = meter.Float64ObservableGauge("bothy.webhook.backlog.age", metric.WithUnit("s"),
		metric.WithDescription("How long the oldest head has been pending, by the state of its subscription."))
	_, errs[3] = meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		now := s.log.Time()
		for state, row := range s.countByState(ctx, now) {
			in := metric.WithAttributes(attribute.String(keyState, string(state)))
			o.ObserveInt64(subscriptions, row.Subscriptions, in)
			o.ObserveInt64(backlog, row.Pending, in)
			o.ObserveFloat64(age, max(0, now.Sub(row.Oldest).Seconds()), in)
		}
		return nil
	}, subscriptions, backlog, age)
	return errors.Join(errs[:]...)
}

// countByState returns a row for every state, or none if the database does not answer.
func (s *Service) countByState(ctx context.Context, now time.Time) map[db.SubscriptionState]db.CountSubscriptionsRow {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	rows, err := s.db.CountSubscriptions(ctx, now)
	if err != nil {
		return nil
	}
	none := db.CountSubscriptionsRow{Oldest: now}
	byState := map[db.SubscriptionState]db.CountSubscriptionsRow{
		db.SubscriptionStateActive: none, db.SubscriptionStatePaused: none, db.SubscriptionStateDisabled: none,
	}
	for _, row := range rows {
		byState[row.State] = row
	}
	return byState
}

// logEntered logs that subscriptions have changed their state.
func (s *Service) logEntered(ctx context.Context, entered []db.WebhookSubscription) {
	for _, sub := range entered {
		s.log.Logger.WarnContext(ctx, "webhook subscription state changed", "bothy.webhook_subscription.id", sub.ID.String(),
			keyState, sub.State, "bothy.reason", cmp.Or(sub.StateCause, string(CauseOwner)), "server.address", egress.HostOf(sub.URL))
	}
}
