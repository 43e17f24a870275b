package outgoing_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"example.com/bothy/server"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// BenchmarkDrain times a delivery out of a backlog, receiver included. It is for profiling; the figures
// in the docs come from cmd/bench.
func BenchmarkDrain(b *testing.B) {
	for _, lanes := range []int{1, 50} {
		b.Run(fmt.Sprint(lanes, " subscriptions"), func(b *testing.B) {
			events := b.N/lanes + 1
			var left atomic.Int64
			left.Store(int64(events * lanes))
			done := make(chan struct{})
			sink := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if w.WriteHeader(http.StatusNoContent); left.Add(-1) == 0 {
					close(done)
				}
			}))
			defer sink.Close()
			w := newWorld(b, role(config.RoleAPI), func(c *config.Config) {
				c.Webhook.AllowedHosts, c.Webhook.MaxPendingPerSubscription = []string{sink.Listener.Addr().String()}, 1e9
			})
			for range lanes {
				w.subscribe(J{"url": sink.URL})
			}
			w.postMany(events)
			w.sql("UPDATE webhook_subscriptions SET state = 'paused'")

			cfg := w.Config // Not a servertest node, which keeps every span.
			cfg.Server.Role, cfg.Database.MaxConnections = config.RoleWorker, 16
			worker, err := server.Start(b.Context(), cfg, server.Options{Log: io.Discard, Now: time.Now})
			if err != nil {
				b.Fatal(err)
			}
			defer func() { _ = worker.Stop() }()
			servertest.Eventually(b, "the backlog", func() bool { return w.count("webhook_cursor WHERE seq = (SELECT max(seq) FROM events)") == 1 })
			b.ReportAllocs()
			b.ResetTimer()
			w.sql("UPDATE webhook_subscriptions SET state = 'active'")
			w.post("wake up")
			<-done
			b.StopTimer()
		})
	}
}
