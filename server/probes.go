package server

import (
	"context"
	"io"
	"net/http"
	"time"
)

const readyTimeout = 2 * time.Second

// probes serves what an orchestrator and Prometheus ask for.
func (s *Server) probes(draining context.Context, c *core, notFound http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", notFound)
	mux.Handle("GET /metrics", s.telemetry.MetricsHandler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		switch {
		case draining.Err() != nil:
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case c.log.DB.Pool.Ping(ctx) != nil:
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	})
	return mux
}
