package outgoing

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/store/eventlog"
)

// The attributes of logs, spans and metrics. None ever holds a path, a query, a body or a secret.
const (
	keySubscription = "bothy.webhook_subscription.id"
	keyState        = "bothy.webhook_subscription.state"
	keyReason       = "bothy.reason"
	keyOutcome      = "bothy.outcome"
	keyHost         = "server.address"
	keyStatus       = "http.response.status_code"
)

// scrapeTimeout bounds what a scrape waits for the database. Past it, the gauges are left out.
const scrapeTimeout = 2 * time.Second

// outcome is the coarser class by which metrics and spans tell attempts apart.
type outcome string

var outcomes = map[Failure]outcome{
	"": "succeeded", Throttled: "throttled", Gone: "gone", AddressBlocked: "blocked", HostNotAllowed: "blocked",
	Timeout: "failed", ConnectionFailed: "failed", TLSFailed: "failed", HTTPStatus: "failed",
}

type metrics struct {
	attempts metric.Int64Counter
	lag      metric.Float64Histogram
	outcomes map[Failure][]metric.AddOption
}

func (s *Service) measure() error {
	m, errs := &s.metrics, make([]error, 6)
	m.attempts, errs[0] = s.Meter.Int64Counter("bothy.webhook.attempts", metric.WithDescription("Attempts to deliver, by outcome."))
	m.lag, errs[1] = s.Meter.Float64Histogram("bothy.webhook.lag", metric.WithUnit("s"),
		metric.WithDescription("Time from an event to its successful delivery, without replays."),
		metric.WithExplicitBucketBoundaries(.005, .01, .025, .1, .25, 1, 5, 15, 60, 300, 3600, 86400))
	m.outcomes = map[Failure][]metric.AddOption{}
	for failure, o := range outcomes {
		m.outcomes[failure] = []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String(keyOutcome, string(o))))}
		m.attempts.Add(context.Background(), 0, m.outcomes[failure]...) // So that a rate sees the first failure.
	}

	var subscriptions, backlog metric.Int64ObservableGauge
	var age metric.Float64ObservableGauge
	subscriptions, errs[2] = s.Meter.Int64ObservableGauge("bothy.webhook.subscriptions", metric.WithDescription("Subscriptions of the instance, by state."))
	backlog, errs[3] = s.Meter.Int64ObservableGauge("bothy.webhook.backlog", metric.WithDescription("Pending deliveries of the instance, by the state of their subscription."))
	age, errs[4] = s.Meter.Float64ObservableGauge("bothy.webhook.backlog.age", metric.WithUnit("s"),
		metric.WithDescription("How long the oldest head has been pending, by the state of its subscription."))
	_, errs[5] = s.Meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		now := s.Log.Time()
		for state, row := range s.census(ctx, now) {
			in := metric.WithAttributes(attribute.String(keyState, string(state)))
			o.ObserveInt64(subscriptions, row.Subscriptions, in)
			o.ObserveInt64(backlog, row.Pending, in)
			o.ObserveFloat64(age, max(0, now.Sub(row.Oldest).Seconds()), in)
		}
		return nil
	}, subscriptions, backlog, age)
	return errors.Join(errs...)
}

// census returns a row for every state, or none if the database does not answer.
func (s *Service) census(ctx context.Context, now time.Time) map[db.SubscriptionState]db.CountSubscriptionsRow {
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

// clientSpan is made once, so that an attempt does not allocate it.
var clientSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}

func endSpan(span trace.Span, t *target, a Attempt) {
	if span.IsRecording() {
		span.SetAttributes(attribute.String(keyHost, t.host), attribute.String(keyOutcome, string(outcomes[a.Failure])))
		if a.Status != 0 {
			span.SetAttributes(attribute.Int(keyStatus, int(a.Status)))
		}
		if a.Failure != "" {
			span.SetStatus(codes.Error, string(a.Failure))
		}
	}
	span.End()
}

// observe counts an attempt from the queue, and logs it if it failed.
func (w *worker) observe(t *target, e *eventlog.Event, a Attempt, replay bool) {
	ctx := context.Background()
	w.metrics.attempts.Add(ctx, 1, w.metrics.outcomes[a.Failure]...)
	w.hours.add(t.Lane, a)
	if a.Failure == "" {
		if !replay {
			w.metrics.lag.Record(ctx, max(0, a.StartedAt.Add(a.Duration).Sub(e.OccurredAt).Seconds()))
		}
		return
	}
	line := w.logger.With(keySubscription, t.ID.String(), "bothy.event.seq", e.Seq, "bothy.event.type", e.Type, keyReason, a.Failure, keyHost, t.host)
	if a.Status != 0 {
		line = line.With(keyStatus, a.Status)
	}
	if a.Hint != "" {
		line = line.With("hint", a.Hint)
	}
	line.Info("webhook delivery failed")
}
