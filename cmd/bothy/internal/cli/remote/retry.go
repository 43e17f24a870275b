package remote

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"example.com/bothy/server/base/fault"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second

	// Forever is the [Retry.For] that retries until the context ends.
	Forever time.Duration = math.MaxInt64
)

// Retry is a retry policy for idempotent work.
type Retry struct {
	// For is how long after the first failure the last attempt may begin.
	For time.Duration
	// If reports whether an error is worth another attempt.
	If func(error) bool
	// Warn is called on the first failure.
	Warn func(format string, args ...any)
}

// Transient reports whether err may go away by itself.
func Transient(err error) bool {
	return fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Maintenance) || fault.Is(err, fault.RateLimited)
}

// Do calls attempt until it succeeds, with exponential backoff and jitter. It honours Retry-After.
func (r Retry) Do(ctx context.Context, attempt func() error) error {
	var since time.Time
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := attempt()
		if err == nil || !r.If(err) || r.For == 0 {
			return err
		}
		failure := fault.From(err)
		if since.IsZero() {
			since = time.Now()
			r.Warn("%s Trying again.", failure.Detail)
		}
		left := r.For - time.Since(since)
		if left <= 0 {
			return err
		}
		select {
		case <-time.After(min(left, max(backoff/2+rand.N(backoff/2), failure.RetryAfter))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
