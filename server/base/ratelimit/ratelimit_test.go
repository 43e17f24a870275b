package ratelimit

import (
	"math"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type clock struct{ time.Time }

func (c *clock) now() time.Time          { return c.Time }
func (c *clock) advance(d time.Duration) { c.Time = c.Add(d) }

func limiter(t testing.TB, limit Limit, opts Options) *Limiter {
	t.Helper()
	opts.Limits = map[Class]Limit{Write: limit, Read: limit}
	l, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func TestBurstRefillAndHeaders(t *testing.T) {
	c := &clock{}
	l := limiter(t, Limit{PerMinute: 30, Burst: 2}, Options{Now: c.now})
	expect := func(d Decision, allowed bool, retry time.Duration, state string) {
		t.Helper()
		if d.Allowed != allowed || d.RetryAfter != retry || d.StateHeader() != state || d.PolicyHeader() != `"rl.write";q=30;w=60` {
			t.Errorf("got %v, %v, %s, %s", d.Allowed, d.RetryAfter, d.StateHeader(), d.PolicyHeader())
		}
	}
	ctx := t.Context()
	expect(l.Peek(ctx, Write, "a"), true, 0, `"rl.write";r=2;t=0`)
	expect(l.Take(ctx, Write, "a"), true, 0, `"rl.write";r=1;t=2`)
	expect(l.Take(ctx, Write, "a"), true, 0, `"rl.write";r=0;t=4`)
	c.advance(500 * time.Millisecond)
	expect(l.Take(ctx, Write, "a"), false, 1500*time.Millisecond, `"rl.write";r=0;t=2`)
	expect(l.Peek(ctx, Write, "a"), false, 1500*time.Millisecond, `"rl.write";r=0;t=2`)
	if !l.Take(ctx, Write, "b").Allowed || !l.Take(ctx, Read, "a").Allowed {
		t.Error("another key or class shares the bucket")
	}
	c.advance(1500 * time.Millisecond)
	expect(l.Take(ctx, Write, "a"), true, 0, `"rl.write";r=0;t=4`)
	if d := l.Take(ctx, Admin, "a"); !d.Allowed || d.PolicyHeader()+d.StateHeader() != "" {
		t.Errorf("a class without a limit gave %+v", d)
	}
}

func TestMatchesACountOfTokens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c, burst := &clock{}, rapid.IntRange(1, 5).Draw(rt, "burst")
		l, tokens := limiter(t, Limit{PerMinute: 60, Burst: burst}, Options{Now: c.now}), burst
		rt.Repeat(map[string]func(*rapid.T){
			"take": func(rt *rapid.T) {
				if got := l.Take(t.Context(), Write, "k").Allowed; got != (tokens > 0) {
					rt.Fatalf("allowed = %v with %d tokens", got, tokens)
				}
				tokens = max(tokens-1, 0)
			},
			"refund": func(*rapid.T) { l.Refund(t.Context(), Write, "k"); tokens = min(tokens+1, burst) },
			"wait":   func(*rapid.T) { c.advance(time.Second); tokens = min(tokens+1, burst) },
			"": func(rt *rapid.T) {
				if got := l.Peek(t.Context(), Write, "k").Remaining; got != tokens {
					rt.Fatalf("%d tokens remain, want %d", got, tokens)
				}
			},
		})
	})
}

func TestExtremeLimits(t *testing.T) {
	for _, limit := range []Limit{{1, 1}, {1, math.MaxInt}, {math.MaxInt, 1}, {math.MaxInt, math.MaxInt}} {
		if !limiter(t, limit, Options{}).Take(t.Context(), Write, "k").Allowed {
			t.Errorf("%v refuses the first request", limit)
		}
	}
	if _, err := New(Options{Limits: map[Class]Limit{Read: {0, 1}}}); err == nil || !strings.Contains(err.Error(), "ratelimit.rl.read.per_minute") {
		t.Errorf("a rate of 0 gave %v", err)
	}
}

// race has every limiter take from one bucket at once, and counts what was allowed.
func race(t *testing.T, limiters ...*Limiter) int {
	var (
		allowed atomic.Int64
		group   sync.WaitGroup
	)
	for i := range 4 {
		group.Go(func() {
			for range 50 {
				if limiters[i%len(limiters)].Take(t.Context(), Write, "contended").Allowed {
					allowed.Add(1)
				}
			}
		})
	}
	group.Wait()
	return int(allowed.Load())
}

func TestConcurrentTakesGetOneBurst(t *testing.T) {
	if got := race(t, limiter(t, Limit{PerMinute: 1, Burst: 70}, Options{})); got != 70 {
		t.Errorf("%d allowed", got)
	}
}

func TestFloodIsBoundedAndSparesBusyBuckets(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	l := limiter(t, Limit{PerMinute: 1, Burst: 3}, Options{})
	for i := range 3 * 500 {
		l.Take(t.Context(), Write, "busy"+strconv.Itoa(i%500))
	}
	before := heap()
	for i := range 600_000 {
		l.Take(t.Context(), Write, strconv.Itoa(i))
	}
	if grown := heap() - before; grown > 5<<20 {
		t.Errorf("the flood holds %d bytes", grown)
	}
	for i := range 500 {
		if l.Peek(t.Context(), Write, "busy"+strconv.Itoa(i)).Allowed {
			t.Fatalf("the flood refilled bucket %d", i)
		}
	}
}

func TestIPKey(t *testing.T) {
	for addr, want := range map[string]string{
		"192.0.2.7": "192.0.2.7", "::ffff:192.0.2.7": "192.0.2.7",
		"2001:db8:1:2:3:4:5:6": "2001:db8:1:2::/64", "fe80::1%eth0": "fe80::/64",
	} {
		if got := IPKey(netip.MustParseAddr(addr)); got != want {
			t.Errorf("IPKey(%s) = %s", addr, got)
		}
	}
}

func TestTakeDoesNotAllocate(t *testing.T) {
	l, ctx := limiter(t, Limit{PerMinute: 60, Burst: 50}, Options{}), t.Context()
	if n := testing.AllocsPerRun(100, func() { l.Take(ctx, Write, "k") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkTake(b *testing.B) {
	l, ctx := limiter(b, Limit{PerMinute: 1e9, Burst: 1e9}, Options{}), b.Context()
	for b.Loop() {
		l.Take(ctx, Write, "0194f3a2-7c1e-7000-8000-000000000000").StateHeader()
	}
}
