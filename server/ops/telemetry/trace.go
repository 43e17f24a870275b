package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

func (t *Telemetry) startTracing(ctx context.Context, opts Options, identity *resource.Resource) error {
	t.Tracer, t.stopTracing = noop.Tracer{}, func(context.Context) error { return nil }
	switch {
	case opts.SpanExporter != nil:
		t.Tracer = sdktrace.NewTracerProvider(sdktrace.WithResource(identity),
			sdktrace.WithSampler(sdktrace.AlwaysSample()), sdktrace.WithSyncer(opts.SpanExporter)).Tracer(service)
	case opts.OTLPEndpoint != "":
		const path = "/v1/traces"
		// Without retries, a collector that is down cannot hold up a shutdown for long.
		exporter, err := otlptracehttp.New(ctx,
			otlptracehttp.WithEndpointURL(strings.TrimSuffix(strings.TrimRight(opts.OTLPEndpoint, "/"), path)+path),
			otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false}), otlptracehttp.WithTimeout(3*time.Second))
		if err != nil {
			return err
		}
		// The sampler ignores a caller's sampled flag, which any sender could set on every request.
		provider := sdktrace.NewTracerProvider(sdktrace.WithResource(identity),
			sdktrace.WithSampler(sdktrace.TraceIDRatioBased(opts.SampleRatio)),
			sdktrace.WithBatcher(&reportingExporter{SpanExporter: exporter, logger: t.Logger}))
		t.Tracer, t.stopTracing = provider.Tracer(service), provider.Shutdown
	}
	return nil
}

// reportingExporter logs an outage of the collector once each way. The SDK would hand every failure
// to a process-wide handler.
type reportingExporter struct {
	sdktrace.SpanExporter
	logger  *slog.Logger
	failing atomic.Bool
}

// ExportSpans drops the spans that the collector does not take.
func (e *reportingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch failed := e.failing.Swap(err != nil); {
	case err != nil && !failed:
		e.logger.Warn("telemetry.otlp_endpoint does not take traces; they are dropped until it does", "error", err)
	case err == nil && failed:
		e.logger.Info("telemetry.otlp_endpoint takes traces again")
	}
	return nil
}
