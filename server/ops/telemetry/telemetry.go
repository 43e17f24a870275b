// Package telemetry builds a server's logger, tracer and meter. Nothing is global, so several
// servers can live in one process.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const service = "bothy"

// Options configures [New].
type Options struct {
	// Level is log.level.
	Level slog.Level
	// JSON chooses JSON lines over text.
	JSON bool
	// Output receives the log. It is standard error if nil.
	Output io.Writer
	// OTLPEndpoint and SampleRatio are telemetry.otlp_endpoint and telemetry.trace_sample_ratio.
	OTLPEndpoint string
	SampleRatio  float64
	// SpanExporter is for tests. In place of the two above, it gets every span as it ends, and
	// Shutdown leaves it open.
	SpanExporter sdktrace.SpanExporter
	// Version is that of the program.
	Version string
}

// Telemetry is what a server reports through.
type Telemetry struct {
	// Logger buffers its lines for a moment, except warnings and errors.
	Logger *slog.Logger
	// Tracer does nothing unless spans have somewhere to go.
	Tracer trace.Tracer
	// Meter feeds MetricsHandler.
	Meter metric.Meter

	output      *logBuffer
	registry    *prometheus.Registry
	stopMeter   func(context.Context) error
	stopTracing func(context.Context) error
}

// New builds the three. It does not wait for the collector.
func New(ctx context.Context, opts Options) (*Telemetry, error) {
	if opts.Output == nil {
		opts.Output = os.Stderr
	}
	t := &Telemetry{output: &logBuffer{out: opts.Output}, registry: prometheus.NewRegistry()}
	t.Logger = newLogger(t.output, opts)
	identity := resource.NewSchemaless(attribute.String("service.name", service), attribute.String("service.version", opts.Version))

	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(t.registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, fmt.Errorf("set up metrics: %w", err)
	}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(identity),
		sdkmetric.WithExemplarFilter(exemplar.AlwaysOffFilter))
	t.Meter, t.stopMeter = meters.Meter(service), meters.Shutdown

	if err := t.startTracing(ctx, opts, identity); err != nil {
		return nil, fmt.Errorf("telemetry.otlp_endpoint: %w", err)
	}
	return t, nil
}

// MetricsHandler serves the meter's instruments and those of the Go runtime and the process to Prometheus.
func (t *Telemetry) MetricsHandler() http.Handler {
	// One failing instrument must not hide the rest, and a compressor costs more memory than the page.
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{
		ErrorHandling:      promhttp.ContinueOnError,
		ErrorLog:           slog.NewLogLogger(t.Logger.Handler(), slog.LevelWarn),
		DisableCompression: true,
	})
}

// Flush writes the buffered log lines now, as is needed before printing to the same terminal.
func (t *Telemetry) Flush() { t.output.flush() }

// Shutdown sends the remaining spans and log lines. Logger stays usable, unbuffered.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	t.output.stopBuffering()
	err := t.stopMeter(ctx)
	if errors.Is(err, sdkmetric.ErrReaderShutdown) {
		return nil
	}
	return errors.Join(err, t.stopTracing(ctx))
}
