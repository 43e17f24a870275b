package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
)

const readyTimeout = 2 * time.Second

// probes serves what an orchestrator and Prometheus ask for.
func (s *Server) probes(draining context.Context, c *core, notFound http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", notFound)
	mux.Handle("GET /metrics", s.telemetry.MetricsHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	var checks singleflight.Group // However many ask at once, one check takes the log's lock.
	checkWritable := func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
		defer cancel()
		return nil, c.log.DB.CheckWritable(ctx)
	}
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if draining.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		} else if _, err, _ := checks.Do("", checkWritable); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			_, _ = io.WriteString(w, "ok\n")
		}
	})
	return mux
}
