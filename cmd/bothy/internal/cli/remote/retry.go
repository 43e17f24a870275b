package remote

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"example.com/bothy/server/base/fault"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second

	// Forever is the [Retry.For] that only an interrupt ends.
	Forever time.Duration = math.MaxInt64
)

// Retry repeats work that is safe to repeat.
type Retry struct {
	// For is how long after the first failure the last attempt may begin.
	For time.Duration
	// If reports whether an error is worth another attempt.
	If func(error) bool
	// Warn is told of the first failure.
	Warn func(format string, args ...any)
}

// Passing reports whether err may go away by itself.
func Passing(err error) bool {
	return fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Maintenance) || fault.Is(err, fault.RateLimited)
}

// Do calls attempt until it succeeds, with growing pauses that respect what the server asks for.
func (r Retry) Do(ctx context.Context, attempt func() error) error {
	var since time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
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
		case <-time.After(min(left, max(pause/2+rand.N(pause/2), failure.RetryAfter))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
