//go:build extended

package ratelimit

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/bothy/server/base/secret"
)

type redisServer struct {
	socket string
	cmd    *exec.Cmd
}

func newRedis(t *testing.T) *redisServer {
	// The folder of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "redis")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &redisServer{socket: filepath.Join(dir, "s")}
}

func (r *redisServer) url() secret.Text { return secret.Text("unix://" + r.socket) }

func (r *redisServer) start(t *testing.T) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "redis-server", "--port", "0", "--unixsocket", r.socket, "--save", "")
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatalf("these tests need redis-server: %v", err)
	}
	r.cmd = cmd
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(strings.ToLower(lines.Text()), "ready to accept") {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return
		}
	}
	t.Fatal("redis-server ended")
}

// lines hands each log line to the test.
type lines chan string

func (l lines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func (l lines) expect(t *testing.T, part string) {
	t.Helper()
	select {
	case line := <-l:
		if !strings.Contains(line, part) {
			t.Fatalf("logged %q, want %q", line, part)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q was not logged", part)
	}
}

func TestNodesShareBuckets(t *testing.T) {
	r, ctx := newRedis(t), t.Context()
	r.start(t)
	limit := Limit{PerMinute: 1, Burst: 70}
	a, b := limiter(t, limit, Options{RedisURL: r.url()}), limiter(t, limit, Options{RedisURL: r.url()})
	if got := race(t, a, b); got != 70 {
		t.Errorf("%d allowed", got)
	}
	if d := a.Peek(ctx, Write, "contended"); d.Allowed || d.RetryAfter <= 0 || d.RetryAfter > time.Minute {
		t.Errorf("an empty bucket gave %+v", d)
	}
	b.Refund(ctx, Write, "contended")
	gone, cancel := context.WithCancel(ctx)
	cancel()
	if !a.Peek(ctx, Write, "contended").Allowed || !a.Take(gone, Write, "contended").Allowed || b.Take(ctx, Write, "contended").Allowed {
		t.Error("a refund did not give exactly one token to the other node")
	}

	keys := a.shared.client.Keys(ctx, "bothy:rl.*").Val()
	if len(keys) != 1 || strings.Contains(keys[0], "contended") || a.shared.client.PTTL(ctx, keys[0]).Val() <= 0 {
		t.Errorf("want one hashed key that expires, got %q", keys)
	}

	for _, limit := range []Limit{{1, math.MaxInt32}, {math.MaxInt32, math.MaxInt32}} {
		l := limiter(t, limit, Options{RedisURL: r.url()})
		l.Refund(ctx, Read, "k")
		first, second := l.Take(ctx, Read, "k"), l.Take(ctx, Read, "k")
		if !first.Allowed || !second.Allowed || l.shared.down.Load() {
			t.Errorf("%v does not work through Redis", limit)
		}
	}
}

func TestSharedBucketRefills(t *testing.T) {
	r := newRedis(t)
	r.start(t)
	l := limiter(t, Limit{PerMinute: 3000, Burst: 2}, Options{RedisURL: r.url()})
	d := l.Take(t.Context(), Write, "k")
	for d.Allowed {
		d = l.Take(t.Context(), Write, "k")
	}
	<-time.After(d.RetryAfter + time.Millisecond)
	if !l.Take(t.Context(), Write, "k").Allowed {
		t.Error("refused after RetryAfter")
	}
}

func TestFallsBackAndSaysSoOnceEachWay(t *testing.T) {
	r, log, ctx := newRedis(t), make(lines, 100), t.Context()
	l := limiter(t, Limit{PerMinute: 1, Burst: 3}, Options{RedisURL: r.url(), Logger: slog.New(slog.NewTextHandler(log, nil))})
	log.expect(t, "falls back")
	r.start(t)
	log.expect(t, "answers again")

	for _, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"frozen", func() { _ = r.cmd.Process.Signal(syscall.SIGSTOP) }, func() { _ = r.cmd.Process.Signal(syscall.SIGCONT) }},
		{"killed", func() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() }, func() { r.start(t) }},
	} {
		l.Take(ctx, Write, outage.name)
		outage.begin()
		allowed := 0
		for range 100 {
			if l.Take(ctx, Write, outage.name).Allowed {
				allowed++
			}
		}
		if allowed != 2 {
			t.Errorf("%s: %d allowed of the 2 tokens left", outage.name, allowed)
		}
		log.expect(t, "falls back")
		outage.end()
		log.expect(t, "answers again")
	}
}
