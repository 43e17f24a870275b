// Package ratelimit keeps token buckets, in this process or shared through Redis or Valkey.
//
// A bucket is a single number, its debt: the time until it is full again. Each request adds the
// time in which one token returns, and is refused if the debt would then exceed a whole burst. A
// bucket without debt is the same as none, so idle keys need no memory.
package ratelimit

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"example.com/bothy/server/base/secret"
)

// Class names a group of routes that share an allowance per key.
type Class string

// The classes, named as in the RateLimit headers.
const (
	WebhookIn  Class = "rl.webhook_in"
	PublicAuth Class = "rl.public_auth"
	Admin      Class = "rl.admin"
	Write      Class = "rl.write"
	Read       Class = "rl.read"
)

// Limit is the allowance of each key of a class.
type Limit struct {
	PerMinute, Burst int
}

// Options configures a [Limiter].
type Options struct {
	// Limits holds the limited classes. Any other class is always allowed.
	Limits map[Class]Limit
	// RedisURL is ratelimit.redis_url.
	RedisURL secret.Text
	// Logger, if set, is told when Redis goes and comes back.
	Logger *slog.Logger
	// Now, if set, is the clock of this process's buckets. Shared ones go by the clock of Redis.
	Now func() time.Time
}

// Limiter decides whether requests are within their allowance. It is safe for concurrent use.
type Limiter struct {
	classes map[Class]*buckets
	shared  *shared
	// elapsed counts from New, so that a step of the wall clock changes nothing.
	elapsed func() time.Duration
}

// New returns a limiter. A Redis that is down is no error: it is used once it answers.
func New(opts Options) (*Limiter, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	epoch := opts.Now()
	l := &Limiter{classes: map[Class]*buckets{}, elapsed: func() time.Duration { return opts.Now().Sub(epoch) }}
	for class, limit := range opts.Limits {
		if limit.PerMinute < 1 || limit.Burst < 1 {
			return nil, fmt.Errorf("ratelimit.%[1]s.per_minute and ratelimit.%[1]s.burst must be at least 1", class)
		}
		l.classes[class] = newBuckets(newPolicy(class, limit))
	}
	if opts.RedisURL != "" {
		var err error
		if l.shared, err = newShared(opts.RedisURL, cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Take spends one token of key's bucket, if it has one.
func (l *Limiter) Take(ctx context.Context, class Class, key string) Decision {
	return l.spend(ctx, class, key, 1)
}

// Peek tells whether Take would be allowed, and spends nothing.
func (l *Limiter) Peek(ctx context.Context, class Class, key string) Decision {
	return l.spend(ctx, class, key, 0)
}

// Refund returns the token of an allowed Take.
func (l *Limiter) Refund(ctx context.Context, class Class, key string) {
	l.spend(ctx, class, key, -1)
}

func (l *Limiter) spend(ctx context.Context, class Class, key string, tokens int) Decision {
	b := l.classes[class]
	if b == nil {
		return Decision{Allowed: true}
	}
	cost := time.Duration(tokens) * b.interval
	if l.shared != nil {
		if debt, ok := l.shared.charge(ctx, b.policy, key, cost); ok {
			// The copy lets this node carry on where Redis left off, instead of granting a new burst.
			b.update(key, l.elapsed, func(time.Duration) time.Duration { return b.charge(debt, cost) })
			return b.decide(debt, cost)
		}
	}
	debt := b.update(key, l.elapsed, func(debt time.Duration) time.Duration { return b.charge(debt, cost) })
	return b.decide(debt, cost)
}

// Close ends the connections to Redis. Later calls use this process's buckets.
func (l *Limiter) Close() {
	if l.shared != nil {
		l.shared.close()
	}
}

// IPKey is the key of a client address. An IPv6 client has a whole /64 to choose from, so that is one key.
func IPKey(addr netip.Addr) string {
	if addr = addr.Unmap(); !addr.Is6() {
		return addr.String()
	}
	network, _ := addr.Prefix(64)
	return network.String()
}
