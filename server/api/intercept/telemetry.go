package intercept

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/bothy/server/base/fault"
)

type metrics struct {
	duration  metric.Float64Histogram
	throttled metric.Int64Counter
}

func newMetrics(meter metric.Meter) (metrics, error) {
	duration, err1 := meter.Float64Histogram("bothy.request.duration", metric.WithUnit("s"),
		metric.WithDescription("Calls by action and by the code of their problem, which is ok without one."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10))
	throttled, err2 := meter.Int64Counter("bothy.ratelimit.rejected", metric.WithDescription("Calls refused by a rate limit."))
	return metrics{duration, throttled}, errors.Join(err1, err2)
}

// observe writes the access log, the span and the metrics. It is given only the route's pattern, never a
// path or a header, so that no token can reach any of them.
func (c *Chain) observe(ctx context.Context, call *Call, next next) error {
	m, started := call.method, time.Now()
	ctx, span := c.Telemetry.Tracer.Start(ctx, m.name, serverSpan)
	defer span.End()

	call.Status = m.status
	err := next(ctx, call)
	took := time.Since(started)

	code, level := fault.Code("ok"), slog.LevelInfo
	attrs := append(make([]slog.Attr, 0, 10),
		slog.String("http.request.method", m.verb), slog.String("http.route", m.route), slog.Int("http.response.status_code", call.Status),
		slog.Int64("duration_us", took.Microseconds()), slog.String("correlation_id", call.CorrelationID),
		slog.String("client.address", call.ClientIP.String()))
	if call.Sender != nil {
		attrs = append(attrs, slog.String("bothy.webhook.id", call.Sender.Webhook().String()))
	} else if !call.Actor.ID.IsZero() {
		attrs = append(attrs, slog.String("bothy.actor.id", call.Actor.ID.String()))
	}
	if f := call.failure; f != nil {
		code = f.Code
		attrs = append(attrs, slog.String("bothy.code", string(code)))
	}

	if span.IsRecording() {
		for _, a := range attrs {
			if a.Value.Kind() == slog.KindInt64 {
				span.SetAttributes(attribute.Int64(a.Key, a.Value.Int64()))
			} else {
				span.SetAttributes(attribute.String(a.Key, a.Value.String()))
			}
		}
	}
	// The cause of a 4xx may quote the request, so only that of a failure of ours is logged.
	if f := call.failure; f != nil && f.Code.Status() >= http.StatusInternalServerError && f.Unwrap() != nil && ctx.Err() == nil {
		span.SetStatus(codes.Error, string(code))
		attrs, level = append(attrs, slog.String("error", f.Unwrap().Error())), slog.LevelWarn
		if code == fault.Internal {
			level = slog.LevelError
		}
	}
	if logger := c.Telemetry.Logger; logger.Enabled(ctx, level) {
		record := slog.NewRecord(started.Add(took), level, "request", 0) // No source position: looking it up would double the cost of the line.
		record.AddAttrs(attrs...)
		_ = logger.Handler().Handle(ctx, record)
	}
	if !m.streams {
		c.metrics.duration.Record(ctx, took.Seconds(), m.seriesOf(code)...)
	}
	return err
}

var serverSpan = trace.WithSpanKind(trace.SpanKindServer)

func (m *method) seriesOf(code fault.Code) []metric.RecordOption {
	series, ok := m.series.Load(code)
	if !ok {
		series, _ = m.series.LoadOrStore(code, []metric.RecordOption{metric.WithAttributeSet(attribute.NewSet(
			attribute.String("bothy.action", string(m.rule.Action)), attribute.String("bothy.code", string(code))))})
	}
	return series.([]metric.RecordOption)
}
