package ratelimit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"example.com/bothy/server/base/secret"
)

const (
	// redisTimeout is the most that a silent Redis delays the requests that discover it.
	redisTimeout  = 250 * time.Millisecond
	probeInterval = time.Second
)

// chargeScript is policy.charge on a stored debt, and returns the debt it found. Debt (in
// nanoseconds) and time (in microseconds) are kept apart because Lua counts in doubles.
var chargeScript = redis.NewScript(`
local cost, capacity = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local stored = redis.call('HMGET', KEYS[1], 'debt', 'at')
local debt = 0
if stored[1] then
  debt = math.min(math.max(stored[1] - math.max(now - stored[2], 0) * 1e3, 0), capacity)
end
if cost ~= 0 and debt + cost <= capacity then
  local owed = math.max(debt + cost, 0)
  redis.call('HSET', KEYS[1], 'debt', owed, 'at', now)
  redis.call('PEXPIRE', KEYS[1], math.ceil(owed / 1e6))
end
return debt`)

// silenceClient stops go-redis from writing every failed dial to standard error. It has no
// setting for that per client.
var silenceClient = sync.OnceFunc(logging.Disable)

// shared holds the buckets in Redis. After one failure requests stop asking, and a probe in the
// background finds out when they may again.
type shared struct {
	client *redis.Client
	logger *slog.Logger
	down   atomic.Bool
	close  func()
}

func newShared(url secret.Text, logger *slog.Logger) (*shared, error) {
	opts, err := redis.ParseURL(url.Reveal())
	if err != nil {
		// The parser's error would repeat the password.
		return nil, errors.New("ratelimit.redis_url must be a redis://, rediss:// or unix:// URL")
	}
	// A retry could charge twice, and the fallback is quicker anyway.
	opts.MaxRetries, opts.DialerRetries = -1, 1
	opts.ContextTimeoutEnabled = true
	silenceClient()

	s := &shared{client: redis.NewClient(opts), logger: logger}
	s.probe()
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-done:
				return
			case <-time.After(probeInterval):
				s.probe()
			}
		}
	}()
	s.close = sync.OnceFunc(func() {
		close(done)
		<-stopped
		s.down.Store(true)
		_ = s.client.Close()
	})
	return s, nil
}

// charge returns the debt that the request met, or false if Redis cannot say.
func (s *shared) charge(ctx context.Context, p *policy, key string, cost time.Duration) (time.Duration, bool) {
	if s.down.Load() {
		return 0, false
	}
	// Keys can hold whatever a client typed, a password in place of a handle included.
	digest := sha256.Sum256([]byte(key))
	debt, err := s.run(ctx, string(p.class)+":"+hex.EncodeToString(digest[:16]), cost, p.capacity)
	return debt, err == nil
}

// probe writes as a request does, because a replica or a full Redis still answers PING.
func (s *shared) probe() {
	const cost, capacity = time.Millisecond, time.Hour
	if _, err := s.run(context.Background(), "probe", cost, capacity); err == nil && s.down.CompareAndSwap(true, false) {
		s.logger.Info("ratelimit.redis_url answers again; rate limits are shared between nodes")
	}
}

func (s *shared) run(ctx context.Context, key string, cost, capacity time.Duration) (time.Duration, error) {
	// A client that hangs up says nothing about Redis.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	debt, err := chargeScript.Run(ctx, s.client, []string{"bothy:" + key}, int64(cost), int64(capacity)).Int64()
	if err != nil && s.down.CompareAndSwap(false, true) {
		s.logger.Warn("ratelimit.redis_url does not answer; this node falls back to its own rate limits", "error", err)
	}
	return time.Duration(debt), err
}
