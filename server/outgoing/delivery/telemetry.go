package delivery

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/server/store/eventlog"
)

// The attributes of logs, spans and metrics. None ever holds a path, a query, a body or a secret.
const (
	keySubscription = "bothy.webhook_subscription.id"
	keyReason       = "bothy.reason"
	keyOutcome      = "bothy.outcome"
	keyHost         = "server.address"
	keyStatus       = "http.response.status_code"
)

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

func (m *metrics) register(meter metric.Meter) error {
	var errs [2]error
	m.attempts, errs[0] = meter.Int64Counter("bothy.webhook.attempts", metric.WithDescription("Attempts to deliver, by outcome."))
	m.lag, errs[1] = meter.Float64Histogram("bothy.webhook.lag", metric.WithUnit("s"),
		metric.WithDescription("Time from an event to its successful delivery, without replays."),
		metric.WithExplicitBucketBoundaries(.005, .01, .025, .1, .25, 1, 5, 15, 60, 300, 3600, 86400))
	m.outcomes = map[Failure][]metric.AddOption{}
	for failure, o := range outcomes {
		m.outcomes[failure] = []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String(keyOutcome, string(o))))}
		m.attempts.Add(context.Background(), 0, m.outcomes[failure]...) // So that a rate sees the first failure.
	}

	return errors.Join(errs[:]...)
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
func (d *dispatcher) observe(t *target, e *eventlog.Event, a Attempt, replay bool) {
	ctx := context.Background()
	d.metrics.attempts.Add(ctx, 1, d.metrics.outcomes[a.Failure]...)
	d.counts.add(t.Lane, a)
	if a.Failure == "" {
		if !replay {
			d.metrics.lag.Record(ctx, max(0, a.StartedAt.Add(a.Duration).Sub(e.OccurredAt).Seconds()))
		}
		return
	}
	line := d.logger.With(keySubscription, t.ID.String(), "bothy.event.seq", e.Seq, "bothy.event.type", e.Type, keyReason, a.Failure, keyHost, t.host)
	if a.Status != 0 {
		line = line.With(keyStatus, a.Status)
	}
	if a.Hint != "" {
		line = line.With("hint", a.Hint)
	}
	line.Info("webhook delivery failed")
}
