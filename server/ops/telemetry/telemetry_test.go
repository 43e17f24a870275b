package telemetry_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"example.com/bothy/server/ops/telemetry"
)

// output records each write.
type output struct {
	mu     sync.Mutex
	writes []string
	full   bool
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.full {
		return 0, errors.New("disk full")
	}
	o.writes = append(o.writes, string(p))
	return len(p), nil
}

func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := strings.Join(o.writes, "")
	o.writes = nil
	return text
}

func open(t *testing.T, opts telemetry.Options) *telemetry.Telemetry {
	t.Helper()
	tel, err := telemetry.New(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return tel
}

func shut(t *testing.T, tel *telemetry.Telemetry) {
	t.Helper()
	if err := tel.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestWhenLinesAreWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &output{}
		tel := open(t, telemetry.Options{Output: out})
		expect := func(when string, lines int) {
			t.Helper()
			synctest.Wait()
			if text := out.take(); strings.Count(text, "\n") != lines {
				t.Errorf("%s: want %d lines, got %q", when, lines, text)
			}
		}
		tel.Logger.Debug("below the level")
		tel.Logger.Info("one\ntwo")
		expect("at first", 0)
		time.Sleep(100 * time.Millisecond)
		expect("after the delay", 1)

		out.full = true
		tel.Logger.Warn("lost")
		out.full = false
		tel.Logger.Info("before")
		tel.Logger.With("a", 1).WithGroup("g").Warn("warning")
		expect("with a warning", 2)

		tel.Logger.Info("last")
		shut(t, tel)
		expect("on shutdown", 1)
		tel.Logger.Info("late")
		expect("after shutdown", 1)
		shut(t, tel)
	})
}

func TestConcurrentLinesStayWhole(t *testing.T) {
	out := &output{}
	tel := open(t, telemetry.Options{Output: out, JSON: true})
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 2000 {
				tel.Logger.Info("request", "n", i)
			}
		})
	}
	group.Wait()
	shut(t, tel)
	if slices.ContainsFunc(out.writes, func(w string) bool { return !strings.HasSuffix(w, "\n") }) {
		t.Error("a line was split over two writes")
	}
	lines := slices.Collect(strings.Lines(out.take()))
	if len(lines) != 8000 || slices.ContainsFunc(lines, func(l string) bool { return !json.Valid([]byte(l)) }) {
		t.Errorf("want 8000 lines of JSON, got %d lines", len(lines))
	}
}

func TestEachServerHasItsOwnMetrics(t *testing.T) {
	a, b := open(t, telemetry.Options{Version: "1.2.3"}), open(t, telemetry.Options{})
	counter, _ := a.Meter.Int64Counter("bothy.message.created")
	counter.Add(t.Context(), 3)
	scrape := func(tel *telemetry.Telemetry) string {
		page := httptest.NewRecorder()
		tel.MetricsHandler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return page.Body.String()
	}
	for _, want := range []string{"bothy_message_created_total 3\n", "go_goroutines", "process_cpu_seconds_total", `service_version="1.2.3"`} {
		if !strings.Contains(scrape(a), want) {
			t.Errorf("no %q in:\n%s", want, scrape(a))
		}
	}
	if strings.Contains(scrape(b), "bothy_message") {
		t.Error("one server shows another's counter")
	}
}

func TestSpansAreRecordedOnlyWithAnExporter(t *testing.T) {
	if _, span := open(t, telemetry.Options{SampleRatio: 1}).Tracer.Start(t.Context(), "post"); span.IsRecording() {
		t.Error("recording without an exporter")
	}
	spans := tracetest.NewInMemoryExporter()
	tel := open(t, telemetry.Options{SpanExporter: spans})
	_, span := tel.Tracer.Start(t.Context(), "post")
	span.End()
	shut(t, tel)
	if got := spans.GetSpans(); len(got) != 1 {
		t.Errorf("%d spans", len(got))
	}
}

func TestOTLP(t *testing.T) {
	for _, c := range []struct {
		suffix       string
		ratio        float64
		status       int
		sent, warned bool
	}{
		{"", 1, http.StatusOK, true, false},
		{"/v1/traces/", 1, http.StatusOK, true, false},
		{"", 0, http.StatusOK, false, false},
		{"", 1, http.StatusServiceUnavailable, true, true},
	} {
		received, log := &output{}, &output{}
		mux := http.NewServeMux()
		mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(received, r.Body)
			w.WriteHeader(c.status)
		})
		collector := httptest.NewServer(mux)
		tel := open(t, telemetry.Options{Output: log, OTLPEndpoint: collector.URL + c.suffix, SampleRatio: c.ratio})
		_, span := tel.Tracer.Start(t.Context(), "the-span")
		span.End()
		shut(t, tel)
		collector.Close()
		sent, warned := strings.Contains(received.take(), "the-span"), strings.Contains(log.take(), "telemetry.otlp_endpoint")
		if sent != c.sent || warned != c.warned {
			t.Errorf("%+v: sent %v, warned %v", c, sent, warned)
		}
	}
}
